//! Running it: a database that is down, hang-ups, shutdown, audit, metrics and `--check`.

use std::io::{Read, Write};
use std::net::TcpStream;

use n0_testkit::{Client, Host, Postgres, SHOP_TOML, free_port, postgres, tool_call, wait_for};
use serde_json::{Value, json};

use crate::support::{SETTINGS, SLOW, shop, until_sleeping, until_stopped};

#[test]
fn a_database_that_is_down_stops_no_other_and_serves_once_it_is_back() {
    let other = Postgres::start();
    let url = other.database("create table pets as select 'Rex' as name").replace("postgres@", "postgres:hush@");
    other.stop();
    let more = r#"
        [http]
        client_timeout_ms = 600_000
        [workspaces.more]
        tenants = ["acme"]
        connections = ["pets"]
        [connections.pets]
        url_env = "PETS_URL"
        tables = ["pets"]"#;
    let gateway = shop(more).env("PETS_URL", &url).env("RUST_LOG", "debug").serve();
    let mut acme = gateway.client("acme");
    let mut ask =
        |connection: &str, sql: &str| acme.tool("submit_query", json!({"connection": connection, "sql": sql}));
    assert!(ask("shop", "select count(*) from customers").unwrap().contains("\n1000\n"));
    let refusal = ask("pets", "select name from pets").unwrap_err();
    assert!(refusal.starts_with("unavailable"), "{refusal}");

    let check = gateway.host.output(&["--check"]);
    let report = String::from_utf8_lossy(&check.stdout);
    assert!(!check.status.success() && report.contains("FAILED  connections.pets"), "{report}");
    assert!(report.contains("ok      connections.shop"), "{report}");

    other.restart();
    wait_for("the database to serve", || ask("pets", "select name from pets").is_ok_and(|text| text.contains("Rex")));
    let said = format!("{refusal}{report}{}", gateway.process.log());
    assert!(!said.contains("hush") && !said.contains(&format!(":{}", other.port())), "{said}");
}

#[test]
fn a_hang_up_or_a_delete_stops_the_query_in_the_database() {
    let url = postgres().database(SLOW);
    let settings = SETTINGS.replace(r#"["*.*"]"#, r#"["*.*"], limits.statement_timeout_ms = 600_000"#);
    let gateway = Host::new("gateway", settings, &url).serve();
    let arguments = json!({"sql": "select * from slow", "wait_ms": 30_000});
    let call = tool_call("submit_query", arguments.clone());
    for (path, body) in [("/v1/queries", arguments), ("/mcp", call)] {
        let mut acme = gateway.client("acme");
        acme.send("POST", path, &body.to_string());
        until_sleeping(&url, "1");
        drop(acme);
        until_stopped(&url);
    }
    let mut acme = gateway.client("acme");
    let (_, job) = acme.json("POST", "/v1/queries", json!({"sql": "select * from slow", "wait_ms": 0}));
    until_sleeping(&url, "1");
    let path = format!("/v1/queries/{}", job["job_id"].as_str().unwrap());
    assert_eq!(acme.json("DELETE", &path, Value::Null).1["status"], "cancelled");
    until_stopped(&url);
}

#[test]
fn sigterm_lets_a_running_call_finish_and_leaves_no_connection() {
    let url = postgres().database(SLOW);
    let mut gateway = Host::new("gateway", SETTINGS, &url).serve();
    let (mut waiting, mut late) = (gateway.client("acme"), gateway.client("acme"));
    assert_eq!(late.json("GET", "/readyz", Value::Null).0, 200);
    waiting.send("POST", "/v1/queries", r#"{"sql": "select * from slow", "wait_ms": 30000}"#);
    until_sleeping(&url, "1");
    gateway.process.signal("TERM");
    wait_for("the drain", || late.json("GET", "/readyz", Value::Null) == (503, json!({"status": "draining"})));
    assert_eq!(late.query("select 1")["error"]["code"], "unavailable");

    postgres().psql(&url, "insert into gate default values");
    assert!(waiting.receive().1.contains("passed"));
    assert!(gateway.process.wait().success());
    let backends =
        "select count(*) from pg_stat_activity where datname = current_database() and application_name = 'n0'";
    wait_for("the backends to end", || postgres().psql(&url, backends) == "0");
}

#[test]
fn each_call_is_audited_and_counted_without_its_values() {
    let port = free_port();
    let gateway = shop(&format!("[audit]\nfile = 'audit.jsonl'\n[metrics]\nlisten = '127.0.0.1:{port}'")).serve();
    let mut acme = gateway.client("acme");
    let query = json!({"sql": "select name from customers where name = $1", "params": ["Customer 1"]});
    assert!(acme.tool("submit_query", query).unwrap().contains("Customer 1"));
    assert_eq!(acme.query("delete from orders")["status"], "rejected");
    assert_eq!(Client::new(gateway.port, "forged").query("select 1")["error"]["code"], "unauthorized");

    let trail = std::fs::read_to_string(gateway.host.dir().path().join("audit.jsonl")).unwrap();
    let events: Vec<Value> = trail.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let seen: Vec<_> = events.iter().map(|event| json!([event["tenant"], event["verdict"], event["rows"]])).collect();
    assert_eq!(seen, [json!(["acme", "succeeded", 1]), json!(["acme", "rejected", null])]);
    assert!(!trail.contains("Customer 1"));

    let mut scraper = Client::new(port, "");
    scraper.send("GET", "/metrics", "");
    let (_, metrics) = scraper.receive();
    for line in [r#"code="not_read_only"} 1"#, r#"n0_pool_in_use{budget="shop"}"#, r#"refusals_total{status="401"} 1"#]
    {
        assert!(metrics.contains(line), "{line} is not in {metrics}");
    }
}

#[test]
fn check_shows_what_a_tenant_would_see() {
    let host = shop("");
    let output = host.output(&["--check", "--tenant", "globex"]);
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains("rows in public.customers: 1000\n"), "{report}");
    assert!(report.contains("total_cents") && !report.contains("ssn") && !report.contains("api_keys"), "{report}");
    let stranger = host.output(&["--check", "--tenant", "initech"]);
    assert!(!stranger.status.success() && String::from_utf8_lossy(&stranger.stderr).contains("in no workspace"));
}

#[test]
fn check_says_when_the_role_cannot_limit_temporary_files() {
    let url = postgres().shop();
    postgres().psql(&url, "create role check_reader login in role pg_read_all_data");
    for (role, is_noted) in [("postgres", false), ("check_reader", true)] {
        let output = Host::new("gateway", SHOP_TOML, &postgres().url_as(role, &url)).output(&["--check"]);
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success(), "{report}");
        assert_eq!(report.contains("note    connections.shop: the role may not set `temp_file_limit`"), is_noted);
    }
}

#[test]
fn only_a_listed_origin_passes_a_browsers_preflight() {
    let gateway = shop("[http]\nallowed_origins = ['https://app.example.com']").serve();
    for (origin, allowed) in [("https://app.example.com", true), ("https://other.example.com", false)] {
        let (mut stream, mut reply) = (TcpStream::connect(("127.0.0.1", gateway.port)).unwrap(), String::new());
        let headers = "host: localhost\r\naccess-control-request-method: POST\r\nconnection: close";
        write!(stream, "OPTIONS /mcp HTTP/1.1\r\norigin: {origin}\r\n{headers}\r\n\r\n").unwrap();
        stream.read_to_string(&mut reply).unwrap();
        assert_eq!(reply.contains("access-control-allow-origin"), allowed, "{reply}");
    }
}

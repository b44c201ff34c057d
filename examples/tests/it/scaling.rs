//! Several gateway processes on one NATS, some of which are killed.

use n0_testkit::{Client, Host, Nats, SHOP_TOML, Scratch, Serving, postgres, wait_for};
use serde_json::{Value, json};

use crate::support::{SETTINGS, SLOW, until_sleeping, until_stopped};

/// Clients here sit idle while others wait.
const JOBS: &str = "\n[http]\nclient_timeout_ms = 600_000\n[jobs]\nnats_url_env = 'NATS_URL'\n";

/// A gateway on a database made of [`SLOW`], with more lines under `[jobs]`.
fn replica(database_url: &str, nats_url: &str, more: &str) -> Host {
    let patient = r#"["*.*"], engine = "postgres", limits.statement_timeout_ms = 600_000,
        budget = { connections = 2, per_tenant = 2 }"#;
    let settings = format!("{}{JOBS}nats.timeout_ms = 20_000\n{more}", SETTINGS.replace(r#"["*.*"]"#, patient));
    Host::new("gateway", settings, database_url).env("NATS_URL", nats_url)
}

/// Starts twelve jobs that wait at the gate. The n-th has 50 n rows. Returns their paths.
fn start_twelve(gateway: &Serving) -> Vec<String> {
    let mut acme = gateway.client("acme");
    let start = |n: usize| {
        let sql = "select i, $1::int, (select pass from slow) from generate_series(1, 50 * $1) i order by 1 limit 1000";
        let (_, job) = acme.json("POST", "/v1/queries", json!({"sql": sql, "params": [n], "wait_ms": 0}));
        format!("/v1/queries/{}", job["job_id"].as_str().ok_or(&job).unwrap())
    };
    (1..=12).map(start).collect()
}

fn read_twelve(gateway: &Serving, jobs: &[String]) {
    let (mut acme, mut globex) = (gateway.client("acme"), gateway.client("globex"));
    for (n, job) in (1..).zip(jobs) {
        let rows: Vec<_> = (1..=50 * n).map(|i| json!([i.to_string(), n.to_string(), "passed"])).collect();
        assert_eq!(read(&mut acme, job), rows);
        assert_eq!(globex.json("GET", job, Value::Null).0, 404);
    }
}

/// Waits for a job, which must never be unknown, and returns the rows of all its pages.
fn read(client: &mut Client, job: &str) -> Vec<Value> {
    let mut report = Value::Null;
    wait_for("a job to end", || {
        report = client.json("GET", job, Value::Null).1;
        !matches!(report["status"].as_str(), Some("queued" | "running"))
    });
    assert_eq!(report["status"], "succeeded", "{report}");
    let page = |page| client.json("GET", &format!("{job}/result?page={page}"), Value::Null).1["rows"].take();
    (1..=report["pages"].as_u64().unwrap()).map(page).flat_map(|rows| rows.as_array().unwrap().clone()).collect()
}

#[test]
fn twelve_jobs_outlive_the_process_that_accepted_them() {
    let (nats, url) = (Nats::start(), postgres().database(SLOW));
    let [mut doomed, heir] = [(); 2].map(|()| replica(&url, &nats.url(), "").serve());
    let jobs = start_twelve(&doomed);
    doomed.process.signal("KILL");
    doomed.process.wait();
    postgres().psql(&url, "insert into gate default values");
    read_twelve(&heir, &jobs);
}

#[test]
fn twelve_jobs_outlive_a_restart_of_nats_whose_password_is_never_logged() {
    let mut nats = Nats::with(Scratch::new(), "authorization { user: n0, password: hush }");
    let (nats_url, url) = (nats.url().replace("//", "//n0:hush@"), postgres().database(SLOW));
    let serve = |role| replica(&url, &nats_url, role).env("RUST_LOG", "trace").serve();
    let (front, worker) = (serve("role = 'front'"), serve("role = 'worker'"));
    let jobs = start_twelve(&front);
    until_sleeping(&url, "2");
    nats.kill();
    wait_for("the outage to show", || front.client("acme").json("GET", "/readyz", Value::Null).0 == 503);
    postgres().psql(&url, "insert into gate default values");
    until_stopped(&url);
    nats.revive();
    read_twelve(&front, &jobs);
    let log = front.process.log() + &worker.process.log();
    assert!(!log.contains("hush") && !log.contains("passed"), "{log}");
}

#[test]
fn a_front_end_needs_no_database_and_a_worker_applies_its_own_policy() {
    let nats = Nats::start();
    let settings = SHOP_TOML.replace("\nurl_env", "\nengine = 'postgres'\nurl_env") + JOBS;
    let host = |settings: &str, role: &str, url: &str| {
        Host::new("gateway", format!("{settings}role = '{role}'"), url).env("NATS_URL", &nats.url())
    };
    let front = host(&settings.replace(r#"hide = ["ssn"]"#, ""), "front", "").serve();
    let mut acme = front.client("acme");
    assert!(acme.tool("list_connections", json!({})).unwrap().starts_with("shop (PostgreSQL)"));
    assert!(acme.tool("get_schema", json!({})).unwrap_err().contains("No worker"));
    let (_, early) = acme.json("POST", "/v1/queries", json!({"sql": "select id from orders limit 450", "wait_ms": 0}));

    let worker = host(&settings, "worker", &postgres().shop()).env("N0_JWT_SECRET", "").serve();
    assert_eq!(read(&mut acme, &format!("/v1/queries/{}", early["job_id"].as_str().unwrap())).len(), 450);
    let schema = acme.tool("get_schema", json!({})).unwrap();
    assert!(schema.contains("total_cents") && !schema.contains("ssn"), "{schema}");
    assert_eq!(acme.query("select count(*) from customers")["rows"], json!([["1000"]]));
    assert_eq!(acme.query("select ssn from customers")["error"]["code"], "unknown_column");

    let mut direct = Client::new(worker.port, &front.host.token("acme"));
    assert_eq!(direct.json("GET", "/readyz", Value::Null).0, 200);
    direct.send("GET", "/v1/connections", "");
    assert_eq!(direct.receive().0, 404);
}

#[test]
fn check_tests_nats_in_each_role_and_makes_no_stream() {
    let mut nats = Nats::start();
    let host = replica(&postgres().database(SLOW), &nats.url(), "");
    let check = |role| {
        let output = host.output(&["--check", "--role", role]);
        (output.status.success(), String::from_utf8_lossy(&output.stdout).into_owned())
    };
    for role in ["both", "front", "worker"] {
        let (sound, report) = check(role);
        assert!(sound && report.contains("ok      jobs: NATS answers"), "{report}");
    }
    assert!(!nats.dir().join("data/jetstream/$G/streams/n0_queue").exists());
    nats.kill();
    let (sound, report) = check("front");
    assert!(!sound && report.contains("FAILED  jobs: cannot reach NATS"), "{report}");
}

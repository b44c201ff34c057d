//! Good, bad, huge and cancelled calls from two tenants at once, while the gateway's backends are killed. It fails on
//! a wrong or crossed answer, a backend over the budget or left in a transaction, or memory that grows.
//!
//! `cargo bench --bench soak [-- SECONDS]`: 20 by default.
#![allow(clippy::unwrap_used, reason = "a benchmark that fails has nothing to report")]

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use n0_benches::shop::{Workload, in_n0, tenant_of, tool_call};
use n0_testkit::{Client, Host, Postgres, SHOP_SQL, SHOP_TOML, Serving, wait_for};
use serde_json::{Value, json};

const BUDGET: usize = 8;
const BACKENDS: &str = "from pg_stat_activity where application_name = 'n0' and backend_type = 'client backend'";

/// One call. It panics on a wrong reply, and returns the outcome: an error's code, or a word for a right answer.
type Call = fn(&mut Caller<'_>, usize) -> String;

/// Each kind, with the pause after a call.
const KINDS: [(&str, Call, u64); 6] = [
    ("lookup", lookup, 2),
    ("join", join, 5),
    ("paged", paged, 200),
    ("bad", bad, 20),
    ("huge", huge, 2_000),
    ("cancelled", cancelled, 200),
];

struct Caller<'a> {
    tenant: &'static str,
    client: Client,
    token: String,
    gateway: &'a Serving,
}

fn main() {
    let time = Duration::from_secs(std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(20));
    let postgres = Postgres::start();
    let url = postgres.database(&format!("{SHOP_SQL}; create view slow as select pg_sleep(9)::text"));
    let gateway = Host::timed("gateway", SHOP_TOML.replace(r#""events","#, r#""events", "slow","#), &url).serve();
    let count =
        |condition: &str| postgres.psql(&url, &format!("select count(*) {BACKENDS} {condition}")).parse().unwrap();

    let (start, outcomes) = (Instant::now(), Mutex::new(BTreeMap::new()));
    let (mut memory, mut most_backends, mut killed) = (Vec::new(), 0, 0);
    scope(|scope| {
        for (tenant, (kind, call, pause)) in
            ["acme", "globex"].iter().flat_map(|tenant| KINDS.map(|kind| (*tenant, kind)))
        {
            let (gateway, outcomes) = (&gateway, &outcomes);
            scope.spawn(move || {
                let mut caller =
                    Caller { tenant, client: gateway.client(tenant), token: gateway.host.token(tenant), gateway };
                for turn in (0..).take_while(|_| start.elapsed() < time) {
                    let outcome = call(&mut caller, turn);
                    *outcomes.lock().unwrap().entry((kind, outcome)).or_insert(0) += 1;
                    sleep(Duration::from_millis(pause));
                }
            });
        }
        while start.elapsed() < time {
            sleep(Duration::from_millis(250));
            memory.push(gateway.process.megabytes().0);
            most_backends = most_backends.max(count(""));
            let kill =
                format!("select pg_terminate_backend(pid) from (select pid {BACKENDS} order by random() limit 1) _");
            killed += postgres.psql(&url, &kill).matches('t').count();
        }
    });

    let outcomes = outcomes.into_inner().unwrap();
    outcomes.iter().for_each(|((kind, outcome), calls)| println!("{kind:<10}{outcome:<22}{calls:>8}"));
    let fifths: Vec<_> =
        memory.chunks(memory.len().div_ceil(5)).map(|part| part.iter().sum::<f64>() / part.len() as f64).collect();
    let peak = gateway.process.megabytes().1;
    println!("{} calls, {killed} backends killed, at most {most_backends} at once", outcomes.values().sum::<usize>());
    println!("memory in MB, the mean of each fifth of the run: {fifths:.1?}; peak {peak:.1}");

    let ended = Instant::now();
    wait_for("every backend to be idle", || count("and state <> 'idle'") == 0);
    assert!(ended.elapsed() < Duration::from_secs(5), "a query outlived its call");
    assert!(most_backends <= BUDGET && peak < 100.0);
    assert!(time < Duration::from_secs(120) || fifths[4] < fifths[2] * 1.1, "memory is still growing");
    assert!(
        KINDS.iter().all(|(kind, ..)| outcomes.contains_key(&(*kind, "right".into()))),
        "a kind was never answered"
    );

    // A connection that had leaked would leave too few for both tenants' shares.
    for tenant in ["acme", "globex"] {
        let mut client = gateway.client(tenant);
        (0..BUDGET / 2)
            .for_each(|_| drop(client.json("POST", "/v1/queries", json!({"sql": "select * from slow", "wait_ms": 0}))));
    }
    wait_for("the whole budget to be in use", || count("and wait_event = 'PgSleep'") == BUDGET);
    println!("no wrong answer, and all {BUDGET} connections still serve");
}

/// The code of a refusal that load or a killed backend may cause.
fn excuse(reply: &str) -> Option<String> {
    ["busy", "unavailable"].into_iter().find(|code| reply.contains(code)).map(Into::into)
}

fn verdict(reply: &str, is_right: bool) -> String {
    let outcome = is_right.then(|| "right".into()).or_else(|| excuse(reply));
    assert!(outcome.is_some(), "wrong reply: {reply:.1000}");
    outcome.unwrap()
}

fn lookup(caller: &mut Caller<'_>, turn: usize) -> String {
    let (sql, facts) = Workload::Lookup.query(turn);
    caller.client.send("POST", "/mcp", &tool_call("submit_query", &sql));
    let (_, reply) = caller.client.receive();
    match tenant_of(turn % 50_000 + 1) == caller.tenant {
        true => verdict(reply, facts.iter().all(|fact| reply.contains(&in_n0(fact))) && reply.contains("-- 1 row")),
        false => verdict(reply, reply.contains("-- 0 rows")),
    }
}

fn join(caller: &mut Caller<'_>, turn: usize) -> String {
    let order = turn % 49_000 + 1;
    let sql = "select o.id, c.tenant_id, sum(i.quantity) from orders o join customers c on c.id = o.customer_id \
               join order_items i on i.order_id = o.id where o.id = any($1) group by 1, 2";
    let ids = [order, order + 1].map(|order| format!("ord_{order}"));
    let (_, reply) = caller.client.json("POST", "/v1/queries", json!({"sql": sql, "params": [ids], "wait_ms": 30_000}));
    let own = &ids[usize::from(tenant_of(order) != caller.tenant)];
    verdict(&reply.to_string(), reply["rows"] == json!([[own, caller.tenant, "3"]]))
}

fn paged(caller: &mut Caller<'_>, turn: usize) -> String {
    let (first, page) = (turn * 997 % 400_000 + 1, turn % 50 + 1);
    let job = caller.client.query(&format!("select * from events where id >= {first} order by id limit 10000"));
    let Some(id) = job["job_id"].as_str() else { return verdict(&job.to_string(), false) };
    let (_, reply) = caller.client.json("GET", &format!("/v1/queries/{id}/result?page={page}"), Value::Null);
    verdict(&reply.to_string(), reply["rows"][199][0] == (first + page * 200 - 1).to_string().as_str())
}

fn bad(caller: &mut Caller<'_>, turn: usize) -> String {
    let (sql, code) = [
        ("select ssn from customers".into(), "unknown_column"),
        ("select * from api_keys".into(), "unknown_table"),
        ("delete from orders".into(), "not_read_only"),
        ("select from where".into(), "syntax_error"),
        ("select * from events a, events b".into(), "too_costly"),
        ("select 1 / (id - 7) from events where id = 7".into(), "database_error"),
        (format!("select {}1", "(".repeat(60_000)), "too_complex"),
    ][turn % 7]
        .clone();
    let reply = caller.client.query(&sql);
    verdict(&reply.to_string(), reply["error"]["code"] == code)
}

fn huge(caller: &mut Caller<'_>, turn: usize) -> String {
    let cell = "repeat('x', 20000000 + id::int)";
    let (reply, pointer, expected) = match turn % 4 {
        0 => (
            caller.client.query(&format!("select {cell} from events where id = 1")),
            "/cut/0/length",
            json!(20_000_001),
        ),
        1 => (
            caller.client.query(&format!("select {cell}::int from events where id = 1")),
            "/error/code",
            json!("too_large"),
        ),
        2 => (caller.client.query(&format!("select {}id from events", "id, ".repeat(1_599))), "/more", json!(true)),
        _ => (
            Client::new(caller.gateway.port, &caller.token).query(&" ".repeat(2 << 20)),
            "/error/code",
            json!("too_large"),
        ),
    };
    verdict(&reply.to_string(), reply.pointer(pointer) == Some(&expected))
}

fn cancelled(caller: &mut Caller<'_>, turn: usize) -> String {
    // From before the query starts to well after.
    let delay = Duration::from_micros(turn as u64 * 137 % 5_000 + if turn.is_multiple_of(5) { 100_000 } else { 0 });
    if turn.is_multiple_of(2) {
        let mut client = Client::new(caller.gateway.port, &caller.token);
        client.send("POST", "/mcp", &tool_call("submit_query", "select * from slow"));
        sleep(delay);
        return "hung up".into();
    }
    let (_, job) = caller.client.json("POST", "/v1/queries", json!({"sql": "select * from slow", "wait_ms": 0}));
    let Some(id) = job["job_id"].as_str() else { return verdict(&job.to_string(), false) };
    sleep(delay);
    let (_, reply) = caller.client.json("DELETE", &format!("/v1/queries/{id}"), Value::Null);
    verdict(&reply.to_string(), reply["status"] == "cancelled")
}

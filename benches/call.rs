//! One whole call at a time, with new literals: the bare driver, the library, and the gateway over MCP and REST.
#![allow(clippy::unwrap_used, reason = "a benchmark that fails has nothing to report")]

use std::cell::Cell;
use std::time::Duration;

use criterion::Criterion;
use n0_benches::shop::{SPEED_TOML, Workload, tool_call};
use n0_benches::{medians, report};
use n0_core::Principal;
use n0_pool::{Budget, Database, Postgres};
use n0_testkit::Host;
use n0_validate::Policy;
use serde_json::json;
use tokio_postgres::NoTls;

const WAYS: [&str; 4] = ["bare driver", "library", "MCP", "REST"];

fn main() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (url, acme) = (n0_testkit::postgres().shop(), Principal::new("acme", "bench"));
    let gateway = Host::timed(SPEED_TOML, &url).serve();
    let (driver, shop) = runtime.block_on(async {
        let (driver, connection) = tokio_postgres::connect(&url, NoTls).await.unwrap();
        tokio::spawn(connection);
        let postgres = Postgres::connect(&url, Budget::new(8)).await.unwrap();
        (driver, Database::builder(postgres, Policy::new().tables(["*.*"])).open().await.unwrap())
    });
    let (mut http, turn) = (gateway.client("acme"), Cell::new(0));
    let mut call = async |workload: Workload, way: usize| {
        let (sql, _) = workload.query(turn.replace(turn.get() + 1));
        match WAYS[way] {
            "bare driver" => return assert!(driver.simple_query(&sql).await.unwrap().len() > 2),
            "library" => return assert!(shop.query(&acme, sql).await.unwrap().row_count() > 0),
            "MCP" => http.send("POST", "/mcp", &tool_call("submit_query", &sql)),
            _ => http.send("POST", "/v1/queries", &json!({"sql": sql}).to_string()),
        }
        assert!(http.receive().1.contains("succeeded"));
    };

    let criterion = Criterion::default().warm_up_time(Duration::from_millis(300));
    let mut criterion = criterion.measurement_time(Duration::from_secs(1)).sample_size(20).configure_from_args();
    for workload in Workload::ALL {
        let mut group = criterion.benchmark_group(workload.name());
        for (way, name) in WAYS.into_iter().enumerate() {
            group.bench_function(name, |bencher| bencher.iter(|| runtime.block_on(call(workload, way))));
        }
    }

    // Criterion times one way after another. For the ratios, they take turns.
    for workload in Workload::ALL {
        let times: [_; 4] = runtime.block_on(medians(1_000, async |way, _| call(workload, way).await));
        for (way, time) in WAYS.iter().zip(times).skip(1) {
            report(&format!("{}: {way} / bare driver", workload.name()), time, times[0]);
        }
    }
}

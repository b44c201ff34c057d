//! How long a query runs on after its call is dropped.
#![allow(clippy::unwrap_used, reason = "a benchmark that fails has nothing to report")]

mod ways;

use std::time::{Duration, Instant};

use n0_benches::shop::SPEED_TOML;
use n0_core::Principal;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let url = n0_testkit::postgres().database("create view stuck as select pg_sleep(9)::text");
    let (database, acme) = (ways::library(SPEED_TOML, &url).await, Principal::new("acme", "bench"));
    let client = ways::bare(&url).await;
    let until_sleeping = async |wanted: bool| {
        let sleeping = "select from pg_stat_activity where wait_event = 'PgSleep'";
        while client.query(sleeping, &[]).await.unwrap().is_empty() == wanted {}
    };
    let mut slowest = Duration::ZERO;
    for _ in 0..50 {
        tokio::select! {
            outcome = database.query(&acme, "select * from stuck") => unreachable!("{outcome:?}"),
            () = until_sleeping(true) => {}
        }
        let dropped = Instant::now();
        until_sleeping(false).await;
        slowest = slowest.max(dropped.elapsed());
    }
    println!("from a dropped call to a stopped query, slowest of 50: {slowest:.0?}");
}

//! A whole call on each further engine, in each way, as a ratio to its bare driver. Every call has new literals.
//! `call` has PostgreSQL.
#![allow(clippy::unwrap_used, reason = "a benchmark that fails has nothing to report")]

mod ways;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row};
use n0_benches::shop::{SPEED_TOML, Workload};
use n0_benches::{medians, report};
use n0_core::Principal;

use crate::ways::{Way, Ways};

const FILTERED: &str = r#"["products", "events", "orders", "order_items"], shared = ["products", "events"],
    rules = { orders.rows = "tenant_id = :tenant", order_items.rows = "tenant_id = :tenant" }"#;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    for (name, server) in [("MySQL", n0_testkit::mysql()), ("MariaDB", n0_testkit::mariadb())] {
        // Both sides go over TCP, without TLS.
        let mut conn = Conn::from_url(format!("{}?prefer_socket=false", server.shop())).await.unwrap();
        let url = format!("{}?ssl-mode=DISABLED", server.shop());
        compare(name, &url, async |sql| drop(conn.query::<Row, _>(sql).await.unwrap())).await;
    }

    // The bare driver is a kept-alive connection that reads the reply's text, and does not split it.
    let server = n0_testkit::ClickHouse::start();
    let (url, mut client) = (server.shop(), n0_testkit::Client::new(server.port(), ""));
    let bare = async |sql: &str| {
        client.send("POST", "/?database=shop", sql);
        assert_eq!(client.receive().0, 200);
    };
    compare("ClickHouse", &url, bare).await;
}

async fn compare(engine: &str, url: &str, mut bare: impl AsyncFnMut(&str)) {
    let (mut ways, acme) = (Ways::open(SPEED_TOML, url).await, Principal::new("acme", "bench"));
    let filtered = ways::library(&SPEED_TOML.replace(r#"["*.*"]"#, FILTERED), url).await;
    for workload in Workload::ALL {
        let call = async |way: usize, round: usize| {
            // Odd turns ask for acme's orders. A shop may have few events, so there the workload's stride of 211 is
            // undone: 220,291 is its inverse, modulo 499,800.
            let turn = round * 5 + way;
            let (sql, _) = workload.query(if matches!(workload, Workload::Rows) {
                turn * 220_291 % 499_800
            } else {
                2 * turn + 1
            });
            match way {
                0..3 => assert_eq!(ways.query(Way::ALL[way], &sql).await, 1),
                3 => assert!(filtered.query(&acme, sql).await.unwrap().row_count() > 0),
                _ => bare(&sql).await,
            }
        };
        let times: [_; 5] = medians(500, call).await;
        for (name, time) in Way::ALL.map(Way::name).iter().chain(&["library with row filters"]).zip(times) {
            report(&format!("{engine}, {}: {name}", workload.name()), time, times[4]);
        }
    }
}

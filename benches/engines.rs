//! A whole call through the library on each engine, as a ratio to its bare driver. Every call has new literals.
#![allow(clippy::unwrap_used, reason = "a benchmark that fails has nothing to report")]

use n0_benches::shop::Workload;
use n0_benches::{medians, report};
use n0_core::Principal;
use n0_pool::mysql::mysql_async::prelude::Queryable;
use n0_pool::mysql::mysql_async::{Conn, Row};
use n0_pool::{Backend, Budget, Database};
use n0_validate::{Policy, Rule};

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let url = n0_testkit::postgres().shop();
    let (client, connection) = tokio_postgres::connect(&url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    compare("PostgreSQL", &url, async |sql| drop(client.simple_query(sql).await.unwrap())).await;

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
    let backend = Backend::connect(url, Budget::new(8)).await.unwrap();
    let (shared, own) = (["products", "events"], || Rule::new().rows("tenant_id = :tenant"));
    let open = Policy::new().tables(shared).tables(["orders", "order_items"]);
    let filtered = Policy::new().tables(shared).shared(shared).table("orders", own()).table("order_items", own());
    let database = async |policy| Database::builder(backend.clone(), policy).open().await.unwrap();
    let (databases, acme) = ([database(open).await, database(filtered).await], Principal::new("acme", "bench"));
    for workload in Workload::ALL {
        let call = async |way: usize, round: usize| {
            // Odd turns ask for acme's orders. For events, this undoes the workload's stride, since a shop may have few.
            let turn = round * 3 + way;
            let (sql, _) = workload.query(if matches!(workload, Workload::Rows) {
                turn * 220_291 % 499_800
            } else {
                2 * turn + 1
            });
            match databases.get(way) {
                Some(database) => assert!(database.query(&acme, sql).await.unwrap().row_count() > 0),
                None => bare(&sql).await,
            }
        };
        let [open, filtered, bare] = medians(1_000, call).await;
        report(&format!("{engine}, {}", workload.name()), open, bare);
        report(&format!("{engine}, {}, with row filters", workload.name()), filtered, bare);
    }
}

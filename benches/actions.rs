//! A refund as an action, beside the same transaction written by hand with no key. MCP and REST call the
//! `refunds` example, whose action runs the same three statements.
#![allow(clippy::unwrap_used, reason = "a benchmark that fails has nothing to report")]

mod ways;

use n0_benches::shop::SPEED_TOML;
use n0_benches::{medians, report};
use n0_core::Principal;
use n0_pool::actions::{Writer, WriterSettings};
use n0_pool::{Budget, Postgres};
use n0_testkit::Host;
use serde_json::json;

const LOCK: &str = "select total_cents - refunded_cents from orders where id = $1 and tenant_id = $2 for update";
const INSERT: &str = "insert into refunds (order_id, amount_cents, reason) values ($1, 1, 'late') returning refund_id";
const UPDATE: &str = "update orders set refunded_cents = refunded_cents + 1 where id = $1";

#[derive(Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Refund {
    order: String,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let server = n0_testkit::Postgres::builder().setting("fsync", "on").start();
    let shop = server.database(n0_testkit::SHOP_SQL);
    let orders = server.psql(&shop, "select id from orders where tenant_id = 'acme'");
    let (orders, acme): (Vec<_>, _) = (orders.lines().collect(), Principal::new("acme", "bench"));

    for durable in ["on", "off"] {
        let url = format!("{shop}?options=-c%20synchronous_commit%3D{durable}");
        let postgres = Postgres::connect(&url, Budget::new(1)).await.unwrap();
        let writer = Writer::open(postgres, WriterSettings::default()).await.unwrap();
        let action = writer.action("refund", "", |sql, caller, Refund { order }| async move {
            assert!(sql.query_one(LOCK, &[&order, &caller.tenant()]).await?.get::<_, i64>(0) > 0);
            let id: i64 = sql.query_one(INSERT, &[&order]).await?.get(0);
            sql.execute(UPDATE, &[&order]).await?;
            Ok(id)
        });
        let mut client = ways::bare(&url).await;
        let prepared = tokio::try_join!(client.prepare(LOCK), client.prepare(INSERT), client.prepare(UPDATE));
        let (lock, insert, update) = prepared.unwrap();

        let gateway = Host::timed("refunds", SPEED_TOML, &url).env("WRITER_URL", &url).serve();
        let mut http = gateway.client("acme");

        let times: [_; 4] = medians(2_000, async |way, round| {
            let (order, key) = (orders[round * 4 + way], format!("{durable}-{way}-{round}"));
            let call = || json!({"order_id": order, "amount_cents": 1, "reason": "late", "idempotency_key": key});
            match way {
                0 => assert!(!action.run(&acme, &key, Refund { order: order.into() }).await.unwrap().replayed),
                1 => assert!(!http.tool("record_refund", call()).unwrap().contains("replay")),
                2 => assert_eq!(http.json("POST", "/v1/tools/record_refund", call()).1["replayed"], false),
                _ => {
                    let sql = client.transaction().await.unwrap();
                    assert!(sql.query_one(&lock, &[&order, &"acme"]).await.unwrap().get::<_, i64>(0) > 0);
                    sql.query_one(&insert, &[&order]).await.unwrap();
                    sql.execute(&update, &[&order]).await.unwrap();
                    sql.commit().await.unwrap();
                }
            }
        })
        .await;
        for (way, time) in ["library", "MCP", "REST"].iter().zip(times) {
            report(&format!("synchronous_commit = {durable}: {way} / by hand"), time, times[3]);
        }
    }
}

//! `Database` as a library: what its cache saves, cancelling, and each input at ten times its size.
#![allow(clippy::unwrap_used, reason = "a benchmark that fails has nothing to report")]

use std::time::{Duration, Instant};

use n0_benches::shop::{Workload, tenant_of};
use n0_benches::{medians, report};
use n0_core::{Principal, SchemaRequest};
use n0_pool::{Budget, Database, Postgres};
use n0_testkit::postgres;
use n0_validate::{Policy, Rule};
use tokio_postgres::{Client, NoTls};

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let acme = Principal::new("acme", "bench");
    let named: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for part in ["calls", "results", "tenants", "cancelling", "catalogs"] {
        match part {
            _ if !named.is_empty() && !named.iter().any(|name| name == part) => {}
            "calls" => calls(&acme).await,
            "results" => results(&acme).await,
            "tenants" => tenants().await,
            "cancelling" => cancelling(&acme).await,
            _ => catalogs(&acme).await,
        }
    }
}

async fn calls(acme: &Principal) {
    let url = postgres().shop();
    let (shop, client) = (open(&url).await, connect(&url).await);
    let keyed = [Workload::Lookup, Workload::Join, Workload::Rows];
    let sql = |kind: usize, turn: usize| match kind {
        0..3 => keyed[kind].query(turn).0,
        3 => format!(
            "select status, count(*) from orders where customer_id = {} and {turn} >= 0 group by 1",
            turn % 2_000 + 1
        ),
        _ => Workload::Join.query(turn).0.replace(" group by", &format!(" and i.quantity < {} group by", turn + 9)),
    };
    let names = keyed.map(Workload::name).into_iter().chain(["grouping, not by key", "join, not by key alone"]);
    for (kind, name) in names.enumerate() {
        let [bare, new, repeated] = medians(1_000, async |variant, round| {
            let sql = sql(kind, if variant == 2 { 1 } else { round * 2 + variant + 2 });
            match variant {
                0 => assert!(client.simple_query(&sql).await.unwrap().len() > 2),
                _ => assert!(shop.query(acme, sql).await.unwrap().row_count() > 0),
            }
        })
        .await;
        report(&format!("{name}, new literals / driver"), new, bare);
        report(&format!("{name}, repeated / driver"), repeated, bare);
    }
}

/// Each result beside the bare driver's, with new literals.
async fn results(acme: &Principal) {
    let table = |columns: usize| {
        let items: Vec<_> = (1..=columns).map(|number| format!("'v{number}'::text as c{number}")).collect();
        format!("create table wide{columns} as select {} from generate_series(1, 2);", items.join(", "))
    };
    let (shop, wide) = (postgres().shop(), postgres().database(&(table(100) + &table(1_000))));
    for (name, url, sql, rows) in [
        ("1,000 rows", &shop, "select * from events where id > # order by id limit 1000", 1_000),
        ("10,000 rows", &shop, "select * from events where id > # order by id limit 10000", 10_000),
        ("100 columns", &wide, "select * from wide100 where c1 <> '#'", 2),
        ("1,000 columns", &wide, "select * from wide1000 where c1 <> '#'", 2),
    ] {
        let (database, client) = (open(url).await, connect(url).await);
        let [bare, guarded] = medians(30, async |variant, round| {
            let sql = sql.replace('#', &round.to_string());
            match variant {
                0 => assert!(client.simple_query(&sql).await.unwrap().len() > rows),
                _ => assert_eq!(database.query(acme, sql).await.unwrap().row_count(), rows),
            }
        })
        .await;
        report(&format!("{name} / driver"), guarded, bare);
    }
}

/// Lookups under a row filter, by callers who take turns.
async fn tenants() {
    let open = async || {
        let policy = Policy::new().table("orders", Rule::new().rows("tenant_id = :shop"));
        let postgres = Postgres::connect(&postgres().shop(), Budget::new(1)).await.unwrap();
        Database::builder(postgres, policy).open().await.unwrap()
    };
    let (counts, databases) = ([1, 100, 1_000], [open().await, open().await, open().await]);
    let times: [_; 3] = medians(10_000, async |variant, round| {
        let order = round * 2 + 2;
        let caller =
            Principal::new((round % counts[variant]).to_string(), "bench").with_claim("shop", tenant_of(order));
        let answer = databases[variant].query(&caller, format!("select * from orders where id = 'ord_{order}'")).await;
        assert_eq!(answer.unwrap().row_count(), 1);
    })
    .await;
    report("lookup, 100 tenants / 1", times[1], times[0]);
    report("lookup, 1,000 tenants / 1", times[2], times[0]);
}

async fn cancelling(acme: &Principal) {
    let url = postgres().database("create view stuck as select pg_sleep(9)::text");
    let (database, client) = (open(&url).await, connect(&url).await);
    let until_sleeping = async |wanted: bool| {
        let sleeping = "select from pg_stat_activity where wait_event = 'PgSleep'";
        while client.query(sleeping, &[]).await.unwrap().is_empty() == wanted {}
    };
    let mut slowest = Duration::ZERO;
    for _ in 0..50 {
        tokio::select! {
            outcome = database.query(acme, "select * from stuck") => unreachable!("{outcome:?}"),
            () = until_sleeping(true) => {}
        }
        let dropped = Instant::now();
        until_sleeping(false).await;
        slowest = slowest.max(dropped.elapsed());
    }
    println!("from a dropped call to a stopped query, slowest of 50: {slowest:.0?}");
}

async fn catalogs(acme: &Principal) {
    let urls = [1_358, 13_000].map(|tables| {
        postgres().database(&format!(
            "do $$ begin for i in 1..{tables} loop
                 execute format('create table t%s (id int primary key, parent int references t%s, a int, b date)', i, i);
                 commit;
             end loop; end $$; analyze pg_class, pg_attribute, pg_index, pg_constraint, pg_type, pg_depend"
        ))
    });
    let [small, large] = medians(5, async |variant, _| drop(open(&urls[variant]).await)).await;
    report("opening, 13,000 tables / 1,358", large, small);

    let databases = [open(&urls[0]).await, open(&urls[1]).await];
    for (name, request) in [
        ("names", SchemaRequest::default()),
        ("one table", SchemaRequest { tables: vec!["t100".into()], ..SchemaRequest::default() }),
        ("search", SchemaRequest { search: Some("t100".into()), ..SchemaRequest::default() }),
    ] {
        let schema = async |variant: usize, _| {
            assert!(databases[variant].schema(acme, &request).await.unwrap().contains("t100"))
        };
        let [small, large] = medians(20, schema).await;
        report(&format!("schema, {name}, 13,000 tables / 1,358"), large, small);
    }
}

async fn open(url: &str) -> Database {
    let postgres = Postgres::connect(url, Budget::new(1)).await.unwrap();
    Database::builder(postgres, Policy::new().tables(["*.*"])).open().await.unwrap()
}

async fn connect(url: &str) -> Client {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

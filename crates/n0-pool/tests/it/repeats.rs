//! A cache that changes a reply, or saves nothing.

use std::sync::atomic::Ordering::SeqCst;

use n0_core::{Code, Limits, Principal, Query};
use n0_pool::{Budget, Database, Postgres};
use n0_testkit::postgres;
use n0_validate::{Policy, Rule};

use crate::relay::Relay;
use crate::support::{SMALL, cell, code, limits, open};

#[tokio::test]
async fn a_repeat_or_a_lookup_of_a_known_shape_takes_one_round_trip() {
    let (relay, url) = Relay::start(&postgres().database(SMALL)).await;
    let database = open(&url, Budget::new(1), Limits::default()).await;
    let range = "select count(*) from items where id < 9";
    let lookup = |id| format!("select name from items where id = {id}");
    let cases = [(range, 2), (range, 1), (range, 1), (&lookup("1"), 2), (&lookup("22"), 1), (&lookup("3.0"), 2)];
    for (sql, round_trips) in cases {
        relay.round_trips.store(0, SeqCst);
        cell(&database, sql).await.unwrap();
        assert_eq!(relay.round_trips.load(SeqCst), round_trips, "{sql}");
    }
}

#[tokio::test]
async fn a_repeat_sees_new_rows_the_new_time_and_a_new_column_type() {
    let url = postgres().database(SMALL);
    let database = open(&url, Budget::new(1), Limits::default()).await;
    let mut times = Vec::new();
    for round in 0..4 {
        assert_eq!(cell(&database, "select min(id) from items").await.unwrap(), (round + 1).to_string());
        assert_eq!(cell(&database, "select id from items where id = 99").await.unwrap(), "99");
        times.push(cell(&database, "select 'now'::timestamptz").await.unwrap());
        postgres().psql(&url, &format!("delete from items where id = {}", round + 1));
    }
    assert!(times.windows(2).all(|pair| pair[0] != pair[1]), "{times:?}");
    postgres().psql(&url, "alter table items alter id type bigint");
    assert_eq!(cell(&database, "select id from items where id = 99").await.unwrap(), "99");
}

#[tokio::test]
async fn neither_a_query_nor_a_verdict_passes_to_another_caller_or_value() {
    let policy = Policy::new().tables(["items"]).table("items", Rule::new().rows("name = :tenant"));
    let url = postgres().database(SMALL);
    let database =
        Database::builder(Postgres::connect(&url, Budget::new(1)).await.unwrap(), policy).open().await.unwrap();
    for id in ["1", "2"].repeat(3) {
        let answer = database.query(&Principal::new(format!("item {id}"), "agent"), "select id from items").await;
        assert_eq!(answer.unwrap().first().get(0, 0), Some(id));
    }

    let database = open(&url, Budget::new(1), limits(|limits| limits.max_cost = Some(30.0))).await;
    let below = |id: i32| Query::new("select count(*) from items where id < $1").param(id);
    for _ in 0..3 {
        assert_eq!(cell(&database, below(5)).await.unwrap(), "4");
        assert_eq!(code(&database, below(5_000)).await, Code::TooCostly);
        assert_eq!(cell(&database, "select id from items where id = 5").await.unwrap(), "5");
        assert_eq!(code(&database, "select id from items where id = 5.0").await, Code::TooCostly);
    }
}

#[tokio::test]
async fn prepared_statements_do_not_pile_up() {
    let script = format!("{SMALL} create view prepared as select count(*) as n from pg_prepared_statements");
    let database = open(&postgres().database(&script), Budget::new(1), Limits::default()).await;
    for number in 0..40 {
        for _ in 0..3 {
            assert_eq!(cell(&database, format!("select {number}")).await.unwrap(), number.to_string());
        }
        assert_eq!(code(&database, "select 1 / (id - 1) from items").await, Code::DatabaseError);
        assert_eq!(code(&database, "select 1 / 0").await, Code::DatabaseError);
        assert_eq!(code(&database, "select * from items a, items b, items c").await, Code::TooCostly);
    }
    let prepared: usize = cell(&database, "select n from prepared").await.unwrap().parse().unwrap();
    assert!((2..=17).contains(&prepared), "{prepared}");
}

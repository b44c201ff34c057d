//! That hidden values change no cost verdict. Generated queries run on two databases of the same size and shape, whose
//! hidden rows hold other values, under a cost limit that refuses many of them.

use n0_core::{Code, Limits, Rejection};
use n0_validate::Policy;

use super::data::{Hidden, TABLES, policy};
use super::queries::{Generator, Grammar};
use super::{clickhouse, mysql, postgres, reply, setting};
use crate::engines::{Table, open};
use crate::support::limits;

#[tokio::test]
async fn hidden_values_change_no_verdict_on_postgres() {
    let create = |hidden| postgres::create(hidden, "", "analyze people, orders, parts, tags");
    holds(&postgres::GRAMMAR, create, 30.0, 400).await;
}

#[tokio::test]
async fn nor_on_mysql() {
    let grammar = Grammar { lateral: true, ..mysql::GRAMMAR };
    let histograms = "analyze table people update histogram on label; analyze table orders update histogram on label";
    holds(&grammar, |hidden| mysql::create(n0_testkit::mysql(), hidden, histograms), 1_000.0, 400).await;
}

#[tokio::test]
async fn nor_on_mariadb() {
    let histograms = "analyze table people, orders, parts persistent for all";
    holds(&mysql::GRAMMAR, |hidden| mysql::create(n0_testkit::mariadb(), hidden, histograms), 400.0, 400).await;
}

#[tokio::test]
async fn nor_on_clickhouse() {
    let columns =
        format!("{}, index by_qty qty type minmax, index by_code code type set(0)", clickhouse::LOW_CARDINALITY);
    holds(&clickhouse::GRAMMAR, |hidden| clickhouse::create(hidden, &columns, ""), 900.0, 100).await;
}

/// `create` makes a database, and gives its URL.
async fn holds(grammar: &Grammar, create: impl Fn(Hidden) -> String, max_cost: f64, queries: usize) {
    let urls = [Hidden::Sevens, Hidden::Nines].map(create);
    let mut generator = Generator::new(grammar, 7 + 1_000 * setting("N0_SEED").unwrap_or(0) as u64);
    let queries: Vec<_> = (0..setting("N0_QUERIES").unwrap_or(queries)).map(|_| generator.query().sql).collect();
    let queries: Vec<_> = queries.into_iter().chain(probes()).collect();

    let (refused, differing) = compare(&urls, policy(), max_cost, &queries).await;
    println!("{refused} of {} refused", queries.len());
    assert!(differing.is_empty(), "{} verdicts differ, the first: {}", differing.len(), differing[0]);
    assert!((queries.len() / 5..=queries.len() * 4 / 5).contains(&refused), "{refused} of {}", queries.len());

    // With nothing hidden the estimates do follow the values, so these twins could have been told apart.
    let (_, differing) = compare(&urls, Policy::new().tables(TABLES), max_cost, &probes()).await;
    assert!(!differing.is_empty());
}

/// Queries that ask after each value in which the twins differ.
fn probes() -> Vec<String> {
    let conditions = ["qty = 7", "qty = 9", "qty > 8", "price < 8", "code = '7'", "label = 'v1'"];
    let probe = |table, condition| format!("select max(t.label) from {table} t, tags a, tags b where t.{condition}");
    ["people", "orders", "parts"].iter().flat_map(|table| conditions.map(|condition| probe(table, condition))).collect()
}

/// How many queries the first twin refuses, and those on which the twins' verdicts or their messages differ.
async fn compare(urls: &[String; 2], policy: Policy, max_cost: f64, queries: &[String]) -> (usize, Vec<String>) {
    let (first, second) =
        (open(&urls[0], policy.clone(), strict(max_cost)).await, open(&urls[1], policy, strict(max_cost)).await);
    let verdict = |reply: Result<Table, Rejection>| reply.err().filter(|refusal| refusal.code() == Code::TooCostly);
    let (mut refused, mut differing) = (0, Vec::new());
    for sql in queries {
        let (a, b) = tokio::join!(reply(&first, sql), reply(&second, sql));
        let (a, b) = (verdict(a), verdict(b));
        refused += usize::from(a.is_some());
        if a != b {
            differing.push(format!("{sql}\n  {a:?}\n  {b:?}"));
        }
    }
    (refused, differing)
}

/// No verdict depends on the clock under these.
fn strict(max_cost: f64) -> Limits {
    limits(|limits| {
        (limits.max_cost, limits.trial_cost_ratio) = (Some(max_cost), 1);
        (limits.statement_timeout_ms, limits.trial_timeout_ms) = (60_000, 60_000);
    })
}

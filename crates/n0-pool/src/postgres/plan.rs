//! Reads costs from `EXPLAIN (FORMAT JSON)`. In the text format, a literal with a line break could forge a node.

use std::borrow::Cow;

use n0_core::Error;
use n0_validate::CheckedQuery;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio_postgres::types::{FromSql, Type};
use tokio_postgres::{Client, Row};

use super::Text;
use super::error::query_fault;
use crate::engine::{Estimate, Fault};

/// A few seconds of work.
pub(super) const DEFAULT_MAX_COST: f64 = 500_000.0;
pub(super) const EXPLAIN: &str = "EXPLAIN (FORMAT JSON) ";

/// Children stay unparsed. They are skipped without recursion, so a plan may be of any depth.
#[derive(Deserialize)]
struct Node<'a> {
    #[serde(rename = "Node Type", borrow)]
    kind: Cow<'a, str>,
    #[serde(rename = "Parent Relationship", default, borrow)]
    role: Cow<'a, str>,
    #[serde(rename = "Total Cost")]
    cost: f64,
    #[serde(rename = "Plans", default, borrow)]
    children: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
struct Top<'a> {
    #[serde(rename = "Plan", borrow)]
    plan: Node<'a>,
}

/// Any value whose binary form is its text: `text`, `json`.
struct Raw<'a>(&'a str);

/// Plans the caller's query as it stands, with nothing of n0's around it.
pub(super) async fn estimate_bare(client: &Client, checked: &CheckedQuery) -> Result<Estimate, Fault> {
    let plan = explain(client, checked.sql(), checked).await?;
    Ok(Estimate { cost: top(&plan)?.cost, scanned: scanned(&plan) })
}

/// The plan of one of the query's forms, for its parameters' values.
pub(super) async fn explain(client: &Client, sql: &str, checked: &CheckedQuery) -> Result<String, Fault> {
    let row = one_row(client, &format!("{EXPLAIN}{sql}"), checked).await?;
    Ok(row.try_get::<_, Raw<'_>>(0)?.0.to_owned())
}

pub(super) async fn one_row(client: &Client, sql: &str, checked: &CheckedQuery) -> Result<Row, Fault> {
    let params: Vec<_> = params(checked).collect();
    let params: Vec<_> = params.iter().map(|(value, unknown)| (value as _, unknown.clone())).collect();
    client.query_typed_one(sql, &params).await.map_err(query_fault)
}

/// The query's parameters as text, each of a type for the server to infer.
pub(super) fn params(checked: &CheckedQuery) -> impl Iterator<Item = (Option<Text<String>>, Type)> {
    checked.params().iter().map(|param| (param.to_text().map(Text), Type::UNKNOWN))
}

/// The cost of the caller's part of a plan for [`CheckedQuery::fetch_sql`], or `None` if that cannot be told apart.
///
/// Under n0's `LIMIT` it is that of the `Limit`'s input, with the init plans that hang above it.
pub(super) fn callers_cost(plan: &str, limited: bool) -> Result<Option<f64>, Fault> {
    let mut node = top(plan)?;
    let (whole, mut above) = (node.cost, 0.0);
    if !limited {
        return Ok(Some(whole));
    }
    for _ in 0..4 {
        let children = node.children.iter().map(|child| parse::<Node<'_>>(child.get()));
        let children = children.collect::<Result<Vec<_>, _>>()?;
        let (inputs, others): (Vec<_>, Vec<_>) = children.into_iter().partition(|child| !child.role.ends_with("Plan"));
        above += others.iter().map(|other| other.cost).sum::<f64>();
        match (&*node.kind, <[_; 1]>::try_from(inputs)) {
            ("Limit", Ok([input])) => return Ok(Some(whole.max(input.cost + above))),
            ("Subquery Scan" | "Result", Ok([input])) => node = input,
            _ => break,
        }
    }
    Ok(None)
}

/// Whether the planner proved some part of the query empty, and so planned nothing for it.
pub(super) fn is_vacuous(plan: &str) -> bool {
    plan.contains(r#""One-Time Filter": "false""#) || plan.contains(r#""One-Time Filter": "NULL"#)
}

fn top(plan: &str) -> Result<Node<'_>, Fault> {
    parse(plan).map(|[top]: [Top<'_>; 1]| top.plan)
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, Fault> {
    serde_json::from_str(json).map_err(|error| Error::new("cannot read a plan", error).into())
}

/// The relations that are read with no index condition. A quote inside a JSON string is escaped, so these patterns
/// match only keys; and a node's own keys come before its children.
fn scanned(plan: &str) -> Vec<String> {
    let whole = plan.split("\"Node Type\": ").filter(|node| {
        node.starts_with("\"Seq Scan\"") || (node.starts_with("\"Index") && !node.contains("\"Index Cond\": "))
    });
    let name = |node: &str| {
        let (_, rest) = node.split_once("\"Relation Name\": ")?;
        String::deserialize(&mut serde_json::Deserializer::from_str(rest)).ok()
    };
    let mut seen = std::collections::HashSet::new();
    whole.filter_map(name).filter(|name| seen.insert(name.clone())).collect()
}

impl<'a> FromSql<'a> for Raw<'a> {
    fn from_sql(_: &Type, bytes: &'a [u8]) -> Result<Self, Box<dyn std::error::Error + Sync + Send>> {
        Ok(Self(str::from_utf8(bytes)?))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn node(kind: &str, role: &str, cost: f64, children: &str) -> String {
        format!(
            r#"{{"Node Type": "{kind}", "Parent Relationship": "{role}", "Total Cost": {cost}, "Plans": [{children}]}}"#
        )
    }

    fn cost(top: &str) -> Result<Option<f64>, Fault> {
        callers_cost(&format!(r#"[{{"Plan": {top}}}]"#), true)
    }

    #[test]
    fn the_limits_input_and_init_plans_count_at_any_depth() {
        let deep = format!("{}{}", r#"{"Plans": ["#.repeat(50_000), "]}".repeat(50_000));
        let below = [node("Aggregate", "InitPlan", 30.0, ""), node("Nested Loop", "Outer", 900.0, &deep)].join(",");
        let limit = node("Limit", "Subquery", 35.0, &below);
        assert_eq!(cost(&node("Subquery Scan", "", 36.0, &limit)).unwrap(), Some(930.0));
    }

    #[test]
    fn a_plan_of_another_shape_gives_no_cost() {
        assert_eq!(cost(&node("Gather", "", 1.0, &node("Limit", "Outer", 1.0, ""))).unwrap(), None);
        assert!(cost(r#"{"Node Type": "Limit", "Total Cost": NaN}"#).is_err());
    }
}

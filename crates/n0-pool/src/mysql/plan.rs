//! Reads `EXPLAIN FORMAT=JSON` as the number of rows that a query would read. MySQL's own `query_cost` leaves out
//! subqueries, and MariaDB 10 gives no cost at all.

use n0_core::{Code, Dialect, Rejection};
use n0_validate::CheckedQuery;
use serde_json::{Map, Value};

use super::tie::Tie;
use crate::engine::{Estimate, Fault};

/// Comparing two rows in a join buffer, as a share of reading one.
const BUFFERED: f64 = 0.25;
const MAX_DEPTH: usize = 400;

pub(super) fn estimate(json: &str, checked: &CheckedQuery) -> Result<Estimate, Fault> {
    let plan: Value = read(json).unwrap_or_default();
    let Some(outermost) = plan.get("query_block") else {
        return Err(
            Rejection::new(Code::TooComplex, "The query's plan cannot be read. Use fewer nested subqueries.").into()
        );
    };
    let block = Block::of(outermost, checked.sql().contains("` = `"));
    let share = match checked.costing().stops_after {
        Some(rows) if !block.gathers && block.rows > 0.0 => (rows as f64 / block.rows).min(1.0),
        _ => 1.0,
    };
    // The plan has only aliases, and all tables under rules share one.
    let tables_as = |alias: &&str| {
        let is_aliased = |table: &&n0_core::Name| {
            let mut text = String::new();
            Dialect::MySql.push_name(&mut text, &table.name);
            text += " AS ";
            Dialect::MySql.push_name(&mut text, alias);
            checked.sql().contains(&text)
        };
        let mut tables = checked.tables().iter().filter(is_aliased);
        tables.next().filter(|_| tables.next().is_none()).map(|table| table.name.clone())
    };
    Ok(Estimate {
        cost: block.ahead + block.streamed * share,
        scanned: block.scanned.iter().filter_map(tables_as).collect(),
    })
}

/// MariaDB does not escape the conditions that it prints, so its JSON often is none. Both servers print one member a
/// line, and this reads those lines, with every scalar as a string. MariaDB does escape a line break in a string, and the
/// validator lets no name through that could start a line like these.
fn read(json: &str) -> Option<Value> {
    let mut open: Vec<(&str, Value)> = Vec::new();
    let mut lines = json.trim_end().lines().map(|line| line.trim().trim_end_matches(','));
    while let Some(line) = lines.next() {
        let member = line.strip_prefix('"').and_then(|rest| rest.split_once("\": "));
        let (key, value) = match member.unwrap_or(("", line)) {
            (_, "{" | "[") if open.len() == MAX_DEPTH => return None,
            (key, bracket @ ("{" | "[")) => {
                open.push((key, if bracket == "{" { Value::Object(Map::new()) } else { Value::Array(Vec::new()) }));
                continue;
            }
            ("", "}" | "]") => open.pop()?,
            (key, scalar) => (key, scalar.trim_matches('"').into()),
        };
        match open.last_mut() {
            Some((_, Value::Object(members))) => _ = members.entry(key).or_insert(value),
            Some((_, Value::Array(items))) => items.push(value),
            _ => return lines.next().is_none().then_some(value),
        }
    }
    None
}

/// One `SELECT`, or a set operation.
#[derive(Default)]
struct Block<'a> {
    /// How many rows its joins have given so far.
    rows: f64,
    /// The work that is done once, before the first row.
    ahead: f64,
    /// The work that a `LIMIT` cuts short.
    streamed: f64,
    /// The work of the subqueries that run for each of its final rows.
    for_each_row: f64,
    /// Whether it sorts or groups, and so reads everything first.
    gathers: bool,
    /// Whether the query's text does so anywhere.
    equates_columns: bool,
    scanned: Vec<&'a str>,
}

impl<'a> Block<'a> {
    fn of(node: &'a Value, equates_columns: bool) -> Self {
        let mut block = Self { rows: 1.0, equates_columns, ..Self::default() };
        block.children(node, false);
        block.streamed += block.rows * block.for_each_row;
        block
    }

    fn children(&mut self, node: &'a Value, in_table: bool) {
        if let Value::Array(items) = node {
            return items.iter().for_each(|item| self.children(item, in_table));
        }
        for (key, value) in node.as_object().into_iter().flatten() {
            self.gathers |= match key.as_str() {
                "using_filesort" | "using_temporary_table" => *value == "true" && !in_table,
                other => matches!(other, "filesort" | "temporary_table" | "read_sorted_file" | "union_result"),
            };
            match key.as_str() {
                "table" => self.table(value, node),
                "query_block" => self.subquery(value, node["dependent"] == "true" || node["lateral"] == "1", in_table),
                // MariaDB caches only what depends on the outer row.
                "expression_cache" if value["query_block"].is_object() => {
                    self.subquery(&value["query_block"], true, in_table)
                }
                _ => self.children(value, in_table),
            }
        }
    }

    fn subquery(&mut self, node: &'a Value, dependent: bool, in_table: bool) {
        let inner = Self::of(node, self.equates_columns);
        let cost = inner.streamed;
        self.ahead += inner.ahead;
        match (dependent, in_table) {
            (true, true) => self.streamed += self.rows * cost,
            (true, false) => self.for_each_row += cost,
            (false, _) => self.ahead += cost,
        }
        self.scanned.extend(inner.scanned);
    }

    /// MariaDB describes a join buffer in the table's `parent`.
    fn table(&mut self, table: &'a Value, parent: &Value) {
        let number = |value: &Value| value.as_str()?.parse::<f64>().ok();
        let rows = number(&table["rows_examined_per_scan"]).or(number(&table["rows"])).unwrap_or(1.0);
        let kept = rows * number(&table["filtered"]).unwrap_or(100.0) / 100.0;
        let [own, buffered] = [table, parent].map(|node| node["attached_condition"].as_str().unwrap_or_default());
        let (buffer, tie) = match (table["using_join_buffer"].as_str(), parent["join_type"].as_str()) {
            (None, None) => (None, Tie::Loose),
            (None, mariadb) => (mariadb, Tie::of(own).max(Tie::of(buffered))),
            // Its text has JSON's escapes too.
            (mysql, _) => (mysql, Tie::of(&own.replace(r"\\", r"\"))),
        };
        let tie = match tie {
            Tie::Pinned if self.equates_columns => Tie::Keyed,
            Tie::Pinned => Tie::Loose,
            other => other,
        };
        let before = self.rows;
        // MySQL calls a cross join a hash join too. Both guess wildly at what an equality with no index keeps.
        let cost = match buffer {
            Some("hash join" | "BNLH") if tie == Tie::Keyed => before + rows,
            Some("hash join" | "BNL" | "Block Nested Loop") => rows + before * rows * BUFFERED,
            _ => before * rows,
        };
        let after = if tie == Tie::Loose { before * kept } else { (before * kept).min(before.max(kept)) };
        self.streamed += cost;
        if matches!(table["access_type"].as_str(), Some("ALL" | "index")) {
            self.scanned.extend(table["table_name"].as_str());
        }
        self.rows = after.max(1.0);
        self.children(table, true);
        if table["first_match"].is_string() {
            self.rows = self.rows.min(before);
        }
    }
}

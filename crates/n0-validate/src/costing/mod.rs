//! What `n0-pool`'s cost guards need to know of a query, and its plan does not say.

mod refusal;

use n0_core::Param;

/// Facts about one query.
#[derive(Clone)]
pub struct Costing {
    /// Set if the values of its unique keys cannot change what it costs, short of making some part of it provably empty.
    pub keyed: Option<Keyed>,
    /// The subqueries that `EXPLAIN` would run or leave out, inner ones first. Each is costed before the query.
    pub subqueries: Vec<String>,
    /// The caller's `LIMIT` and `OFFSET` together, if each row of the query's joins is a row of its result. Unless its
    /// plan sorts, the database then stops after so many.
    pub stops_after: Option<usize>,
    /// The most rows that a table function such as `numbers` counts.
    pub generated_rows: f64,
    /// Whether it reads one table once, and nothing else.
    pub reads_one_table: bool,
}

/// A query with its keys' values taken out.
#[derive(Clone)]
pub struct Keyed {
    /// [`fetch_sql`](crate::CheckedQuery::fetch_sql), with a placeholder for each value.
    pub sql: String,
    /// The values. A number is a `bigint`, and a text takes the type of its column. There are none if the query has
    /// parameters of its own.
    pub values: Vec<Param>,
}

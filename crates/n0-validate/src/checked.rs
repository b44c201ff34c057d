use n0_core::{Name, Param};

use crate::Keyed;
use crate::print::fetch;

/// A query that has passed every check, printed from its resolved tree. Only a [`Validator`](crate::Validator) makes
/// one, and it is good only for the principal that it was made for.
#[derive(Clone)]
pub struct CheckedQuery {
    pub(crate) sql: String,
    pub(crate) fetch_sql: String,
    pub(crate) columns: Vec<String>,
    pub(crate) tables: Vec<Name>,
    pub(crate) params: Vec<Param>,
    pub(crate) param_order: Vec<usize>,
    pub(crate) cuts: Vec<bool>,
    pub(crate) subqueries: Vec<String>,
    pub(crate) generated_rows: f64,
    pub(crate) sources: usize,
    pub(crate) settings: Vec<(String, String)>,
    pub(crate) max_rows: Option<usize>,
    pub(crate) stops_after: Option<usize>,
    pub(crate) cell_chars: usize,
    pub(crate) keyed: Option<Keyed>,
    /// Whether an error in one of its tables' rules could quote a real value.
    pub(crate) rule_may_quote: bool,
}

impl CheckedQuery {
    /// The caller's query under the policy, with no limit of n0's. It holds the rules, so never show it to the caller.
    pub fn sql(&self) -> &str {
        &self.sql
    }

    /// [`sql`](Self::sql) with its rows limited and its cells cut in the database. Read each cell through
    /// [`cell`](Self::cell). With no parameters, ask for the text format; with parameters, every column is `text`.
    pub fn fetch_sql(&self) -> &str {
        &self.fetch_sql
    }

    /// Splits a cell that [`fetch_sql`](Self::fetch_sql) gave into its text and, if it was cut, its full length.
    pub fn cell<'a>(&self, text: &'a str) -> (&'a str, Option<usize>) {
        fetch::cell(text, self.cell_chars)
    }

    /// Whether [`fetch_sql`](Self::fetch_sql) cuts this column's cells. If not, they come whole, and are not for
    /// [`cell`](Self::cell). On PostgreSQL it always does.
    pub fn cuts(&self, column: usize) -> bool {
        self.cuts.get(column) == Some(&true)
    }

    /// The names that the database gives the result columns.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// The tables that the caller's query names.
    pub fn tables(&self) -> &[Name] {
        &self.tables
    }

    /// The table, if the query reads one table once and nothing else.
    pub fn only_table(&self) -> Option<&Name> {
        self.tables.first().filter(|_| self.sources == 1)
    }

    /// The values to bind.
    pub fn params(&self) -> &[Param] {
        &self.params
    }

    /// For each placeholder in the SQL, in order, the index of its value in [`params`](Self::params). MySQL's `?` has
    /// no number of its own.
    pub fn param_order(&self) -> &[usize] {
        &self.param_order
    }

    /// For ClickHouse, the values of `param_p1`, `param_p2` and so on, in the text form that it reads them from.
    pub fn bound_values(&self) -> Vec<String> {
        self.params.iter().map(crate::profile::clickhouse::params::text).collect()
    }

    /// For ClickHouse, the subqueries that `EXPLAIN` of [`sql`](Self::sql) would run or leave out, inner ones first.
    /// Cost each before it.
    pub fn subqueries(&self) -> &[String] {
        &self.subqueries
    }

    /// For ClickHouse, the most rows that a table function such as `numbers` counts, which a plan does not show.
    pub fn generated_rows(&self) -> f64 {
        self.generated_rows
    }

    /// What to set, in this order and for the transaction alone, before the query runs. Its names were resolved under
    /// this search path.
    pub fn settings(&self) -> &[(String, String)] {
        &self.settings
    }

    /// The most rows that the caller asked for. `None` means one page, and [`fetch_sql`](Self::fetch_sql) then has a
    /// `LIMIT` of n0's.
    pub fn max_rows(&self) -> Option<usize> {
        self.max_rows
    }

    /// The caller's `LIMIT` and `OFFSET` together, if each row of the query's joins is a row of its result. Unless its
    /// plan sorts, the database then stops after so many. For a cost guard whose `EXPLAIN` does not say so.
    pub fn stops_after(&self) -> Option<usize> {
        self.stops_after
    }

    /// The characters that a cell is cut to.
    pub fn cell_chars(&self) -> usize {
        self.cell_chars
    }

    /// Its form with the values of its unique keys taken out, if those values cannot change what it costs, short of
    /// making some part of it provably empty.
    pub fn keyed(&self) -> Option<&Keyed> {
        self.keyed.as_ref()
    }
}

/// The SQL holds rules and claims, and parameters may be personal data.
impl std::fmt::Debug for CheckedQuery {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("CheckedQuery")
            .field("tables", &self.tables)
            .field("columns", &self.columns)
            .finish_non_exhaustive()
    }
}

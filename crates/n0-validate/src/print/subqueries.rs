//! Prints a query's subqueries one by one, for a server whose `EXPLAIN` runs them instead of showing them.

use n0_core::{Code, Principal, Rejection};

use super::Printer;
use crate::profile::Profile;
use crate::template::Template;
use crate::tree::{Cte, Expr, Query, Source};
use crate::walk::{Reads, look};

/// Each costs a request, and repeats the `WITH` queries before it.
const MAX_SUBQUERIES: usize = 100;

/// The subqueries that need no row of the query around them, and recursive `WITH` queries. Inner ones come first.
pub(super) fn all(
    profile: &'static Profile,
    sources: &[Source],
    query: &Query,
    principal: &Principal,
) -> Result<Vec<String>, Rejection> {
    let mut finder = Finder { profile, sources, with: Vec::new(), found: Vec::new() };
    look::query(&mut finder, query);
    if finder.found.len() > MAX_SUBQUERIES {
        let message =
            format!("The query has over {MAX_SUBQUERIES} subqueries in its expressions. Use joins, or split it up.");
        return Err(Rejection::new(Code::TooComplex, message));
    }
    finder.found.into_iter().map(|sql| sql.into_sql(profile.dialect, principal)).collect()
}

struct Finder<'a> {
    profile: &'static Profile,
    sources: &'a [Source],
    /// The `WITH` clause of each enclosing query, as far as it is in reach.
    with: Vec<Template>,
    found: Vec<Template>,
}

impl Finder<'_> {
    fn note(&mut self, query: &Query) {
        let reads = Reads::gather(|reads| look::query(reads, query));
        if reads.inner.is_empty() || reads.is_correlated() || self.found.len() > MAX_SUBQUERIES {
            return;
        }
        let sql = Printer::print(self.profile, self.sources, |printer| {
            let clauses = || self.with.iter().filter(|clause| !clause.text.is_empty());
            for clause in clauses() {
                printer.out.push(clause);
                printer.word("SELECT * FROM (");
            }
            printer.query(query);
            clauses().for_each(|_| printer.word(")"));
        });
        if !self.found.contains(&sql) {
            self.found.push(sql);
        }
    }

    fn declare(&mut self, cte: &Cte, recursive: bool) {
        let Some(clause) = self.with.last_mut() else { return };
        let start = if recursive { "WITH RECURSIVE " } else { "WITH " };
        clause.text.push_str(if clause.text.is_empty() { start } else { ", " });
        clause.push(&Printer::print(self.profile, self.sources, |printer| printer.cte(cte)));
    }
}

impl look::Visitor for Finder<'_> {
    fn expr(&mut self, expr: &Expr) -> bool {
        let Some(query) = expr.query() else { return true };
        expr.operands().for_each(|operand| look::expr(self, operand));
        look::query(self, query);
        self.note(query);
        false
    }

    fn query(&mut self, query: &Query) -> bool {
        if query.with.is_empty() {
            return true;
        }
        self.with.push(Template::default());
        for cte in &query.with {
            if query.recursive {
                self.declare(cte, true);
                look::query(self, &cte.query);
                self.note(&cte.query);
            } else {
                look::query(self, &cte.query);
                self.declare(cte, false);
            }
        }
        look::after_with(self, query);
        self.with.pop();
        false
    }
}

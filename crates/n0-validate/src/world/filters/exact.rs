//! Makes comparisons with claims exact. A column's type or collation may treat `acme`, `ACME` and `acme ` as equal, but
//! they are three tenants. The comparison as written stays beside the exact one, so that an index can still serve it.
//!
//! A comparison with a `COLLATE` of its own is left as its author wrote it. ClickHouse compares strings byte by byte.

use n0_core::{Catalog, Dialect};

use super::lists::array_places;
use super::{contains, function_name, is_claim, symbol};
use crate::syntax::Shape;
use crate::tree::{Expr, Kind, Piece, Source};
use crate::ty::{Class, Ty};
use crate::walk::edit;

/// MySQL's functions that compare strings under their collation.
const COMPARING_FUNCTIONS: [&str; 5] = ["field", "find_in_set", "instr", "locate", "strcmp"];

pub(super) fn rewrite(expr: &mut Expr, dialect: Dialect, catalog: &Catalog, sources: &[Source]) {
    if dialect != Dialect::ClickHouse {
        edit::expr(&mut Rewriter { dialect, catalog, sources }, expr);
    }
}

struct Rewriter<'a> {
    dialect: Dialect,
    catalog: &'a Catalog,
    sources: &'a [Source],
}

impl edit::Visitor for Rewriter<'_> {
    fn expr(&mut self, expr: &mut Expr) -> bool {
        let Some(is_match) = comparison(expr).filter(|_| has_claim(expr)) else { return true };
        if contains(expr, |part| part.shape() == Some(Shape::Collate))
            || (self.dialect == Dialect::Postgres && !self.is_loose_on_postgres(expr))
        {
            return true;
        }
        for piece in expr.pieces_mut() {
            match piece {
                Piece::Expr(operand) => edit::expr(self, operand),
                Piece::Query(query) => edit::query(self, query),
                _ => {}
            }
        }
        let mut exact = expr.clone();
        if self.dialect == Dialect::Postgres {
            compare_as_text(&mut exact)
        } else {
            self.compare_bytes(&mut exact)
        }
        if is_match {
            let both = [Piece::Expr(expr.clone()), Piece::Word("AND"), Piece::Expr(exact)];
            exact = Expr::form(Shape::Operation, both).in_brackets();
        }
        *expr = exact;
        false
    }
}

impl Rewriter<'_> {
    /// Whether a side of the comparison is `citext`, `char(n)`, or text under a nondeterministic collation.
    fn is_loose_on_postgres(&self, comparison: &Expr) -> bool {
        let has_loose_collation = |value: &Expr| {
            let Kind::Column(id, at) = value.kind else { return false };
            let collation = self.sources[id].fields[at].collation.as_deref();
            self.catalog.nondeterministic_collations.iter().any(|loose| Some(&**loose) == collation)
        };
        let selected = comparison.query().and_then(|query| query.select()).into_iter().flat_map(|select| &select.items);
        comparison.operands().chain(selected.map(|(item, _)| item)).any(|side| {
            match if let Ty::Array(element) = &side.ty { &**element } else { &side.ty } {
                Ty::Scalar(Class::OtherText) => true,
                Ty::Scalar(Class::Text) | Ty::Unknown => contains(side, has_loose_collation),
                Ty::Row { .. } => self.is_loose_on_postgres(side),
                _ => false,
            }
        })
    }

    /// On MySQL: gives each claim a binary collation, which outranks that of whatever it meets.
    fn compare_bytes(&self, comparison: &mut Expr) {
        let has_bare_claim = comparison.operands().any(|side| is_claim(side.without_brackets()));
        // `CONCAT` makes text of a number, beside which any name would match 0. It also keeps the optimizer from putting
        // the claim in the place of a column that the loose comparison holds equal to it.
        let needs_concat = |side: &&mut Expr| match side.ty.class() {
            Some(Class::Text | Class::OtherText | Class::Enum | Class::Large) => true,
            class => has_bare_claim && class.is_some_and(Class::is_exact_number),
        };
        let reads_column = |side: &&mut Expr| contains(side, |part| matches!(part.kind, Kind::Column(..)));
        comparison
            .operands_mut()
            .filter(needs_concat)
            .filter(reads_column)
            .for_each(|side| surround(side, "CONCAT(", ")"));
        let collation = match self.catalog.server.starts_with("MariaDB") {
            true => "USING utf8mb4) COLLATE utf8mb4_nopad_bin)",
            false => "USING utf8mb4) COLLATE utf8mb4_0900_bin)",
        };
        let mut pending = vec![comparison];
        while let Some(part) = pending.pop() {
            if is_claim(part) { surround(part, "(CONVERT(", collation) } else { pending.extend(part.operands_mut()) }
        }
    }
}

/// On PostgreSQL: casts each side to `text` under the database's default collation, which is always deterministic.
fn compare_as_text(comparison: &mut Expr) {
    let places = array_places(comparison);
    for (side, is_array) in comparison.operands_mut().zip(places) {
        match side.shape() {
            Some(Shape::Row) => compare_as_text(side),
            _ if is_array => surround(side, "(CAST(", r#"AS pg_catalog.text[]) COLLATE pg_catalog."default")"#),
            _ => surround(side, "(CAST(", r#"AS pg_catalog.text) COLLATE pg_catalog."default")"#),
        }
    }
}

/// If the expression compares strings for equality or with a pattern: whether it is true when they match, so that an
/// index could serve it.
fn comparison(expr: &Expr) -> Option<bool> {
    let is_negated = expr.has_word("NOT");
    match (expr.shape()?, symbol(expr)) {
        (Shape::Compare | Shape::Quantified, Some("=" | "<=>")) => Some(true),
        (Shape::Compare | Shape::Quantified, Some("<>")) => Some(false),
        // `IS NOT DISTINCT FROM`, and its opposite.
        (Shape::Compare, None) => Some(is_negated),
        (Shape::Among, _) if expr.has_word("IN") => Some(!is_negated),
        (Shape::Operation, _) if expr.has_word("LIKE") => Some(!is_negated),
        (Shape::Operation, Some("&&" | "@>" | "<@")) if expr.operands().any(|side| matches!(side.ty, Ty::Array(_))) => {
            Some(true)
        }
        (Shape::Call, _) if function_name(expr).is_some_and(|name| COMPARING_FUNCTIONS.contains(&&*name)) => {
            Some(false)
        }
        _ => None,
    }
}

/// Whether a claim is among the values that a comparison compares, as opposed to the conditions of a subquery.
fn has_claim(expr: &Expr) -> bool {
    let selected = expr.query().and_then(|query| query.select()).into_iter().flat_map(|select| &select.items);
    is_claim(expr) || expr.operands().chain(selected.map(|(item, _)| item)).any(has_claim)
}

fn surround(expr: &mut Expr, before: &'static str, after: &'static str) {
    *expr = Expr::form(Shape::Operation, [Piece::Word(before), Piece::Expr(expr.clone()), Piece::Word(after)]);
}

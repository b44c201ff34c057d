//! MySQL 8.4 loses the `WHERE` of `x IN (SELECT y FROM t WHERE …)` if `t` is computed apart and it looks `y` up in
//! an index of its own making. A fence is such a table. It does not take that way for a subquery with `HAVING`.

use crate::syntax::{Literal, Shape};
use crate::tree::{Body, Expr, Kind, Piece, Query, Source};
use crate::walk::{Reads, edit, look};

pub(super) fn keep_filters(query: &mut Query, sources: &[Source]) {
    if sources.iter().any(|source| source.fenced) {
        edit::query(&mut Subqueries(sources), query);
    }
}

struct Subqueries<'a>(&'a [Source]);

impl edit::Visitor for Subqueries<'_> {
    fn expr(&mut self, expr: &mut Expr) -> bool {
        if matches!(expr.shape(), Some(Shape::Among | Shape::Quantified)) {
            for piece in expr.pieces_mut() {
                // A subquery or `WITH` query in `FROM` may be merged, and leave a fence in its place.
                let may_be_fence = |id: &usize| self.0[*id].fenced || self.0[*id].table.is_none();
                if let Piece::Query(query) = piece
                    && Reads::gather(|reads| look::query(reads, query)).inner.iter().any(may_be_fence)
                    && let Body::Select(select) = &mut query.body
                {
                    select.having.get_or_insert(Expr::new(Kind::Literal(Literal::Bool(true))));
                }
            }
        }
        true
    }
}

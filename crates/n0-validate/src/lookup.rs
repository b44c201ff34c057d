//! Tells the queries that read one row by a unique key, whatever their constants are.

use crate::resolve::Facts;
use crate::syntax::Literal;
use crate::tree::{Content, Expr, Factor, Kind, Query};
use crate::ty::Class;

pub(crate) fn is_lookup(query: &Query, facts: &Facts) -> bool {
    let (Some(select), [source]) = (query.select(), facts.sources.as_slice()) else { return false };
    let Some(table) = source.table.as_ref().filter(|table| table.rule.as_ref().is_none_or(|rule| !rule.loose)) else {
        return false;
    };
    let is_scan = matches!(select.from.first(), Some(joined) if matches!(joined.first, Factor::Source { content: Content::Table { sample: None, .. }, .. }));
    let pinned = select.filter.iter().flat_map(Expr::conjuncts).map(pinned_column).collect::<Option<Vec<_>>>();
    is_scan
        && !facts.reads_computed
        && (query.with.is_empty() && query.order.is_empty() && query.offset.is_none())
        && query.limit.iter().all(|limit| matches!(limit.kind, Kind::Literal(_)))
        && (select.group.is_empty()
            && select.having.is_none()
            && select.distinct.is_none()
            && select.windows.is_empty())
        && select.items.iter().all(|(item, _)| matches!(item.kind, Kind::Column(..)))
        && pinned.is_some_and(|pinned| table.unique.iter().any(|key| key.iter().all(|column| pinned.contains(column))))
}

/// The column of `column = constant`, if the constant cannot make the database convert the column.
fn pinned_column(condition: &Expr) -> Option<usize> {
    let (column, constant) = condition.equality()?;
    let Kind::Column(_, index) = column.kind else { return None };
    let class = column.ty.class().filter(|class| class.is_comparable())?;
    let fits = match &constant.kind {
        Kind::Literal(Literal::Text(_)) | Kind::Param(_) => true,
        Kind::Literal(_) => class.is_exact_number() && matches!(constant.ty.class(), Some(Class::Int | Class::BigInt)),
        _ => false,
    };
    fits.then_some(index)
}

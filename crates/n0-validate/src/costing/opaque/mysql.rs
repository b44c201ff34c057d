//! MySQL's and MariaDB's opaque forms. These planners count the rows in a range by diving into the index, and read a
//! row that a unique key fixes while they plan. Both give exact values, and steer the order of unordered rows as well as
//! the cost, so the query that runs is rewritten too.
//!
//! | Condition | To run | To cost |
//! |---|---|---|
//! | An equality | as it is: `n0-pool` has the session estimate it from an index's averages | the same |
//! | A range in an index that starts with the filter's claims | as it is, with `USE INDEX` for that table | `COALESCE(…)` |
//! | Any other | `COALESCE(…)`, which no index serves | the same |
//! | A unique key's value, beside other tables | `IN (value, NULL)`, which is looked up only when the query runs | the same |

use super::{Form, Places, hide};
use crate::costing::conditions::{self, columns, compared_pairs, has_operator, is_comparison, is_equality, row_items};
use crate::costing::lineage::{Lineage, Marks};
use crate::syntax::{Literal, Shape};
use crate::tree::{Body, Expr, Guard, Kind, Piece, Query, Source, SourceId, listed};
use crate::walk::edit;
use crate::world::CompiledRule;

/// Functions whose equality with a constant MariaDB 11 turns into a range of their argument.
const RANGE_FUNCTIONS: [&str; 5] = ["date", "year", "left", "substr", "substring"];

type Column = (SourceId, usize);

pub(crate) fn to_run(form: &mut Form, lineage: &Lineage, hides_rows: &[bool]) {
    if !hides_rows.contains(&true) {
        return;
    }
    let equated = lineage.mark(equated_columns(&mut form.query, |_| true));
    let mut own_ranges = Vec::new();
    rewrite(form, lineage, hides_rows, |predicate, sources| {
        let found = own_range(predicate, lineage, &equated, sources);
        own_ranges.extend(found.iter().flatten().copied());
        found.is_some()
    });
    for (id, index) in own_ranges {
        let source = &mut form.sources[id];
        let Some(rule) = source.table.as_ref().and_then(|table| table.rule.as_ref()) else { continue };
        let column = &source.fields[index].name;
        let usable = || indexes(rule).filter(|index| index.is_own() || !index.has(column)).map(|index| index.name);
        let allowed = source.allowed_indexes.get_or_insert_with(|| usable().map(String::from).collect());
        allowed.retain(|name| usable().any(|usable| usable == name));
        form.is_changed = true;
    }
}

pub(crate) fn to_cost(form: &mut Form, lineage: &Lineage, hides_rows: &[bool]) {
    // A subquery with one row is a constant to the planner, which then reads the row whose key it gives. Inside a
    // fence that read has no constant but the conditions that were pushed there.
    let is_subquerys = |value: &Expr| columns(value).iter().any(|(id, _)| form.sources[*id].table.is_none());
    let fixed = lineage.mark(equated_columns(&mut form.query, |(comparison, a, b)| {
        comparison.query().is_some() && !(lineage.is_stored(a) && lineage.is_stored(b) && is_join(comparison))
            || is_subquerys(b)
    }));
    for (id, source) in form.sources.iter_mut().enumerate().filter(|(id, _)| hides_rows[*id]) {
        if !source.fenced && key_columns(source).any(|index| fixed.has(id, index)) {
            (source.fenced, form.is_changed, form.hides_index_condition) = (true, true, true);
        }
    }
    rewrite(form, lineage, hides_rows, |_, _| false);
}

/// Hides each sensitive predicate that could be a range, unless `may_dive` lets it stand.
fn rewrite(
    form: &mut Form,
    lineage: &Lineage,
    hides_rows: &[bool],
    mut may_dive: impl FnMut(&Expr, &[Source]) -> bool,
) {
    // One row that fails its own table's filter ends the planning, just as no row does.
    let is_lone_table = matches!(&form.sources[..], [only] if !has_late_filter(only));
    let keys =
        form.sources.iter().enumerate().flat_map(|(id, source)| key_columns(source).map(move |index| (id, index)));
    let keys = lineage.mark(keys.filter(|_| !is_lone_table));
    // A fence keeps such a row's values from the rest of the plan.
    let is_exposed = |source: &Source| (!source.fenced || has_late_filter(source)) && key_columns(source).count() > 0;
    let has_filtered_key = form.sources.iter().zip(hides_rows).any(|(source, hides)| *hides && is_exposed(source));

    // No condition reaches an index from outside a fence.
    let is_sealed = form.sources.iter().zip(hides_rows).all(|(source, hides)| source.fenced || !hides);
    if !is_sealed {
        form.hide_group_conditions(&Guard::Opaque);
        let mut quantified = Quantified { lineage, is_changed: false };
        edit::query(&mut quantified, &mut form.query);
        form.is_changed |= quantified.is_changed;
    }
    let places = if is_sealed { Places::InsideFences } else { Places::Everywhere };
    form.rewrite_predicates(places, |predicate, negated, sources| {
        if !negated && is_plain_equality(predicate) {
            let is_fixed = |(a, b): &(&Expr, &Expr)| {
                [(a, b), (b, a)].iter().any(|(key, value)| {
                    let is_key = keys.has_column(key) || (!is_lone_table && lineage.is_joined(key));
                    is_key && columns(value).is_empty()
                })
            };
            return has_filtered_key && compared_pairs(predicate).iter().any(is_fixed) && defer_lookup(predicate);
        }
        let is_safe = !lineage.is_sensitive(predicate)
            || is_anti_join(predicate, lineage)
            || is_lone_null_test(predicate, lineage, sources)
            || may_dive(predicate, sources);
        // The servers choose how to run a subquery by where its comparison stands, so that stays in its place.
        let compares_value_with_query =
            predicate.query().is_some() && predicate.operands().all(|value| row_items(value).len() == 1);
        match is_safe {
            true => {}
            false if compares_value_with_query => {
                predicate.operands_mut().filter(|value| lineage.is_sensitive(value)).for_each(hide)
            }
            false => hide(predicate),
        }
        !is_safe
    });
}

fn is_plain_equality(predicate: &Expr) -> bool {
    let becomes_range = |side: &Expr| match side.shape() {
        Some(Shape::Special(name)) => RANGE_FUNCTIONS.contains(&name),
        _ => side.callee().is_some_and(|callee| RANGE_FUNCTIONS.contains(&callee.sql.as_str())),
    };
    let joins = predicate.operands().all(|side| !columns(side).is_empty());
    // Beside a constant, `<=>` may be a test for `NULL`.
    let is_null_safe_join = joins && predicate.shape() == Some(Shape::Compare) && has_operator(predicate, &["<=>"]);
    is_null_safe_join
        || (is_equality(predicate) && (joins || !predicate.operands().map(Expr::without_brackets).any(becomes_range)))
}

/// Whether this is `NOT IN` over a subquery's stored columns. One that has no table would become `<>`.
fn is_anti_join(predicate: &Expr, lineage: &Lineage) -> bool {
    predicate.shape() == Some(Shape::Among)
        && predicate.query().is_some()
        && compared_pairs(predicate).iter().all(|(_, result)| lineage.is_stored(result))
}

/// Whether the planner makes a plain join of an `IN` subquery, which it then reads no row of while it plans.
fn is_join(comparison: &Expr) -> bool {
    comparison.query().and_then(Query::bare_select).is_some()
}

/// The planner always dives for `NULL`. That is harmless unless the index also holds a column with a caller's value.
fn is_lone_null_test(predicate: &Expr, lineage: &Lineage, sources: &[Source]) -> bool {
    let is_alone = |(id, index): Column| {
        let (source, name) = (&sources[id], &sources[id].fields[index].name);
        let is_beside_others = |index: Index<'_>| index.columns.len() > 1 && index.names(name);
        rule(source).is_some_and(|rule| !rule.indexes.is_empty() || !rule.loose)
            && !rule(source).into_iter().flat_map(indexes).any(is_beside_others)
    };
    predicate.shape() == Some(Shape::Test)
        && predicate.has_word("NULL")
        && predicate.operands().all(|column| lineage.origin(column).is_some_and(is_alone))
}

/// Makes `key IN (value, NULL)` of `key = value`, and adds a `NULL` to a list. It holds for the same rows.
fn defer_lookup(equality: &mut Expr) -> bool {
    let null = || Expr::literal(Literal::Null);
    let bracketed = |items: Vec<Expr>| Expr::call(Shape::Row, Piece::Word(""), items);
    let mut operands: Vec<_> = equality.operands().cloned().collect();
    if equality.query().is_some() || operands.len() < 2 {
        return false;
    }
    if equality.shape() == Some(Shape::Compare) && columns(&operands[0]).is_empty() {
        operands.swap(0, 1);
    }
    let key = operands.remove(0);
    operands.push(match row_items(&key).len() {
        1 => null(),
        count => bracketed(vec![null(); count]),
    });
    let head = [Piece::Expr(key.in_brackets()), Piece::Word("IN"), Piece::Word("(")];
    let pieces: Vec<_> = head.into_iter().chain(listed(operands)).chain([Piece::Word(")")]).collect();
    *equality = Expr::form(Shape::Among, pieces);
    true
}

/// The columns of a range that the planner can only look up among the caller's own rows, once it is held to the indexes
/// that start with the claims. `None` if it has no such index, or would then lose one that an equality needs.
fn own_range(predicate: &Expr, lineage: &Lineage, equated: &Marks<'_>, sources: &[Source]) -> Option<Vec<Column>> {
    let is_range = is_comparison(predicate) || predicate.has_word("LIKE") || predicate.shape() == Some(Shape::Test);
    if !is_range || predicate.query().is_some() {
        return None;
    }
    let own = |operand: &Expr| {
        let (id, index) = lineage.origin(operand).filter(|_| !lineage.is_joined(operand))?;
        let (source, rule) = (&sources[id], rule(&sources[id]).filter(|rule| !rule.loose)?);
        let is_equated = |name: &String| {
            source.fields.iter().position(|field| *field.name == **name).is_some_and(|at| equated.has(id, at))
        };
        let holding = || indexes(rule).filter(|candidate| candidate.has(&source.fields[index].name));
        let is_needed = |other: Index<'_>| !other.is_own() && other.columns.first().is_some_and(is_equated);
        (holding().any(|candidate| candidate.is_own()) && !holding().any(is_needed)).then_some((id, index))
    };
    predicate.operands().flat_map(row_items).filter(|operand| lineage.is_sensitive(operand)).map(own).collect()
}

/// The columns that some equality compares with a value that `counts`, which is given the comparison and both sides.
fn equated_columns(query: &mut Query, counts: impl Fn((&Expr, &Expr, &Expr)) -> bool) -> Vec<Column> {
    let mut found = Vec::new();
    let mut note = |predicate: &mut Expr, _| {
        let pairs = if is_comparison(predicate) && !conditions::is_range(predicate) {
            compared_pairs(predicate)
        } else {
            Vec::new()
        };
        for (column, value) in pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]) {
            if let Kind::Column(id, index) = column.kind
                && counts((predicate, column, value))
            {
                found.push((id, index));
            }
        }
    };
    conditions::each_select(query, |select| {
        conditions::of(select).into_iter().for_each(|condition| conditions::each_predicate(condition, &mut note));
    });
    found
}

/// The columns of a source whose value may fix one row: its own, or one of a table that its filter reads.
fn key_columns(source: &Source) -> impl Iterator<Item = usize> {
    let is_key = |index: &usize| match (&source.table, rule(source)) {
        (_, Some(rule)) => {
            rule.loose || indexes(rule).any(|key| key.is_unique && key.names(&source.fields[*index].name))
        }
        // Any column of a view counts as indexed, and may be a key.
        (Some(table), None) if table.unique.is_empty() => source.fields[*index].indexed,
        (Some(table), None) => table.unique.iter().flatten().any(|column| column == index),
        (None, None) => false,
    };
    (0..source.fields.len()).filter(is_key)
}

/// Whether the planner may read a row of this table, and go on planning, before it knows that the row is hidden.
fn has_late_filter(source: &Source) -> bool {
    rule(source).is_none_or(|rule| rule.loose)
}

fn rule(source: &Source) -> Option<&CompiledRule> {
    source.table.as_ref()?.rule.as_ref()
}

/// An index of a table under a rule.
struct Index<'a> {
    name: &'a str,
    columns: &'a [String],
    is_unique: bool,
    is_ordered: bool,
    rule: &'a CompiledRule,
}

impl Index<'_> {
    /// Whether it starts with all the columns that the filter holds equal to a claim.
    fn is_own(&self) -> bool {
        let claims = &self.rule.claim_columns;
        let prefix = self.columns.get(..claims.len()).unwrap_or_default();
        self.is_ordered && !claims.is_empty() && claims.iter().all(|claim| prefix.contains(claim))
    }

    fn names(&self, column: &str) -> bool {
        self.columns.iter().any(|own| own == column)
    }

    /// InnoDB ends every index with the primary key.
    fn has(&self, column: &str) -> bool {
        self.names(column) || self.rule.primary_key.iter().any(|own| own == column)
    }
}

fn indexes(rule: &CompiledRule) -> impl Iterator<Item = Index<'_>> {
    let primary = Index { name: "PRIMARY", columns: &rule.primary_key, is_unique: true, is_ordered: true, rule };
    let others = rule.indexes.iter().filter_map(move |index| {
        let (name, is_ordered) = (index.name.as_deref()?, index.method.is_none());
        Some(Index { name, columns: &index.columns, is_unique: index.unique, is_ordered, rule })
    });
    (!rule.primary_key.is_empty()).then_some(primary).into_iter().chain(others)
}

/// Wherever `5 > ALL (SELECT x …)` stands, the server adds `x >= 5` to the subquery. So `x` is hidden.
struct Quantified<'a> {
    lineage: &'a Lineage,
    is_changed: bool,
}

impl Quantified<'_> {
    fn hide_results(&mut self, body: &mut Body) {
        crate::with_stack(|| match body {
            Body::Select(select) => {
                let items = select.items.iter_mut().map(|(item, _)| item);
                for item in items.filter(|item| matches!(item.without_brackets().kind, Kind::Column(..))) {
                    if self.lineage.is_sensitive(item) {
                        hide(item);
                        self.is_changed = true;
                    }
                }
            }
            Body::Nested(query) => self.hide_results(&mut query.body),
            Body::Set(first, rest) => {
                self.hide_results(first);
                rest.iter_mut().for_each(|(_, branch)| self.hide_results(branch));
            }
            Body::Values(_) => {}
        });
    }
}

impl edit::Visitor for Quantified<'_> {
    fn expr(&mut self, expr: &mut Expr) -> bool {
        let is_membership = is_equality(expr) || (has_operator(expr, &["<>"]) && expr.has_word("ALL"));
        if expr.shape() == Some(Shape::Quantified) && !is_membership {
            for piece in expr.pieces_mut() {
                if let Piece::Query(query) = piece {
                    self.hide_results(&mut query.body);
                }
            }
        }
        true
    }
}

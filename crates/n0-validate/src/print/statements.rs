//! Prints all that runs for one secured query: the query, its wrapper, and the forms that a cost guard plans.

use n0_core::{Param, Principal, Rejection};

use super::fetch::Fetch;
use super::{Printer, subqueries};
use crate::bounds::Bounds;
use crate::layout::Layout;
use crate::resolve::Facts;
use crate::tree::Query;
use crate::{CheckedQuery, Costing, Keyed, Validator, keyed};

pub(crate) fn all(
    validator: &Validator,
    principal: &Principal,
    mut query: Query,
    facts: &Facts,
    params: Vec<Param>,
    bounds: &Bounds,
) -> Result<CheckedQuery, Rejection> {
    let (profile, &Bounds { max_rows, own_limit, stops_after, cell_chars }) = (validator.profile, bounds);
    let template = |query: &Query| Printer::print(profile, &facts.sources, |printer| printer.query(query));
    let print = &|query: &Query| template(query).into_sql(profile.dialect, principal);
    let has_params = !params.is_empty();
    let wrap = |sql: &str, query: &Query| {
        (profile.output.fetch)(&Fetch { sql, query, print, rows: own_limit, cell_chars, has_params })
    };

    let mut sql = template(&query);
    let param_order = std::mem::take(&mut sql.params);
    let sql = sql.into_sql(profile.dialect, principal)?;
    let (fetch_sql, columns) = wrap(&sql, &query)?;

    let subqueries = match profile.planner.shows_subqueries {
        true => Vec::new(),
        false => subqueries::all(profile, &facts.sources, &query, principal)?,
    };
    let keyed = match keyed::take_values(&mut query, facts, profile.planner.is_blind_to_keys) {
        Some(values) => Some(Keyed { sql: wrap(&print(&query)?, &query)?.0, values }),
        None => None,
    };

    let relations = || facts.sources.iter().filter_map(|source| source.table.as_ref());
    let mut tables: Vec<_> = relations().map(|table| table.name.clone()).collect();
    tables.sort_unstable();
    tables.dedup();
    let reads_one_table = facts.sources.len() == 1 && tables.len() == 1;
    Ok(CheckedQuery {
        sql,
        fetch_sql,
        layout: Layout { columns, cell_chars },
        columns: query.fields.iter().map(|field| facts.title(&field.name).into()).collect(),
        tables,
        params,
        param_order,
        settings: validator.settings_without(principal, &facts.off_path)?,
        max_rows,
        costing: Costing { keyed, subqueries, stops_after, generated_rows: facts.generated_rows, reads_one_table },
        rule_may_quote: relations().any(|table| table.rule.as_ref().is_some_and(|rule| rule.may_quote)),
    })
}

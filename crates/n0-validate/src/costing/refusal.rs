//! Words the refusal of a query that costs too much.

use n0_core::catalog::Table;
use n0_core::{Code, Rejection};

use crate::world::spell;
use crate::{CheckedQuery, Validator};

impl Validator {
    /// The rejection for a plan over the cost limit. `scanned` names the tables that the plan reads in full.
    pub fn too_costly(&self, query: &CheckedQuery, cost: f64, limit: f64, scanned: &[String]) -> Rejection {
        let catalog = self.catalog();
        let is_scanned = |table: &Table| {
            let has_children = || {
                catalog
                    .tables
                    .iter()
                    .any(|child| child.parents.contains(&table.name) && scanned.contains(&child.name.name))
            };
            scanned.contains(&table.name.name) || has_children()
        };
        let tables = catalog.tables.iter().filter(|table| query.tables.contains(&table.name) && is_scanned(table));
        let describe = |table: &Table| {
            let leading = table
                .primary_key
                .first()
                .into_iter()
                .chain(table.indexes.iter().filter_map(|index| index.columns.first()));
            let mut columns = Vec::new();
            leading
                .map(|name| self.profile.dialect.quote(name))
                .for_each(|name| columns.extend((!columns.contains(&name)).then_some(name)));
            let indexed =
                if columns.is_empty() { "no index".into() } else { format!("indexed: {}", columns.join(", ")) };
            format!("{} ({indexed})", spell(self.profile.dialect, catalog, &table.name))
        };
        let tables: Vec<_> = tables.take(6).map(describe).collect();
        let scans = if tables.is_empty() { String::new() } else { format!(" It scans all of {}.", tables.join(", ")) };
        let message = format!(
            "The estimated cost is {cost:.0}, and the limit is {limit:.0}.{scans} Filter on an indexed column, give every join an equality, or add a LIMIT."
        );
        Rejection::new(Code::TooCostly, message)
    }
}

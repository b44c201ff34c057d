//! Turns what the database says of a checked query into a message about the caller's own query.

use n0_core::catalog::Table;
use n0_core::{Code, Rejection};

use crate::world::spell;
use crate::{CheckedQuery, Validator};

/// What a database said of a query.
pub(crate) struct Report<'a> {
    pub query: &'a CheckedQuery,
    pub code: &'a str,
    pub message: &'a str,
    pub hint: Option<&'a str>,
}

impl Validator {
    /// The rejection for an error that the database reported while it planned or ran `query`. Never pass on an
    /// error's detail or context: they may quote the SQL that ran. `code` is PostgreSQL's SQLSTATE, or another engine's error number.
    pub fn database_error(&self, query: &CheckedQuery, code: &str, message: &str, hint: Option<&str>) -> Rejection {
        Rejection::new(Code::DatabaseError, (self.profile.output.error)(self, &Report { query, code, message, hint }))
    }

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

/// Takes out what the printer added to names: the built-ins' schema, and the numbers that keep aliases apart.
pub(crate) fn as_typed(message: &str) -> String {
    let message = message.replace("pg_catalog.", "");
    let mut parts = message.split('~');
    let mut typed = String::from(parts.next().unwrap_or_default());
    for part in parts {
        let rest = part.trim_start_matches(|c: char| c.is_ascii_digit());
        typed.push_str(if rest.len() == part.len() { "~" } else { "" });
        typed.push_str(rest);
    }
    typed
}

/// Names the cause where SQL was pasted from a document, whose spaces and quotes only look like SQL's.
pub(crate) fn name_odd_characters(rejection: Rejection, sql: &str) -> Rejection {
    let is_odd = |c: char| !c.is_ascii() && (c.is_whitespace() || matches!(c, '‘' | '’' | '“' | '”' | '\u{200b}'));
    let is_unread =
        matches!(rejection.code(), Code::SyntaxError | Code::UnknownColumn | Code::UnknownTable | Code::UnknownType);
    match sql.chars().find(|c| is_odd(*c)).filter(|_| is_unread) {
        Some(odd) => {
            let note =
                format!(" The SQL holds U+{:04X}, which is not a plain space or quote: retype it.", u32::from(odd));
            Rejection::new(rejection.code(), rejection.message().to_owned() + &note)
        }
        None => rejection,
    }
}

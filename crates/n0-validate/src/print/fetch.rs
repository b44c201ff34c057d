//! Wraps a checked query so that the database sends a bounded number of bounded cells, each as psql prints it.

use std::fmt::Write;

use n0_core::Rejection;

use crate::tree::Query;
use crate::ty::{Class, Field};

/// Parts a cut cell's start from its full length.
pub(crate) const MARK: char = '#';

pub(crate) struct Fetch<'a> {
    pub sql: &'a str,
    pub query: &'a Query,
    /// Prints a changed copy of `query`. Its placeholders must stay in their order.
    pub print: &'a dyn Fn(&Query) -> Result<String, Rejection>,
    /// The `LIMIT` that n0 adds.
    pub rows: Option<usize>,
    pub cell_chars: usize,
    /// Whether every column has to be `text`, because the reply will be in the binary format.
    pub all_text: bool,
}

impl Fetch<'_> {
    pub(crate) fn postgres(&self) -> String {
        let Self { sql, query, print: _, rows, cell_chars, all_text } = *self;
        let (fields, limited) = (&query.fields, query.limit.is_some());
        let is_short =
            |field: &Field| cell_chars >= Class::SHORT_CHARS && field.ty.class().is_some_and(Class::is_short);
        let inner = match rows {
            Some(rows) if limited => format!("SELECT * FROM ({sql}) AS r LIMIT {rows}"),
            Some(rows) => format!("{sql} LIMIT {rows}"),
            None => sql.into(),
        };
        if fields.iter().all(|field| is_short(field) && !all_text) {
            return inner;
        }
        // The inner query always ends in a limit, so the planner evaluates each of its columns once.
        let (mut out, mut names) = (String::from("SELECT"), String::new());
        for (index, field) in fields.iter().enumerate() {
            let comma = if index == 0 { "" } else { "," };
            let _ = write!(names, "{comma}c{index}");
            let _ = write!(out, "{comma} ");
            let column = format!("c{index}");
            // `concat` calls a type's output function, which a cast to text does not always do.
            let is_text = field.ty.class() == Some(Class::Text);
            let text = if is_text { column.clone() } else { format!("pg_catalog.concat({column})") };
            if is_short(field) && !all_text {
                out.push_str(&column);
                continue;
            }
            out.push_str("CASE");
            if !is_text {
                let _ = write!(out, " WHEN {column} IS NOT DISTINCT FROM NULL THEN NULL");
            }
            if !is_short(field) {
                let length = format!("pg_catalog.length({text})");
                let start = format!("pg_catalog.left({text}, {cell_chars})");
                let _ = write!(
                    out,
                    " WHEN pg_catalog.int4gt({length}, {cell_chars}) THEN pg_catalog.concat({start}, '{MARK}', {length})"
                );
            }
            let _ = write!(out, " ELSE {text} END");
        }
        let _ = write!(out, " FROM ({inner}) AS r({names})");
        out
    }
}

/// Splits a cell that the database cut into its start and its full length.
pub(crate) fn cell(text: &str, cell_chars: usize) -> (&str, Option<usize>) {
    let cut = || {
        let (end, _) = (text.len() > cell_chars).then(|| text.char_indices().nth(cell_chars))??;
        let length = text[end..].strip_prefix(MARK)?.parse().ok()?;
        Some((&text[..end], Some(length)))
    };
    cut().unwrap_or((text, None))
}

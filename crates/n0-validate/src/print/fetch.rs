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
        // Pieces are joined, since formatting them would cost more than parsing the query.
        let mut out = String::with_capacity(inner.len() + 160 * fields.len());
        let (mut names, chars) = (String::with_capacity(6 * fields.len()), cell_chars.to_string());
        for (index, field) in fields.iter().enumerate() {
            out.push_str(if index == 0 { "SELECT " } else { ", " });
            names.push_str(if index == 0 { "" } else { "," });
            let start = names.len();
            let _ = write!(names, "c{index}");
            let column = &names[start..];
            if is_short(field) && !all_text {
                out.push_str(column);
                continue;
            }
            // `concat` calls a type's output function, which a cast to text does not always do.
            let is_text = field.ty.class() == Some(Class::Text);
            let (open, close) = if is_text { ("", "") } else { ("pg_catalog.concat(", ")") };
            out.push_str("CASE");
            if !is_text {
                out.extend([" WHEN ", column, " IS NOT DISTINCT FROM NULL THEN NULL"]);
            }
            if !is_short(field) {
                out.extend([" WHEN pg_catalog.int4gt(pg_catalog.length(", open, column, close, "), ", &chars]);
                out.extend([") THEN pg_catalog.concat(pg_catalog.left(", open, column, close, ", ", &chars, "), '"]);
                out.push(MARK);
                out.extend(["', pg_catalog.length(", open, column, close, "))"]);
            }
            out.extend([" ELSE ", open, column, close, " END"]);
        }
        out.extend([" FROM (", &inner, ") AS r(", &names, ")"]);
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

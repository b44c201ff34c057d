use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

/// The SQL that a database speaks. This is the one place where names and strings are quoted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    /// PostgreSQL.
    Postgres,
}

impl Dialect {
    /// A name ready to paste into a query: quoted only if it has to be.
    pub fn quote(self, name: &str) -> Cow<'_, str> {
        let plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
            && name.starts_with(|first: char| !first.is_ascii_digit());
        if plain && !self.is_reserved(name) {
            return name.into();
        }
        let mut quoted = String::with_capacity(name.len() + 2);
        self.push_name(&mut quoted, name);
        quoted.into()
    }

    /// Whether a word, given in lower case, needs quotes to name a table or column.
    pub fn is_reserved(self, word: &str) -> bool {
        static POSTGRES: LazyLock<HashSet<&str>> = LazyLock::new(|| POSTGRES_RESERVED.split(' ').collect());
        match self {
            Self::Postgres => POSTGRES.contains(word),
        }
    }

    /// Appends a name, always in quotes.
    pub fn push_name(self, sql: &mut String, name: &str) {
        push_quoted(sql, name, '"', false);
    }

    /// Appends a string literal that means the same under every server setting. The text must hold no NUL.
    pub fn push_string(self, sql: &mut String, text: &str) {
        // A plain literal reads a backslash according to `standard_conforming_strings`.
        let escaped = text.contains('\\');
        if escaped {
            sql.push('E');
        }
        push_quoted(sql, text, '\'', escaped);
    }
}

/// The engine's name, as its makers write it.
impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Postgres => "PostgreSQL",
        })
    }
}

fn push_quoted(sql: &mut String, text: &str, quote: char, double_backslashes: bool) {
    let special = |c: char| c == quote || (double_backslashes && c == '\\');
    sql.push(quote);
    for part in text.split_inclusive(special) {
        sql.push_str(part);
        sql.extend(part.chars().next_back().filter(|last| special(*last)));
    }
    sql.push(quote);
}

/// The words that `pg_get_keywords()` marks as reserved.
const POSTGRES_RESERVED: &str = "\
    all analyse analyze and any array as asc asymmetric authorization binary both case cast check collate collation \
    column concurrently constraint create cross current_catalog current_date current_role current_schema \
    current_time current_timestamp current_user default deferrable desc distinct do else end except false fetch for \
    foreign freeze from full grant group having ilike in initially inner intersect into is isnull join lateral \
    leading left like limit localtime localtimestamp natural not notnull null offset on only or order outer \
    overlaps placing primary references returning right select session_user similar some symmetric system_user \
    table tablesample then to trailing true union unique user using variadic verbose when where window with";

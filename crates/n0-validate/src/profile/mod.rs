//! What differs between dialects, mostly as data.

mod postgres;

use std::collections::{HashMap, HashSet};
use std::fmt;

use n0_core::{Code, Dialect};
use sqlparser::keywords::Keyword;

use crate::parse::synopsis::Synopses;
use crate::ty::Class;

/// Advice for a syntax error, given the text before and after it.
type SyntaxHabit = fn(&str, &str) -> Option<(Code, &'static str)>;

pub(crate) struct Profile {
    pub dialect: Dialect,
    /// The keyword that sqlparser needs to see for a word. All other words are names to it.
    pub keyword: fn(&str) -> Keyword,
    /// Whether a reserved word may still name a function.
    pub is_reserved_function: fn(&str) -> bool,
    /// Types that the grammar knows, longest spelling first, with their names in the catalog.
    pub keyword_types: &'static [(&'static str, &'static str)],
    /// The keyword constructs. A name without `@` is also the word that starts the construct.
    pub synopses: Synopses,
    /// The schema of the built-ins.
    pub system_schema: &'static str,
    pub is_system_schema: fn(&str) -> bool,
    pub functions: HashMap<&'static str, Builtin>,
    pub operators: HashSet<&'static str>,
    pub types: HashMap<&'static str, Class>,
    pub syntax_habit: SyntaxHabit,
    /// Advice for a function, operator or type of another dialect.
    pub name_habit: fn(&str) -> Option<&'static str>,
}

impl Profile {
    pub(crate) fn of(dialect: Dialect) -> &'static Self {
        match dialect {
            Dialect::Postgres => &postgres::PROFILE,
        }
    }

    /// The class of a built-in type, spelt as a catalog spells it.
    pub(crate) fn class(&self, spelling: &str) -> Option<Class> {
        let (name, modifiers) = spelling.split_once('(').unwrap_or((spelling, ""));
        let keyword = self.keyword_types.iter().find(|(words, _)| words.eq_ignore_ascii_case(name));
        let name = match name.split(' ').next()? {
            "timestamp" if spelling.ends_with("with time zone") => "timestamptz",
            first => keyword.map_or(first, |(_, name)| name),
        };
        let digits = modifiers.split([',', ')']).next().and_then(|digits| digits.parse().ok());
        Some(self.types.get(name)?.with_digits(digits))
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.dialect.fmt(f)
    }
}

/// A built-in function that agents may call.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Builtin {
    pub aggregate: bool,
    /// Whether two calls with the same arguments may differ.
    pub volatile: bool,
    /// Whether it may give a parameter the type of an object's id.
    pub takes_ids: bool,
    pub returns: Returns,
    /// The columns that it gives in `FROM`, if it names them.
    pub columns: &'static [&'static str],
}

/// What is known of a function's result type.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Returns {
    #[default]
    Unknown,
    Always(Class),
    /// The type of the first argument.
    First,
    /// An array of the first argument's type.
    ArrayOfFirst,
    /// An element of the first argument.
    Element,
    /// A short number if the first argument is one.
    Sum,
}

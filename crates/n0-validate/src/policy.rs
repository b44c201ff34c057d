//! What a host says that agents may see.

use std::collections::BTreeMap;

use serde::Deserialize;

/// The smaller database that agents get. An empty policy allows no table.
///
/// Names are written as in SQL: `orders`, `sales.orders`, `"Price List"`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub(crate) tables: Vec<String>,
    pub(crate) shared: Vec<String>,
    pub(crate) rules: BTreeMap<String, Rule>,
    pub(crate) functions: Vec<String>,
    pub(crate) extensions: Vec<String>,
    pub(crate) native: Option<Native>,
}

impl Policy {
    /// A policy that allows nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Allows tables and views, by name or by the patterns `schema.*` and `*.*`.
    #[must_use]
    pub fn tables(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.tables.extend(names.into_iter().map(Into::into));
        self
    }

    /// Allows a table under a rule.
    #[must_use]
    pub fn table(self, name: &str, rule: Rule) -> Self {
        self.tables([name]).rule(name, rule)
    }

    /// Sets a table's rule without allowing the table. Other tables' filters then see it through this rule.
    #[must_use]
    pub fn rule(mut self, name: &str, rule: Rule) -> Self {
        self.rules.insert(name.into(), rule);
        self
    }

    /// Says that every tenant may see all rows of these allowed tables. Once any table has a row filter, each allowed
    /// table needs a filter or a place here. A pattern also shares the tables that match it later.
    #[must_use]
    pub fn shared(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.shared.extend(names.into_iter().map(Into::into));
        self
    }

    /// Allows functions of the database's own, with all their overloads. No rule applies to what they read.
    #[must_use]
    pub fn functions(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.functions.extend(names.into_iter().map(Into::into));
        self
    }

    /// Allows the types of these extensions, and those of their functions and operators that only compute.
    #[must_use]
    pub fn extensions(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.extensions.extend(names.into_iter().map(Into::into));
        self
    }

    /// Uses the database's own row-level security. A table that it covers needs no filter of n0's.
    #[must_use]
    pub fn native(mut self, native: Native) -> Self {
        self.native = Some(native);
        self
    }

    /// For `n0-pool`: what was given to [`native`](Self::native).
    #[doc(hidden)]
    pub fn native_security(&self) -> Option<&Native> {
        self.native.as_ref()
    }

    pub(crate) fn lists_extension(&self, name: &str) -> bool {
        self.extensions.iter().any(|listed| listed.eq_ignore_ascii_case(name))
    }
}

/// What a tenant sees of one table, and of its partitions and children.
///
/// Filters and masks are SQL expressions over the table's real columns. `:tenant`, `:sub` and `:name` stand for the
/// principal's claims, as strings.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    pub(crate) rows: Option<String>,
    pub(crate) hide: Vec<String>,
    pub(crate) mask: BTreeMap<String, String>,
}

impl Rule {
    /// A rule that changes nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps the rows for which `filter` is true. A subquery in it may read any column of any table, and sees the
    /// rows that pass that table's own filter.
    #[must_use]
    pub fn rows(mut self, filter: impl Into<String>) -> Self {
        self.rows = Some(filter.into());
        self
    }

    /// Removes columns.
    #[must_use]
    pub fn hide(mut self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.hide.extend(columns.into_iter().map(Into::into));
        self
    }

    /// Replaces a column's value with an expression, everywhere that a query uses it.
    #[must_use]
    pub fn mask(mut self, column: impl Into<String>, expression: impl Into<String>) -> Self {
        self.mask.insert(column.into(), expression.into());
        self
    }
}

/// The role and settings that the database's row-level security reads, set for each transaction alone. In each text,
/// `:name` is replaced by that claim, and `::` is a colon.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Native {
    pub(crate) role: Option<String>,
    pub(crate) settings: BTreeMap<String, String>,
}

impl Native {
    /// No role and no settings yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The role to run as, such as `agent` or `tenant_:tenant`.
    #[must_use]
    pub fn role(mut self, role: impl Into<String>) -> Self {
        self.role = Some(role.into());
        self
    }

    /// A custom setting, such as `app.tenant` with the value `:tenant`.
    #[must_use]
    pub fn setting(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.insert(name.into(), value.into());
        self
    }

    /// For `n0-pool`: whether some caller's queries may run as `role`, on a connection that logged in as `login`.
    #[doc(hidden)]
    pub fn may_run_as(&self, role: &str, login: &str) -> bool {
        match self.role.as_deref().map(|template| (template, template.split_once(':'))) {
            None => role == login,
            Some((_, Some((start, _)))) => role.starts_with(start),
            Some((fixed, None)) => role == fixed,
        }
    }
}

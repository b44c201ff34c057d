//! Matches a policy's names to a catalog's tables, and decides which tables agents get under which rules.

use std::collections::{BTreeMap, HashMap, HashSet};

use n0_core::catalog::Table;
use n0_core::{Catalog, ConfigError, Name, nearest};

use super::names::{on_path, spell};
use crate::profile::Profile;
use crate::{Policy, Rule, parse};

/// Tables are indexes into the catalog's.
pub(super) struct Access<'a> {
    profile: &'static Profile,
    catalog: &'a Catalog,
    by_name: HashMap<(&'a str, &'a str), usize>,
    rules: BTreeMap<usize, (String, &'a Rule)>,
    allowed: Vec<bool>,
    parents: HashSet<&'a Name>,
    /// Whether the database's own row-level security stands in for a filter.
    native: bool,
}

impl<'a> Access<'a> {
    pub(super) fn new(
        profile: &'static Profile,
        catalog: &'a Catalog,
        policy: &'a Policy,
        problems: &mut Vec<ConfigError>,
    ) -> Self {
        let named = |(index, table): (usize, &'a Table)| ((&*table.name.schema, &*table.name.name), index);
        let by_name = catalog.tables.iter().enumerate().filter(|(_, table)| !table.internal).map(named).collect();
        let native = policy.native.is_some();
        let parents = catalog.tables.iter().flat_map(|table| &table.parents).collect();
        let mut access =
            Self { profile, catalog, by_name, rules: BTreeMap::new(), allowed: Vec::new(), parents, native };
        access.allowed = access.select("tables", &policy.tables, problems);
        let shared = access.select("shared", &policy.shared, problems);
        let mut lost_rule = false;
        for (name, rule) in &policy.rules {
            let key = format!("rules.{name}");
            match access.exact(name) {
                Ok(index) => {
                    if let Some((other, _)) = access.rules.insert(index, (key.clone(), rule)) {
                        problems.push(ConfigError::new(key, format!("`{other}` is for the same table. Merge the two")));
                        access.allowed[index] = false;
                    }
                }
                Err(problem) => {
                    lost_rule |= !rule.hide.is_empty() || !rule.mask.is_empty();
                    problems.push(ConfigError::new(key, problem));
                }
            }
        }
        if lost_rule {
            // The table may live on under a new name, which a pattern would show with nothing hidden.
            let named: HashSet<_> = policy.tables.iter().filter_map(|name| access.exact(name).ok()).collect();
            for (index, allowed) in access.allowed.iter_mut().enumerate() {
                *allowed &= named.contains(&index) || access.rules.contains_key(&index);
            }
        }
        access.close_ways_round(problems);
        if native || policy.rules.values().any(|rule| rule.rows.is_some()) {
            access.close_unshared(policy, &shared, problems);
        }
        access
    }

    /// The tables that are allowed or have a rule, and which of them are allowed.
    pub(super) fn to_compile(&self) -> impl Iterator<Item = (usize, bool)> {
        self.allowed.iter().copied().enumerate().filter(|(index, allowed)| *allowed || self.rules.contains_key(index))
    }

    pub(super) fn find(&self, schema: Option<&str>, name: &str) -> Option<usize> {
        on_path(self.catalog, schema, |schema| self.by_name.get(&(schema, name)).copied())
    }

    /// The rules of a table and of its ancestors, nearest first, each with its key and the table that it names.
    pub(super) fn rules(&self, index: usize) -> impl Iterator<Item = (&str, &'a Rule, &'a Table)> {
        let tables = &self.catalog.tables;
        self.lineage(index)
            .into_iter()
            .filter_map(move |at| self.rules.get(&at).map(|(key, rule)| (&**key, *rule, &tables[at])))
    }

    /// Whether a table's row count would tell of rows that the caller may not see.
    pub(super) fn hides_rows(&self, name: &Name) -> bool {
        let secured = |index| self.lineage(index).into_iter().any(|at| self.catalog.tables[at].row_security);
        self.index(name).is_some_and(|index| self.has_filter(index) || secured(index))
    }

    pub(super) fn has_children(&self, name: &Name) -> bool {
        self.parents.contains(name)
    }

    fn index(&self, name: &Name) -> Option<usize> {
        self.find(Some(&name.schema), &name.name)
    }

    /// A table and its ancestors.
    fn lineage(&self, index: usize) -> Vec<usize> {
        let (mut lineage, mut next) = (vec![index], 0);
        while let Some(at) = lineage.get(next) {
            let parents = self.catalog.tables[*at].parents.iter().filter_map(|name| self.index(name));
            let parents: Vec<_> = parents.filter(|parent| !lineage.contains(parent)).collect();
            lineage.extend(parents);
            next += 1;
        }
        lineage
    }

    fn has_filter(&self, index: usize) -> bool {
        self.rules(index).any(|(_, rule, _)| rule.rows.is_some())
    }

    /// A parent shows its children's rows, so it must hide whatever they hide.
    fn close_ways_round(&mut self, problems: &mut Vec<ConfigError>) {
        let covers = |rule: &Rule, table: &Table, column: &str| {
            rule.hide
                .iter()
                .chain(rule.mask.keys())
                .any(|name| column_named(table, name).is_some_and(|found| found == column))
        };
        let mut open = Vec::new();
        for (child, (key, rule)) in &self.rules {
            for parent in self.lineage(*child).into_iter().skip(1).filter(|parent| self.allowed[*parent]) {
                let table = &self.catalog.tables[parent];
                let shows = |column: &str| {
                    covers(rule, table, column) && !self.rules(parent).any(|(_, own, _)| covers(own, table, column))
                };
                if (rule.rows.is_some() && !self.has_filter(parent))
                    || table.columns.iter().any(|column| shows(&column.name))
                {
                    let problem =
                        format!("its rows also show through `{}`. Put the rule on that table", self.spell(parent));
                    problems.push(ConfigError::new(key, problem));
                    open.push(parent);
                }
            }
        }
        open.into_iter().for_each(|parent| self.allowed[parent] = false);
    }

    fn close_unshared(&mut self, policy: &Policy, shared: &[bool], problems: &mut Vec<ConfigError>) {
        for index in
            policy.shared.iter().filter_map(|name| self.exact(name).ok()).filter(|index| self.has_filter(*index))
        {
            let problem =
                format!("`{}` has a row filter, so it is not shared. Remove one of the two", self.spell(index));
            problems.push(ConfigError::new("shared", problem));
        }
        let mut unshared = Vec::new();
        for index in 0..self.allowed.len() {
            let secured = |index: &usize| self.native && self.catalog.tables[*index].row_security;
            let lineage = self.lineage(index);
            if !self.allowed[index] || self.has_filter(index) || secured(&index) || lineage.iter().any(|at| shared[*at])
            {
                continue;
            }
            // The database applies a parent's row-level security only to queries that name the parent.
            if !lineage.iter().any(secured) {
                unshared.push(self.spell(index));
            }
            self.allowed[index] = false;
        }
        if !unshared.is_empty() {
            let more = if unshared.len() > 20 { format!(" and {} more", unshared.len() - 20) } else { String::new() };
            unshared.truncate(20);
            let problem = format!(
                "every tenant would see all of `{}`{more}. Give each a row filter, list it in `shared`, or take it out of `tables`",
                unshared.join("`, `")
            );
            problems.push(ConfigError::new("shared", problem));
        }
    }

    /// For each table, whether one of the names or patterns matches it.
    fn select(&self, key: &str, patterns: &[String], problems: &mut Vec<ConfigError>) -> Vec<bool> {
        let mut selected = vec![false; self.catalog.tables.len()];
        for text in patterns {
            let mut mark = |keep: &dyn Fn(&str) -> bool| {
                let matches = self
                    .by_name
                    .iter()
                    .filter(|((schema, _), _)| keep(schema) && !(self.profile.is_system_schema)(schema));
                matches.map(|(_, index)| selected[*index] = true).count()
            };
            let problem = match parse::pattern(self.profile, text).as_deref() {
                Some([None, None]) => {
                    mark(&|_| true);
                    continue;
                }
                Some([Some(wanted), None]) if mark(&|schema| schema == wanted) > 0 => continue,
                Some([Some(_), None]) => format!("`{text}` matches no table that the database role may read"),
                _ => match self.exact(text) {
                    Ok(index) => {
                        selected[index] = true;
                        continue;
                    }
                    Err(problem) => problem,
                },
            };
            problems.push(ConfigError::new(key, problem));
        }
        selected
    }

    fn exact(&self, text: &str) -> Result<usize, String> {
        let path = parse::pattern(self.profile, text);
        let (found, name) = match path.as_deref() {
            Some([Some(name)]) => (self.find(None, name), name),
            Some([Some(schema), Some(name)]) => (self.find(Some(schema), name), name),
            _ => {
                return Err(format!(
                    "`{text}` is not a name. Write orders, sales.orders or \"Price List\"; `tables` also takes sales.* and *.*"
                ));
            }
        };
        found.filter(|index| !(self.profile.is_system_schema)(&self.catalog.tables[*index].name.schema)).ok_or_else(
            || {
                let tables = || self.catalog.tables.iter().filter(|table| !table.internal).map(|table| &table.name);
                let near = nearest(name, tables().map(|table| &*table.name))
                    .and_then(|near| tables().find(|table| table.name == near));
                let hint =
                    near.map(|near| format!(". Did you mean `{}`?", spell(self.profile.dialect, self.catalog, near)));
                format!("the database role can read no table `{text}`{}", hint.unwrap_or_default())
            },
        )
    }

    fn spell(&self, index: usize) -> String {
        spell(self.profile.dialect, self.catalog, &self.catalog.tables[index].name)
    }
}

/// The column that a rule names: as the database spells it, or as SQL does.
pub(super) fn column_named<'t>(table: &'t Table, text: &str) -> Option<&'t str> {
    let as_sql = || match text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(quoted) => table.column(&quoted.replace("\"\"", "\"")),
        None => table.column(&text.to_ascii_lowercase()),
    };
    table.column(text).or_else(as_sql).map(|column| &*column.name)
}

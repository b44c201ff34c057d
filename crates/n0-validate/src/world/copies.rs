//! Recognizes a copy of a protected table by its columns. `CREATE TABLE … AS` leaves no other trace in a catalog.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use n0_core::Name;
use n0_core::catalog::Table;

/// Column names that unrelated tables often have in common, and that therefore show no kinship between two tables.
const COMMON_NAMES: &str = "_id active address attributes attrs category code created created_at data deleted deleted_at \
    description email enabled id inserted_at is_active is_deleted is_public key kind label meta metadata name note \
    notes parent_id payload phone pk public slug state status tags title type updated updated_at uuid value version";

/// A table that a rule or row-level security protects.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Original {
    /// The names of its columns, in order and in lower case.
    pub columns: Vec<String>,
    /// The names that its hidden and masked columns have had, in lower case.
    pub secrets: BTreeSet<String>,
    /// The text of its filters.
    pub filters: Vec<String>,
    /// Whether its rows differ by caller.
    pub is_per_tenant: bool,
    /// Whether its rule has a `columns` list, which conceals many columns that are no secret.
    pub has_allowlist: bool,
    /// Whether the latest catalog has no table of its name.
    pub is_missing: bool,
}

type Entry<'a> = (&'a Name, &'a Original);

/// The originals, indexed so that a table is compared with few of them.
#[derive(Default)]
pub(super) struct Originals<'a> {
    by_first_columns: HashMap<&'a [String], Vec<Entry<'a>>>,
    by_secret: HashMap<&'a str, Vec<Entry<'a>>>,
}

impl<'a> Originals<'a> {
    /// Of originals that are alike, as with a schema for each tenant, the first stands for all.
    pub(super) fn new(all: &'a BTreeMap<Name, Original>) -> Self {
        let (mut originals, mut seen) = (Self::default(), HashSet::new());
        for entry @ (_, original) in all.iter().filter(|(name, original)| seen.insert((&name.name, *original))) {
            originals.by_first_columns.entry(first_columns(&original.columns)).or_default().push(entry);
            original.secrets.iter().for_each(|secret| originals.by_secret.entry(secret).or_default().push(entry));
        }
        originals
    }

    /// The originals whose columns the table has in the same order. Either may have gained columns at the end since.
    ///
    /// Columns such as `id` and `name` alone need a second sign: the table's name, the lack of a primary key, or an
    /// original that has gone. A table that the policy names needs none, since it is only closed if the likeness is new.
    pub(super) fn copied_whole(&self, table: &Table, columns: &[String], is_named: bool) -> Vec<Entry<'a>> {
        let is_copy = |(name, original): &Entry<'_>| {
            let shared = &columns[..columns.len().min(original.columns.len())];
            let is_suspect = is_named || table.primary_key.is_empty() || (original.is_missing && table.id.is_none());
            original.columns.starts_with(shared)
                && (shared.iter().any(|column| !is_common(column))
                    || is_named_after(table, name)
                    || (is_suspect && original.columns == columns))
        };
        self.by_first_columns.get(first_columns(columns)).into_iter().flatten().copied().filter(is_copy).collect()
    }

    /// The originals that have `secret` as a concealed column, and most of the table's columns. If unrelated tables often
    /// have a column of that name, the table must have no other columns and, like any fresh copy, no primary key.
    pub(super) fn copied_in_part(&self, table: &Table, columns: &[String], secret: &str) -> Vec<Entry<'a>> {
        let is_copy = |(name, original): &Entry<'_>| {
            let shared = columns.iter().filter(|column| original.columns.contains(column)).count();
            match !is_common(secret) || is_named_after(table, name) {
                true => 2 * shared > columns.len(),
                false => shared == columns.len() && table.primary_key.is_empty() && !original.has_allowlist,
            }
        };
        self.by_secret.get(secret).into_iter().flatten().copied().filter(is_copy).collect()
    }
}

/// Whether a column name, in lower case, says nothing about whose data a table holds.
pub(super) fn is_common(column: &str) -> bool {
    static NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| COMMON_NAMES.split(' ').collect());
    NAMES.contains(column)
}

/// A table's column names, in order and in lower case.
pub(super) fn column_names(table: &Table) -> Vec<String> {
    table.columns.iter().map(|column| column.name.to_lowercase()).collect()
}

fn first_columns(columns: &[String]) -> &[String] {
    &columns[..columns.len().min(2)]
}

/// As `customers_backup` and `old_customers` are.
fn is_named_after(table: &Table, original: &Name) -> bool {
    table.name.name.to_lowercase().contains(&original.name.to_lowercase())
}

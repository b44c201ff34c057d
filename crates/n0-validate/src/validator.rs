use std::sync::Arc;

use n0_core::{Catalog, Code, ConfigError, Dialect, Limits, Name, Param, Principal, Query, Rejection};

use crate::native::Session;
use crate::print::Printer;
use crate::print::fetch::Fetch;
use crate::profile::Profile;
use crate::resolve::limit;
use crate::template::Template;
use crate::tree::Source;
use crate::world::{Namespace, Relation, World};
use crate::{CheckedQuery, Keyed, Policy, keyed, parse, resolve, secure, syntax, tree};

/// Checks SQL against the smaller database that a [`Policy`] leaves of a [`Catalog`]. It does no I/O, and clones are
/// cheap.
#[derive(Debug, Clone)]
pub struct Validator {
    pub(crate) profile: &'static Profile,
    pub(crate) world: Arc<World>,
    session: Session,
    limits: Limits,
}

impl Validator {
    /// Compiles a policy. Any name that the catalog lacks, and any rule that does not compile, is an error.
    pub fn new(dialect: Dialect, catalog: &Catalog, policy: &Policy) -> Result<Self, ConfigError> {
        let (validator, problems) = Self::lenient(dialect, catalog, policy);
        problems.into_iter().next().map_or(Ok(validator), Err)
    }

    /// Compiles a policy for a catalog that has changed under it. Whatever a problem touches is hidden from agents.
    pub fn lenient(dialect: Dialect, catalog: &Catalog, policy: &Policy) -> (Self, Vec<ConfigError>) {
        let profile = Profile::of(dialect, catalog);
        let (session, (world, problems)) =
            match policy.native.as_ref().map(|native| Session::new(profile, native)).transpose() {
                Ok(session) => (session.unwrap_or_default(), World::new(profile, catalog, policy)),
                Err(problem) => (Session::default(), (World::new(profile, catalog, &Policy::new()).0, vec![problem])),
            };
        (Self { profile, world: Arc::new(world), session, limits: Limits::default() }, problems)
    }

    /// Replaces the default limits.
    #[must_use]
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// The database as agents see it.
    pub fn catalog(&self) -> &Catalog {
        &self.world.catalog
    }

    /// Checks one query for one caller.
    pub fn check(&self, principal: &Principal, query: impl Into<Query>) -> Result<CheckedQuery, Rejection> {
        self.check_query(principal, &query.into())
    }

    /// As [`check`](Self::check), for a query that the caller keeps.
    pub fn check_query(&self, principal: &Principal, query: &Query) -> Result<CheckedQuery, Rejection> {
        let cell_chars = self.check_sizes(query)?;
        let name_odd_characters = |rejection| crate::errors::name_odd_characters(rejection, &query.sql);
        let typed = parse::query(self.profile, &query.sql).map_err(name_odd_characters)?;
        let (mut tree, mut facts) =
            resolve::query(self.profile, &*self.world, &typed, &query.params).map_err(name_odd_characters)?;
        check_placeholders(&facts.param_uses, &query.params)?;
        let max_rows = self.check_limit(&typed, &query.params)?;
        let mut params = query.params.clone();
        (self.profile.output.bind)(&mut tree, &mut params)?;
        facts.param_uses.resize(params.len(), 1);
        let stops_after = max_rows.and_then(|rows| limit::stops_after(&typed, &tree, rows, &params));
        secure::secure(self.profile, &mut tree, &mut facts);
        (self.profile.output.steer)(&mut tree, &facts.sources);
        let print = |tree: &tree::Query| Printer::print(self.profile, &facts.sources, |printer| printer.query(tree));
        let mut sql = print(&tree);
        let param_order = std::mem::take(&mut sql.params);
        let sql = sql.into_sql(self.profile.dialect, principal)?;

        // Ties can take a result past its own limit.
        let max_rows = max_rows.map(|rows| if tree.with_ties { self.limits.max_rows } else { rows });
        let own_limit = max_rows.map_or(Some(self.limits.page_rows), |rows| tree.with_ties.then_some(rows));
        let (rows, all_text) = (own_limit.map(|rows| rows + 1), !query.params.is_empty());
        let cell_chars = cell_chars.min(MAX_ROW_CHARS / tree.fields.len().max(1));
        let print = &|tree: &tree::Query| print(tree).into_sql(self.profile.dialect, principal);
        let fetch = |sql: &str, query: &tree::Query| {
            (self.profile.output.fetch)(&Fetch { sql, query, print, rows, cell_chars, all_text })
        };
        let fetch_sql = fetch(&sql, &tree)?;
        let keyed = match keyed::take_values(&mut tree, &facts, self.profile.dialect == Dialect::Postgres) {
            Some(values) => Some(Keyed { sql: fetch(&print(&tree)?, &tree)?, values }),
            None => None,
        };
        let dialect = self.profile.dialect;
        let subqueries = match dialect {
            Dialect::ClickHouse => crate::print::subqueries::all(self.profile, &facts.sources, &tree)?,
            _ => Vec::new(),
        };
        let relations = || facts.sources.iter().filter_map(|source| source.table.as_ref());
        let mut tables: Vec<_> = relations().map(|table| table.name.clone()).collect();
        tables.sort_unstable();
        tables.dedup();
        Ok(CheckedQuery {
            fetch_sql,
            cell_chars,
            sql,
            columns: tree.fields.iter().map(|field| facts.title(&field.name).into()).collect(),
            param_order,
            subqueries: subqueries.into_iter().map(|sql| sql.into_sql(dialect, principal)).collect::<Result<_, _>>()?,
            generated_rows: facts.generated_rows,
            sources: facts.sources.len(),
            cuts: (0..tree.fields.len()).map(|column| (self.profile.output.cuts)(&tree, column)).collect(),
            tables,
            params,
            stops_after,
            settings: self.settings_without(principal, &facts.off_path)?,
            max_rows,
            keyed,
            rule_may_quote: relations().any(|table| table.rule.as_ref().is_some_and(|rule| rule.may_quote)),
        })
    }

    /// What to set for the transaction alone, in this order, before SQL from [`relation`](Self::relation) runs.
    pub fn settings(&self, principal: &Principal) -> Result<Vec<(String, String)>, Rejection> {
        self.settings_without(principal, &[])
    }

    /// A table as the principal may see it, for the `FROM` of SQL that the host wrote. Give it an alias. The planner
    /// may run the host's predicates before the filter, so they must not be able to fail on a row.
    pub fn relation(&self, principal: &Principal, table: &Name) -> Result<String, Rejection> {
        let found = self.world.relation(Some(&table.schema), &table.name);
        let found = found.ok_or_else(|| {
            Rejection::new(Code::UnknownTable, "This table is not available. Call `get_schema` for the tables.")
        })?;
        self.print_table(&found).into_sql(self.profile.dialect, principal)
    }

    /// A query for each rule, under the rule's key in the settings. Only the database can tell whether the types in a
    /// rule fit, so have it plan each of these, and pass the keys of those it refuses to [`without`](Self::without).
    pub fn probes(&self) -> Vec<(String, String)> {
        let probe = |table: &Arc<Relation>| {
            Some((
                table.rule.as_ref()?.key.clone(),
                format!("SELECT * FROM {} AS probe", self.print_table(table).to_probe()),
            ))
        };
        let mut probes: Vec<_> = self.world.relations.values().flatten().filter_map(probe).collect();
        // A rule's partitions all have the same column types.
        probes.sort_unstable();
        probes.dedup_by(|a, b| a.0 == b.0);
        probes
    }

    /// Hides the tables that the rules under these keys are for.
    #[must_use]
    pub fn without(&self, keys: &[String]) -> Self {
        let mut narrower = self.clone();
        Arc::make_mut(&mut narrower.world).close(keys);
        narrower
    }

    fn print_table(&self, table: &Relation) -> Template {
        let source = Source { whole: true, used: vec![true; table.fields.len()], ..Source::default() };
        Printer::print(self.profile, &[], |printer| printer.table(table, &source, false, None))
    }

    fn settings_without(&self, principal: &Principal, off_path: &[String]) -> Result<Vec<(String, String)>, Rejection> {
        if !self.profile.output.has_settings {
            return Ok(Vec::new());
        }
        let dialect = self.profile.dialect;
        let schemas = self.world.catalog.search_path.iter().filter(|schema| !off_path.contains(schema));
        let path = schemas.map(|schema| dialect.quote(schema)).chain(["pg_temp".into()]).collect::<Vec<_>>().join(", ");
        [Ok(("search_path".into(), path))].into_iter().chain(self.session.settings(principal)).collect()
    }

    /// Returns the characters that a cell may have.
    fn check_sizes(&self, query: &Query) -> Result<usize, Rejection> {
        let Limits { sql_bytes, param_bytes, cell_chars, max_cell_chars, .. } = self.limits;
        if query.sql.len() > sql_bytes {
            let list = if self.profile.dialect == Dialect::Postgres { "= ANY($1)" } else { "IN ($1)" };
            let message = format!(
                "The SQL has {} bytes, and the limit is {sql_bytes}. Pass long lists in `params`, as `{list}`.",
                query.sql.len()
            );
            return Err(Rejection::new(Code::TooComplex, message));
        }
        let mut bytes = 0;
        let mut pending: Vec<_> = query.params.iter().map(|param| (param, 0)).collect();
        while let Some((param, depth)) = pending.pop() {
            let refuse = |problem: &str| Err(Rejection::new(Code::BadParams, problem));
            bytes += match param {
                Param::Text(text) | Param::Number(text) if text.contains('\0') => {
                    return refuse("A parameter cannot hold a NUL character. Remove it.");
                }
                Param::Text(text) | Param::Number(text) => text.len() + 1,
                Param::Array(_) if depth == MAX_ARRAY_DEPTH => {
                    return refuse("An array is nested too deeply. Pass JSON as a string.");
                }
                Param::Array(items) => {
                    pending.extend(items.iter().map(|item| (item, depth + 1)));
                    1
                }
                Param::Null | Param::Bool(_) => 1,
            };
            if bytes > param_bytes {
                return refuse(&format!(
                    "The parameters have more than {param_bytes} bytes. Send fewer values in each call."
                ));
            }
        }
        match query.max_cell_chars {
            None => Ok(cell_chars),
            Some(chars) if (1..=max_cell_chars).contains(&chars) => Ok(chars),
            Some(_) => {
                Err(Rejection::new(Code::BadRequest, format!("`max_cell_chars` must be from 1 to {max_cell_chars}.")))
            }
        }
    }

    fn check_limit(&self, query: &syntax::Query, params: &[Param]) -> Result<Option<usize>, Rejection> {
        let rows =
            query.limit.as_ref().map_or(Ok(None), |count| limit::outermost(count, params, self.limits.max_rows))?;
        if rows.is_none() && self.limits.refuse_star_without_limit && has_star(&query.body) {
            return Err(Rejection::new(Code::BadLimit, "`SELECT *` needs a LIMIT here. Add one, or name the columns."));
        }
        Ok(rows)
    }
}

/// The database sends a row whole, so the cells of a wide one are cut shorter.
const MAX_ROW_CHARS: usize = 500_000;

/// PostgreSQL's limit on an array's dimensions.
const MAX_ARRAY_DEPTH: usize = 6;

fn has_star(body: &syntax::Body) -> bool {
    match body {
        syntax::Body::Select(select) => select.items.iter().any(|(item, _)| matches!(item, syntax::Expr::Star(_))),
        syntax::Body::Values(_) => false,
        syntax::Body::Nested(query) => query.limit.is_none() && has_star(&query.body),
        syntax::Body::Set(first, rest) => has_star(first) || rest.iter().any(|(_, branch)| has_star(branch)),
    }
}

fn check_placeholders(uses: &[usize], params: &[Param]) -> Result<(), Rejection> {
    let message = match uses.iter().position(|uses| *uses == 0) {
        Some(unused) => format!("The query skips `${}`. Number the placeholders from `$1` with no gaps.", unused + 1),
        None if uses.len() == params.len() => return Ok(()),
        None => format!(
            "The query has {} placeholders, and `params` has {} values. Give one value for each of `$1`, `$2` and so on.",
            uses.len(),
            params.len()
        ),
    };
    Err(Rejection::new(Code::BadParams, message))
}

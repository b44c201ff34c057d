//! Who may use what: workspaces grant connections and tools to tenants.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Write;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Source, Tool, ToolSpec};
use crate::{Code, Dialect, Principal, Rejection, nearest};

/// A grant of connections and tools to tenants. A tenant that is in no workspace can use nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Workspace {
    #[serde(skip)]
    pub(super) name: String,
    description: String,
    pub(super) tenants: Vec<String>,
    pub(super) connections: Vec<String>,
    pub(super) tools: Vec<String>,
}

impl Workspace {
    /// A workspace that grants nothing yet.
    pub fn new(name: impl Into<String>) -> Self {
        Self::default().name(name)
    }

    /// Names a workspace that was read from settings.
    #[must_use]
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// What it is for, for a model to read.
    #[must_use]
    pub fn description(self, description: impl Into<String>) -> Self {
        Self { description: description.into(), ..self }
    }

    /// Adds tenants. `*` stands for every tenant that the host lets in.
    #[must_use]
    pub fn tenants(mut self, tenants: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.tenants.extend(tenants.into_iter().map(Into::into));
        self
    }

    /// Grants connections, by name.
    #[must_use]
    pub fn connections(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.connections.extend(names.into_iter().map(Into::into));
        self
    }

    /// Grants a host's own [`Tool`]s, by name. The built-in six need no grant.
    #[must_use]
    pub fn tools(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.tools.extend(names.into_iter().map(Into::into));
        self
    }
}

/// A database as callers know it. A [`Source`] converts into one.
#[derive(Clone)]
pub struct Connection {
    source: Option<Arc<dyn Source>>,
    dialect: Dialect,
    description: String,
}

impl Connection {
    /// A database that this process reaches itself.
    pub fn new(source: Arc<dyn Source>) -> Self {
        Self { dialect: source.dialect(), source: Some(source), description: String::new() }
    }

    /// A database that only workers reach, through a shared job store. This process needs no credentials for it.
    pub fn remote(dialect: Dialect) -> Self {
        Self { source: None, dialect, description: String::new() }
    }

    /// What it holds, for a model to read.
    #[must_use]
    pub fn description(self, description: impl Into<String>) -> Self {
        Self { description: description.into(), ..self }
    }

    pub(super) fn source(&self) -> Option<&Arc<dyn Source>> {
        self.source.as_ref()
    }
}

impl<S: Source> From<S> for Connection {
    fn from(source: S) -> Self {
        Self::new(Arc::new(source))
    }
}

/// A workspace, as its tenants see it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct WorkspaceInfo {
    /// Its name.
    pub name: String,
    /// What it is for. May be empty.
    pub description: String,
    /// The names of its connections.
    pub connections: Vec<String>,
}

/// A connection, as callers see it: never an address or a credential.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ConnectionInfo {
    /// Its name.
    pub name: String,
    /// The SQL that it speaks.
    pub engine: Dialect,
    /// What it holds. May be empty.
    pub description: String,
}

/// Every name that a call can use, indexed by tenant.
pub(super) struct Routes {
    workspaces: Vec<Workspace>,
    by_tenant: HashMap<String, BTreeSet<usize>>,
    open: BTreeSet<usize>,
    connections: BTreeMap<String, Connection>,
    tools: Vec<(ToolSpec, Arc<dyn Tool>)>,
}

impl Routes {
    pub(super) fn new(
        workspaces: Vec<Workspace>,
        connections: BTreeMap<String, Connection>,
        tools: Vec<(ToolSpec, Arc<dyn Tool>)>,
    ) -> Self {
        let mut by_tenant = HashMap::<_, BTreeSet<_>>::new();
        for (index, workspace) in workspaces.iter().enumerate() {
            for tenant in &workspace.tenants {
                by_tenant.entry(tenant.clone()).or_default().insert(index);
            }
        }
        let open = by_tenant.remove("*").unwrap_or_default();
        Self { workspaces, by_tenant, open, connections, tools }
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = (&str, &Arc<dyn Source>)> {
        self.connections.iter().filter_map(|(name, connection)| Some((name.as_str(), connection.source()?)))
    }

    pub(super) fn workspaces(&self, caller: &Principal) -> Vec<WorkspaceInfo> {
        let info = |workspace: &Workspace| WorkspaceInfo {
            name: workspace.name.clone(),
            description: workspace.description.clone(),
            connections: workspace.connections.clone(),
        };
        self.joined(caller).map(info).collect()
    }

    pub(super) fn connections(&self, caller: &Principal, only: Option<&str>) -> Result<Vec<ConnectionInfo>, Rejection> {
        let names = self.joined(caller).map(|workspace| workspace.name.as_str());
        let only = given(only).map(|name| find("workspace", Code::UnknownWorkspace, name, names)).transpose()?;
        let workspaces = self.joined(caller).filter(|workspace| only.is_none_or(|name| name == workspace.name));
        let names: BTreeSet<_> = workspaces.flat_map(|workspace| &workspace.connections).collect();
        let info = |name: &String| {
            let Connection { dialect, description, .. } = self.connections.get(name)?;
            Some(ConnectionInfo { name: name.clone(), engine: *dialect, description: description.clone() })
        };
        Ok(names.into_iter().filter_map(info).collect())
    }

    /// The caller's connection of this name, or their only one.
    pub(super) fn connection(&self, caller: &Principal, name: Option<&str>) -> Result<(&str, &Connection), Rejection> {
        let names = self.joined(caller).flat_map(|workspace| &workspace.connections).map(String::as_str);
        let only = names.clone().next().filter(|first| names.clone().all(|name| name == *first));
        let name = match (given(name), only) {
            (Some(name), _) => find("connection", Code::UnknownConnection, name, names)?,
            (None, Some(only)) => only,
            (None, None) => {
                let message = format!("The call names no `connection`. {}", choices("connection", names));
                return Err(Rejection::new(Code::UnknownConnection, message));
            }
        };
        Ok((name, &self.connections[name]))
    }

    pub(super) fn tools(&self, caller: &Principal) -> impl Iterator<Item = &(ToolSpec, Arc<dyn Tool>)> + Clone {
        let granted = self.joined(caller).flat_map(|workspace| &workspace.tools);
        self.tools.iter().filter(move |(spec, _)| granted.clone().any(|name| *name == spec.name))
    }

    fn joined(&self, caller: &Principal) -> impl Iterator<Item = &Workspace> + Clone + use<'_> {
        static NONE: BTreeSet<usize> = BTreeSet::new();
        self.by_tenant.get(caller.tenant()).unwrap_or(&NONE).union(&self.open).map(|index| &self.workspaces[*index])
    }
}

/// Some clients send an empty string for an argument that is left out.
fn given(name: Option<&str>) -> Option<&str> {
    name.map(str::trim).filter(|name| !name.is_empty())
}

/// The name that was meant, of those that the caller may see. No two names differ by letter case alone.
fn find<'a>(
    kind: &str,
    code: Code,
    typed: &str,
    names: impl Iterator<Item = &'a str> + Clone,
) -> Result<&'a str, Rejection> {
    names.clone().find(|name| name.eq_ignore_ascii_case(typed)).ok_or_else(|| unknown(kind, code, typed, names))
}

pub(super) fn unknown<'a>(
    kind: &str,
    code: Code,
    typed: &str,
    names: impl Iterator<Item = &'a str> + Clone,
) -> Rejection {
    let fix = nearest(typed, names.clone());
    let fix = fix.map_or_else(|| choices(kind, names), |name| format!("Did you mean `{name}`?"));
    Rejection::new(code, format!("No {kind} `{typed}`. {fix}"))
}

fn choices<'a>(kind: &str, names: impl Iterator<Item = &'a str>) -> String {
    let names: BTreeSet<_> = names.collect();
    if names.is_empty() {
        return format!("You have no {kind}s: ask the server's operator to add your tenant to a workspace.");
    }
    let mut text = String::from("Use one of:");
    for name in names {
        _ = write!(text, " `{name}`,");
    }
    text.pop();
    text + "."
}

//! From settings to a gateway.

use std::collections::BTreeMap;
use std::mem::take;

use anyhow::Result;
use futures_util::future::try_join_all;
use n0_core::ConfigError;
use n0_core::gateway::{Builder, Connection, Gateway, MemoryJobs, Tool, Workspace};
use n0_pool::Database;

use crate::{Settings, observe};

/// A gateway in the making, with its databases open.
pub struct Host {
    pub(crate) databases: BTreeMap<String, Database>,
    builder: Builder,
    workspaces: Vec<Workspace>,
}

impl Host {
    /// Opens the databases side by side, so that one that does not answer holds up no other.
    pub async fn open(settings: &Settings) -> Result<Self> {
        let mut builder = Gateway::builder().jobs(MemoryJobs::new(settings.jobs.clone())?);
        builder = observe::audit(builder, settings)?;
        let opening = settings.connections.iter().map(|(name, connection)| connection.open(name, settings));
        let mut databases = BTreeMap::new();
        for ((name, connection), database) in settings.connections.iter().zip(try_join_all(opening).await?) {
            builder = builder.connection(name, Connection::from(database.clone()).description(&connection.description));
            databases.insert(name.clone(), database);
        }
        let mut workspaces = settings.workspaces.clone();
        for (name, collection) in &settings.collections {
            let tool = collection.open(name, settings, &databases).await?;
            for (_, workspace) in workspaces.iter_mut().filter(|(name, _)| collection.workspaces.contains(name)) {
                *workspace = take(workspace).tools([tool.spec().name]);
            }
            builder = builder.tool(tool);
        }
        let workspaces = workspaces.into_iter().map(|(name, workspace)| workspace.name(name)).collect();
        Ok(Self { databases, builder, workspaces })
    }

    /// The databases, by the names of their connections.
    pub fn databases(&self) -> &BTreeMap<String, Database> {
        &self.databases
    }

    /// Adds a tool for the workspaces whose `tools` name it.
    pub fn offer(&mut self, tool: impl Tool) {
        self.builder = take(&mut self.builder).tool(tool);
    }

    /// Adds a tool for every workspace.
    pub fn grant(&mut self, tool: impl Tool) {
        let name = tool.spec().name;
        self.workspaces = take(&mut self.workspaces).into_iter().map(|workspace| workspace.tools([&name])).collect();
        self.offer(tool);
    }

    /// The gateway.
    pub fn build(self) -> Result<Gateway, ConfigError> {
        self.workspaces.into_iter().fold(self.builder, Builder::workspace).build()
    }
}

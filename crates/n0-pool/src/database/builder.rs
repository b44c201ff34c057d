use std::sync::Arc;
use std::time::Duration;

use n0_core::{ConfigError, Error, Limits};
use n0_validate::Policy;

use super::snapshot::{Loader, Snapshots};
use super::{Database, Shared};
use crate::Backend;

/// The settings of a [`Database`].
#[derive(Debug)]
#[must_use = "nothing happens until `open`"]
pub struct DatabaseBuilder {
    backend: Backend,
    policy: Policy,
    limits: Limits,
    refresh_every: Duration,
}

impl DatabaseBuilder {
    pub(super) fn new(backend: Backend, policy: Policy) -> Self {
        Self { backend, policy, limits: Limits::default(), refresh_every: Duration::from_secs(60) }
    }

    /// The limits on each query and its answer.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// How often the catalog is read again. The default is 60 s. A stale or unknown name also prompts a reading.
    pub fn refresh_every(self, refresh_every: Duration) -> Self {
        Self { refresh_every, ..self }
    }

    /// Reads the catalog and compiles the policy. A wrong limit or rule is an error that names its key.
    ///
    /// A database that cannot be reached is no error: it serves once it is back and its policy has compiled.
    pub async fn open(self) -> Result<Database, Error> {
        let Self { backend, policy, limits, refresh_every } = self;
        limits.validate()?;
        if refresh_every.is_zero() {
            return Err(ConfigError::new("refresh_ms", "must be at least 1").into());
        }
        let snapshots = Snapshots::start(Loader::new(backend.clone(), policy, limits.clone()), refresh_every).await?;
        Ok(Database(Arc::new(Shared { backend, limits, snapshots })))
    }
}

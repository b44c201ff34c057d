use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Who is calling: a tenant, a subject within it, and further claims that row filters may read.
///
/// A principal comes from a verified token or from the host, never from a tool argument. Clones are cheap.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Principal(Arc<Identity>);

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Identity {
    tenant: String,
    subject: String,
    claims: BTreeMap<String, String>,
}

impl Principal {
    /// A principal with no further claims.
    pub fn new(tenant: impl Into<String>, subject: impl Into<String>) -> Self {
        Self(Arc::new(Identity { tenant: tenant.into(), subject: subject.into(), claims: BTreeMap::new() }))
    }

    /// Adds a claim, which a row filter reads as `:name`.
    #[must_use]
    pub fn with_claim(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.0).claims.insert(name.into(), value.into());
        self
    }

    /// The customer whose data the caller may see.
    pub fn tenant(&self) -> &str {
        &self.0.tenant
    }

    /// The agent or user within the tenant.
    pub fn subject(&self) -> &str {
        &self.0.subject
    }

    /// The value of `:name`. `tenant` and `sub` are always the tenant and the subject; no claim overrides them.
    pub fn claim(&self, name: &str) -> Option<&str> {
        match name {
            "tenant" => Some(self.tenant()),
            "sub" => Some(self.subject()).filter(|subject| !subject.is_empty()),
            _ => self.0.claims.get(name).map(String::as_str),
        }
    }
}

/// Claims may be personal data, so only their names are shown.
impl fmt::Debug for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Principal")
            .field("tenant", &self.0.tenant)
            .field("subject", &self.0.subject)
            .field("claims", &self.0.claims.keys())
            .finish()
    }
}

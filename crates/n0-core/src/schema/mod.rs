//! Schema text: what a catalog holds, in few tokens.

use serde::{Deserialize, Serialize};

/// The part of a schema to show. The default is all of it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SchemaRequest {
    /// Show these tables in full: SQL names, or patterns such as `sales.*`.
    pub tables: Vec<String>,
    /// Show the tables whose names, columns or comments hold these words.
    pub search: Option<String>,
    /// The page, from 1.
    pub page: Option<usize>,
}

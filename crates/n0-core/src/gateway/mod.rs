//! Workspaces, jobs, tools and audit: everything between a transport and a database.

mod arguments;
mod source;
mod tool;

pub use arguments::Arguments;
pub use async_trait::async_trait;
pub use source::{Progress, Source};
pub use tool::{Annotations, Tool, ToolOutput, ToolSpec};

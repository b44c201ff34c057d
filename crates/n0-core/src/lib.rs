//! The types that every n0 crate shares.

pub mod catalog;
mod dialect;
mod error;
mod limits;
mod principal;
mod query;
mod rejection;
mod suggest;

pub use catalog::{Catalog, Name};
pub use dialect::Dialect;
pub use error::{ConfigError, Error};
pub use limits::Limits;
pub use principal::Principal;
pub use query::{Param, Query};
pub use rejection::{Code, Rejection};
pub use suggest::nearest;

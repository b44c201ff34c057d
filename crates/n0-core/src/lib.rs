//! The types that every n0 crate shares.

pub mod catalog;
mod dialect;
mod error;
#[cfg(feature = "gateway")]
pub mod gateway;
mod limits;
#[cfg(feature = "nats")]
pub mod nats;
mod principal;
mod query;
mod rejection;
mod rows;
mod schema;
mod suggest;

pub use catalog::{Catalog, Name};
pub use dialect::Dialect;
pub use error::{ConfigError, Error};
pub use limits::Limits;
pub use principal::Principal;
pub use query::{Param, Query};
pub use rejection::{Code, Rejection};
pub use rows::{Answer, Cell, Cut, Field, Pager, Rows};
pub use schema::SchemaRequest;
pub use suggest::nearest;

//! MySQL and MariaDB. [`Backend::connect`](crate::Backend::connect) takes their URLs.

mod catalog;
mod cells;
mod error;
mod params;
mod plan;
mod session;
mod target;

pub use mysql_async;
pub(crate) use target::Target;

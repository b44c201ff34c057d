//! MySQL and MariaDB.

mod catalog;
mod cells;
mod error;
mod link;
mod options;
mod params;
mod plan;
mod session;
mod target;

pub(crate) use target::Target;

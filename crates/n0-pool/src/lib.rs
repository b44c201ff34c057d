//! Connection budgets, a cost guard and guarded execution for an AI agent's SQL.

mod backend;
mod budget;
mod engine;
#[cfg(feature = "postgres")]
pub mod postgres;
#[cfg(feature = "tls")]
mod tls;
mod url;

pub use backend::Backend;
pub use budget::{Budget, Budgeted, Permit};
#[cfg(feature = "postgres")]
pub use postgres::Postgres;

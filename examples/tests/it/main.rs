//! The examples' real programs, against a real PostgreSQL.

#![expect(clippy::unwrap_used, reason = "a helper that fails, fails its test")]

mod answers;
mod examples;
mod operations;
mod refunds;
mod scaling;
mod search;
mod settings;
mod tokens;

use n0_testkit::{Host, SHOP_TOML, postgres};

/// The gateway on the shop, with more settings at the end of the shop's own.
fn shop(more: &str) -> Host {
    Host::new("gateway", format!("{SHOP_TOML}\n{more}"), &postgres().shop())
}

//! Tests against real servers, in modules named for their hazards.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test's helpers fail by panicking")]

mod catalog;
mod transactions;

//! Tests against real servers, in modules named for their hazards.
#![cfg(feature = "postgres")]
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test's helpers fail by panicking")]

#[cfg(feature = "actions")]
mod actions;
mod cancelling;
mod catalog;
#[cfg(feature = "clickhouse")]
mod clickhouse;
mod connecting;
mod engines;
mod exhaustion;
mod faults;
mod guards;
mod metrics;
#[cfg(feature = "mysql")]
mod mysql;
mod oversize;
mod policy;
mod pooler;
mod relay;
mod repeats;
mod row_security;
mod starvation;
mod support;
mod transactions;

//! Costs and runs an agent's query on a session.

use mysql_async::Row;
use mysql_async::prelude::Queryable;
use n0_core::Pager;

use super::cells::{self, Reader};
use super::session::{Session, each_row};
use super::{params, plan};
use crate::engine::{Estimate, Fault, Run};

/// Rows past a full result are read and dropped up to this many bytes. Beyond that, a new connection is cheaper. It
/// is also the largest row after which the driver's buffer is kept.
const DRAIN_BYTES: usize = 1 << 20;

pub(super) async fn estimate(session: &mut Session, run: &Run<'_>) -> Result<Estimate, Fault> {
    let (checked, mut json) = (run.checked, String::new());
    let explain = format!("EXPLAIN FORMAT=JSON {}", checked.sql());
    let conn = session.begin(run.limits.statement_timeout_ms).await?;
    let work = async {
        let sql = params::bind(conn, checked, &explain).await?;
        let keep = |row: &Row| {
            json = String::from_utf8_lossy(cells::bytes(row, 0).unwrap_or_default()).into_owned();
            true
        };
        each_row(conn, &sql, keep).await
    };
    let outcome = work.await;
    session.end(outcome)?;
    session.grown |= json.len() > DRAIN_BYTES;
    plan::estimate(&json, checked)
}

pub(super) async fn types(session: &mut Session, run: &Run<'_>) -> Result<Vec<String>, Fault> {
    let sql = run.checked.sql();
    let conn = session.begin(run.limits.statement_timeout_ms).await?;
    let work = async {
        let statement = conn.prep(sql).await?;
        let types = statement.columns().iter().map(cells::type_name).collect();
        conn.close(statement).await.map(|()| types)
    };
    let outcome = work.await;
    session.end(outcome)
}

pub(super) async fn fetch(session: &mut Session, run: &Run<'_>, pager: &mut Pager) -> Result<(), Fault> {
    let (checked, mut reader) = (run.checked, Reader::new(run.checked));
    let (mut dropped, mut largest) = (None, 0);
    let conn = session.begin(run.limits.statement_timeout_ms).await?;
    let work = async {
        let sql = params::bind(conn, checked, checked.fetch_sql()).await?;
        let keep = |row: &Row| {
            let bytes: usize = (0..row.len()).filter_map(|at| cells::bytes(row, at)).map(<[u8]>::len).sum();
            largest = largest.max(bytes);
            if dropped.is_some() || !reader.push(row, pager) {
                *dropped.get_or_insert(0) += bytes;
            }
            dropped.is_none_or(|bytes| bytes <= DRAIN_BYTES)
        };
        each_row(conn, &sql, keep).await
    };
    let outcome = work.await;
    let outcome = session.end(outcome);
    session.grown |= largest > DRAIN_BYTES;
    session.in_flight |= matches!(outcome, Ok(false));
    // What happens past the last row that is kept does not spoil the answer.
    if dropped.is_some() { Ok(()) } else { outcome.map(drop) }
}

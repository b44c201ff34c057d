//! Transactions for SQL that the host wrote. An agent's SQL never comes this way.

use std::collections::HashMap;
use std::fmt::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::BytesMut;
use n0_core::{Limits, Rejection};
use tokio_postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Error, Row, SimpleQueryMessage, Statement};

use super::Failure;
use super::error::is_lost;
use super::session::{Session, push_settings};
use crate::Backend;
use crate::backend::{GRACE, Lease};
use crate::budget::millis;
use crate::engine::Fault;

/// How many of a host's statements stay prepared on one connection.
const KEPT_STATEMENTS: usize = 64;

/// The settings of one transaction. [`run`](Self::run) starts it.
///
/// ```
/// # async fn example(postgres: n0_pool::Postgres) -> Result<(), n0_pool::postgres::Failure> {
/// let orders: i64 = postgres
///     .read_only("acme")
///     .run(|sql| async move {
///         let row = sql.query_one("select count(*) from orders where tenant_id = $1", &[&"acme"]).await?;
///         Ok(row.try_get(0)?)
///     })
///     .await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use = "nothing happens until `run`"]
pub struct TransactionBuilder<'a> {
    backend: &'a Backend,
    tenant: &'a str,
    writes: bool,
    isolation: &'static str,
    statement_ms: u64,
    idle_ms: u64,
    lock_ms: Option<u64>,
    deadline: Option<Duration>,
    settings: Vec<(String, String)>,
}

/// An open transaction. It works only inside the [`TransactionBuilder::run`] that gave it, and must not be ended by SQL.
///
/// Statements stay prepared on the connection, unless a pooler is in the way.
pub struct Transaction {
    client: Arc<Client>,
    statements: Arc<Statements>,
}

/// A parameter that is sent as text, for the server to read as whatever type it needs: an enum, a vector, a number.
#[derive(Debug, Clone, Copy)]
pub struct Text<S>(pub S);

#[derive(Default)]
pub(super) struct Statements(Mutex<HashMap<String, Statement>>);

impl<'a> TransactionBuilder<'a> {
    pub(super) fn new(backend: &'a Backend, tenant: &'a str, writes: bool) -> Self {
        let Limits { statement_timeout_ms: statement_ms, idle_in_transaction_ms: idle_ms, .. } = Limits::default();
        let (isolation, lock_ms, deadline, settings) = ("READ COMMITTED", None, None, Vec::new());
        Self { backend, tenant, writes, isolation, statement_ms, idle_ms, lock_ms, deadline, settings }
    }

    /// Takes the statement and idle timeouts from these limits, in place of the default ones.
    pub fn limits(self, limits: &Limits) -> Self {
        Self { statement_ms: limits.statement_timeout_ms, idle_ms: limits.idle_in_transaction_ms, ..self }
    }

    /// How long one statement may run.
    pub fn statement_timeout(self, timeout: Duration) -> Self {
        Self { statement_ms: millis(timeout), ..self }
    }

    /// How long one statement may wait for a lock. By default, as long as it may run.
    pub fn lock_timeout(self, timeout: Duration) -> Self {
        Self { lock_ms: Some(millis(timeout)), ..self }
    }

    /// How long the whole transaction may take. By default, a second more than one statement.
    pub fn deadline(self, deadline: Duration) -> Self {
        Self { deadline: Some(deadline), ..self }
    }

    /// Runs at `SERIALIZABLE`, in place of `READ COMMITTED`.
    pub fn serializable(self) -> Self {
        Self { isolation: "SERIALIZABLE", ..self }
    }

    /// Runs at `REPEATABLE READ`, so that all its statements see one snapshot.
    pub fn repeatable_read(self) -> Self {
        Self { isolation: "REPEATABLE READ", ..self }
    }

    /// Makes server settings for this transaction alone, in order.
    pub fn settings<N: Into<String>, V: Into<String>>(mut self, settings: impl IntoIterator<Item = (N, V)>) -> Self {
        self.settings.extend(settings.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// Waits for a connection, runs the work, and commits if it gives `Ok`. Anything else rolls back: an error, a
    /// panic, the deadline, or dropping this future, which also cancels the statement that is running.
    pub async fn run<T, F>(self, work: impl FnOnce(Transaction) -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        self.run_between("", |transaction, _| async { Ok((work(transaction).await?, String::new())) }).await
    }

    /// As `run`, with statements that travel with the `BEGIN` and with the `COMMIT`. The work gets the replies to the
    /// first, and gives the second.
    pub(crate) async fn run_between<T, F>(
        &self,
        opening: &str,
        work: impl FnOnce(Transaction, Vec<SimpleQueryMessage>) -> F,
    ) -> Result<T, Failure>
    where
        F: Future<Output = Result<(T, String), Failure>>,
    {
        let deadline = self.deadline.unwrap_or(Duration::from_millis(self.statement_ms).saturating_add(GRACE));
        let (mut lease, opened, spent) = self.begin(opening, deadline).await?;
        let session = lease.downcast::<Session>().map_err(Rejection::from)?;
        let mut committing = false;
        let rest = async {
            let outcome = match opened {
                Ok(replies) => {
                    // Behind a pooler they are dropped, and so closed, with the work.
                    let statements = if session.pooled { Arc::default() } else { Arc::clone(&session.statements) };
                    let transaction = Transaction { client: Arc::clone(&session.client), statements };
                    session.link.drive(work(transaction, replies)).await
                }
                Err(error) => Err(error.into()),
            };
            committing = self.writes && outcome.is_ok();
            Ok(finish(session, outcome).await)
        };
        match self.backend.within(deadline.saturating_sub(spent), rest).await {
            Ok(Err(Failure::Database(error))) if committing && is_lost(&error) => Err(Failure::CommitUnknown),
            Err(_) if committing => Err(Failure::CommitUnknown),
            Ok(outcome) => outcome,
            Err(fault) => Err(Failure::Rejected(fault.into())),
        }
    }

    /// Opens the transaction, on another connection if the first turns out to have died while idle.
    async fn begin(
        &self,
        opening: &str,
        deadline: Duration,
    ) -> Result<(Lease, Result<Vec<SimpleQueryMessage>, Error>, Duration), Rejection> {
        let mode = &format!("ISOLATION LEVEL {} READ {}", self.isolation, if self.writes { "WRITE" } else { "ONLY" });
        loop {
            let mut lease = self.backend.lease(self.tenant).await?;
            let start = tokio::time::Instant::now();
            let session = lease.downcast::<Session>()?;
            let mut sql = session.begin(mode, self.statement_ms, self.idle_ms);
            if let Some(lock_ms) = self.lock_ms {
                let _ = write!(sql, "SET LOCAL lock_timeout = {};", lock_ms.clamp(1, i32::MAX as u64));
            }
            push_settings(&mut sql, &self.settings, true);
            sql.push_str(opening);
            let opened = async {
                match session.link.drive(session.client.simple_query(&sql)).await {
                    Err(error) if is_lost(&error) => Err(error.into()),
                    opened => Ok(opened),
                }
            };
            match self.backend.within(deadline, opened).await {
                Err(Fault::Lost(_)) if lease.reused => {}
                opened => return Ok((lease, opened?, start.elapsed())),
            }
        }
    }
}

async fn finish<T>(session: &mut Session, outcome: Result<(T, String), Failure>) -> Result<T, Failure> {
    let failure = match outcome {
        // `COMMIT` alone would roll back in silence if the work had swallowed an error. Any other statement fails.
        Ok((value, closing)) => match session.end(&format!("{closing};SHOW transaction_read_only;COMMIT")).await {
            Ok(()) => return Ok(value),
            Err(error) => error.into(),
        },
        Err(failure) => failure,
    };
    if failure.code().is_some() {
        // The cause may be DDL that has outdated one.
        session.statements.lock().clear();
    }
    // If this is stuck behind a statement that the work abandoned, closing the connection cancels that.
    let _ = tokio::time::timeout(Duration::from_millis(250), session.end("ROLLBACK")).await;
    Err(failure)
}

impl Transaction {
    /// Runs a statement and gives its rows.
    pub async fn query(&self, sql: &str, params: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>, Error> {
        self.client.query(&self.prepare(sql).await?, params).await
    }

    /// Runs a statement that gives exactly one row.
    pub async fn query_one(&self, sql: &str, params: &[&(dyn ToSql + Sync)]) -> Result<Row, Error> {
        self.client.query_one(&self.prepare(sql).await?, params).await
    }

    /// Runs a statement that gives at most one row.
    pub async fn query_opt(&self, sql: &str, params: &[&(dyn ToSql + Sync)]) -> Result<Option<Row>, Error> {
        self.client.query_opt(&self.prepare(sql).await?, params).await
    }

    /// Runs a statement and gives the number of rows that it changed.
    pub async fn execute(&self, sql: &str, params: &[&(dyn ToSql + Sync)]) -> Result<u64, Error> {
        self.client.execute(&self.prepare(sql).await?, params).await
    }

    /// The driver, for everything else: `batch_execute`, `query_typed`, `copy_in`.
    pub fn client(&self) -> &Client {
        &self.client
    }

    async fn prepare(&self, sql: &str) -> Result<Statement, Error> {
        if let Some(statement) = self.statements.lock().get(sql) {
            return Ok(statement.clone());
        }
        let statement = self.client.prepare(sql).await?;
        let mut statements = self.statements.lock();
        if statements.len() >= KEPT_STATEMENTS {
            statements.clear();
        }
        statements.insert(sql.to_owned(), statement.clone());
        Ok(statement)
    }
}

impl Statements {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, Statement>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Transaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transaction").finish_non_exhaustive()
    }
}

impl fmt::Debug for TransactionBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TransactionBuilder").field("writes", &self.writes).finish_non_exhaustive()
    }
}

impl<S: AsRef<str> + fmt::Debug> ToSql for Text<S> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        out.extend_from_slice(self.0.as_ref().as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

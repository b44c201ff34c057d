//! Where jobs are kept, and the numbers that bound them.

use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;

use super::{Job, JobId, JobState, Run, Worker};
use crate::{Answer, Code, ConfigError, Principal, Rejection, SchemaRequest};

/// Keeps jobs and their results inside its [`JobSettings`]. Every method has a deadline of its own.
///
/// A store shows a job to its owner alone, and writes a job's final state once. When it is full it drops results
/// that have been read, those read whole before those read in part. It refuses rather than drop one that is unread.
#[async_trait]
pub trait JobStore: Send + Sync + 'static {
    /// Its settings, which the gateway follows too.
    fn settings(&self) -> &JobSettings;

    /// Stores an answer whose first page goes to the caller in the call that submitted it. An answer of one page is
    /// kept apart: it never takes another job's room.
    async fn keep(&self, job: &Job, answer: &Answer) -> Result<(), Rejection>;

    /// Takes over a query that has outlasted its call, and sees it through to a stored outcome. If this future
    /// is dropped, the caller never gets the id, and the query is cancelled.
    async fn adopt(&self, run: Run) -> Result<(), Rejection>;

    /// A job's state, with the page of that number if it has one.
    async fn read(&self, owner: &Principal, id: JobId, page: Option<usize>) -> Result<Option<JobState>, Rejection>;

    /// Stops a job unless it has ended, gives up the claim on its room, and returns its final state.
    async fn cancel(&self, owner: &Principal, id: JobId) -> Result<Option<JobState>, Rejection>;

    /// The way to other processes, if they share this store.
    fn queue(&self) -> Option<&dyn JobQueue> {
        None
    }

    /// Whether it can store a job now.
    async fn is_healthy(&self) -> bool {
        true
    }
}

/// What a store that is shared between processes adds: one process asks, and another answers.
#[async_trait]
pub trait JobQueue: Send + Sync {
    /// Starts serving other processes' requests with `worker`, until it [drains](Worker::draining).
    fn serve(&self, worker: Worker);

    /// Returns once the worker, which has drained, has handed back all that other processes must now do.
    async fn leave(&self);

    /// Queues a job for any worker, and returns its state, with the first page, once it ends or `wait` is over.
    /// Dropping this future cancels the job.
    async fn submit(&self, job: &Job, wait: Duration) -> Result<JobState, Rejection>;

    /// Asks any worker for schema text.
    async fn schema(&self, caller: &Principal, connection: &str, request: &SchemaRequest) -> Result<String, Rejection>;
}

/// The numbers that bound jobs.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct JobSettings {
    /// How long a call waits for its query, unless it says otherwise.
    pub wait_ms: u64,
    /// The longest wait. A call that asks for more gets this.
    pub max_wait_ms: u64,
    /// How long a job that has an id keeps asking for a connection before it ends as `busy`.
    pub queue_ms: u64,
    /// How long a job is kept after it ends.
    pub keep_ms: u64,
    /// Jobs that one tenant may have, unfinished or stored.
    pub per_tenant: usize,
    /// Jobs in all.
    pub total: usize,
    /// Stored bytes that one tenant may have.
    pub bytes_per_tenant: usize,
    /// Stored bytes in all.
    pub total_bytes: usize,
}

impl Default for JobSettings {
    fn default() -> Self {
        Self {
            wait_ms: 5_000,
            max_wait_ms: 30_000,
            queue_ms: 120_000,
            keep_ms: 900_000,
            per_tenant: 256,
            total: 4_096,
            bytes_per_tenant: 16 << 20,
            total_bytes: 64 << 20,
        }
    }
}

impl JobSettings {
    /// Refuses numbers that leave no room for a job, or that contradict each other.
    pub fn validate(&self) -> Result<(), ConfigError> {
        const MONTH_MS: u64 = 31 * 24 * 3_600_000;
        const MOST: u64 = 1 << 48;
        let ranges = [
            ("max_wait_ms", self.max_wait_ms, 0..=MONTH_MS),
            ("wait_ms", self.wait_ms, 0..=self.max_wait_ms),
            ("queue_ms", self.queue_ms, 0..=MONTH_MS),
            ("keep_ms", self.keep_ms, 100..=MONTH_MS),
            ("total", self.total as u64, 1..=MOST),
            ("per_tenant", self.per_tenant as u64, 1..=MOST),
            ("total_bytes", self.total_bytes as u64, 1 << 16..=MOST),
            ("bytes_per_tenant", self.bytes_per_tenant as u64, 1 << 16..=MOST),
        ];
        ConfigError::check_ranges(ranges).map_err(|error| error.within("jobs.limits"))
    }
}

/// How much of a finished job its owner has seen. What sorts first is dropped first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Seen {
    Whole,
    Part,
}

impl Seen {
    /// What an owner who is given this state has seen, if any of the outcome.
    pub(crate) fn of(state: &JobState) -> Option<Self> {
        match state {
            JobState::Stopped(_) | JobState::Succeeded { pages: 1, page: Some(_), .. } => Some(Self::Whole),
            JobState::Succeeded { page: Some(_), .. } => Some(Self::Part),
            _ => None,
        }
    }
}

/// Which bound has no room left.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Full {
    Tenant,
    Store,
    /// The result would not fit in an empty store.
    Always,
}

impl From<Full> for Rejection {
    fn from(full: Full) -> Self {
        match full {
            Full::Tenant => Self::new(
                Code::Busy,
                "Too many of your jobs are unfinished or unread. Read them with get_query_result, or cancel them, \
                 then retry.",
            ),
            Full::Store => Self::new(Code::Busy, "The store of jobs is full. Retry in a few seconds."),
            Full::Always => {
                Self::new(Code::TooLarge, "The result is too large to store. Lower the LIMIT, or select fewer columns.")
            }
        }
    }
}

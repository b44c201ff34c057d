//! The cost guard alone.

use n0_core::{Limits, Rejection};
use n0_validate::{CheckedQuery, Validator};
use tokio_postgres::Transaction;

use super::plan::{DEFAULT_MAX_COST, estimate_bare};
use super::script::{Scope, Script};
use crate::database::{verdict, word};
use crate::engine::Fault;

/// Refuses a query whose plan costs too much, on a host's own connection.
///
/// ```
/// # use {n0_core::Limits, n0_pool::postgres::{CostGuard, tokio_postgres::Client}, n0_validate::*};
/// # async fn example(client: &mut Client, validator: &Validator, checked: &CheckedQuery)
/// # -> Result<(), Box<dyn std::error::Error>> {
/// let transaction = client.build_transaction().read_only(true).start().await?;
/// CostGuard::new(Limits::default()).check(&transaction, validator, checked).await?;
/// let rows = transaction.simple_query(checked.fetch_sql()).await?;
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, Default)]
pub struct CostGuard {
    limits: Limits,
}

impl CostGuard {
    /// A guard with these limits' `max_cost` and timeouts.
    pub fn new(limits: Limits) -> Self {
        Self { limits }
    }

    /// Gives the query's estimated cost, or a refusal that says what to change. A plan that cannot be read is refused.
    ///
    /// It first makes the transaction read-only, and gives it the timeouts and the query's settings, so run the query
    /// in the same transaction.
    pub async fn check(
        &self,
        transaction: &Transaction<'_>,
        validator: &Validator,
        checked: &CheckedQuery,
    ) -> Result<f64, Rejection> {
        let mut script = Script::default();
        script.push(["SET TRANSACTION READ ONLY"]).push(["SET LOCAL jit = off"]);
        script.timeouts(self.limits.statement_timeout_ms, self.limits.idle_in_transaction_ms);
        script.set(checked.settings(), Scope::Transaction);
        transaction.batch_execute(script.sql()).await.map_err(Fault::from)?;
        let estimate = estimate_bare(transaction.client(), checked).await;
        let estimate = estimate.map_err(|fault| word(validator, checked, &self.limits, fault))?;
        verdict(validator, checked, &estimate, self.limits.max_cost.unwrap_or(DEFAULT_MAX_COST))
    }
}

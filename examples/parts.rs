//! The validator, the budget, the cost guard and the formatter, each used alone, on a pool that the host already has.

use anyhow::Result;
use deadpool_postgres::{Config, Pool, Runtime};
use n0_core::{Answer, Dialect, Limits, Principal};
use n0_pool::Budget;
use n0_pool::postgres::tokio_postgres::{NoTls, SimpleQueryMessage};
use n0_pool::postgres::{CostGuard, introspect};
use n0_validate::{Policy, Rule, Validator};

#[tokio::main]
async fn main() -> Result<()> {
    let config = Config { url: Some(n0_testkit::postgres().shop()), ..Config::default() };
    let pool = config.create_pool(Some(Runtime::Tokio1), NoTls)?;

    let catalog = introspect(&**pool.get().await?).await?;
    let customers = Rule::new().rows("tenant_id = :tenant").hide(["ssn"]);
    let policy = Policy::new().tables(["events"]).shared(["events"]).table("customers", customers);
    let validator = Validator::new(Dialect::Postgres, &catalog, &policy)?;

    let (budget, acme) = (Budget::new(4), Principal::new("acme", "agent-7"));
    let queries = [
        "select country, count(*) from customers group by 1 order by 1",
        "select ssn from customers",
        "select * from events a, events b",
    ];
    for sql in queries {
        match answer(&pool, &budget, &validator, &acme, sql).await {
            Ok(answer) => println!("> {sql}\n{answer}\n"),
            Err(refusal) => println!("> {sql}\n{refusal}\n"),
        }
    }
    Ok(())
}

async fn answer(pool: &Pool, budget: &Budget, validator: &Validator, caller: &Principal, sql: &str) -> Result<Answer> {
    let limits = Limits::default();

    // The validator needs no connection.
    let checked = validator.check(caller, sql)?;

    // The budget keeps agents to their share of the pool.
    let mut client = budget.acquire(caller.tenant()).await?.hold(pool.get().await?);
    let transaction = client.transaction().await?;

    // The cost guard also makes the transaction read-only, and gives it its timeouts.
    CostGuard::new(limits.clone()).check(&transaction, validator, &checked).await?;
    let messages = transaction.simple_query(checked.fetch_sql()).await?;
    transaction.rollback().await?;

    // The formatter holds the rows to the limits.
    let mut pager = checked.pager(&limits, Vec::new())?;
    for message in &messages {
        if let SimpleQueryMessage::Row(row) = message
            && !checked.read_row((0..row.len()).map(|column| row.get(column)), &mut pager)
        {
            break;
        }
    }
    Ok(pager.finish()?)
}

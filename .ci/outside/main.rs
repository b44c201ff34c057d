//! A project outside the checkout. It runs a guarded query, and then serves MCP on standard input and output.

use n0_core::gateway::{Gateway, Workspace};
use n0_core::{Code, Principal};
use n0_pool::{Budget, Database, Postgres};
use n0_validate::{Policy, Rule};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let policy = Policy::new().table("pets", Rule::new().rows("tenant_id = :tenant"));
    let postgres = Postgres::connect(&std::env::var("DATABASE_URL")?, Budget::new(2)).await?;
    let pets = Database::builder(postgres, policy).open().await?;

    let acme = Principal::new("acme", "agent-7");
    assert_eq!(pets.query(&acme, "select name from pets").await?.to_string(), "name\nRex\n-- 1 row");
    assert_eq!(pets.query(&acme, "delete from pets").await.unwrap_err().code(), Code::NotReadOnly);

    let workspace = Workspace::new("main").tenants(["acme"]).connections(["pets"]);
    let gateway = Gateway::builder().connection("pets", pets).workspace(workspace).build()?;
    Ok(n0_mcp::serve_stdio(gateway, acme).await?)
}

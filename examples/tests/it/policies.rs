//! Policies as a settings file writes them, under a migration.

use n0_testkit::{Host, postgres};
use serde_json::json;

use crate::support::SETTINGS;

const TABLES: &str = "
    create table people (id int primary key, tenant_id text, name text, ssn text, gone bool);
    insert into people values (1, 'acme', 'Ann', 'CANARY', false), (2, 'acme', 'CANARY', '', true), (3, 'globex', 'CANARY', '', false);
    create table backup as table people";

/// Two spellings of one table's name, each with a part of its rule.
const CONNECTION: &str = r#"
[connections.main]
url_env = "DATABASE_URL"
tables = ["public.*"]
shared = ["public.*"]
max_catalog_age_ms = 600_000
rules.people = { rows = "tenant_id = :tenant", columns = ["id", "name"] }
rules."public.people" = { rows = "not gone" }
"#;

#[test]
fn rules_merge_and_hold_across_a_migration_and_a_restart() {
    let url = postgres().database(TABLES);
    let settings = SETTINGS.split("connections.main =").next().unwrap().to_owned() + CONNECTION;
    let host = || Host::new("gateway", &settings, &url);
    let report = String::from_utf8(host().output(&["--check"]).stdout).unwrap();
    assert!(report.contains("note    connections.main: `backup` is hidden"), "{report}");

    let running = host().serve();
    postgres().psql(&url, "alter table people rename ssn to ssn_old; alter table people add ssn text");
    for gateway in [running, host().serve()] {
        let mut client = gateway.client("acme");
        assert_eq!(client.query("select * from people")["rows"], json!([["1", "Ann"]]));
        assert_eq!(client.query("select * from backup")["error"]["code"], "unknown_table");
    }
}

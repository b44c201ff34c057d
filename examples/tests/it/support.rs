//! Settings and databases that the tests share.

use n0_testkit::{Host, SHOP_TOML, postgres, wait_for};

/// Opens all of one database to tenant `acme`.
pub(crate) const SETTINGS: &str = r#"
auth = { hs256_secret_env = "N0_JWT_SECRET", issuer = "https://auth.example.com", audience = "n0" }
workspaces.main = { tenants = ["acme"], connections = ["main"] }
connections.main = { url_env = "DATABASE_URL", tables = ["*.*"] }
"#;

/// A view that is slow until the table `gate` has a row.
pub(crate) const SLOW: &str = "
    create table gate ();
    create function pass() returns text language plpgsql as $$ begin
        while not exists (select from public.gate) loop perform pg_sleep(0.02); end loop;
        return 'passed';
    end $$;
    create view slow as select pass()";

pub(crate) fn until_sleeping(url: &str, count: &str) {
    let sql = "select count(*) from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'";
    wait_for("the slow query", || postgres().psql(url, sql) == count);
}

/// Between two of its sleeps, a query that still runs has no wait event.
pub(crate) fn until_stopped(url: &str) {
    let sql = "select count(*) from pg_stat_activity
        where datname = current_database() and application_name = 'n0' and state = 'active'";
    wait_for("the slow query to stop", || postgres().psql(url, sql) == "0");
}

/// The gateway on the shop, with more settings at the end of the shop's own.
pub(crate) fn shop(more: &str) -> Host {
    Host::new("gateway", format!("{SHOP_TOML}\n{more}"), &postgres().shop())
}

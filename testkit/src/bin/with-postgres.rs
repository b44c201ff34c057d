//! `with-postgres COMMAND...` runs a command with a throwaway server's URL in `POSTGRES_URL`.
//!
//! If `PGBOUNCER_ROLE` is set, `PGBOUNCER_PORT` gets the port of a pooler that logs in to the server as that role.
//! If `NATS_ROLE` is set, `NATS_URL` gets the URL of a throwaway NATS server.

use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let Some((program, arguments)) = arguments.split_first() else {
        eprintln!("usage: with-postgres COMMAND...");
        return ExitCode::from(2);
    };
    let server = n0_testkit::Postgres::start();
    let pooler = std::env::var("PGBOUNCER_ROLE").ok().map(|role| n0_testkit::Pgbouncer::start(&server, &role));
    let port = pooler.as_ref().map(|pooler| ("PGBOUNCER_PORT", pooler.port().to_string()));
    let nats = std::env::var_os("NATS_ROLE").map(|_| n0_testkit::Nats::start());
    let variables = port.into_iter().chain(nats.as_ref().map(|nats| ("NATS_URL", nats.url())));
    match Command::new(program).args(arguments).env("POSTGRES_URL", server.url("postgres")).envs(variables).status() {
        Ok(status) => status.code().and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from),
        Err(error) => {
            eprintln!("cannot run {}: {error}", program.display());
            ExitCode::from(127)
        }
    }
}

//! The reference host, as a library: it reads settings, opens databases, and serves a gateway.
//!
//! `run` shows a process's whole life. `docs/settings.md` lists the settings.

mod check;
mod host;
mod observe;
mod serve;
mod settings;
mod token;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
pub use host::Host;
use n0_core::Principal;
pub use observe::log_to_stderr;
pub use serve::{listen, serve_http};
pub use settings::Settings;
pub use token::{random_secret, token};

/// Serves SQL databases to AI agents over MCP and REST, under a policy.
#[derive(Parser)]
#[command(version)]
struct Flags {
    /// The settings, in TOML
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// Listen here, in place of `server.listen`
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Serve one MCP client on standard input and output
    #[arg(long, group = "mode")]
    stdio: bool,
    /// Test the settings, connections and policies, show what a tenant would see, and exit
    #[arg(long, group = "mode")]
    check: bool,
    /// Print a token for a tenant, signed with the HS256 secret and good for a day, and exit
    #[arg(long, group = "mode")]
    token: bool,
    /// The tenant for --stdio, --check or --token, in place of `server.stdio_tenant`
    #[arg(long, value_name = "NAME", requires = "mode")]
    tenant: Option<String>,
    /// A claim of that tenant's, for row filters that read one
    #[arg(long, value_name = "NAME=VALUE", requires = "mode", value_parser = claim)]
    claim: Vec<(String, String)>,
}

/// A host's whole `main`. `extend` may add tools once the databases are open.
pub fn main(extend: impl AsyncFnOnce(&mut Host) -> Result<()>) -> ExitCode {
    let flags = Flags::parse();
    let outcome = log_to_stderr().and_then(|()| {
        let settings = Settings::read(&flags.config)?;
        let runtime = settings.server.runtime()?;
        let outcome = runtime.block_on(run(flags, settings, extend));
        // A read of standard input cannot be interrupted.
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run(flags: Flags, settings: Settings, extend: impl AsyncFnOnce(&mut Host) -> Result<()>) -> Result<()> {
    let tenant = flags.tenant.as_ref().or(settings.server.stdio_tenant.as_ref());
    let needed = || tenant.context("name a tenant, with `--tenant` or `server.stdio_tenant`");
    let principal = |tenant: &String| {
        let principal = Principal::new(tenant, "local");
        flags.claim.iter().fold(principal, |principal, (name, value)| principal.with_claim(name, value))
    };
    let open = async || {
        let mut host = Host::open(&settings).await?;
        extend(&mut host).await.map(|()| host)
    };
    if flags.token {
        println!("{}", settings.token(needed()?, &flags.claim)?);
        Ok(())
    } else if flags.check {
        check::check(&settings, open().await?, tenant.map(principal)).await
    } else if flags.stdio {
        let principal = principal(needed()?);
        serve::serve_stdio(&settings, open().await?.build()?, principal).await
    } else {
        let jwt = settings.jwt()?;
        observe::serve_metrics(&settings).await?;
        let gateway = open().await?.build()?;
        let listener = match &flags.listen {
            Some(address) => listen("--listen", address).await?,
            None => listen("server.listen", &settings.server.listen).await?,
        };
        serve_http(&settings, gateway, jwt, listener).await
    }
}

fn claim(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write it as NAME=VALUE")
}

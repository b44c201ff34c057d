//! The gateway beside Google's MCP Toolbox, which checks nothing: calls per second over Streamable HTTP, with 8
//! clients and 8 database connections each. The two take turns, and only right answers count.
//!
//! `cargo bench --bench versus [-- CHART.svg]`. A relative path starts at the repository's root.
#![allow(clippy::unwrap_used, reason = "a benchmark that fails has nothing to report")]

mod chart;

use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use n0_benches::shop::{Fact, SPEED_TOML, Workload, in_n0, tool_call};
use n0_testkit::{Client, Host, Postgres, Process, Scratch, free_port, python};

const TOOLBOX: &str = "toolbox-server==1.15.0";
const CLIENTS: usize = 8;
const ROUNDS: usize = 5;
const RUN: Duration = Duration::from_secs(1);

struct Server<'a> {
    port: u16,
    token: &'a str,
    tool: &'a str,
    spell: fn(&Fact) -> String,
    /// Counts on through all runs, so that no run meets another's literals.
    turn: AtomicUsize,
    wrong: AtomicUsize,
}

/// Calls per second on each workload: Toolbox's, then n0's.
type Rates = [[f64; 2]; 4];

fn main() {
    let postgres = Postgres::start();
    let n0 = Host::timed("gateway", SPEED_TOML, &postgres.shop()).serve();
    let (toolbox, toolbox_port, _dir) = toolbox(&postgres);
    let token = n0.host.token("acme");
    let servers = [
        Server::new(toolbox_port, &token, "execute_sql", in_toolbox),
        Server::new(n0.port, &token, "submit_query", in_n0),
    ];

    println!("{:<16}{:<10}{:>9}{:>9}{:>7}", "calls a second", "", "Toolbox", "n0", "ratio");
    let results = [("new literals", false), ("repeated text", true)].map(|(title, repeated)| {
        let rates: Rates = Workload::ALL.map(|workload| medians(&servers, workload, repeated));
        for (workload, [theirs, ours]) in Workload::ALL.iter().zip(rates) {
            println!("{title:<16}{:<10}{theirs:>9.0}{ours:>9.0}{:>7.2}", workload.name(), ours / theirs);
        }
        println!("{title:<16}{:<28}{:>7.2}", "geometric mean of first 3", geometric_mean(&rates));
        (title, rates)
    });
    let wrong = servers.map(|server| server.wrong.into_inner());
    println!("{:<26}{:>9}{:>9}", "wrong answers", wrong[0], wrong[1]);
    println!("{:<26}{:>9.0}{:>9.0}", "peak memory, MB", toolbox.megabytes().1, n0.process.megabytes().1);
    if let Some(path) = std::env::args().find(|argument| argument.ends_with(".svg")) {
        std::fs::write(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path), chart::draw(&results)).unwrap();
    }
}

fn medians(servers: &[Server<'_>; 2], workload: Workload, repeated: bool) -> [f64; 2] {
    let mut rates = [Vec::new(), Vec::new()];
    for round in 0..=ROUNDS {
        for side in [round % 2, 1 - round % 2] {
            // The first round only warms up.
            let rate = servers[side].run(workload, repeated, if round == 0 { RUN / 2 } else { RUN });
            rates[side].extend((round > 0).then_some(rate));
        }
    }
    rates.map(|mut rates| *rates.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1)
}

/// Of the first three workloads.
fn geometric_mean(rates: &Rates) -> f64 {
    rates[..3].iter().map(|[theirs, ours]| ours / theirs).product::<f64>().cbrt()
}

impl<'a> Server<'a> {
    fn new(port: u16, token: &'a str, tool: &'a str, spell: fn(&Fact) -> String) -> Self {
        Self { port, token, tool, spell, turn: 0.into(), wrong: 0.into() }
    }

    fn run(&self, workload: Workload, repeated: bool, time: Duration) -> f64 {
        let start = Instant::now();
        let client = || {
            let (mut client, mut right) = (Client::new(self.port, self.token), 0);
            while start.elapsed() < time {
                let (sql, facts) =
                    workload.query(if repeated { 8_811 } else { self.turn.fetch_add(1, Ordering::Relaxed) });
                client.send("POST", "/mcp", &tool_call(self.tool, &sql));
                let (_, reply) = client.receive();
                if facts.iter().all(|fact| reply.contains(&(self.spell)(fact))) {
                    right += 1;
                } else if self.wrong.fetch_add(1, Ordering::Relaxed) == 0 {
                    eprintln!("wrong answer to {sql}: {reply:.500}");
                }
            }
            right
        };
        let right: u32 = std::thread::scope(|scope| {
            [(); CLIENTS].map(|()| scope.spawn(client)).map(|client| client.join().unwrap()).iter().sum()
        });
        f64::from(right) / start.elapsed().as_secs_f64()
    }
}

fn in_toolbox((left, column, right): &Fact) -> String {
    format!("{left},\"{column}\":{right}").replace('"', "\\\"")
}

fn toolbox(postgres: &Postgres) -> (Process, u16, Scratch) {
    // The package's own command would leave a Python process in front of the server.
    let locate = "from toolbox_server.main import get_binary_path; print(get_binary_path())";
    let program = Command::new(python(&[TOOLBOX])).args(["-c", locate]).output().unwrap().stdout;
    let (dir, port) = (Scratch::new(), free_port());
    let settings = format!(
        "kind: source\nname: shop\ntype: postgres\nhost: 127.0.0.1\nport: {}\ndatabase: shop\nuser: postgres\n\
         password: unused\nqueryParams: {{pool_max_conns: '{CLIENTS}'}}\n---\n\
         kind: tool\nname: execute_sql\ntype: postgres-execute-sql\nsource: shop\ndescription: Runs SQL.\n",
        postgres.port()
    );
    let mut command = Command::new(String::from_utf8(program).unwrap().trim());
    command.arg("--config").arg(dir.write("tools.yaml", settings)).args(["--port", &port.to_string()]);
    command.args(["--log-level", "ERROR", "--disable-reload", "--disable-version-check"]);
    let mut process = Process::spawn(&command);
    process.wait_for_port(port);
    (process, port, dir)
}

//! A fast query over MCP with jobs on NATS, beside the same with jobs in memory.

use n0_benches::shop::{SPEED_TOML, Workload, in_n0, tool_call};
use n0_benches::{medians, report};
use n0_testkit::{Host, Nats};

const WAYS: [&str; 4] = ["memory", "one NATS server", "three NATS servers", "front end and worker"];

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let (url, single, cluster) = (n0_testkit::postgres().shop(), Nats::start(), Nats::cluster());
    let in_memory = Host::timed("gateway", SPEED_TOML, &url).serve();
    let on_nats = |nats_url: &str, role: &str, prefix: &str| {
        let settings = SPEED_TOML.replace("url_env", "engine = 'postgres', url_env");
        let jobs = format!("jobs = {{ nats_url_env = 'NATS_URL', role = '{role}', nats.prefix = '{prefix}' }}");
        Host::new("gateway", settings + &jobs, &url).env("NATS_URL", nats_url).serve()
    };
    let _worker = on_nats(&single.url(), "worker", "split");
    let gateways = [
        in_memory,
        on_nats(&single.url(), "both", "n0"),
        on_nats(&cluster.each_ref().map(Nats::url).join(","), "both", "n0"),
        on_nats(&single.url(), "front", "split"),
    ];
    let mut clients = gateways.each_ref().map(|gateway| gateway.client("acme"));

    for workload in Workload::ALL {
        let call = async |way: usize, round: usize| {
            let (sql, facts) = workload.query(round * WAYS.len() + way);
            clients[way].send("POST", "/mcp", &tool_call("submit_query", &sql));
            let (_, reply) = clients[way].receive();
            // With no id, the answer was not stored.
            assert!(reply.contains("job_id") && facts.iter().all(|fact| reply.contains(&in_n0(fact))), "{reply}");
        };
        let times: [_; 4] = medians(1_000, call).await;
        for (way, time) in WAYS.iter().zip(times).skip(1) {
            report(&format!("{}: {way} / memory", workload.name()), time, times[0]);
        }
    }
}

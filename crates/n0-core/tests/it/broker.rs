//! Real NATS servers on loopback, and gateways on them that can be killed.

use n0_core::gateway::{Builder, Gateway, JobSettings};
use n0_core::nats::{NatsJobs, NatsSettings};
use n0_testkit::{Process, Scratch, free_port, program};
use tokio::runtime::Runtime;

pub(crate) struct Broker {
    process: Option<Process>,
    pub(crate) dir: Scratch,
    pub(crate) port: u16,
}

impl Broker {
    pub(crate) fn start() -> Self {
        Self::with(Scratch::new(), "")
    }

    pub(crate) fn with(dir: Scratch, config: &str) -> Self {
        let port = free_port();
        dir.write("nats.conf", format!("listen: 127.0.0.1:{port}\njetstream {{ store_dir: data }}\n{config}"));
        let mut broker = Self { process: None, dir, port };
        broker.revive();
        broker
    }

    pub(crate) fn cluster() -> [Self; 3] {
        let ports = [(); 3].map(|()| free_port());
        let routes = ports.map(|port| format!("\"nats://127.0.0.1:{port}\"")).join(", ");
        let config =
            |port| format!("server_name: s{port}\ncluster {{ name: c, listen: 127.0.0.1:{port}, routes: [{routes}] }}");
        ports.map(|port| Self::with(Scratch::new(), &config(port)))
    }

    pub(crate) fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    pub(crate) fn signal(&self, name: &str) {
        self.process.as_ref().unwrap().signal(name);
    }

    pub(crate) fn kill(&mut self) {
        self.signal("KILL");
        self.process.take().unwrap().wait();
    }

    pub(crate) fn revive(&mut self) {
        let mut command = self.dir.command(program("nats-server"));
        command.args(["--config", "nats.conf"]);
        self.process.insert(Process::spawn_in(&self.dir, &command)).wait_for_port(self.port);
    }
}

/// A short lease keeps tests quick. A long timeout keeps them steady on a loaded machine.
pub(crate) fn nats(change: impl FnOnce(&mut NatsSettings)) -> NatsSettings {
    let mut settings = NatsSettings::default();
    (settings.lease_ms, settings.timeout_ms) = (3_000, 20_000);
    change(&mut settings);
    settings
}

/// A gateway with a runtime of its own. Dropping it stops that runtime first, as if its process had been killed.
pub(crate) struct Replica {
    runtime: Option<Runtime>,
    gateway: Gateway,
}

impl Replica {
    pub(crate) async fn start(url: &str, builder: Builder) -> Self {
        Self::with(url, builder, nats(|_| ()), crate::script::settings(|_| ())).await
    }

    pub(crate) async fn with(url: &str, builder: Builder, nats: NatsSettings, jobs: JobSettings) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let url = url.to_owned();
        let store = runtime.spawn(async move { NatsJobs::connect(&url, nats, jobs).await }).await.unwrap().unwrap();
        Self { runtime: Some(runtime), gateway: builder.jobs(store).build().unwrap() }
    }
}

impl std::ops::Deref for Replica {
    type Target = Gateway;

    fn deref(&self) -> &Gateway {
        &self.gateway
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        let runtime = self.runtime.take();
        std::thread::spawn(move || drop(runtime)).join().unwrap();
    }
}

//! One whole call at a time: the bare driver, the library, and the gateway over MCP and REST.
#![allow(clippy::unwrap_used, reason = "a benchmark that fails has nothing to report")]

mod ways;

use std::time::Duration;

use criterion::Criterion;
use n0_benches::shop::{SPEED_TOML, Workload};
use n0_benches::{medians, report};

use crate::ways::{Way, Ways};

fn main() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let url = n0_testkit::postgres().shop();
    let driver = runtime.block_on(ways::bare(&url));
    let (mut ways, mut turns) = (runtime.block_on(Ways::open(SPEED_TOML, &url)), 0..);
    // With no way, the bare driver.
    let mut call = async |workload: Workload, way: Option<&Way>, repeated: bool| {
        let (sql, _) = workload.query(if repeated { 8_811 } else { turns.next().unwrap() });
        match way {
            Some(way) => assert_eq!(ways.query(*way, &sql).await, 1),
            None => assert!(driver.simple_query(&sql).await.unwrap().len() > 2),
        }
    };

    let criterion = Criterion::default().warm_up_time(Duration::from_millis(300));
    let mut criterion = criterion.measurement_time(Duration::from_secs(1)).sample_size(20).configure_from_args();
    for workload in Workload::ALL {
        let mut group = criterion.benchmark_group(workload.name());
        for way in Way::ALL.iter().map(Some).chain([None]) {
            let name = way.map_or("bare driver", |way| way.name());
            group.bench_function(name, |bencher| bencher.iter(|| runtime.block_on(call(workload, way, false))));
        }
    }

    // Criterion times one way after another. For the ratios, they take turns.
    for (literals, repeated) in [("new", false), ("repeated", true)] {
        for workload in Workload::ALL {
            let call = async |way: usize, _| call(workload, Way::ALL.get(way), repeated).await;
            let times: [_; 4] = runtime.block_on(medians(1_000, call));
            for (way, time) in Way::ALL.iter().zip(times) {
                report(&format!("{}, {literals}: {} / bare driver", workload.name(), way.name()), time, times[3]);
            }
        }
    }
}

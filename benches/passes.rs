//! What phi splitting and diamond collapse are worth: a steady call to the sample of each, with its pass on and off.

mod support;

use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};
use skerry::{Config, Engine};
use support::{Program, Workload};

/// Each is named after its pass.
const WORKLOADS: [Workload; 2] = [
    Workload {
        name: "phi-split",
        text: include_str!("../bytecode-samples/phi-split.wat"),
        export: "scan",
        argument: 10_000,
    },
    Workload {
        name: "diamond",
        text: include_str!("../bytecode-samples/diamond.wat"),
        export: "measure",
        argument: 10_000,
    },
];

fn passes(criterion: &mut Criterion) {
    for workload in &WORKLOADS {
        let mut group = criterion.benchmark_group(workload.name);
        group.warm_up_time(Duration::from_millis(500)).measurement_time(Duration::from_secs(2));
        let mut without = Config::new();
        without.disable(workload.name.parse().unwrap());
        for (name, config) in [("on", Config::new()), ("off", without)] {
            let mut program = Program::settled(&Engine::new(&config).unwrap(), workload);
            group.bench_function(name, |bencher| {
                bencher.iter_custom(|count| program.calls().take(count as usize).sum())
            });
        }
        group.finish();
    }
}

criterion_group!(benches, passes);
criterion_main!(benches);

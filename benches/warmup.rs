//! Warm-up curves: how long the first, 10th, 100th and a steady call take in each tier, and how long a new module
//! takes to reach its peak speed.
//!
//! Code and profiles belong to the module, so every measurement but the steady one starts from a fresh `Module`.
//! Loading and instantiating it are not timed; translating and compiling its functions are.

mod support;

use std::time::{Duration, Instant};

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, BenchmarkId, Criterion, SamplingMode, criterion_group, criterion_main};
use skerry::{Config, Engine, Tier};
use support::{CALLS_TO_SETTLE, Program, Workload};

const WORKLOADS: [Workload; 3] = [
    Workload {
        name: "sieve",
        text: include_str!("../bytecode-samples/sieve.wat"),
        export: "count_primes",
        argument: 5000,
    },
    Workload { name: "queens", text: include_str!("../bytecode-samples/queens.wat"), export: "solve", argument: 14 },
    Workload {
        name: "stack-machine",
        text: include_str!("../bytecode-samples/stack-machine.wat"),
        export: "run",
        argument: 20,
    },
];

const TIERS: [(&str, Tier); 3] = [("interp", Tier::Interp), ("jit", Tier::Jit), ("auto", Tier::Auto)];

/// A call is at peak speed if it takes no more than this many times the median steady call.
const PEAK_TOLERANCE: f64 = 1.25;

/// Registers a measurement that `measure` takes once on each fresh program.
///
/// Criterion chooses the number of iterations from the wall clock, so the untimed part keeps within its budget too.
fn bench_fresh(
    group: &mut BenchmarkGroup<WallTime>,
    id: BenchmarkId,
    fresh: impl Fn() -> Program,
    mut measure: impl FnMut(Program) -> Duration,
) {
    group.bench_function(id, |bencher| bencher.iter_custom(|count| (0..count).map(|_| measure(fresh())).sum()));
}

fn bench_tier(group: &mut BenchmarkGroup<WallTime>, workload: &Workload, name: &str, tier: Tier) {
    let engine = Engine::new(Config::new().tier(tier)).unwrap();
    let fresh = || Program::new(&engine, workload);
    for ordinal in [1, 10, 100] {
        let id = BenchmarkId::new(name, format!("call-{ordinal}"));
        bench_fresh(group, id, fresh, |mut program| program.calls().nth(ordinal - 1).unwrap());
    }

    let mut settled = Program::settled(&engine, workload);
    group.bench_function(BenchmarkId::new(name, "steady"), |bencher| {
        bencher.iter_custom(|count| settled.calls().take(count as usize).sum());
    });

    let mut steady_calls: Vec<Duration> = settled.calls().take(101).collect();
    steady_calls.sort();
    let peak = steady_calls[steady_calls.len() / 2].mul_f64(PEAK_TOLERANCE);
    bench_fresh(group, BenchmarkId::new(name, "time-to-peak"), fresh, |mut program| {
        // This includes the first call at peak speed. The limit ends a sample that noise keeps from getting there.
        let start = Instant::now();
        program.calls().take(CALLS_TO_SETTLE).find(|&call| call <= peak);
        start.elapsed()
    });
}

fn warmup(criterion: &mut Criterion) {
    for workload in &WORKLOADS {
        let mut group = criterion.benchmark_group(workload.name);
        group.sampling_mode(SamplingMode::Flat).sample_size(20);
        group.warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1));
        for (name, tier) in TIERS {
            bench_tier(&mut group, workload, name, tier);
        }
        group.finish();
    }
}

criterion_group!(benches, warmup);
criterion_main!(benches);

//! Criterion benchmarks of whole runs on logs in memory, each dominated by one kernel.
//!
//! `cargo bench` runs them on the CPU, and `PSI_BENCH_GPU=1 cargo bench` on the GPU.

use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use policyspace::sim::Random;
use policyspace::{
    Column, Device, Log, Monitor, Policy, ReadOptions, Result, Rule, Search, Settings, identify,
};

/// An agent that uses the first two features: a choice among four, or one amount.
fn log(rows: usize, features: usize, discrete: bool) -> Result<Log> {
    let mut random = Random::new(0);
    let x: Vec<f32> = (0..rows * features)
        .map(|_| random.normal() as f32)
        .collect();
    let mut act = |row: &[f32]| {
        let [first, second] = [row[0], row[1]].map(f64::from);
        let mut chance =
            |score: f64| f64::from(random.uniform(0.0, 1.0) * (1.0 + (-score).exp()) < 1.0);
        if discrete {
            chance(first) + 2.0 * chance(second)
        } else {
            first - second + random.normal()
        }
    };
    let actions: Vec<f64> = x.chunks(features).map(&mut act).collect();
    let actions = if discrete {
        Column::integer("actions", 1, actions)
    } else {
        Column::real("actions", 1, actions)
    };
    Log::from_columns(
        vec![Column::real("x", features, x)?, actions?],
        &ReadOptions::default(),
    )
}

fn kernels(criterion: &mut Criterion) {
    let mut plain = Settings::default();
    plain.backend = if std::env::var_os("PSI_BENCH_GPU").is_some() {
        Device::Gpu
    } else {
        Device::Cpu
    };
    let mut exhaustive = plain.clone();
    let mut neural = plain.clone();
    (exhaustive.rule, exhaustive.search, neural.policy) = (
        Rule::Combinatorial,
        Some(Search::Exhaustive),
        Policy::Neural,
    );
    let mut group = criterion.benchmark_group("identify");
    group
        .sample_size(10)
        .warm_up_time(Duration::from_secs(1))
        .measurement_time(Duration::from_secs(3));
    for (name, rows, features, discrete, settings) in [
        ("moments", 500_000, 64, false, &plain),
        ("information", 50_000, 64, true, &plain),
        ("gradient", 20_000, 10, true, &exhaustive),
        ("sweep", 5_000, 26, false, &exhaustive),
        ("network", 5_000, 4, false, &neural),
    ] {
        let log = log(rows, features, discrete).expect("the columns are well formed");
        group.throughput(Throughput::Elements(rows as u64));
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                assert_eq!(
                    identify(&log, settings, &Monitor::default())
                        .expect("the run succeeds")
                        .identified,
                    [["x[0]", "x[1]"]]
                )
            });
        });
    }
    group.finish();
}

criterion_group!(benches, kernels);
criterion_main!(benches);

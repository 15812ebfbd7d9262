//! Several GPUs give the answer of one, even if one is lost.

use super::*;
use crate::compute::tests::{Fault, two_cards};

fn on_both(settings: Settings) -> Settings {
    Settings {
        devices: vec![0, 0],
        keep_subsets: true,
        ..settings
    }
}

fn small_network(test: Test) -> Settings {
    Settings {
        policy: Policy::Neural,
        hidden: Some(4),
        test,
        ..Settings::default()
    }
}

#[test]
fn rows_are_shared_and_a_lost_card_s_go_to_the_other() {
    let Some((devices, [slow, fast])) = two_cards() else {
        return;
    };
    let engine = engine_on(devices);
    let monitor = Monitor::default();
    // So little memory makes many small blocks.
    let options = ReadOptions {
        memory: Some(4 << 20),
        ..ReadOptions::default()
    };
    let linear = on_both(exhaustive());
    let on_cpu = Settings {
        backend: Device::Cpu,
        devices: Vec::new(),
        ..linear.clone()
    };
    for acting in [Acting::Continuously, Acting::Noisily] {
        let log = log_with(acting, 60_000, 3, &options);
        let wanted = engine.identify(&log, &on_cpu, &monitor).unwrap();
        let copied = || [&slow, &fast].map(|gpu| gpu.bytes_copied() as f64);
        let before = copied();
        assert_same_fits(
            &engine.identify(&log, &linear, &monitor).unwrap(),
            &wanted,
            2.0,
        );
        assert!(copied()[0] > before[0] && copied()[1] > before[1]);
        if acting == Acting::Noisily {
            fast.inject(Fault::Skipped("sum"), 3);
            let report = engine.identify(&log, &linear, &monitor).unwrap();
            assert_same_fits(&report, &wanted, 2.0);
            assert!(
                warning(&report.warnings, "gpu_unavailable")
                    .unwrap()
                    .contains("was lost")
            );
        }
    }
}

#[test]
fn networks_are_shared_and_train_as_on_one_card() {
    let Some((devices, gpus)) = two_cards() else {
        return;
    };
    let engine = engine_on(devices);
    let log = log(Acting::Noisily, 1200, 2);
    for test in [Test::Lr, Test::Auto] {
        let run = |settings: Settings| {
            engine
                .identify(&log, &settings, &Monitor::default())
                .unwrap()
        };
        let wanted = run(Settings {
            backend: Device::Gpu,
            ..small_network(test)
        });
        gpus[0].inject(Fault::Skipped("training"), 5);
        let shared = run(on_both(small_network(test)));
        assert!(
            gpus[0].has_triggered() && shared.identified == [USED],
            "{shared}"
        );
        for (got, wanted) in shared.units.iter().zip(&wanted.units) {
            assert!(
                (got.effect - wanted.effect).abs() < 0.05 * wanted.effect,
                "{got:?} against {wanted:?}"
            );
        }
        gpus[0].clear_failure();
    }
}

#[test]
fn the_loss_of_every_card_is_an_error() {
    let Some((devices, gpus)) = two_cards() else {
        return;
    };
    gpus.iter()
        .for_each(|gpu| gpu.inject(Fault::Skipped("sum"), 0));
    let outcome = engine_on(devices).identify(
        &log(Acting::Noisily, 3000, 3),
        &on_both(exhaustive()),
        &Monitor::default(),
    );
    assert!(matches!(outcome, Err(Error::Device(_))));
}

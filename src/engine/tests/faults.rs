//! A device that fails gives an error or the CPU's answer, and never a wrong one.

use super::*;
use crate::compute::tests::{Fault, exclusive_hardware};

fn on_gpu(settings: Settings) -> Settings {
    Settings {
        backend: Device::Gpu,
        ..settings
    }
}

/// Large enough that `auto` wants the GPU, and yet over in a moment.
fn worth_a_gpu() -> Settings {
    Settings {
        max_fits: Some(30),
        ..exhaustive()
    }
}

#[test]
fn a_dispatch_that_is_lost_in_any_kernel_is_an_error_that_names_it() {
    let Some((devices, gpu)) = exclusive_hardware() else {
        return;
    };
    let engine = engine_on(devices);
    let network = Settings {
        policy: Policy::Neural,
        hidden: Some(4),
        ..Settings::default()
    };
    let likelihood = [
        "affine",
        "scores",
        "predict",
        "changes",
        "gradient",
        "narrow",
        "curvatures",
        "information",
        "sum",
    ];
    for (kernels, acting, settings) in [
        (&likelihood[..], Acting::Noisily, exhaustive()),
        (&["moments", "sweep"], Acting::Continuously, exhaustive()),
        (&["training"], Acting::Noisily, network),
    ] {
        let log = log(acting, 3000, if kernels.len() > 1 { 10 } else { 3 });
        let settings = on_gpu(settings);
        // A later dispatch would find the results of an earlier one in its buffer.
        for (&kernel, chances) in kernels.iter().flat_map(|kernel| [(kernel, 0), (kernel, 2)]) {
            gpu.inject(Fault::Skipped(kernel), chances);
            match engine.identify(&log, &settings, &Monitor::default()) {
                Err(Error::Device(cause)) => assert!(cause.contains(kernel), "{cause}"),
                other => assert!(
                    other.is_ok() && chances > 0 && !gpu.has_triggered(),
                    "{kernel}"
                ),
            }
            gpu.clear_failure();
        }
    }
}

#[test]
fn every_allocation_that_fails_is_an_error() {
    let Some((devices, gpu)) = exclusive_hardware() else {
        return;
    };
    let engine = engine_on(devices);
    let settings = on_gpu(Settings::default());
    for acting in [Acting::Noisily, Acting::Continuously] {
        let log = log(acting, 500, 3);
        for chances in 0.. {
            gpu.inject(Fault::Refused, chances);
            let outcome = engine.identify(&log, &settings, &Monitor::default());
            gpu.clear_failure();
            if !gpu.has_triggered() {
                assert!(chances > 0 && outcome.unwrap().identified == [USED]);
                break;
            }
            assert!(matches!(outcome, Err(Error::Device(_))), "{chances}");
        }
    }
}

#[test]
fn auto_goes_on_with_the_cpu_and_says_so() {
    let Some((devices, gpu)) = exclusive_hardware() else {
        return;
    };
    let engine = engine_on(devices);
    let monitor = Monitor::default();
    let whole = log(Acting::Noisily, 1000, 20);
    let mixed = log_with(Acting::Noisily, 1000, 20, &by_agent());
    let on_cpu = Settings {
        backend: Device::Cpu,
        ..worth_a_gpu()
    };
    let wanted = engine.identify(&whole, &on_cpu, &monitor).unwrap();
    let statistics =
        |report: &Report| Vec::from_iter(report.units.iter().map(|unit| unit.statistic));
    for (fault, chances) in [(Fault::Skipped("gradient"), 1), (Fault::Refused, 20)] {
        gpu.inject(fault, chances);
        let report = engine.identify(&whole, &worth_a_gpu(), &monitor).unwrap();
        assert!(warning(&report.warnings, "gpu_unavailable").is_some());
        assert_eq!(report.backend.kind, "cpu");
        assert_eq!(statistics(&report), statistics(&wanted));
        gpu.clear_failure();

        gpu.inject(fault, chances);
        let agents = engine.identify_agents(&mixed, &worth_a_gpu(), &monitor);
        let agents = agents.unwrap();
        assert!(warning(&agents.warnings, "gpu_unavailable").is_some());
        assert!(agents.agents.iter().all(|(_, report)| report.is_ok()));
        gpu.clear_failure();
    }
    gpu.lose();
    let report = engine.identify(&whole, &worth_a_gpu(), &monitor).unwrap();
    assert_eq!(report.identified, wanted.identified);
}

#[test]
fn a_kernel_that_gives_wrong_numbers_is_found_before_it_is_used() {
    let network = Settings {
        policy: Policy::Neural,
        hidden: Some(4),
        ..Settings::default()
    };
    for (kernel, from, to) in [
        ("narrow", "+= exact_change", "+= 0.99 * exact_change"),
        ("narrow", "+= rough_softmax", "+= 0.99 * rough_softmax"),
        ("affine", "high += block_at", "high += 0.999 * block_at"),
        ("moments", "+= middle * b.high +", "+= middle * b.high -"),
        ("sweep", "loss += states", "loss += 0.8 * states"),
        ("training", "+= rate * memory", "+= 0.9 * rate * memory"),
        (
            "training",
            "+= entries * entries",
            "+= 2.0 * entries * entries",
        ),
    ] {
        let Some((devices, gpu)) = exclusive_hardware() else {
            return;
        };
        gpu.inject(Fault::Miscompiled(from, to), 0);
        let (log, settings) = match kernel {
            "training" => (log(Acting::Noisily, 3000, 3), network.clone()),
            "narrow" | "affine" => (log(Acting::Noisily, 3000, 10), exhaustive()),
            _ => (log(Acting::Continuously, 3000, 10), exhaustive()),
        };
        let outcome = engine_on(devices).identify(&log, &on_gpu(settings), &Monitor::default());
        let cause = outcome
            .err()
            .map(|error| error.to_string())
            .unwrap_or_default();
        assert!(
            cause.contains(&format!("its {kernel} kernel gives wrong numbers")),
            "{to}: {cause}"
        );
    }
}

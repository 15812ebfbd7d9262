//! A GPU gets a log's rows once, and prepares them for each fit as the host would.

use super::*;
use crate::compute::tests::Fault;

fn on(backend: Device, settings: &Settings) -> Settings {
    Settings {
        backend,
        ..settings.clone()
    }
}

fn robust() -> Settings {
    Settings {
        test: Test::Robust,
        ..Settings::default()
    }
}

fn bounded() -> Settings {
    Settings {
        bounds: vec![(-1.0, 1.0)],
        ..robust()
    }
}

#[test]
fn rows_go_to_the_device_once() {
    let Some((devices, gpu)) = exclusive_hardware() else {
        return;
    };
    let engine = engine_on(devices);
    let (rows, features) = (30_000, 16);
    for (acting, settings) in [
        (Acting::Noisily, Settings::default()),
        (Acting::Continuously, Settings::default()),
        (Acting::Noisily, robust()),
        (Acting::Continuously, robust()),
        (Acting::Clipped, bounded()),
    ] {
        let copied = |rows| {
            let (log, before) = (log(acting, rows, features), gpu.bytes_copied());
            let report = engine.identify(&log, &on(Device::Gpu, &settings), &Monitor::default());
            assert_eq!(report.unwrap().identified, [USED]);
            (gpu.bytes_copied() - before) as f64
        };
        // Self-tests and each cluster's weights are sent too, however long the log.
        let [_, short, long] = [rows, rows, 2 * rows].map(copied);
        let share = (long - short) / (rows * (features + 1) * size_of::<f32>()) as f64;
        // Padding and labels add to the one copy.
        assert!((0.95..1.5).contains(&share), "{share}");
    }
}

/// An agent that follows x[0] − x[1], in a log whose values `spoil` has changed.
fn awkward_log(acting: Acting, spoil: fn(usize, &mut [f64])) -> Log {
    let random = &mut stream(9, &[]);
    let (mut x, mut scores) = (Vec::new(), Vec::new());
    for row in 0..6000 {
        let mut state: [f64; 7] = std::array::from_fn(|_| normal(random));
        scores.push(state[0] - state[1] + 1.5 * normal(random));
        spoil(row, &mut state);
        x.extend(state);
    }
    let scores = scores.into_iter();
    let actions = match acting {
        Acting::Clipped => Column::real(
            "actions",
            1,
            Vec::from_iter(scores.map(|score| score.clamp(-1.0, 1.0))),
        ),
        _ => Column::integer(
            "actions",
            1,
            Vec::from_iter(scores.map(|score| u8::from(score > 0.0))),
        ),
    };
    // So little memory cuts the log into many blocks.
    let options = ReadOptions {
        drop_missing: true,
        memory: Some(1 << 20),
        ..ReadOptions::default()
    };
    Log::from_columns(
        vec![Column::real("x", 7, x).unwrap(), actions.unwrap()],
        &options,
    )
    .unwrap()
}

#[test]
fn awkward_rows_give_the_statistics_of_the_cpu() {
    let Some(engine) = pretended_hardware().map(engine_on) else {
        return;
    };
    let spoilers: [fn(usize, &mut [f64]); 6] = [
        |row, x| {
            x[3] += if row % 7 == 0 || (1000..3500).contains(&row) {
                f64::NAN
            } else {
                0.0
            }
        },
        |_, x| x[2] = x[3] + 1e-5 * x[2],
        |_, x| (x[4], x[5]) = (x[2] - x[3], 3.0),
        |row, x| x[6] *= if row == 4321 { 1e4 } else { 1.0 },
        |_, x| (x[0], x[1], x[2]) = (1e9 + x[0], 1e-60 * x[1], 1e60 * x[2]),
        |row, x| x[2] = 0.01 * x[2] + row as f64,
    ];
    for (case, spoil) in spoilers.into_iter().enumerate() {
        for (acting, settings) in [(Acting::Noisily, robust()), (Acting::Clipped, bounded())] {
            let log = awkward_log(acting, spoil);
            let [wanted, got] = [Device::Cpu, Device::Gpu].map(|device| {
                engine
                    .identify(&log, &on(device, &settings), &Monitor::default())
                    .unwrap()
            });
            assert_eq!(got.identified, wanted.identified, "{case}");
            for (got, wanted) in got.units.iter().zip(&wanted.units) {
                let apart = (got.statistic - wanted.statistic).abs();
                assert!(
                    apart <= 1e-3 + 1e-4 * wanted.statistic,
                    "{case}: {got:?}, {wanted:?}"
                );
            }
        }
    }
}

/// In this build the rows that the device makes are compared with the host's.
#[test]
fn a_network_s_rows_are_made_on_the_device() {
    let Some((devices, gpu)) = exclusive_hardware() else {
        return;
    };
    let engine = engine_on(devices);
    let network = Settings {
        policy: Policy::Neural,
        hidden: Some(4),
        backend: Device::Gpu,
        ..Settings::default()
    };
    // So many terms in one group are turned to their principal axes.
    let grouped = Settings {
        group: vec![(
            "sensor".into(),
            Vec::from_iter((2..36).map(|column| format!("x[{column}]"))),
        )],
        ..network.clone()
    };
    let long_tail = awkward_log(Acting::Clipped, |_, x| x[2] *= x[2].abs());
    for (log, settings) in [
        (log(Acting::Noisily, 1500, 36), grouped),
        (long_tail, network),
    ] {
        // Training starts once the rows are made. After that the kernel needs no self-test.
        for kernel in ["training", "affine"] {
            gpu.inject(Fault::Skipped(kernel), 0);
            let outcome = engine.identify(&log, &settings, &Monitor::default());
            assert!(outcome.is_err() && gpu.has_triggered(), "{kernel}");
            gpu.clear_failure();
        }
    }
}

//! Builds a log in memory, and shows that its agent does not use one of the features.
//!
//! Run it with `cargo run --example gate`.

use policyspace::sim::Random;
use policyspace::{Column, Log, Monitor, ReadOptions, Result, Ruling, Settings, identify};

const STEPS: usize = 20_000;

fn main() -> Result<()> {
    // The rain follows the gap to the car ahead, but the agent only sees the gap.
    let mut random = Random::new(0);
    let gap = Vec::from_iter((0..STEPS).map(|_| random.normal()));
    let rain = Vec::from_iter(gap.iter().map(|gap| 0.8 * gap + random.normal()));
    let throttle = Vec::from_iter(gap.iter().map(|gap| 0.5 * gap + random.normal()));
    let columns = vec![
        Column::real("gap", 1, gap)?,
        Column::real("rain", 1, rain)?,
        Column::real("action", 1, throttle)?,
    ];
    let log = Log::from_columns(columns, &ReadOptions::default())?;

    let mut settings = Settings::default();
    settings.forbid = vec!["rain".into()];
    settings.min_effect = 0.005;
    let report = identify(&log, &settings, &Monitor::default())?;

    println!("{report}");
    assert!(
        report
            .gate
            .is_some_and(|gate| gate.ruling == Ruling::Absent)
    );
    Ok(())
}

//! Identifies the agent in a log, and reads the result field by field.
//!
//! Run it with `cargo run --example identify -- data/driver.h5`.

use policyspace::{Log, Monitor, ReadOptions, Result, Settings, Verdict, identify};

fn main() -> Result<()> {
    let path = std::env::args().nth(1).unwrap_or("data/driver.h5".into());
    let log = Log::open(&[path], &ReadOptions::default())?;

    let mut settings = Settings::default();
    settings.significance = 0.001;
    let report = identify(&log, &settings, &Monitor::default())?;

    println!("{}", report.sentence());
    for unit in report
        .units
        .iter()
        .filter(|unit| unit.verdict == Verdict::Used)
    {
        println!(
            "  {}: {:.3} to {:.3} nats per step",
            unit.name, unit.effect_low, unit.effect_high
        );
    }
    for warning in &report.warnings {
        eprintln!("warning: {}", warning.message);
    }
    Ok(())
}

mod memory;
mod refusals;
mod search;
mod settings;

use super::Plan;
use crate::base::random::{normal, stream};
use crate::compute::Backend;
use crate::{Column, Log, Monitor, ReadOptions, Result, Settings};

fn real(name: &str, values: impl IntoIterator<Item = f64>) -> Column {
    Column::real(name, 1, Vec::from_iter(values)).unwrap()
}

fn integer(name: &str, values: impl IntoIterator<Item = usize>) -> Column {
    Column::integer(
        name,
        1,
        Vec::from_iter(values.into_iter().map(|value| value as u32)),
    )
    .unwrap()
}

fn noise(rows: usize, seed: u64) -> Vec<f64> {
    let mut random = stream(seed, &[]);
    (0..rows).map(|_| normal(&mut random)).collect()
}

/// Independent normal features, called `f0`, `f1` and so on.
fn features(count: usize, rows: usize) -> Vec<Column> {
    let feature = |index| real(&format!("f{index}"), noise(rows, index as u64 + 1));
    (0..count).map(feature).collect()
}

fn log_of(mut columns: Vec<Column>, actions: Column, options: &ReadOptions) -> Log {
    columns.push(actions);
    Log::from_columns(columns, options).unwrap()
}

fn continuous_log(count: usize, rows: usize) -> Log {
    log_of(
        features(count, rows),
        real("actions", noise(rows, 0)),
        &ReadOptions::default(),
    )
}

fn discrete_log(count: usize, rows: usize, actions: usize) -> Log {
    let actions = integer("actions", (0..rows).map(|row| row % actions));
    log_of(features(count, rows), actions, &ReadOptions::default())
}

fn settings(change: impl FnOnce(&mut Settings)) -> Settings {
    let mut settings = Settings::default();
    change(&mut settings);
    settings
}

fn plan<'a>(log: &'a Log, settings: &'a Settings) -> Result<Plan<'a>> {
    settings.validate()?;
    Plan::new(log, settings, Backend::cpu(&Monitor::default()), 1)
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, reason: &str) {
    let Err(error) = outcome else {
        panic!("nothing was refused with \"{reason}\"");
    };
    assert!(
        error.to_string().contains(reason),
        "\"{error}\" lacks \"{reason}\""
    );
}

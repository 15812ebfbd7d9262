//! Logs with the shapes of published ones. Each must give the answer of its clean twin.

mod actions;
mod columns;
mod rows;

use policyspace::sim::Random;
use policyspace::{Log, Monitor, Report, Verdict, identify};

use crate::support::*;

const ROWS: usize = 1200;
const LENGTH: usize = 20;

/// Two features, and a choice among three that follows the first.
fn choices(random: &mut Random) -> [Matrix; 3] {
    let [x, y] = [(); 2].map(|()| noise(ROWS, 1, 0.0, random));
    let action = chosen(
        &Matrix::from_fn(ROWS, 3, |row, action| x[row] * action as f64),
        random,
    );
    [x, y, action]
}

fn flags(is_set: impl Fn(usize) -> bool) -> Matrix {
    column_of(ROWS, |row| is_set(row).into())
}

fn used(report: &Report) -> Vec<&str> {
    let units = report
        .units
        .iter()
        .filter(|unit| unit.verdict == Verdict::Used);
    units.map(|unit| unit.name.as_str()).collect()
}

fn assert_same(got: &Report, wanted: &Report) {
    assert_eq!(got.rows, wanted.rows);
    assert_statistics(&statistics(got), &statistics(wanted), 1.0);
}

mod actions;
mod rows;
mod terms;
mod units;
mod whitening;

use crate::Result;
use crate::data::{Block, Columns, Feature};

fn number(name: &str) -> Feature {
    Feature::new(name, name, None)
}

fn colour() -> Feature {
    let levels = ["blue", "green", "red"].map(String::from);
    Feature::new("colour", "colour", Some(levels.into()))
}

/// A block that holds only features, `width` to a row.
fn block_of(width: usize, values: &[f64]) -> Block {
    Block {
        positions: (0..values.len() / width).collect(),
        features: Columns::new(width, values.to_vec()),
        ..Block::default()
    }
}

#[track_caller]
fn assert_close(found: &[f64], wanted: &[f64]) {
    assert_eq!(found.len(), wanted.len());
    let is_close = |(one, other): (&f64, &f64)| (one - other).abs() <= 1e-9 * other.abs().max(1.0);
    assert!(
        found.iter().zip(wanted).all(is_close),
        "{found:?} is not {wanted:?}"
    );
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, reason: &str) {
    let message = outcome.err().expect("a refusal").to_string();
    assert!(message.contains(reason), "{message}");
}

//! Actions that merely repeat a feature, as when a logger saves the same column under two names.

use crate::design::{ActionKind, Dataset};

/// A copy differs from its feature by less than this share of the feature's deviation.
const CLOSE: f64 = 0.02;

pub struct CopiedAction {
    pub dimension: usize,
    pub term: usize,
}

pub fn copies(data: &Dataset) -> Vec<CopiedAction> {
    let copied = |dimension: usize| {
        let term = (0..data.terms()).find(|&term| is_copy(data, dimension, term))?;
        Some(CopiedAction { dimension, term })
    };
    (0..data.sample.actions.width).filter_map(copied).collect()
}

fn is_copy(data: &Dataset, dimension: usize, term: usize) -> bool {
    let deviation = data.survey.moments.deviation(term);
    let bounds = data.encoding.bounds.get(dimension);
    let logged = |action: f64| match (data.encoding.action_kind, bounds) {
        (ActionKind::Amounts, Some(bounds)) => bounds.logged(action),
        _ => action,
    };
    let actions = data.sample.actions.column(dimension).map(logged);
    let mut pairs = actions.zip(data.sample.features.column(term));
    let mut left = CLOSE * CLOSE * data.sample.rows() as f64;
    let is_within = |(action, value): (f64, f64)| {
        left -= ((action - value) / deviation).powi(2);
        left > 0.0
    };
    // A sample may hold nothing but the zeros of a rare flag and of an idle action.
    let varies = || {
        let mut values = data.sample.features.column(term);
        let first = values.next();
        values.any(|value| Some(value) != first)
    };
    pairs.all(is_within) && varies()
}

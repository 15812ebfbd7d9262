//! Finds features that leak the action: a second name for its column, or a target that it was added
//! to.

use super::sample::in_order_taken;
use crate::base::linalg::{Matrix, Vector};
use crate::base::triangular::cross;
use crate::design::{ActionKind, Dataset};

/// A copy differs from its feature by less than this share of the feature's deviation.
const CLOSE: f64 = 0.02;

/// An exact difference leaves less than this share of the action's variance, in `ROWS_COMPARED`
/// rows.
const ROUNDING: f64 = 1e-3;
const ROWS_COMPARED: usize = 256;
/// A step toward a target has at least this share of the variance of the pose's own moves.
const MIN_STEP: f64 = 1e-4;

pub struct CopiedAction {
    pub dimension: usize,
    pub term: usize,
}

pub fn copies(data: &Dataset) -> Vec<CopiedAction> {
    let copied = |dimension: usize| {
        let term = (0..data.terms()).find(|&term| is_copy(data, dimension, term))?;
        Some(CopiedAction { dimension, term })
    };
    match &data.survey.varying[..] {
        [] => (0..data.sample.actions.width).filter_map(copied).collect(),
        tested => tested.iter().copied().filter_map(copied).collect(),
    }
}

/// Finds two terms whose difference is a multiple of the action, as a target pose less the pose is.
///
/// A noiseless proportional controller leaves the same values. It is told apart only if its goal
/// stands still, lies nowhere near the pose, or lies far too near to have moved it.
pub fn difference(data: &Dataset) -> Option<[usize; 2]> {
    let (sample, terms) = (&data.sample, &data.encoding.terms);
    if data.encoding.action_kind != ActionKind::Continuous {
        return None;
    }
    let is_number = |&term: &usize| terms.is_line(term) && data.hypotheses.design.is_live(term);
    let numbers = Vec::from_iter((0..data.terms()).filter(is_number));
    let rows = Vec::from_iter((0..sample.rows()).step_by(sample.rows() / ROWS_COMPARED + 1));
    let value = |row: usize, term: usize| sample.features.row(row)[term] * terms.scale(term);
    let centred = |columns: usize, value: &dyn Fn(usize, usize) -> f64| {
        let values = Matrix::from_fn(rows.len(), columns, |row, column| value(rows[row], column));
        let means = values.row_mean();
        values.map_with_location(|_, column, entry| entry - means[column])
    };
    let features = centred(numbers.len(), &|row, column| value(row, numbers[column]));
    let actions = centred(sample.actions.width, &|row, dimension| {
        let action = sample.actions.row(row)[dimension];
        let bounds = data.encoding.bounds.get(dimension);
        bounds.map_or(action, |bounds| bounds.logged(action))
    });
    let (gram, products) = (cross(&features, &features), cross(&features, &actions));
    let sizes = Vec::from_iter(actions.column_iter().map(|column| column.norm_squared()));
    let is_exact = |&[target, pose]: &[usize; 2]| {
        let apart = gram[(target, target)] + gram[(pose, pose)] - 2.0 * gram[(target, pose)];
        let is_multiple = |(dimension, size): (usize, &f64)| {
            let product = products[(target, dimension)] - products[(pose, dimension)];
            product > 0.0 && (product * product / (apart * size) - 1.0).abs() < ROUNDING
        };
        sizes.iter().enumerate().any(is_multiple)
    };
    let order = in_order_taken(sample);
    let steps = || order.windows(2).filter(|pair| pair[0].0 == pair[1].0);
    let is_target = |&[target, pose]: &[usize; 2]| {
        let variance = |values: Vec<f64>| Vector::from_vec(values).variance();
        let spread = variance(rows.iter().map(|&row| value(row, target)).collect());
        let over_steps = |of_step: &dyn Fn(usize, usize) -> f64| {
            let values = Vec::from_iter(steps().map(|pair| of_step(pair[0].1, pair[1].1)));
            (!values.is_empty()).then(|| variance(values))
        };
        let gap = variance(
            rows.iter()
                .map(|&row| value(row, target) - value(row, pose))
                .collect(),
        );
        let next_gap = over_steps(&|now, then| value(now, target) - value(then, pose));
        let moves = over_steps(&|now, then| value(then, pose) - value(now, pose));
        let is_held =
            |pair: &&[(usize, usize)]| value(pair[0].1, target) == value(pair[1].1, target);
        2 * steps().filter(is_held).count() <= steps().count()
            && next_gap.map_or(gap, |next_gap| next_gap.min(gap)) < spread
            && gap > MIN_STEP * moves.unwrap_or(spread)
    };
    let all = 0..numbers.len();
    let pairs = all.clone().flat_map(|a| all.clone().map(move |b| [a, b]));
    let exact = pairs.filter(is_exact);
    exact
        .map(|pair| pair.map(|column| numbers[column]))
        .find(is_target)
}

fn is_copy(data: &Dataset, dimension: usize, term: usize) -> bool {
    let deviation = data.survey.moments.deviation(term);
    let bounds = data.encoding.bounds.get(dimension);
    let logged = |action: f64| match (data.encoding.action_kind, bounds) {
        (ActionKind::Continuous, Some(bounds)) => bounds.logged(action),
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

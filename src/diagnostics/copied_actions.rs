//! Features that hold the action itself: a second name for its column, or a target that it was added to.

use crate::base::linalg::Vector;
use crate::design::{ActionKind, Dataset};

/// A copy differs from its feature by less than this share of the feature's deviation.
const CLOSE: f64 = 0.02;

/// An exact sum is off by less than this share of the largest action.
const ROUNDING: f64 = 1e-2;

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

/// Two terms whose difference is exactly a dimension of the action, as a target pose less the pose is.
/// A sum varies more than a step that went into it, and a controller's input need not.
pub fn difference(data: &Dataset) -> Option<[usize; 2]> {
    let (features, actions) = (&data.sample.features, &data.sample.actions);
    let of_dimension = |&dimension: &usize| {
        let bounds = data.encoding.bounds.get(dimension);
        let logged = |own: f64| bounds.map_or(own, |bounds| bounds.logged(own));
        let action = Vec::from_iter(actions.column(dimension).map(logged));
        let probe =
            (0..action.len()).max_by(|&a, &b| action[a].abs().total_cmp(&action[b].abs()))?;
        let (values, tolerance) = (features.row(probe), ROUNDING * action[probe].abs());
        let variance = Vector::from_column_slice(&action).variance();
        let mut by_value = Vec::from_iter(0..data.terms());
        by_value.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
        let partners = |base: usize| {
            let wanted = values[base] + action[probe];
            let first = by_value.partition_point(|&own| values[own] < wanted - tolerance);
            let near = by_value[first..]
                .iter()
                .take_while(move |&&own| values[own] < wanted + tolerance);
            near.map(move |&sum| [sum, base])
        };
        let holds = |&[sum, base]: &[usize; 2]| {
            let is_near =
                |(row, own): (&[f64], &f64)| (row[sum] - row[base] - own).abs() < tolerance;
            data.hypotheses.design.is_live(base)
                && data.survey.moments.deviation(sum).powi(2) > variance
                && features.rows().zip(&action).all(is_near)
        };
        (0..data.terms()).flat_map(partners).find(holds)
    };
    let has_amounts = data.encoding.action_kind == ActionKind::Amounts;
    data.survey
        .varying
        .iter()
        .filter(|_| has_amounts)
        .find_map(of_dimension)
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

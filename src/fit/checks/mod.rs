//! Cheap checks of a fit's assumptions, on the sample.

mod dependence;
mod outliers;
mod panel;
mod shape;

pub use dependence::Dependence;
pub use outliers::{Outlier, outliers};

use super::{Linear, Residuals, Space, Steps, Survey};
use crate::compute::Side;
use crate::compute::cpu::Table;

pub struct Checks {
    pub dependence: Dependence,
    /// A nonlinear function of the terms that the residuals follow, in words.
    pub missed_shape: Option<String>,
    /// See [`panel::margin`].
    pub panel_margin: f64,
}

/// The sample as the checks read it.
struct Sample<'a> {
    steps: &'a Steps<'a>,
    standardised: Table,
    whitened: Table,
    /// See [`Residuals`].
    residual: Table,
    variance: Table,
    /// Each step's episode and row, one episode after another.
    order: Vec<(usize, usize)>,
}

pub fn check(steps: &Steps, space: &Space, fit: &dyn Linear) -> Checks {
    let (design, block) = (&space.design, &steps.sample);
    let inverse: Vec<f64> = design
        .scale
        .iter()
        .map(|&scale| if scale > 0.0 { 1.0 / scale } else { 0.0 })
        .collect();
    let standardised = Table::standardised(block.rows(), &block.features, &design.centre, &inverse);
    let (whitened, Residuals { residual, variance }) = rayon::join(
        || standardised.times(&design.whitening),
        || fit.residuals(block),
    );
    // Products of smaller numbers would be subnormal, and slow.
    let [residual, variance] = [residual, variance].map(|mut values| {
        values
            .as_mut_slice()
            .iter_mut()
            .for_each(|value| *value = if value.abs() < 1e-7 { 0.0 } else { *value });
        Table::of(block.rows(), space.outputs, values.as_slice())
    });
    let mut order: Vec<_> = block
        .positions
        .iter()
        .map(|&position| steps.log.episode_of(position))
        .zip(0..)
        .collect();
    order.sort_unstable();
    let sample = Sample {
        steps,
        standardised,
        whitened,
        residual,
        variance,
        order,
    };
    let (dependence, shape) = rayon::join(
        || dependence::measure(&sample, space),
        || shape::strongest(&sample, space, &fit.whitened_weights()),
    );
    let missed_shape = shape
        .filter(|shape| shape.is_evident(dependence.residual_time))
        .map(|shape| shape.name);
    Checks {
        dependence,
        missed_shape,
        panel_margin: panel::margin(steps, space, &sample.order),
    }
}

/// The continuous action dimensions that sit at their least or greatest value far more often than
/// at any other, and are not censored there, each with the share of the sample that does.
pub fn piled_up(steps: &Steps, survey: &Survey) -> Vec<(usize, f64)> {
    let (terms, dimensions, rows) = (
        steps.terms.len(),
        steps.log.actions.len(),
        steps.sample.rows(),
    );
    let share = |&dimension: &usize| {
        let (least, most) = (
            survey.moments.least[terms + dimension],
            survey.moments.most[terms + dimension],
        );
        let column = || {
            steps
                .sample
                .actions
                .iter()
                .skip(dimension)
                .step_by(dimensions)
                .copied()
        };
        let is_free = |end: f64| {
            steps
                .bounds
                .get(dimension)
                .is_none_or(|bounds| bounds.side(end) == Side::Inside)
        };
        let pile = [least, most].map(|end| {
            column().filter(|&action| action == end).count() * usize::from(is_free(end))
        });
        let piled = pile[0].max(pile[1]);
        if piled < 5 || 200 * piled < rows {
            return None;
        }
        // Rounded actions repeat everywhere, so compare with the values next to the ends.
        let next = [
            column()
                .filter(|&action| action > least)
                .fold(most, f64::min),
            column()
                .filter(|&action| action < most)
                .fold(least, f64::max),
        ];
        let beside = next.map(|value| column().filter(|&action| action == value).count());
        (0..2)
            .any(|end| pile[end] >= 5 && pile[end] > 2 * beside[end] + 2)
            .then(|| (dimension, (pile[0] + pile[1]) as f64 / rows as f64))
    };
    survey.varying.iter().filter_map(share).collect()
}

//! Summarises the full network for the report.

use std::collections::HashMap;
use std::f64::consts::PI;

use statrs::statistics::{Data, Median};

use super::actions::Dimension;
use super::baseline::Baseline;
use super::trainer::Trainer;
use crate::Result;
use crate::base::linalg::Matrix;
use crate::compute::MIN_SCALE;
use crate::design::Dataset;
use crate::families::fitted::Summary;

/// Below this many times the floor, the scale is the fit's own error.
const NOISELESS: f64 = 2.0;

/// The weights are those of the first fold's network.
pub fn summarise(trainer: &Trainer, baseline: &Baseline) -> Result<Summary> {
    let (data, dimensions) = (trainer.rows.data, &trainer.rows.dimensions);
    let assessed = trainer.rows.chunk(0)?.len() as f64;
    let folds = trainer.assess(&baseline.finished)?;
    let scale = |part: usize| folds.iter().map(|fold| fold[part].scale).sum::<f64>() / assessed;
    let scales = Vec::from_iter((0..dimensions.len()).map(scale));
    // A logistic distribution's deviation is π/√3 times its scale.
    let sigma =
        |(scale, dimension): (&f64, &Dimension)| scale * dimension.deviation * PI / 3f64.sqrt();
    // An action that is mostly held, or moves slowly, is predicted that well by its last value alone.
    let is_floored = |&output: &usize| {
        let floor = NOISELESS * MIN_SCALE;
        scales[output] < floor && median_step(data, output) > floor * dimensions[output].deviation
    };
    let scaling_gain: f64 = dimensions
        .iter()
        .map(|dimension| dimension.scaling_gain)
        .sum();
    let per_step = baseline.log_likelihood() - scaling_gain;
    Ok(Summary {
        log_likelihood: per_step * data.steps(),
        weights: input_weights(trainer, &baseline.finished.states[0]),
        sigma: scales.iter().zip(dimensions).map(sigma).collect(),
        separation: None,
        deterministic: (0..scales.len()).filter(is_floored).collect(),
        converged: per_step.is_finite(),
        rows_used: trainer.rows.len(),
        inflation: 1.0,
    })
}

/// How far a dimension of the action typically moves from one step to the next.
fn median_step(data: &Dataset, output: usize) -> f64 {
    let mut last = HashMap::new();
    let actions = data.sample.actions.column(data.survey.varying[output]);
    let step =
        |(action, episode): (f64, &usize)| Some((action - last.insert(*episode, action)?).abs());
    let steps = Vec::from_iter(actions.zip(&data.sample.episodes).filter_map(step));
    if steps.is_empty() {
        f64::INFINITY
    } else {
        Data::new(steps).median()
    }
}

/// A row for each hidden unit of the first layer, and then for each output of the linear path.
fn input_weights(trainer: &Trainer, state: &[f32]) -> Matrix {
    let Trainer { arena, rows, .. } = trainer;
    let grids = arena
        .perceptron
        .input_layers()
        .map(|layer| arena.weights(layer));
    let units =
        Vec::from_iter(grids.flat_map(|grid| (0..grid.columns).map(move |unit| (grid, unit))));
    let weights = Matrix::from_fn(units.len(), rows.inputs.len() + 1, |at, input| {
        let (grid, unit) = units[at];
        state[grid.row(input)][unit].into()
    });
    rows.inputs.on_terms(weights, &rows.data.hypotheses.design)
}

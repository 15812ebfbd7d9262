//! The full policy, as a report shows it.

use std::f64::consts::PI;

use super::coach::{Coach, Team};
use crate::Result;
use crate::base::linalg::Matrix;
use crate::compute::{LEAST_SCALE, Likelihood, MeanScales};
use crate::design::Dataset;
use crate::families::fitted::Summary;
use crate::families::neural::gathered::in_log_units;

/// Below this many times the floor, the scale is the fit's own error.
const NOISELESS: f64 = 2.0;

/// The weights and the noise are those of the first fold's network.
pub fn summarise(data: &Dataset, coach: &Coach, team: &Team) -> Result<Summary> {
    let rows = &coach.rows;
    let total: f64 = team.scores.iter().copied().map(f64::from).sum();
    let scales = match rows.perceptron.likelihood {
        Likelihood::Choices(_) | Likelihood::Offered(_) => Vec::new(),
        Likelihood::Amounts(_) => rows.resident.run(MeanScales {
            perceptron: rows.perceptron,
            state: team.states[0].clone(),
        })?,
    };
    // A logistic distribution's deviation is π/√3 times its scale.
    let sigma = |(scale, deviation): (&f64, &f64)| scale * deviation * PI / 3f64.sqrt();
    let is_floored = |&output: &usize| scales[output] < NOISELESS * LEAST_SCALE;
    Ok(Summary {
        log_likelihood: (total - rows.scaling_gain) / rows.len() as f64 * data.steps(),
        weights: first_layer(data, coach, &team.states[0]),
        sigma: scales.iter().zip(&rows.deviations).map(sigma).collect(),
        separation: None,
        deterministic: (0..scales.len()).filter(is_floored).collect(),
        converged: total.is_finite(),
        rows_used: rows.steps,
        inflation: 1.0,
    })
}

fn first_layer(data: &Dataset, coach: &Coach, state: &[f32]) -> Matrix {
    let grid = coach.arena.weights(0);
    let weight = |unit: usize, input: usize| state[grid.row(input)][unit].into();
    let layer = Matrix::from_fn(grid.columns, grid.rows, weight);
    let design = &data.hypotheses.design;
    in_log_units(design, coach.rows.inputs.on_terms(layer, design))
}

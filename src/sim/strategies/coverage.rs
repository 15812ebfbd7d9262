//! Chooses one ω that is informative about every undecided feature.
//!
//! A feature's test draws its power from the variance that the other features do not explain. So ω
//! maximises the sum of the logarithms of those variances over start states, by an evolution strategy.

use crate::base::linalg::{Matrix, damped_inverse_factor};
use crate::sim::environment::{clamp_omega, random_omega};
use crate::sim::{Configurable, Knob, Random};

const GENERATIONS: usize = 12;
const POPULATION: usize = 24;
const PARENTS: usize = 6;
const STATES: usize = 256;
/// Decided features still count a little: an agent only learns to use a feature where the others vary.
const DECIDED_WEIGHT: f64 = 0.2;

pub fn next_omega(
    environment: &dyn Configurable,
    used: &[bool],
    tried: &[&[f64]],
    random: &mut Random,
) -> Vec<f64> {
    let knobs = environment.knobs();
    let mut centre: Vec<f64> = knobs
        .iter()
        .map(|knob| knob.low.midpoint(knob.high))
        .collect();
    // Each round draws its own yardstick, so that rounds differ even when nothing has been learned.
    let reference = starts(
        environment,
        &mut |random| random_omega(&knobs, random),
        &mut Random::new(random.seed()),
    );
    let Some(scales) = reference.map(|covariance| covariance.diagonal()) else {
        return far_from(&knobs, tried, random);
    };
    for generation in 0..GENERATIONS {
        let (spread, common) = (0.12 * 0.88f64.powi(generation as i32), random.seed());
        let mut candidate = || {
            let mut omega: Vec<f64> = centre
                .iter()
                .zip(&knobs)
                .map(|(value, knob)| value + spread * (knob.high - knob.low) * random.normal())
                .collect();
            clamp_omega(&knobs, &mut omega);
            let covariance = starts(
                environment,
                &mut |_| omega.clone(),
                &mut Random::new(common),
            );
            (
                covariance.map_or(f64::NEG_INFINITY, |covariance| {
                    information(&covariance, scales.as_slice(), used)
                }),
                omega,
            )
        };
        let mut candidates: Vec<(f64, Vec<f64>)> = (0..POPULATION).map(|_| candidate()).collect();
        candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
        if generation == 0 && candidates[0].0 == candidates[POPULATION - 1].0 {
            // ω shapes only the transitions.
            return far_from(&knobs, tried, random);
        }
        centre = (0..knobs.len())
            .map(|knob| {
                candidates[..PARENTS]
                    .iter()
                    .map(|(_, omega)| omega[knob])
                    .sum::<f64>()
                    / PARENTS as f64
            })
            .collect();
    }
    clamp_omega(&knobs, &mut centre);
    centre
}

/// The covariance of start states, each under its own ω.
fn starts(
    environment: &dyn Configurable,
    omega: &mut dyn FnMut(&mut Random) -> Vec<f64>,
    random: &mut Random,
) -> Option<Matrix> {
    let states: Vec<Vec<f64>> = (0..STATES)
        .map(|_| environment.preview(&omega(random), random))
        .collect::<Option<_>>()?;
    let width = Some(environment.features().len())
        .filter(|&width| states.iter().all(|state| state.len() == width))?;
    let mut states = Matrix::from_vec(width, STATES, states.concat());
    let mean = states.column_mean();
    states
        .column_iter_mut()
        .for_each(|mut state| state -= &mean);
    Some(&states * states.transpose() / STATES as f64)
}

fn information(covariance: &Matrix, scales: &[f64], used: &[bool]) -> f64 {
    let scaled = covariance
        .map_with_location(|i, j, value| value / (scales[i] * scales[j]).sqrt().max(1e-300));
    let Some(inverse) = damped_inverse_factor(&scaled, 1e-3) else {
        return f64::NEG_INFINITY;
    };
    // A feature's unexplained variance is 1 over its diagonal entry in the inverse.
    inverse
        .column_iter()
        .zip(used)
        .map(|(column, &used)| {
            -column.norm_squared().ln() * if used { DECIDED_WEIGHT } else { 1.0 }
        })
        .sum()
}

/// Of some random configurations, the one farthest from all that were tried.
fn far_from(knobs: &[Knob], tried: &[&[f64]], random: &mut Random) -> Vec<f64> {
    let distance = |a: &[f64], b: &[f64]| -> f64 {
        knobs
            .iter()
            .zip(a)
            .zip(b)
            .map(|((knob, a), b)| ((a - b) / (knob.high - knob.low).max(1e-300)).powi(2))
            .sum()
    };
    let nearest = |omega: &Vec<f64>| {
        tried
            .iter()
            .map(|earlier| distance(omega, earlier))
            .fold(f64::INFINITY, f64::min)
    };
    (0..64)
        .map(|_| random_omega(knobs, random))
        .max_by(|a, b| nearest(a).total_cmp(&nearest(b)))
        .unwrap_or_default()
}

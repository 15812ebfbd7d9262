//! Chooses one ω that is informative about every undecided feature.
//!
//! A feature's test draws its power from the variance that the other features do not explain. So ω
//! maximises the sum of the logarithms of those variances over start states, by an evolution
//! strategy.

use crate::base::linalg::{Matrix, damped_inverse_factor};
use crate::sim::environment::{clamp_omega, random_omega};
use crate::sim::{Configurable, Knob, Random};

const GENERATIONS: usize = 12;
const POPULATION: usize = 24;
const PARENTS: usize = 6;
const STATES: usize = 256;
/// Decided features still count a little: an agent only learns to use a feature where the others
/// vary.
const DECIDED_WEIGHT: f64 = 0.2;

/// The first generation's standard deviation, as a share of each knob's range, and how much of it
/// each later generation keeps.
const FIRST_SPREAD: f64 = 0.12;
const SPREAD_DECAY: f64 = 0.88;
/// Bounds the logarithm for a feature that the others explain entirely.
const RIDGE: f64 = 1e-3;
/// `far_from` chooses among this many random configurations.
const FAR_DRAWS: usize = 64;
/// This replaces a scale of zero in a division.
const TINY: f64 = 1e-300;

struct Candidate {
    omega: Vec<f64>,
    information: f64,
}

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
    // Each round draws its own reference variances, so that rounds differ even when nothing has
    // been learned.
    let mut reference_random = Random::new(random.seed());
    let mut anywhere = |random: &mut Random| random_omega(&knobs, random);
    let reference = start_covariance(environment, &mut anywhere, &mut reference_random);
    let Some(scales) = reference.map(|covariance| covariance.diagonal()) else {
        return far_from(&knobs, tried, random);
    };
    for generation in 0..GENERATIONS {
        let spread = FIRST_SPREAD * SPREAD_DECAY.powi(generation as i32);
        // Candidates are compared on the same random numbers.
        let common_seed = random.seed();
        let mut candidate = || {
            let mut omega = centre.clone();
            for (value, knob) in omega.iter_mut().zip(&knobs) {
                *value += spread * (knob.high - knob.low) * random.normal();
            }
            clamp_omega(&knobs, &mut omega);
            let mut common = Random::new(common_seed);
            let information =
                match start_covariance(environment, &mut |_| omega.clone(), &mut common) {
                    Some(covariance) => information(&covariance, scales.as_slice(), used),
                    None => f64::NEG_INFINITY,
                };
            Candidate { omega, information }
        };
        let mut candidates: Vec<Candidate> = (0..POPULATION).map(|_| candidate()).collect();
        candidates.sort_by(|a, b| b.information.total_cmp(&a.information));
        let all_alike = candidates[0].information == candidates[POPULATION - 1].information;
        if generation == 0 && all_alike {
            // ω shapes only the transitions.
            return far_from(&knobs, tried, random);
        }
        for (knob, value) in centre.iter_mut().enumerate() {
            let parents = candidates[..PARENTS].iter();
            *value = parents.map(|parent| parent.omega[knob]).sum::<f64>() / PARENTS as f64;
        }
    }
    clamp_omega(&knobs, &mut centre);
    centre
}

/// The covariance of start states, each under its own ω.
fn start_covariance(
    environment: &dyn Configurable,
    omega: &mut dyn FnMut(&mut Random) -> Vec<f64>,
    random: &mut Random,
) -> Option<Matrix> {
    let states: Vec<Vec<f64>> = (0..STATES)
        .map(|_| environment.preview(&omega(random), random))
        .collect::<Option<_>>()?;
    let width = environment.features().len();
    if states.iter().any(|state| state.len() != width) {
        return None;
    }
    let mut states = Matrix::from_vec(width, STATES, states.concat());
    let mean = states.column_mean();
    states
        .column_iter_mut()
        .for_each(|mut state| state -= &mean);
    Some(&states * states.transpose() / STATES as f64)
}

fn information(covariance: &Matrix, scales: &[f64], used: &[bool]) -> f64 {
    let scaled = covariance
        .map_with_location(|i, j, value| value / (scales[i] * scales[j]).sqrt().max(TINY));
    let Some(inverse) = damped_inverse_factor(&scaled, RIDGE) else {
        return f64::NEG_INFINITY;
    };
    // A feature's unexplained variance is 1 over its diagonal entry in the inverse.
    inverse
        .column_iter()
        .zip(used)
        .map(|(column, &used)| {
            let weight = if used { DECIDED_WEIGHT } else { 1.0 };
            -column.norm_squared().ln() * weight
        })
        .sum()
}

/// Draws random configurations, and returns the one farthest from all that were tried.
fn far_from(knobs: &[Knob], tried: &[&[f64]], random: &mut Random) -> Vec<f64> {
    let distance = |a: &[f64], b: &[f64]| -> f64 {
        knobs
            .iter()
            .zip(a)
            .zip(b)
            .map(|((knob, a), b)| ((a - b) / (knob.high - knob.low).max(TINY)).powi(2))
            .sum()
    };
    let nearest = |omega: &Vec<f64>| {
        tried
            .iter()
            .map(|earlier| distance(omega, earlier))
            .fold(f64::INFINITY, f64::min)
    };
    (0..FAR_DRAWS)
        .map(|_| random_omega(knobs, random))
        .max_by(|a, b| nearest(a).total_cmp(&nearest(b)))
        .unwrap_or_default()
}

//! Cross-fitted nearest-neighbour regression on a few variables.
//!
//! The cases lie in two folds, and each takes its neighbours from the other. So neither its own
//! noise nor the steps just before and after it can predict it.

use rayon::prelude::*;

use super::cases::Cases;
use super::interactions::Factor;
use crate::base::linalg::Vector;
use crate::base::neighbours::{KdTree, Neighbour, Point};

const NEIGHBOURS: usize = 8;
/// The log is cut into this many stretches, which the folds take in turn.
const STRETCHES: usize = 8;
const MIN_FOLD: f64 = 0.3;
/// The noise is measured between the closest tenth of the nearest neighbours. Among few cases it
/// takes `MIN_PAIRS`, up to half of all.
const CLOSEST: usize = 10;
const MIN_PAIRS: usize = 512;

/// The bound on the noise lies this many standard errors below its estimate.
const STANDARD_ERRORS: f64 = 2.0;

pub struct Smoother(Vec<[Neighbour; NEIGHBOURS]>);

impl Smoother {
    /// Returns None if a fold has too few cases.
    pub fn new(cases: &Cases, factors: &[&Factor]) -> Option<Self> {
        let mut points = vec![Point::default(); cases.len()];
        for (axis, factor) in factors.iter().enumerate() {
            for (point, value) in points.iter_mut().zip(factor.values(cases)) {
                point[axis] = value as f32;
            }
        }
        let folds = folds(cases);
        let all = || points.iter().copied().enumerate();
        let members =
            [0, 1].map(|fold| Vec::from_iter(all().filter(|&(case, _)| folds[case] == fold)));
        if members.iter().any(|fold| fold.len() < NEIGHBOURS) {
            return None;
        }
        let trees = members.map(|fold| KdTree::new(fold.into_iter()));
        let each = points.par_iter().zip(&folds);
        Some(Self(
            each.map(|(point, &fold)| trees[1 - fold].nearest(point))
                .collect(),
        ))
    }

    /// Returns the mean of some values over each case's neighbours.
    pub fn means(&self, values: &[f64]) -> Vec<f64> {
        let mean = |near: &[Neighbour; NEIGHBOURS]| {
            near.iter()
                .map(|neighbour| values[neighbour.label as usize])
                .sum::<f64>()
                / NEIGHBOURS as f64
        };
        self.0.iter().map(mean).collect()
    }

    /// Returns a lower bound on the variance that no curve in these variables could explain. That
    /// is the nugget: the variogram, ½(a − b)² by the distance between two cases, extrapolated to a
    /// distance of zero.
    pub fn nugget(&self, values: &[f64]) -> f64 {
        let mut distances = Vec::from_iter(self.0.iter().map(|near| near[0].squared_distance));
        let pairs = (values.len() / CLOSEST)
            .max(MIN_PAIRS)
            .min(values.len() / 2);
        let limit = *distances.select_nth_unstable_by(pairs, f32::total_cmp).1;
        let closest = self.0.iter().zip(values);
        let closest = Vec::from_iter(closest.filter(|(near, _)| near[0].squared_distance <= limit));
        let variogram = |rank: usize| {
            let each = closest
                .iter()
                .map(|(near, value)| *value - values[near[rank].label as usize]);
            Vector::from_vec(
                each.map(|difference| difference * difference / 2.0)
                    .collect(),
            )
        };
        let distance = |rank: usize| {
            let each = closest
                .iter()
                .map(|(near, _)| f64::from(near[rank].squared_distance));
            each.map(f64::sqrt).sum::<f64>()
        };
        let (near, far) = (variogram(0), variogram(NEIGHBOURS / 2));
        let reach = distance(0) / (distance(NEIGHBOURS / 2) - distance(0)).max(f64::MIN_POSITIVE);
        let rise = (far.mean() - near.mean()).max(0.0) * reach.min(1.0);
        // The closest cases are mostly each other's neighbours, so each pair counts twice.
        let error = (2.0 * near.variance() / near.len() as f64).sqrt();
        (near.mean() - rise - STANDARD_ERRORS * error).max(0.0)
    }
}

/// Assigns each case to a fold. Episodes stay whole, unless they are too few or would leave a fold
/// too small.
fn folds(cases: &Cases) -> Vec<usize> {
    let fold = |step: usize| step * STRETCHES / cases.steps() % 2;
    let each = cases
        .episodes()
        .flat_map(|steps| std::iter::repeat_n(fold(steps.start), steps.len()));
    let by_episode = Vec::from_iter(each);
    let share = by_episode.iter().sum::<usize>() as f64 / cases.steps() as f64;
    let are_whole = cases.episodes().count() >= STRETCHES && share.min(1.0 - share) >= MIN_FOLD;
    let of_step = |&step: &usize| {
        if are_whole {
            by_episode[step]
        } else {
            fold(step)
        }
    };
    cases.step_of.iter().map(of_step).collect()
}

//! Compares the answers to a state with those to its swap, by their energy distance.
//!
//! Each is asked twice. The first pair gives the direction of the change, and the second measures
//! the change along it, so the policy's noise cancels on average.

use crate::options::Returns;

/// A change within this many rounding errors of the policy counts as none.
const ROUNDINGS: f64 = 16.0;

/// These are the first answers to the state and to its swap, and then the second ones.
pub type Answers<'a> = [&'a [f64]; 4];

#[derive(Clone, Copy, Default)]
pub struct Comparison {
    /// This is the distance between the first answers to the state and to the swap.
    pub distance: f64,
    /// An estimate of their energy distance (Székely and Rizzo, 2013), which any change in the
    /// distribution makes positive. Exchanging the second pair changes its sign.
    pub score: f64,
    /// For continuous actions, this estimates the squared change in standard deviations. Otherwise
    /// it estimates the total variation distance.
    pub size: f64,
    /// An estimate of the squared distance between the probabilities.
    pub squares: f64,
    /// The mean distance between the two answers to the state, and between those to the swap.
    pub noise: f64,
}

pub struct Metric<'a> {
    pub returns: Returns,
    pub epsilon: f64,
    /// Each dimension of the action is measured in its standard deviation.
    pub deviations: &'a [f64],
}

impl Metric<'_> {
    /// Compares the answers at one step. An answer may be a list of draws. For continuous
    /// actions, it also adds each dimension's squared change to `by_dimension`.
    pub fn compare(&self, answers: Answers, by_dimension: &mut [f64]) -> Comparison {
        if answers[1..].iter().all(|answer| *answer == answers[0]) {
            return Comparison::default();
        }
        let width = self.deviations.len();
        let pooled = match self.returns {
            Returns::Discrete => Some(frequencies(answers, width)),
            _ => (answers[0].len() > width).then(|| answers.map(|draws| mean(draws, width))),
        };
        let [state, swap, state_again, swap_again] = pooled
            .as_ref()
            .map_or(answers, |lists| lists.each_ref().map(Vec::as_slice));
        let distance = |one, other| self.distance(one, other);
        let [state_noise, swap_noise] = [distance(state, state_again), distance(swap, swap_again)];
        let mut comparison = Comparison {
            distance: distance(state, swap),
            noise: state_noise.midpoint(swap_noise),
            ..Comparison::default()
        };
        if comparison.distance == 0.0 {
            return comparison;
        }
        // With this grouping, exchanging the second pair negates the score exactly, rounding
        // included.
        comparison.score = (distance(state, swap_again) + distance(swap, state_again))
            - (state_noise + swap_noise);
        let changes = self
            .changes(state, swap)
            .zip(self.changes(state_again, swap_again));
        for (at, (first, second)) in changes.enumerate().filter(|(_, (first, _))| *first != 0.0) {
            if self.returns == Returns::Continuous {
                by_dimension[at] += first * second;
                comparison.size +=
                    first * second / self.deviations[at].powi(2) / state.len() as f64;
            } else {
                comparison.size += 0.5 * first.signum() * second;
                comparison.squares += first * second;
            }
        }
        if self.returns != Returns::Continuous {
            // The distances of several discrete actions add up to a bound on their joint one, which
            // is at most 1.
            comparison.distance = comparison.distance.min(1.0);
            comparison.size = comparison.size.min(1.0);
        }
        comparison
    }

    fn changes(&self, one: &[f64], other: &[f64]) -> impl Iterator<Item = f64> {
        one.iter().zip(other).enumerate().map(|(at, (one, other))| {
            let scale = if self.returns == Returns::Continuous {
                self.deviations[at]
            } else {
                0.0
            };
            let rounding = ROUNDINGS * self.epsilon * one.abs().max(other.abs()).max(scale);
            if (one - other).abs() > rounding {
                one - other
            } else {
                0.0
            }
        })
    }

    fn distance(&self, one: &[f64], other: &[f64]) -> f64 {
        let changes = self.changes(one, other);
        if self.returns != Returns::Continuous {
            return 0.5 * changes.map(f64::abs).sum::<f64>();
        }
        let squares = changes
            .zip(self.deviations)
            .map(|(change, deviation)| (change / deviation).powi(2));
        (squares.sum::<f64>() / one.len() as f64).sqrt()
    }
}

/// One draw takes `columns` numbers.
fn mean(draws: &[f64], columns: usize) -> Vec<f64> {
    let count = (draws.len() / columns) as f64;
    let of_column = |column| draws[column..].iter().step_by(columns).sum::<f64>() / count;
    (0..columns).map(of_column).collect()
}

/// Returns each answer's relative frequencies over the actions that occur in any of them. One draw
/// takes `columns` numbers.
fn frequencies(answers: Answers, columns: usize) -> [Vec<f64>; 4] {
    let mut actions = answers.concat();
    actions.sort_unstable_by(f64::total_cmp);
    actions.dedup();
    answers.map(|draws| {
        let mut counts = vec![0.0; actions.len()];
        for draw in draws {
            counts[actions.partition_point(|action| action < draw)] += 1.0;
        }
        counts
            .into_iter()
            .map(|count| count / (draws.len() / columns) as f64)
            .collect()
    })
}

//! What is swapped, and all that its trials have shown.

use super::comparison::Comparison;
use super::evidence::Evidence;
use super::spread::{Mean, Spread};
use super::subject::Region;
use crate::base::chi_square::normal_critical;
use crate::base::tails::ln_normal_tail;
use crate::options::Returns;

/// Effects are also measured in so many equal parts of an episode.
pub const PHASES: usize = 10;
/// The mean squared change when every input is swapped, in deviations. It is also the greatest squared
/// distance between probabilities.
const WHOLE_SWAP: f64 = 2.0;
/// Far beyond any level.
const MOST_Z: f64 = 1e3;

/// A state and its donor. With memory, each is the first of a stretch of steps.
#[derive(Clone, Copy)]
pub struct Pair {
    pub step: usize,
    pub donor: usize,
}

/// A unit, a group of units, or a region of an image.
#[derive(Clone, Default)]
pub struct Target {
    pub features: Vec<usize>,
    pub region: Option<Region>,
    pub ln_level: f64,
    pub is_forbidden: bool,
    pub evidence: Evidence,
    /// Whether any donor has differed from its state.
    pub has_differed: bool,
    /// The trial that stood out most since the last was repeated, with its score.
    pub lead: Option<(f64, Pair)>,
    pub tally: Tally,
}

/// Over trials that were drawn at random.
#[derive(Clone, Default)]
pub struct Tally {
    pub steps: usize,
    /// Trials in which the action changed.
    pub changes: usize,
    /// The times that its interval was looked at.
    pub looks: usize,
    pub scores: Mean,
    /// The largest size among the other trials, which were chosen to provoke a change.
    pub provoked: f64,
    noise: Mean,
    distances: Mean,
    sizes: Mean,
    squares: Mean,
    /// Summed over steps.
    pub by_dimension: Vec<f64>,
    pub by_phase: [Mean; PHASES],
}

/// What a tally is read against.
pub struct Scale<'a> {
    pub returns: Returns,
    pub spread: &'a Spread,
    /// The discrete actions that occur.
    pub choices: usize,
    /// With memory, the stretches that the log is cut into.
    pub stretches: usize,
}

#[derive(Clone, Copy)]
pub struct Effect {
    pub estimate: f64,
    pub low: f64,
    pub high: f64,
}

impl Tally {
    /// The mean of a trial's `steps`.
    pub fn add(&mut self, trial: Comparison, steps: usize) {
        self.steps += steps;
        self.changes += usize::from(trial.distance > 0.0);
        self.scores.add(trial.score);
        self.noise.add(trial.noise);
        self.distances.add(trial.distance);
        self.sizes.add(trial.size);
        self.squares.add(trial.squares);
    }

    pub fn trials(&self) -> usize {
        self.sizes.count as usize
    }
}

impl Scale<'_> {
    /// From a mean of sizes.
    pub fn effect(&self, size: f64) -> f64 {
        match self.returns {
            Returns::Continuous => size.max(0.0).sqrt(),
            _ => size.clamp(0.0, 1.0),
        }
    }
}

impl Target {
    pub fn new(features: Vec<usize>, ln_level: f64) -> Self {
        Self {
            features,
            ln_level,
            ..Self::default()
        }
    }

    pub fn is_proven(&self) -> bool {
        self.evidence.ln_p() < self.ln_level
    }

    /// Whether its effect is shown to be above the `least` that matters.
    pub fn is_used(&self, least: f64, scale: &Scale) -> bool {
        self.ln_p(least, scale) < self.ln_level
    }

    /// For an effect of at most `least`.
    pub fn ln_p(&self, least: f64, scale: &Scale) -> f64 {
        if least == 0.0 {
            return self.evidence.ln_p();
        }
        let (size, error) = self.size(scale);
        let excess = size
            - if scale.returns == Returns::Continuous {
                least * least
            } else {
                least
            };
        let ln_tail = ln_normal_tail((excess / error.max(f64::EPSILON)).clamp(-MOST_Z, MOST_Z));
        (ln_tail + self.ln_level - self.ln_tail())
            .min(0.0)
            .max(self.evidence.ln_p())
    }

    /// The mean of the sizes, and its standard error.
    fn size(&self, scale: &Scale) -> (f64, f64) {
        let sizes = &self.tally.sizes;
        if scale.returns != Returns::Continuous {
            return (sizes.mean, sizes.squared_error().sqrt());
        }
        // The first trials were measured against rougher deviations, so the mean is taken afresh.
        let size = self.squared_change(&scale.spread.deviations);
        (
            size,
            (sizes.squared_error() + size * size * scale.spread.squared_error()).sqrt(),
        )
    }

    /// Of each end of the interval, at each look.
    fn ln_tail(&self) -> f64 {
        self.ln_level - (2.0 * self.tally.looks.max(1) as f64).ln()
    }

    /// Changes in a greater share of the steps would have shown.
    pub fn unseen_share(&self, scale: &Scale) -> f64 {
        // Steps count one by one only once every stretch has had its turn.
        let is_covered = self.tally.trials() >= scale.stretches;
        let tried = if is_covered {
            self.tally.steps
        } else {
            self.tally.trials()
        };
        -(self.ln_tail() / tried as f64).exp_m1()
    }

    pub fn effect(&self, scale: &Scale) -> Effect {
        self.effect_after(1.0, scale)
    }

    /// As it would be after so many `times` the trials, if they went on alike.
    pub fn effect_after(&self, times: f64, scale: &Scale) -> Effect {
        let Tally {
            distances,
            sizes,
            squares,
            changes,
            ..
        } = &self.tally;
        if self.tally.trials() == 0 {
            return Effect {
                estimate: 0.0,
                low: 0.0,
                high: f64::INFINITY,
            };
        }
        let z = normal_critical(self.ln_tail());
        let margin = |error: f64| z * error / times.sqrt();
        // Steps that were not tried may change the action as much as any that were, or as a whole swap does.
        let unseen = |own: &Mean, whole: f64| {
            let is_cautious = self.is_forbidden || *changes == 0 || own.largest == 0.0;
            own.largest.max(if is_cautious { whole } else { 0.0 }) * self.unseen_share(scale)
                / times
        };
        let (size, error) = self.size(scale);
        let high = if scale.returns == Returns::Continuous {
            let provoked = self.tally.provoked * self.unseen_share(scale) / times;
            size.max(0.0) + margin(error) + unseen(sizes, WHOLE_SWAP).max(provoked)
        } else {
            // Among draws, `sizes` err low and `distances` high. By Cauchy–Schwarz, TV² ≤ k·‖p − q‖²/4 too.
            let high = |own: &Mean, whole| {
                own.mean.max(0.0) + margin(own.squared_error().sqrt()) + unseen(own, whole)
            };
            let by_squares = (scale.choices as f64 * high(squares, WHOLE_SWAP) / 4.0).sqrt();
            high(distances, 1.0).min(by_squares).max(size)
        };
        let low = size - margin(error);
        Effect {
            estimate: scale.effect(size),
            low: if self.is_proven() {
                scale.effect(low)
            } else {
                0.0
            },
            high: scale.effect(high),
        }
    }

    /// A lower bound on the shift that would move sampled actions as far as the swaps did. In noise n, a
    /// shift Δ gives an energy distance of about 2(√(Δ² + n²) − n). A change of spread counts here too.
    pub fn equivalent_shift(&self) -> f64 {
        let Tally { scores, noise, .. } = &self.tally;
        let margin = normal_critical(self.ln_tail()) * scores.squared_error().sqrt();
        let half = (scores.mean - margin).max(0.0) / 2.0;
        (half * (half + 2.0 * noise.mean)).sqrt()
    }

    /// The mean over steps and dimensions, with each dimension in its own unit.
    pub fn squared_change(&self, units: &[f64]) -> f64 {
        let each = self.tally.by_dimension.iter().zip(units);
        each.map(|(sum, unit)| sum / unit.powi(2)).sum::<f64>()
            / (self.tally.steps * units.len()).max(1) as f64
    }
}

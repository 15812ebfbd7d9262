//! A target, which is the set of features that one hypothesis swaps, with its p-value and the
//! confidence interval of its effect.

use super::comparison::Comparison;
use super::evidence::EProcess;
use super::moments::{ActionMoments, RunningMean};
use super::subject::Region;
use crate::base::chi_square::normal_critical;
use crate::base::tails::ln_normal_tail;
use crate::options::Returns;

/// Effects are also measured in this many equal parts of an episode.
pub const PHASES: usize = 10;
/// Swapping every input gives this mean squared change, in standard deviations. It is also the
/// greatest squared distance between two vectors of probabilities.
const WHOLE_SWAP: f64 = 2.0;
/// A z-score is clamped to this, which is far beyond any level.
const MAX_Z: f64 = 1e3;

/// A state and its donor. With memory, each is the first of a run of steps.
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
    pub evidence: EProcess,
    /// Whether any donor has differed from its state.
    pub has_differed: bool,
    /// The highest score since the last replication, with its pair.
    pub strongest: Option<(f64, Pair)>,
    pub stats: TrialStats,
}

/// Running statistics of the trials whose pairs were drawn at random.
#[derive(Clone, Default)]
pub struct TrialStats {
    pub steps: usize,
    /// Trials in which the action changed.
    pub changes: usize,
    /// How often the interval was looked at. Its level is divided among the looks.
    pub looks: usize,
    pub scores: RunningMean,
    /// The largest change among the other trials, whose pairs were chosen to cause one.
    pub largest_searched: f64,
    noise: RunningMean,
    distances: RunningMean,
    sizes: RunningMean,
    squares: RunningMean,
    /// Each continuous dimension's squared change, summed over steps.
    pub by_dimension: Vec<f64>,
    pub by_phase: [RunningMean; PHASES],
}

/// What is needed to turn a target's statistics into an effect.
pub struct Scale<'a> {
    pub returns: Returns,
    pub moments: &'a ActionMoments,
    /// The number of distinct discrete actions.
    pub action_count: usize,
    /// With memory, the number of segments that the log is cut into.
    pub segments: usize,
}

#[derive(Clone, Copy)]
pub struct Effect {
    pub estimate: f64,
    pub low: f64,
    pub high: f64,
}

impl TrialStats {
    /// `trial` is the mean of the comparisons at this many `steps`.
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
    /// Converts a mean of [`Comparison::size`] to an effect.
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

    pub fn is_significant(&self) -> bool {
        self.evidence.ln_p() < self.ln_level
    }

    /// Says whether its effect is significantly above `least`.
    pub fn is_used(&self, least: f64, scale: &Scale) -> bool {
        self.ln_p(least, scale) < self.ln_level
    }

    /// Returns ln p for the null hypothesis that the effect is at most `least`.
    pub fn ln_p(&self, least: f64, scale: &Scale) -> f64 {
        if least == 0.0 {
            return self.evidence.ln_p();
        }
        let (size, error) = self.size(scale);
        let least_size = match scale.returns {
            Returns::Continuous => least * least,
            _ => least,
        };
        let excess = size - least_size;
        let ln_tail = ln_normal_tail((excess / error.max(f64::EPSILON)).clamp(-MAX_Z, MAX_Z));
        (ln_tail + self.ln_level - self.ln_tail())
            .min(0.0)
            .max(self.evidence.ln_p())
    }

    /// Returns the mean of the sizes, and its standard error.
    fn size(&self, scale: &Scale) -> (f64, f64) {
        let sizes = &self.stats.sizes;
        if scale.returns != Returns::Continuous {
            return (sizes.mean, sizes.squared_error().sqrt());
        }
        // The first trials were scaled by rougher standard deviations, so the mean is taken afresh.
        let size = self.squared_change(&scale.moments.deviations);
        (
            size,
            (sizes.squared_error() + size * size * scale.moments.squared_error()).sqrt(),
        )
    }

    /// Returns the log of the tail probability for each end of the interval, at each look.
    fn ln_tail(&self) -> f64 {
        self.ln_level - (2.0 * self.stats.looks.max(1) as f64).ln()
    }

    /// Bounds the share of steps that could change the action without any trial showing it.
    pub fn unseen_share(&self, scale: &Scale) -> f64 {
        // Steps count as separate trials only once every segment has been tried.
        let is_covered = self.stats.trials() >= scale.segments;
        let tried = if is_covered {
            self.stats.steps
        } else {
            self.stats.trials()
        };
        -(self.ln_tail() / tried as f64).exp_m1()
    }

    pub fn effect(&self, scale: &Scale) -> Effect {
        self.effect_after(1.0, scale)
    }

    /// Projects the effect to `times` as many trials, supposing that they go on alike.
    pub fn effect_after(&self, times: f64, scale: &Scale) -> Effect {
        let stats = &self.stats;
        if self.stats.trials() == 0 {
            return Effect {
                estimate: 0.0,
                low: 0.0,
                high: f64::INFINITY,
            };
        }
        let z = normal_critical(self.ln_tail());
        let margin = |error: f64| z * error / times.sqrt();
        // Steps that were not tried may change the action as much as any that were, or as a whole swap does.
        let unseen = |statistic: &RunningMean, whole: f64| {
            let is_cautious = self.is_forbidden || stats.changes == 0 || statistic.largest == 0.0;
            statistic.largest.max(if is_cautious { whole } else { 0.0 }) * self.unseen_share(scale)
                / times
        };
        let (size, error) = self.size(scale);
        let high = if scale.returns == Returns::Continuous {
            let largest_searched = self.stats.largest_searched * self.unseen_share(scale) / times;
            size.max(0.0) + margin(error) + unseen(&stats.sizes, WHOLE_SWAP).max(largest_searched)
        } else {
            // With sampled actions, `sizes` are biased low and `distances` high. By Cauchy–Schwarz,
            // TV² ≤ k·‖p − q‖²/4 gives a second bound.
            let high = |statistic: &RunningMean, whole| {
                statistic.mean.max(0.0)
                    + margin(statistic.squared_error().sqrt())
                    + unseen(statistic, whole)
            };
            let by_squares =
                (scale.action_count as f64 * high(&stats.squares, WHOLE_SWAP) / 4.0).sqrt();
            high(&stats.distances, 1.0).min(by_squares).max(size)
        };
        let low = size - margin(error);
        Effect {
            estimate: scale.effect(size),
            low: if self.is_significant() {
                scale.effect(low)
            } else {
                0.0
            },
            high: scale.effect(high),
        }
    }

    /// Returns a lower bound on the shift that would move sampled actions as far as the swaps did.
    /// In noise n, a shift Δ gives an energy distance of about 2(√(Δ² + n²) − n). A change of
    /// variance counts here too.
    pub fn equivalent_shift(&self) -> f64 {
        let TrialStats { scores, noise, .. } = &self.stats;
        let margin = normal_critical(self.ln_tail()) * scores.squared_error().sqrt();
        let half = (scores.mean - margin).max(0.0) / 2.0;
        (half * (half + 2.0 * noise.mean)).sqrt()
    }

    /// Returns the mean squared change over steps and dimensions, each divided by its scale.
    pub fn squared_change(&self, scales: &[f64]) -> f64 {
        let sums = self.stats.by_dimension.iter().zip(scales);
        sums.map(|(sum, scale)| sum / scale.powi(2)).sum::<f64>()
            / (self.stats.steps * scales.len()).max(1) as f64
    }
}

//! Bounds on a continuous action, and the latent action that was clipped or squashed into them.

use serde::{Deserialize, Serialize};

use crate::compute::Side;
use crate::data::Columns;

/// tanh comes this close to 1 at 7.25, beyond which single precision has lost the action.
const SATURATED: f64 = 1e-6;
/// Censoring ten steps of a grid early keeps the rounding of every other latent action below 0.025.
const CENSORED_STEPS: f64 = 10.5;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Bounds {
    pub low: f64,
    pub high: f64,
    pub squashed: bool,
    /// The latent action is censored beyond these.
    pub limits: [f64; 2],
}

impl Bounds {
    /// Gives bounds for each action dimension of `sample`, or none if none are `given`. A single
    /// pair applies to every dimension.
    pub fn of(given: &[(f64, f64)], squashed: bool, sample: &Columns) -> Vec<Self> {
        let of_dimension = |(dimension, &(low, high)): (usize, &(f64, f64))| {
            let mut bounds = Self {
                low,
                high,
                squashed,
                limits: [low, high],
            };
            if squashed {
                let limit = |sign| bounds.squashed_limit(sign, sample.column(dimension));
                bounds.limits = [limit(-1.0), limit(1.0)];
            }
            bounds
        };
        let each = given.iter().cycle().take(sample.width);
        each.enumerate().map(of_dimension).collect()
    }

    /// The latent action beyond which rounding has hidden too much, at the end with this sign.
    fn squashed_limit(&self, sign: f64, actions: impl Iterator<Item = f64>) -> f64 {
        let distances = actions.map(|action| 1.0 - sign * self.scaled(action));
        let hidden = CENSORED_STEPS * rounding_step(distances.collect());
        sign * (1.0 - hidden.max(SATURATED)).atanh()
    }

    /// Maps the bounds to −1 and 1.
    fn scaled(&self, action: f64) -> f64 {
        (2.0 * action - self.low - self.high) / (self.high - self.low)
    }

    pub fn excludes(&self, action: f64) -> bool {
        let [below, above] = slack([self.low, self.high]);
        action < self.low - below || action > self.high + above
    }

    /// The action on the scale where its noise is Gaussian, held within the bounds there.
    pub fn latent(&self, action: f64) -> f64 {
        let latent = if self.squashed {
            self.scaled(action).clamp(-1.0, 1.0).atanh()
        } else {
            action
        };
        latent.clamp(self.limits[0], self.limits[1])
    }

    /// The inverse of [`Self::latent`].
    pub fn logged(&self, latent: f64) -> f64 {
        if !self.squashed {
            return latent;
        }
        self.low.midpoint(self.high) + 0.5 * (self.high - self.low) * latent.tanh()
    }

    pub fn side(&self, latent: f64) -> Side {
        let [below, above] = slack(self.limits);
        if latent <= self.limits[0] + below {
            Side::Low
        } else if latent >= self.limits[1] - above {
            Side::High
        } else {
            Side::Inside
        }
    }
}

/// How far from each bound a value still counts as on it: 0.3 is not exact in single precision.
fn slack([low, high]: [f64; 2]) -> [f64; 2] {
    const SINGLE_ROUNDING: f64 = 2e-7;
    /// Narrow bounds far from zero must keep an inside.
    const MAX_OF_WIDTH: f64 = 1e-5;
    [low, high].map(|bound| {
        if bound.is_finite() {
            (SINGLE_ROUNDING * bound.abs()).min(MAX_OF_WIDTH * (high - low))
        } else {
            0.0
        }
    })
}

/// The step of the grid that the least of these distances from a bound lie on, or 0 if they lie on
/// none. Half precision and a few printed decimals both make one.
fn rounding_step(mut distances: Vec<f64>) -> f64 {
    /// This admits two decimals on bounds from 0 to 1. A coarser grid is a set of discrete actions.
    const COARSEST: f64 = 0.021;
    const NEAR_THE_BOUND: f64 = 0.25;
    /// This many values rarely fall on a grid by chance.
    const VALUES_CHECKED: usize = 8;
    const OFF_THE_GRID: f64 = 0.01;
    distances.retain(|distance| (SATURATED..NEAR_THE_BOUND).contains(distance));
    distances.sort_by(f64::total_cmp);
    distances.dedup();
    let Some(nearest) = distances.get(..VALUES_CHECKED) else {
        return 0.0;
    };
    let gaps = || nearest.windows(2).map(|pair| pair[1] - pair[0]);
    let step = gaps().fold(f64::INFINITY, f64::min);
    let is_on_grid = |gap: f64| {
        let steps = gap / step;
        steps < CENSORED_STEPS && (steps - steps.round()).abs() < OFF_THE_GRID
    };
    if step < COARSEST && gaps().all(is_on_grid) {
        step
    } else {
        0.0
    }
}

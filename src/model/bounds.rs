//! Limits on a continuous action, and the way back from a squashed one.

use crate::compute::Side;
use crate::options::Settings;

/// tanh comes this close to 1 at 7.25, beyond which single precision has lost the action.
const SATURATED: f64 = 1e-6;

#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    pub low: f64,
    pub high: f64,
    pub squashed: bool,
    /// Where the latent action is censored.
    limits: [f64; 2],
}

impl Bounds {
    /// One for each action dimension, or none at all. `sample` holds rows of the actions.
    pub fn of(settings: &Settings, dimensions: usize, sample: &[f64]) -> Vec<Self> {
        let squashed = settings.squash.is_some();
        let given = if settings.bounds.is_empty() && squashed {
            &[(-1.0, 1.0)][..]
        } else {
            &settings.bounds
        };
        let of_dimension = |(dimension, &(low, high)): (usize, &(f64, f64))| {
            let plain = Self {
                low,
                high,
                squashed,
                limits: [low, high],
            };
            let limit = |sign: f64| {
                let actions = sample.iter().skip(dimension).step_by(dimensions);
                // Censoring ten steps early keeps the rounding of every other latent action below 0.025.
                let step = rounding_step(
                    actions
                        .map(|&action| 1.0 - sign * plain.scaled(action))
                        .collect(),
                );
                sign * (1.0 - (10.5 * step).max(SATURATED)).atanh()
            };
            if squashed {
                Self {
                    limits: [-1.0, 1.0].map(limit),
                    ..plain
                }
            } else {
                plain
            }
        };
        given
            .iter()
            .cycle()
            .take(dimensions)
            .enumerate()
            .map(of_dimension)
            .collect()
    }

    /// From −1 to 1.
    fn scaled(&self, action: f64) -> f64 {
        (2.0 * action - self.low - self.high) / (self.high - self.low)
    }

    /// A bound such as 0.3 is not exact in single precision.
    fn slack([low, high]: [f64; 2]) -> [f64; 2] {
        [low, high].map(|bound| {
            if bound.is_finite() {
                (2e-7 * bound.abs()).min(1e-5 * (high - low))
            } else {
                0.0
            }
        })
    }

    pub fn excludes(&self, action: f64) -> bool {
        let [below, above] = Self::slack([self.low, self.high]);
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
        if self.squashed {
            self.low.midpoint(self.high) + 0.5 * (self.high - self.low) * latent.tanh()
        } else {
            latent
        }
    }

    pub fn side(&self, latent: f64) -> Side {
        let [below, above] = Self::slack(self.limits);
        if latent <= self.limits[0] + below {
            Side::Low
        } else if latent >= self.limits[1] - above {
            Side::High
        } else {
            Side::Inside
        }
    }
}

/// The step of the grid that the least of these distances from a bound lie on, or 0 if they lie on none.
/// Half precision and a few printed decimals both make one.
fn rounding_step(mut distances: Vec<f64>) -> f64 {
    const COARSEST: f64 = 0.021;
    distances.retain(|distance| (SATURATED..0.25).contains(distance));
    distances.sort_by(f64::total_cmp);
    distances.dedup();
    distances.truncate(8);
    let gaps = || distances.windows(2).map(|pair| pair[1] - pair[0]);
    let step = gaps().fold(f64::INFINITY, f64::min);
    let is_near_multiple =
        |gap: f64| gap < 10.5 * step && (gap / step - (gap / step).round()).abs() < 0.01;
    if distances.len() == 8 && step < COARSEST && gaps().all(is_near_multiple) {
        step
    } else {
        0.0
    }
}

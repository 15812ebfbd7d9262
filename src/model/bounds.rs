//! Limits on a continuous action, and the way back from a squashed one.

use crate::settings::Settings;

/// tanh reaches this at 7.25, beyond which single precision has lost the action.
const SATURATED: f64 = 1.0 - 1e-6;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Side {
    Inside = 0,
    Low = 1,
    High = 2,
}

#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    pub low: f64,
    pub high: f64,
    pub squashed: bool,
}

impl Bounds {
    /// One for each action dimension, or none at all.
    pub fn of(settings: &Settings, dimensions: usize) -> Vec<Self> {
        let squashed = settings.squash.is_some();
        let given = if settings.bounds.is_empty() && squashed { &[(-1.0, 1.0)][..] } else { &settings.bounds };
        given.iter().cycle().take(dimensions).map(|&(low, high)| Self { low, high, squashed }).collect()
    }

    /// A bound such as 0.3 is not exact in single precision.
    fn slack(bound: f64) -> f64 {
        if bound.is_finite() { 2e-7 * bound.abs() } else { 0.0 }
    }

    pub fn excludes(&self, action: f64) -> bool {
        action < self.low - Self::slack(self.low) || action > self.high + Self::slack(self.high)
    }

    /// The action on the scale where its noise is Gaussian, held within the bounds there.
    pub fn latent(&self, action: f64) -> f64 {
        if self.squashed {
            ((2.0 * action - self.low - self.high) / (self.high - self.low)).clamp(-SATURATED, SATURATED).atanh()
        } else {
            action.clamp(self.low, self.high)
        }
    }

    pub fn side(&self, latent: f64) -> Side {
        let (low, high) = if self.squashed { (-SATURATED.atanh(), SATURATED.atanh()) } else { (self.low, self.high) };
        if latent <= low + Self::slack(low) {
            Side::Low
        } else if latent >= high - Self::slack(high) {
            Side::High
        } else {
            Side::Inside
        }
    }
}

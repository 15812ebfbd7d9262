//! The distribution of one dimension of a continuous action, given its score and its noise.

use std::f64::consts::TAU;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal};

use crate::compute::Side;
use crate::design::Bounds;

/// A mean is taken by quadrature, over this many equally likely values of the noise.
const NODES: usize = 128;
/// An action this close to a limit, as a share of the noise, lies on it.
const ON_LIMIT: f64 = 1e-6;

/// The latent action is shift + scale·(score + noise). It is clipped to the limits, and then
/// squashed.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct ContinuousAction {
    pub shift: f64,
    pub scale: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// The action is the first of these, plus the second times tanh of the latent one.
    pub squash: Option<[f64; 2]>,
    /// The action is the first of these where the latent one is negative, and else the second.
    pub switch: Option<[f64; 2]>,
}

#[derive(Clone, Copy)]
pub enum Noise {
    Normal,
    Logistic,
}

/// What a policy says of one dimension in one state, before any shift and scale.
#[derive(Clone, Copy)]
pub struct Forecast {
    pub score: f64,
    pub spread: f64,
    pub noise: Noise,
}

impl Noise {
    fn nodes(self) -> &'static [f64; NODES] {
        fn at(quantile: impl Fn(f64) -> f64) -> [f64; NODES] {
            std::array::from_fn(|node| quantile((node as f64 + 0.5) / NODES as f64))
        }
        static NORMAL: LazyLock<[f64; NODES]> =
            LazyLock::new(|| at(|p| Normal::standard().inverse_cdf(p)));
        static LOGISTIC: LazyLock<[f64; NODES]> = LazyLock::new(|| at(|p| (p / (1.0 - p)).ln()));
        match self {
            Self::Normal => &NORMAL,
            Self::Logistic => &LOGISTIC,
        }
    }

    fn cdf(self, z: f64) -> f64 {
        match self {
            Self::Normal => Normal::standard().cdf(z),
            Self::Logistic => 1.0 / (1.0 + (-z).exp()),
        }
    }

    fn ln_density(self, z: f64) -> f64 {
        match self {
            Self::Normal => -0.5 * (z * z + TAU.ln()),
            Self::Logistic => -z.abs() - 2.0 * (-z.abs()).exp().ln_1p(),
        }
    }
}

impl ContinuousAction {
    pub const PLAIN: Self = Self {
        shift: 0.0,
        scale: 1.0,
        low: None,
        high: None,
        squash: None,
        switch: None,
    };

    pub fn within(bounds: Option<&Bounds>) -> Self {
        let Some(bounds) = bounds else {
            return Self::PLAIN;
        };
        let [low, high] = bounds
            .limits
            .map(|limit| limit.is_finite().then_some(limit));
        let squash = [
            bounds.low.midpoint(bounds.high),
            0.5 * (bounds.high - bounds.low),
        ];
        Self {
            low,
            high,
            squash: bounds.squashed.then_some(squash),
            ..Self::PLAIN
        }
    }

    fn has_no_limits(&self) -> bool {
        self.low.is_none() && self.high.is_none() && self.squash.is_none() && self.switch.is_none()
    }

    /// Whether the score is the mean.
    pub(super) fn is_plain(&self) -> bool {
        self.has_no_limits() && self.shift == 0.0 && self.scale == 1.0
    }

    /// Returns the latent action's centre and spread.
    fn latent(&self, forecast: Forecast) -> [f64; 2] {
        [
            self.shift + self.scale * forecast.score,
            self.scale * forecast.spread,
        ]
    }

    pub(super) fn mean(&self, forecast: Forecast) -> f64 {
        let [centre, spread] = self.latent(forecast);
        if let Some([off, on]) = self.switch {
            return off + (on - off) * forecast.noise.cdf(centre / spread);
        }
        if self.has_no_limits() {
            return centre;
        }
        let action = |noise: &f64| {
            let latent = centre + spread * noise;
            let clipped = latent.max(self.low.unwrap_or(latent));
            let clipped = clipped.min(self.high.unwrap_or(clipped));
            self.squash.map_or(clipped, |[middle, half_width]| {
                middle + half_width * clipped.tanh()
            })
        };
        forecast.noise.nodes().iter().map(action).sum::<f64>() / NODES as f64
    }

    /// Returns the action in units of the noise, and the side on which it is censored.
    fn locate(&self, [centre, spread]: [f64; 2], action: f64) -> (f64, Side) {
        let unsquashed = |[middle, half_width]: [f64; 2]| {
            ((action - middle) / half_width).clamp(-1.0, 1.0).atanh()
        };
        let latent = self.squash.map_or(action, unsquashed);
        let slack = ON_LIMIT * spread;
        let (latent, side) = match (self.switch, self.low, self.high) {
            (Some([off, on]), ..) if action < off.midpoint(on) => (0.0, Side::Low),
            (Some(_), ..) => (0.0, Side::High),
            (_, Some(low), _) if latent <= low + slack => (low, Side::Low),
            (.., Some(high)) if latent >= high - slack => (high, Side::High),
            _ => (latent, Side::Inside),
        };
        ((latent - centre) / spread, side)
    }

    /// Returns the probability integral transform less ½, with ties halved, and its variance. Both
    /// are scaled so that the variance is 1 where there are no limits.
    pub(super) fn residual(&self, forecast: Forecast, action: f64) -> [f64; 2] {
        const UNIFORM_VARIANCE: f64 = 1.0 / 12.0;
        let latent @ [centre, spread] = self.latent(forecast);
        let below = |limit: f64| forecast.noise.cdf((limit - centre) / spread);
        let [low, high] = if self.switch.is_some() {
            [Some(0.0); 2]
        } else {
            [self.low, self.high]
        };
        let [at_low, at_high] = [low.map_or(0.0, below), 1.0 - high.map_or(1.0, below)];
        let lower = match self.locate(latent, action) {
            (_, Side::Low) => 0.5 * at_low,
            (_, Side::High) => 1.0 - 0.5 * at_high,
            (z, Side::Inside) => forecast.noise.cdf(z),
        };
        [
            (lower - 0.5) / UNIFORM_VARIANCE.sqrt(),
            1.0 - at_low.powi(3) - at_high.powi(3),
        ]
    }

    /// The density is of the latent action. A dimension that has no noise counts for nothing.
    pub(super) fn ln_density(&self, forecast: Forecast, action: f64) -> f64 {
        let latent @ [_, spread] = self.latent(forecast);
        if spread == 0.0 {
            return 0.0;
        }
        let (z, side) = self.locate(latent, action);
        let ln_below = |z: f64| forecast.noise.cdf(z).max(f64::MIN_POSITIVE).ln();
        match side {
            Side::Low => ln_below(z),
            Side::High => ln_below(-z),
            Side::Inside => forecast.noise.ln_density(z) - spread.ln(),
        }
    }
}

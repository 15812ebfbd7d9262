//! Chooses the link for each dimension of a continuous action: plain, censored, squashed or binary.
//!
//! A wrong guess costs power and never validity: under any of these likelihoods, the best
//! prediction ignores a feature that the action does not depend on.

use crate::compute::Side;
use crate::design::Bounds;
use crate::policy::ContinuousAction;

/// If this many actions lie at an extreme, they were clipped there.
const MIN_POINT_MASS: usize = 5;
/// As shares of the bound, these are the edges of the band next to it and of the one inside that.
const BANDS: [f64; 3] = [0.96, 0.98, 1.0];
/// tanh crowds the outer band, where a clipped action thins out.
const MIN_CROWDING: f64 = 1.3;
const CROWDING_Z: f64 = 3.0;
const MIN_CROWDED_SHARE: f64 = 0.005;
/// Nearer its bound than this, a squashed action says only that the latent one was large.
const SATURATED: f64 = 0.999;
/// One value in this many, at each end, is too extreme to set the scale.
const TAIL_PARTS: usize = 500;
/// An action beyond this many deviations is censored there, so that it cannot decide a test alone.
const FARTHEST: f64 = 20.0;

/// One dimension, as a network's head reads it.
pub struct Dimension {
    link: Link,
    pub inverse_link: ContinuousAction,
    /// The values are divided by this.
    pub deviation: f64,
    /// That division adds this to a row's log-likelihood, on average.
    pub scaling_gain: f64,
}

/// A link maps an action to its latent value.
#[derive(Clone, Copy)]
enum Link {
    /// Only whether it lies above this value counts.
    Switch(f64),
    Bounded(Bounds),
    /// It is censored at or beyond these limits.
    Censored([f64; 2]),
    /// It holds the middle of the bounds, and the distance to each.
    Squashed([f64; 2]),
}

impl Link {
    fn latent(self, action: f64) -> (f64, Side) {
        let censored = |value: f64, [low, high]: [f64; 2]| match value {
            _ if value <= low => (low, Side::Low),
            _ if value >= high => (high, Side::High),
            _ => (value, Side::Inside),
        };
        match self {
            Self::Switch(middle) if action > middle => (0.0, Side::High),
            Self::Switch(_) => (0.0, Side::Low),
            Self::Bounded(bounds) => (action, bounds.side(action)),
            Self::Censored(limits) => censored(action, limits),
            Self::Squashed([middle, half_width]) => {
                let (scaled, side) =
                    censored((action - middle) / half_width, [-SATURATED, SATURATED]);
                (scaled.atanh(), side)
            }
        }
    }
}

impl Dimension {
    /// Takes a sample of the actions, and the `ends` of their range. All are already on the latent
    /// scale of any `bounds`.
    pub fn new(actions: &[f64], ends @ [least, most]: [f64; 2], bounds: Option<&Bounds>) -> Self {
        if actions.iter().all(|action| ends.contains(action)) {
            return Self {
                link: Link::Switch(least.midpoint(most)),
                inverse_link: ContinuousAction {
                    switch: Some(ends.map(|end| bounds.map_or(end, |bounds| bounds.logged(end)))),
                    ..ContinuousAction::PLAIN
                },
                deviation: 0.5 * (most - least),
                scaling_gain: 0.0,
            };
        }
        let range = range_of(least, most);
        let (link, squash) = match bounds {
            Some(&given) => (
                Link::Bounded(given),
                ContinuousAction::within(bounds).squash,
            ),
            None if is_crowded(actions, range) => (Link::Squashed(range), Some(range)),
            None => (Link::Censored(censoring_limits(actions, ends)), None),
        };
        let latent = Vec::from_iter(actions.iter().map(|&action| link.latent(action)));
        let values = Vec::from_iter(latent.iter().map(|&(value, _)| value));
        let (mean, deviation) = match moments(&winsorised(&values)) {
            (_, 0.0) => moments(&values),
            robust => robust,
        };
        // An action may move only in rows that the sample lacks.
        let deviation = if deviation.is_normal() {
            deviation
        } else {
            range[1]
        };
        let limit = |wanted: Side| {
            latent
                .iter()
                .find_map(|&(value, side)| (side == wanted).then_some(value))
        };
        let mut dimension = Self {
            link,
            inverse_link: ContinuousAction {
                shift: mean,
                scale: deviation,
                low: limit(Side::Low),
                high: limit(Side::High),
                squash,
                switch: None,
            },
            deviation,
            scaling_gain: 0.0,
        };
        let inside = actions
            .iter()
            .filter(|&&action| dimension.target(action)[1] == 0.0);
        dimension.scaling_gain = inside.count() as f64 / actions.len() as f64 * deviation.ln();
        dimension
    }

    /// An action's standardised value and side. See [`Likelihood`](crate::compute::Likelihood).
    pub fn target(&self, action: f64) -> [f32; 2] {
        let (value, side) = self.link.latent(action);
        let value = (value - self.inverse_link.shift) / self.inverse_link.scale;
        let side = match side {
            _ if value.abs() > FARTHEST => value.signum(),
            Side::Low => -1.0,
            Side::Inside => 0.0,
            Side::High => 1.0,
        };
        [value.clamp(-FARTHEST, FARTHEST) as f32, side as f32]
    }
}

fn winsorised(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let tail = values.len() / TAIL_PARTS;
    let (low, high) = (sorted[tail], sorted[values.len() - 1 - tail]);
    sorted.iter().map(|value| value.clamp(low, high)).collect()
}

/// Returns the mean and the standard deviation.
fn moments(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    // About the first value, so that equal values have no deviation at all.
    let mean = values[0]
        + values
            .iter()
            .map(|value| (value - values[0]) / count)
            .sum::<f64>();
    let square = |value: &f64| (value - mean).powi(2) / count;
    (mean, values.iter().map(square).sum::<f64>().sqrt())
}

/// Returns the ends at which the actions have a point mass, and infinite ones elsewhere.
fn censoring_limits(actions: &[f64], [least, most]: [f64; 2]) -> [f64; 2] {
    [(least, f64::NEG_INFINITY), (most, f64::INFINITY)].map(|(end, open)| {
        let has_point_mass =
            actions.iter().filter(|&&action| action == end).count() >= MIN_POINT_MASS;
        if has_point_mass { end } else { open }
    })
}

/// The middle of the bounds that tanh would have squashed into, and the distance to each.
fn range_of(least: f64, most: f64) -> [f64; 2] {
    // An agent may never come near one of two symmetric bounds.
    if least < 0.0 && most > 0.0 {
        [0.0, most.max(-least)]
    } else {
        [least.midpoint(most), 0.5 * (most - least)]
    }
}

/// Whether the actions crowd toward their bounds.
fn is_crowded(actions: &[f64], [middle, half_width]: [f64; 2]) -> bool {
    let scaled = || actions.iter().map(|action| (action - middle) / half_width);
    let in_band = |band: usize| {
        let edges = BANDS[band]..BANDS[band + 1];
        scaled()
            .filter(|scaled| edges.contains(&scaled.abs()))
            .count() as f64
    };
    let [inner, outer] = [0, 1].map(in_band);
    let stands_out = outer > MIN_CROWDING * inner + CROWDING_Z * (inner + outer).sqrt();
    stands_out && outer > MIN_CROWDED_SHARE * actions.len() as f64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::random::{normal, stream};

    /// The share of censored rows, and the deviation, of a transformed N(0, 1.5²).
    fn read(transform: fn(f64) -> f64) -> (f64, f64) {
        let mut random = stream(0, &[]);
        let draw = |_| transform(1.5 * normal(&mut random));
        let actions: Vec<f64> = (0..10_000).map(draw).collect();
        let ends = [f64::min, f64::max].map(|pick| actions.iter().copied().reduce(pick).unwrap());
        let dimension = Dimension::new(&actions, ends, None);
        let censored = actions
            .iter()
            .filter(|&&action| dimension.target(action)[1] != 0.0);
        (censored.count() as f64 / 1e4, dimension.deviation)
    }

    #[test]
    fn each_kind_of_action_is_recognised() {
        let is_near = |got: (f64, f64), wanted: (f64, f64)| {
            (got.0 - wanted.0).abs() < 0.02 && (got.1 - wanted.1).abs() < 0.05
        };
        assert!(is_near(read(|latent| latent), (0.0, 1.5)));
        let spiked = |latent: f64| if latent > 5.0 { 1e6 * latent } else { latent };
        assert!(is_near(read(spiked), (0.0, 1.5)));
        assert!(is_near(
            read(|latent| latent.clamp(-1.5, 1.5)),
            (0.317, 1.08)
        ));
        assert!(is_near(read(|latent| 0.4 * latent.tanh()), (0.011, 1.5)));
        assert!(is_near(read(|latent| 3.0 + latent.tanh()), (0.011, 1.5)));
        assert!(is_near(read(|latent| f64::from(latent > 1.0)), (1.0, 0.5)));
    }
}

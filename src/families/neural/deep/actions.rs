//! How each dimension of a continuous action is read: plainly, clipped, squashed or as a switch.
//!
//! A wrong guess costs power and never validity: under any of these likelihoods, the best
//! prediction ignores a feature that the action does not depend on.

use crate::compute::Side;
use crate::design::Bounds;
use crate::policy::Amount;

/// This many actions at an extreme were clipped there.
const LEAST_PILE: usize = 5;
/// As shares of the bound: the band next to it, and the one inside that.
const BANDS: [f64; 3] = [0.96, 0.98, 1.0];
/// tanh crowds the outer band, where a clipped action thins out.
const LEAST_CROWDING: f64 = 1.3;
const CROWDING_Z: f64 = 3.0;
const LEAST_CROWDED_SHARE: f64 = 0.005;
/// Nearer its bound than this, a squashed action says only that the latent one was large.
const SATURATED: f64 = 0.999;
/// One value in this many, at each end, is too extreme to set the scale.
const TAIL_PARTS: usize = 500;
/// In deviations. An action beyond this is censored there, so that it cannot decide a test alone.
const FARTHEST: f64 = 20.0;

/// One dimension, as a network's head reads it.
pub struct Dimension {
    /// Each row's standardised value and side. See [`Likelihood`](crate::compute::Likelihood).
    pub targets: Vec<[f32; 2]>,
    /// What the values were divided by.
    pub deviation: f64,
    pub amount: Amount,
}

impl Dimension {
    /// `actions` are already on the latent scale of any `bounds`.
    pub fn new(actions: &[f64], bounds: Option<&Bounds>) -> Self {
        let least = actions.iter().copied().fold(f64::INFINITY, f64::min);
        let most = actions.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let is_switch = actions
            .iter()
            .all(|&action| action == least || action == most);
        if is_switch {
            let side = |&action: &f64| [0.0, if action == most { 1.0 } else { -1.0 }];
            return Self {
                targets: actions.iter().map(side).collect(),
                deviation: 0.5 * (most - least),
                amount: Amount {
                    switch: Some(
                        [least, most].map(|own| bounds.map_or(own, |bounds| bounds.logged(own))),
                    ),
                    ..Amount::PLAIN
                },
            };
        }
        let (latent, squash) = match bounds {
            Some(bounds) => {
                let sided = actions.iter().map(|&action| (action, bounds.side(action)));
                (sided.collect(), Amount::within(Some(bounds)).squash)
            }
            None => match unsquashed(actions, least, most) {
                Some(latent) => (latent, Some(range_of(least, most))),
                None => (clipped(actions, least, most), None),
            },
        };
        Self::standardised(&latent, squash)
    }

    fn standardised(latent: &[(f64, Side)], squash: Option<[f64; 2]>) -> Self {
        let values: Vec<f64> = latent.iter().map(|(value, _)| *value).collect();
        let (mean, deviation) = match moments(&winsorised(&values)) {
            (_, 0.0) => moments(&values),
            robust => robust,
        };
        let deviation = deviation.max(f64::MIN_POSITIVE);
        let target = |&(value, side): &(f64, Side)| {
            let value = (value - mean) / deviation;
            if value.abs() > FARTHEST {
                return [FARTHEST.copysign(value) as f32, value.signum() as f32];
            }
            let side = match side {
                Side::Low => -1.0,
                Side::Inside => 0.0,
                Side::High => 1.0,
            };
            [value as f32, side]
        };
        let limit = |side: Side| latent.iter().find(|own| own.1 == side).map(|own| own.0);
        Self {
            targets: latent.iter().map(target).collect(),
            deviation,
            amount: Amount {
                shift: mean,
                scale: deviation,
                low: limit(Side::Low),
                high: limit(Side::High),
                squash,
                switch: None,
            },
        }
    }

    /// What standardising added to the log-likelihood of all the rows.
    pub fn scaling_gain(&self) -> f64 {
        let inside = self.targets.iter().filter(|[_, side]| *side == 0.0).count();
        inside as f64 * self.deviation.max(f64::MIN_POSITIVE).ln()
    }
}

fn winsorised(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let tail = values.len() / TAIL_PARTS;
    let (low, high) = (sorted[tail], sorted[values.len() - 1 - tail]);
    sorted.iter().map(|value| value.clamp(low, high)).collect()
}

/// The mean and the deviation.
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

fn clipped(actions: &[f64], least: f64, most: f64) -> Vec<(f64, Side)> {
    let is_pile = |end: f64| actions.iter().filter(|&&action| action == end).count() >= LEAST_PILE;
    let [low_pile, high_pile] = [least, most].map(is_pile);
    let side = |action: f64| match action {
        _ if low_pile && action == least => Side::Low,
        _ if high_pile && action == most => Side::High,
        _ => Side::Inside,
    };
    actions
        .iter()
        .map(|&action| (action, side(action)))
        .collect()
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

/// None unless the actions crowd toward their bounds.
fn unsquashed(actions: &[f64], least: f64, most: f64) -> Option<Vec<(f64, Side)>> {
    let [middle, reach] = range_of(least, most);
    let scaled = || actions.iter().map(|action| (action - middle) / reach);
    let in_band = |band: usize| {
        let edges = BANDS[band]..BANDS[band + 1];
        scaled()
            .filter(|scaled| edges.contains(&scaled.abs()))
            .count() as f64
    };
    let [inner, outer] = [0, 1].map(in_band);
    let stands_out = outer > LEAST_CROWDING * inner + CROWDING_Z * (inner + outer).sqrt();
    let is_crowded = stands_out && outer > LEAST_CROWDED_SHARE * actions.len() as f64;
    let latent = |scaled: f64| match scaled {
        _ if scaled <= -SATURATED => (-SATURATED.atanh(), Side::Low),
        _ if scaled >= SATURATED => (SATURATED.atanh(), Side::High),
        _ => (scaled.atanh(), Side::Inside),
    };
    is_crowded.then(|| scaled().map(latent).collect())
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
        let dimension = Dimension::new(&actions, None);
        let censored = dimension.targets.iter().filter(|[_, side]| *side != 0.0);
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

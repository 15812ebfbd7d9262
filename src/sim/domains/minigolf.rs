//! The minigolf domain: putting on a green of unknown friction.

use statrs::distribution::{Continuous, ContinuousCDF, Normal};

use super::Domain;
use crate::sim::{Actions, Configurable, Environment, Episode, Knob, Learning, Random};

const GRAVITY: f64 = 9.81;
const HOLE: f64 = 0.10;
const BALL: f64 = 0.02135;
/// The standard deviation of the noise in a stroke.
const STROKE_NOISE: f64 = 0.01;
/// The weakest and the strongest stroke.
const MIN_STROKE: f64 = 1e-5;
const MAX_STROKE: f64 = 2.0;
/// The reward for each way in which a stroke can end.
const HOLED: f64 = 0.0;
const SHORT: f64 = -1.0;
const OVERSHOT: f64 = -100.0;
/// Keeps the logarithm finite for an outcome that ω makes all but impossible.
const MIN_PROBABILITY: f64 = 1e-12;

/// A ball lies x from the hole on a green of friction f. The features are x, f and their roots, and
/// ω is the putter's length, which turns the action into the ball's speed.
#[derive(Debug, Clone, Copy)]
pub struct Minigolf;

impl Minigolf {
    /// Whether each feature reads x, and whether it reads f.
    pub(crate) const READS: [[bool; 2]; 5] = [
        [true, false],
        [false, true],
        [true, false],
        [false, true],
        [true, true],
    ];

    /// The features of an agent that perceives x, f, both or neither.
    pub(crate) fn seeing(perceived: [bool; 2]) -> Vec<usize> {
        (0..Self::READS.len())
            .filter(|&feature| {
                (0..2).all(|quantity| perceived[quantity] || !Self::READS[feature][quantity])
            })
            .collect()
    }
}

/// Squared speed lost per metre.
fn drag(friction: f64) -> f64 {
    10.0 / 7.0 * friction * GRAVITY
}

/// The least and the greatest speed at which the ball drops.
fn holing_speeds(distance: f64, friction: f64) -> [f64; 2] {
    let least = drag(friction) * distance;
    let spare = (2.0 * HOLE - BALL).powi(2) * GRAVITY / (2.0 * BALL);
    [least.sqrt(), (least + spare).sqrt()]
}

impl Configurable for Minigolf {
    fn features(&self) -> Vec<String> {
        ["x", "f", "sqrt_x", "sqrt_f", "sqrt_xf"]
            .map(String::from)
            .into()
    }

    fn actions(&self) -> Actions {
        Actions::Continuous(1, Some(0.01))
    }

    fn knobs(&self) -> Vec<Knob> {
        vec![Knob::new("putter_length", 1.0, 15.0)]
    }

    fn discount(&self) -> f64 {
        0.95
    }

    /// The ball's speed is N(ω·a, (ω·0.01)²), leaving aside the limits on the stroke.
    fn log_density(
        &self,
        omega: &[f64],
        episode: &Episode,
        step: usize,
        gradient: &mut [f64],
    ) -> Option<f64> {
        let Some(stroke) = step.checked_sub(1) else {
            return Some(0.0);
        };
        let length = omega[0];
        let &[distance, friction, ..] = episode.features_at(stroke) else {
            return None;
        };
        // This gives the standardised noise that would produce a speed, and its derivative in ω.
        let noise = |speed: f64| {
            let z = (speed / length - episode.action_at(stroke)[0]) / STROKE_NOISE;
            let slope = -speed / (length * length * STROKE_NOISE);
            (z, slope)
        };
        if step < episode.steps() {
            let rolled = (distance - episode.features_at(step)[0]).max(0.0);
            let (z, slope) = noise((drag(friction) * rolled).sqrt());
            gradient[0] -= z * slope + 1.0 / length;
            return Some(-0.5 * z * z - length.ln());
        }
        // The probability of a lower speed, and its derivative in ω.
        let below = |speed: f64| {
            let (z, slope) = noise(speed);
            [Normal::standard().cdf(z), Normal::standard().pdf(z) * slope]
        };
        let [least, most] = holing_speeds(distance, friction).map(below);
        let [from, to] = match episode.rewards[stroke] {
            HOLED => [least, most],
            OVERSHOT => [most, [1.0, 0.0]],
            _ => [[0.0; 2], least],
        };
        let probability = to[0] - from[0] + MIN_PROBABILITY;
        gradient[0] += (to[1] - from[1]) / probability;
        Some(probability.ln())
    }
}

impl Environment for Minigolf {
    /// Distance and friction.
    type State = [f64; 2];

    fn horizon(&self) -> usize {
        20
    }

    fn start(&self, _: &[f64], random: &mut Random) -> Self::State {
        [random.uniform(1.0, 20.0), random.uniform(0.02, 0.5)]
    }

    #[inline]
    fn observe(&self, &[x, f]: &Self::State, features: &mut [f64]) {
        // `copy_from_slice` may stay a call to memcpy, which slows training by a tenth.
        let features: &mut [f64; 5] = features.try_into().expect("minigolf has five features");
        *features = [x, f, x.sqrt(), f.sqrt(), (x * f).sqrt()];
    }

    #[inline]
    fn step(
        &self,
        omega: &[f64],
        [distance, friction]: &mut Self::State,
        action: &[f64],
        random: &mut Random,
    ) -> (f64, bool) {
        let stroke = (action[0] + STROKE_NOISE * random.normal()).clamp(MIN_STROKE, MAX_STROKE);
        let speed = omega[0] * stroke;
        let [least, most] = holing_speeds(*distance, *friction);
        if speed < least {
            *distance = (*distance - speed * speed / drag(*friction)).max(0.0);
            (SHORT, false)
        } else if speed <= most {
            (HOLED, true)
        } else {
            (OVERSHOT, true)
        }
    }
}

impl Domain for Minigolf {
    /// From θ = 0 the reward is flat, and with a short putter nothing is ever learned.
    fn learning(&self) -> Learning {
        Learning {
            constant: Some(0.3),
            ..Learning::new(1000, 100, 0.001)
        }
    }

    fn first_omega(&self, _: &mut Random) -> Vec<f64> {
        vec![7.0]
    }

    /// The study's two agents: both see x, and one also sees f.
    fn visible(&self, random: &mut Random) -> Vec<usize> {
        Self::seeing([true, random.uniform(0.0, 1.0) < 0.5])
    }
}

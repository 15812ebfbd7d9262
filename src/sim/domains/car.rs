//! The car domain: driving along a curved road.

use std::f64::consts::PI;

use super::Domain;
use crate::sim::{Actions, Configurable, Environment, Knob, Learning, Random};

const LENGTH: f64 = 500.0;
const HALF_WIDTH: f64 = 50.0;
const HALF_DIAGONAL: f64 = 25.0;
/// The angle between the car's axis and its diagonals.
const CORNER: f64 = PI / 6.0;
const TOP_SPEED: f64 = 6.0;
/// The most that one step changes the speed, and the heading.
const ACCELERATION: f64 = 0.5;
const STEERING: f64 = PI / 64.0;
const OFF_ROAD_REWARD: f64 = -25.0;
const SENSORS: [f64; 4] = [-PI / 4.0, -PI / 6.0, PI / 6.0, PI / 4.0];
const SENSOR_REACH: f64 = 150.0;
const SENSOR_NOISE: f64 = 0.1;

/// A car accelerates and steers along a road that is a quadratic Bézier curve. The features are
/// four noisy range sensors and the speed, and ω shifts the curve's middle control point sideways.
#[derive(Debug, Clone, Copy)]
pub struct Car;

/// A car on the road, which runs along y.
#[derive(Debug, Clone)]
pub struct Driving {
    x: f64,
    y: f64,
    /// The angle from the y axis toward the x axis.
    heading: f64,
    speed: f64,
    ranges: [f64; 4],
}

impl Driving {
    /// A point `reach` away at `angle` from the heading lies a·reach² + b·reach + c right of the
    /// road's centre line, x = 2ω·t(1 − t) with t = y/LENGTH.
    fn offset(&self, curvature: f64, angle: f64) -> [f64; 3] {
        let (across, along) = (self.heading + angle).sin_cos();
        let t = self.y / LENGTH;
        let step = along / LENGTH;
        let a = 2.0 * curvature * step * step;
        let b = across - 2.0 * curvature * (1.0 - 2.0 * t) * step;
        let c = self.x - 2.0 * curvature * t * (1.0 - t);
        [a, b, c]
    }

    fn sense(&mut self, curvature: f64, random: &mut Random) {
        self.ranges = SENSORS.map(|angle| {
            let [a, b, c] = self.offset(curvature, angle);
            // This form of the roots also serves a straight road, where a = 0.
            let crossings = [c - HALF_WIDTH, c + HALF_WIDTH].map(|c| {
                let root = (b * b - 4.0 * a * c).sqrt();
                [1.0, -1.0].map(|sign| 2.0 * c / (-b + sign * root))
            });
            let nearest = crossings
                .as_flattened()
                .iter()
                .copied()
                .filter(|&reach| reach > 0.0)
                .fold(SENSOR_REACH, f64::min);
            nearest / SENSOR_REACH + SENSOR_NOISE * random.normal()
        });
    }

    fn is_off_road(&self, curvature: f64) -> bool {
        let corners = [CORNER, -CORNER].map(|angle| self.offset(curvature, angle));
        corners.iter().any(|[a, b, c]| {
            [HALF_DIAGONAL, -HALF_DIAGONAL]
                .iter()
                .any(|reach| (a * reach * reach + b * reach + c).abs() > HALF_WIDTH)
        })
    }
}

impl Configurable for Car {
    fn features(&self) -> Vec<String> {
        ["left_45", "left_30", "right_30", "right_45", "speed"]
            .map(String::from)
            .into()
    }

    fn actions(&self) -> Actions {
        Actions::Continuous(2, Some(0.1f64.sqrt()))
    }

    fn knobs(&self) -> Vec<Knob> {
        vec![Knob::new("bend", -200.0, 200.0)]
    }

    fn discount(&self) -> f64 {
        0.996
    }
}

impl Environment for Car {
    type State = Driving;

    fn horizon(&self) -> usize {
        100
    }

    fn start(&self, omega: &[f64], random: &mut Random) -> Driving {
        let mut state = Driving {
            x: 0.0,
            y: 0.0,
            heading: 0.0,
            speed: 0.0,
            ranges: [0.0; 4],
        };
        state.sense(omega[0], random);
        state
    }

    fn observe(&self, state: &Driving, features: &mut [f64]) {
        features[..4].copy_from_slice(&state.ranges);
        features[4] = state.speed / TOP_SPEED;
    }

    fn step(
        &self,
        omega: &[f64],
        state: &mut Driving,
        action: &[f64],
        random: &mut Random,
    ) -> (f64, bool) {
        let throttle = action[0].clamp(-1.0, 1.0);
        let wheel = action[1].clamp(-1.0, 1.0);
        state.speed = (state.speed + ACCELERATION * throttle).clamp(0.0, TOP_SPEED);
        state.heading += STEERING * wheel * state.speed.min(1.0);
        state.x += state.speed * state.heading.sin();
        state.y += state.speed * state.heading.cos();
        state.sense(omega[0], random);
        if state.is_off_road(omega[0]) {
            (OFF_ROAD_REWARD, true)
        } else {
            (state.speed / TOP_SPEED, state.y >= LENGTH)
        }
    }
}

impl Domain for Car {
    fn learning(&self) -> Learning {
        Learning {
            hidden: 4,
            ..Learning::new(100, 25, 0.01)
        }
    }

    fn first_omega(&self, _: &mut Random) -> Vec<f64> {
        vec![100.0]
    }

    fn visible(&self, _: &mut Random) -> Vec<usize> {
        vec![0, 3, 4]
    }
}

//! Closed loops with a wind that is fixed within each episode, and that moves the agent's state.

use policyspace::Verdict;
use policyspace::sim::Random;

use crate::support::*;

/// It steers toward zero, and its weight for the wind is `feel`.
#[derive(Debug, Clone, Copy)]
pub struct Drone {
    pub episodes: usize,
    pub steps: usize,
    pub push: f64,
    pub shocks: f64,
    pub feel: f64,
    pub noise: f64,
    pub persistence: f64,
    pub delay: usize,
    /// The standard deviations between episodes of its offset, and of the logarithm of its gain.
    pub offsets: f64,
    pub gains: f64,
}

pub const DRONE: Drone = Drone {
    episodes: 400,
    steps: 30,
    push: 0.2,
    shocks: 0.05,
    feel: 0.0,
    noise: 0.5,
    persistence: 0.0,
    delay: 0,
    offsets: 0.0,
    gains: 0.0,
};

impl Drone {
    pub const NAMES: [&str; 4] = ["episode", "x", "wind", "action"];

    /// Gives a row for each step, with the columns of [`Self::NAMES`].
    pub fn fly(self, seed: u64) -> Matrix {
        let random = &mut Random::new(seed);
        let mut log = Matrix::zeros(self.episodes * self.steps, 4);
        for episode in 0..self.episodes {
            let [mut x, wind, mut noise, offset, gain] = [(); 5].map(|()| random.normal());
            for step in 0..self.steps {
                let row = episode * self.steps + step;
                log[(row, 1)] = x;
                noise = self.persistence * noise
                    + (1.0 - self.persistence.powi(2)).sqrt() * random.normal();
                let seen = log[(row - self.delay.min(step), 1)];
                let action = self.offsets * offset + self.noise * noise
                    - 0.5 * (self.gains * gain).exp() * seen
                    - self.feel * wind;
                log.row_mut(row)
                    .copy_from_slice(&[episode as f64, x, wind, action]);
                x += 0.3 * action + self.push * wind + self.shocks * random.normal();
            }
        }
        log
    }

    fn verdicts(self, seed: u64) -> [Verdict; 2] {
        let log = self.fly(seed);
        let columns = [0, 1, 2, 3].map(|column| log.select_columns(&[column]));
        let named = Vec::from_iter(Self::NAMES.into_iter().zip(&columns));
        let report = run_table(&named, "").unwrap();
        [0, 1].map(|unit| report.units[unit].verdict)
    }
}

fn with_memory() -> [Drone; 5] {
    let mut drones = [DRONE; 5];
    drones[0].persistence = 0.7;
    (drones[1].persistence, drones[1].shocks) = (0.7, 0.0);
    drones[2].offsets = 0.2;
    drones[3].delay = 3;
    (drones[4].delay, drones[4].shocks) = (2, 0.0);
    drones
}

#[test]
fn an_unseen_wind_that_tells_of_the_past_is_not_used() {
    let short = Drone {
        episodes: 3000,
        steps: 5,
        delay: 3,
        ..DRONE
    };
    for drone in with_memory().into_iter().chain([short]) {
        for seed in 0..3 {
            let [x, wind] = drone.verdicts(seed);
            assert!(x == Verdict::Used && wind != Verdict::Used, "{drone:?}");
        }
    }
}

#[test]
fn an_unseen_wind_that_tells_of_an_episodes_gain_is_not_used() {
    let mut drone = DRONE;
    (drone.episodes, drone.push, drone.gains) = (1200, 0.1, 0.5);
    let [x, wind] = drone.verdicts(0);
    assert!(x == Verdict::Used && wind != Verdict::Used);
}

#[test]
fn a_goal_is_found_in_spite_of_memory() {
    for mut drone in with_memory() {
        (drone.push, drone.feel) = (0.0, 0.4);
        assert_eq!(drone.verdicts(0), [Verdict::Used; 2], "{drone:?}");
    }
}

#[test]
fn a_strong_claim_survives_a_retest_on_a_small_share_of_the_log() {
    let mut drone = DRONE;
    (drone.episodes, drone.steps, drone.persistence, drone.shocks) = (10_000, 100, 0.7, 0.5);
    let log = drone.fly(0);
    let [episodes, x, actions] = [0, 1, 3].map(|column| log.select_columns(&[column]));
    let arrays = [("episodes", &episodes), ("x", &x), ("actions", &actions)];
    let report = run_arrays(&arrays, "--memory 16M").unwrap();
    assert_eq!(report.units[0].verdict, Verdict::Used);
}

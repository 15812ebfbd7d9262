//! Closed loops with a wind, usually fixed within each episode, that moves the agent's state.

use policyspace::Verdict;
use policyspace::sim::Random;

use crate::narrowing::verdicts;
use crate::support::*;

/// It steers toward zero, and its weight for the wind is `feel`.
#[derive(Debug, Clone, Copy)]
pub struct Drone {
    pub episodes: usize,
    pub steps: usize,
    pub push: f64,
    pub shocks: f64,
    pub feel: f64,
    /// It ignores the wind for this many steps of each episode.
    pub blind_steps: usize,
    pub noise: f64,
    pub persistence: f64,
    pub delay: usize,
    /// Its weight for the sum of all that it has seen, and the persistence of its low-pass filter.
    pub integral: f64,
    pub filter: f64,
    /// The standard deviation of the wind's change in a step.
    pub gusts: f64,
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
    blind_steps: 0,
    noise: 0.5,
    persistence: 0.0,
    delay: 0,
    integral: 0.0,
    filter: 0.0,
    gusts: 0.0,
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
            let [mut x, mut wind, mut noise, offset, gain] = [(); 5].map(|()| random.normal());
            let (mut seen, mut sum) = (x, 0.0);
            for step in 0..self.steps {
                let row = episode * self.steps + step;
                log[(row, 1)] = x;
                noise = self.persistence * noise
                    + (1.0 - self.persistence.powi(2)).sqrt() * random.normal();
                let late = log[(row - self.delay.min(step), 1)];
                seen = self.filter * seen + (1.0 - self.filter) * late;
                sum += seen;
                let action = self.offsets * offset + self.noise * noise
                    - 0.5 * (self.gains * gain).exp() * seen
                    - self.integral * sum
                    - self.feel * wind * f64::from(step >= self.blind_steps);
                log.row_mut(row)
                    .copy_from_slice(&[episode as f64, x, wind, action]);
                x += 0.3 * action + self.push * wind + self.shocks * random.normal();
                if self.gusts > 0.0 {
                    wind = (1.0 - self.gusts.powi(2)).sqrt() * wind + self.gusts * random.normal();
                }
            }
        }
        log
    }

    fn verdicts(self, seed: u64) -> [Verdict; 2] {
        self.verdicts_with(seed, "")
    }

    fn verdicts_with(self, seed: u64, flags: &str) -> [Verdict; 2] {
        let log = self.fly(seed);
        let columns = [0, 1, 2, 3].map(|column| log.select_columns(&[column]));
        let named = Vec::from_iter(Self::NAMES.into_iter().zip(&columns));
        let report = run_table(&named, flags).unwrap();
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

/// Each remembers the first step of its short episodes.
fn with_long_memory() -> [Drone; 3] {
    let mut drone = DRONE;
    (drone.episodes, drone.steps, drone.push, drone.shocks) = (3000, 6, 0.5, 0.2);
    let mut drones = [drone; 3];
    drones[0].integral = 0.2;
    drones[1].filter = 0.8;
    (drones[2].delay, drones[2].steps) = (3, 4);
    drones
}

#[test]
fn an_unseen_wind_is_not_used_by_a_memory_of_the_whole_episode() {
    for mut drone in with_long_memory() {
        for (seed, gusts) in [(0, 0.0), (1, 0.0), (2, 0.3), (3, 0.6)] {
            drone.gusts = gusts;
            let [x, wind] = drone.verdicts(seed);
            assert!(x == Verdict::Used && wind != Verdict::Used, "{drone:?}");
        }
    }
}

#[test]
fn a_wind_that_is_felt_is_found_beside_such_a_memory() {
    for mut drone in with_long_memory() {
        for gusts in [0.0, 0.6] {
            (drone.feel, drone.gusts) = (0.5, gusts);
            assert_eq!(drone.verdicts(0), [Verdict::Used; 2], "{drone:?}");
        }
    }
}

#[test]
fn an_integrator_is_followed_through_rows_that_are_not_tested() {
    for (episodes, steps, flags) in [(1000, 30, "--where @step>=15"), (100, 3000, "")] {
        let mut drone = DRONE;
        (drone.episodes, drone.steps, drone.integral) = (episodes, steps, 0.05);
        let [x, wind] = drone.verdicts_with(0, flags);
        assert!(x == Verdict::Used && wind != Verdict::Used, "{drone:?}");
        // An integrator would cancel a goal's constant pull, so this agent's noise persists instead.
        (drone.push, drone.feel, drone.integral, drone.persistence) = (0.0, 0.4, 0.0, 0.7);
        assert_eq!(
            drone.verdicts_with(0, flags),
            [Verdict::Used; 2],
            "{drone:?}"
        );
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

#[test]
fn unseen_winds_are_not_used_on_several_axes_in_a_few_long_episodes() {
    let mut drone = DRONE;
    (drone.episodes, drone.steps, drone.shocks, drone.noise) = (30, 200, 0.1, 0.3);
    drone.integral = 0.15;
    for seed in [0, 10, 20] {
        let mut columns = Vec::new();
        for axis in 0..4 {
            let log = drone.fly(seed + axis);
            let goals = noise(drone.episodes, 1, 0.0, &mut Random::new(100 + seed + axis));
            let goal = column_of(log.nrows(), |row| 3.0 * goals[row / drone.steps]);
            let [episode, error, wind, action] = [0, 1, 2, 3].map(|at| log.select_columns(&[at]));
            let all = [error + &goal, goal, wind, action];
            let names = ["x", "goal", "wind", "action"].map(|name| format!("{name}_{axis}"));
            columns.extend(names.into_iter().zip(all));
            columns.extend((axis == 0).then_some(("episode".into(), episode)));
        }
        let named = Vec::from_iter(columns.iter().map(|(name, all)| (name.as_str(), all)));
        let report = run_table(&named, "").unwrap();
        let mut winds = report
            .units
            .iter()
            .filter(|unit| unit.name.contains("wind"));
        assert!(winds.all(|unit| unit.verdict != Verdict::Used), "{report}");
    }
}

/// A Q-learner on two arms, which also leans by `peek` toward the better one. Its payoff is logged as
/// the step's `reward`, or under another `name` in the next step. The arms' means change by `drift`.
fn bandit_verdicts(name: &str, steps: usize, [peek, drift]: [f64; 2], flags: &str) -> Vec<Verdict> {
    let random = &mut Random::new(0);
    let mut log = Matrix::zeros(10_000, 5);
    for episode in 0..log.nrows() / steps {
        let mut means = [random.normal(), random.normal()];
        let (mut values, mut last) = ([0.0; 2], 0.0);
        for row in episode * steps..(episode + 1) * steps {
            let lead = values[1] - values[0] + peek * (means[1] - means[0]);
            let arm = usize::from(lead + random.normal() > 0.0);
            let payoff = means[arm] + random.normal();
            values[arm] += 0.3 * (payoff - values[arm]);
            let logged = if name == "reward" { payoff } else { last };
            let all = [means[0], means[1], logged, arm as f64, episode as f64];
            log.row_mut(row).copy_from_slice(&all);
            last = payoff;
            if drift > 0.0 {
                means =
                    means.map(|mean| (1.0 - drift * drift).sqrt() * mean + drift * random.normal());
            }
        }
    }
    let columns = [0, 1, 2, 3, 4].map(|column| log.select_columns(&[column]));
    let names = ["left", "right", name, "action", "episode"];
    let report = run_table(&Vec::from_iter(names.into_iter().zip(&columns)), flags).unwrap();
    verdicts(&report)[..2].to_vec()
}

#[test]
fn an_arms_mean_is_not_used_by_an_agent_that_learns_it_from_payoffs() {
    for (name, steps, flags) in [
        ("reward", 5, ""),
        ("reward", 50, ""),
        ("reward", 50, "--where @step>=10"),
        ("last_payoff", 5, ""),
        ("last_payoff", 50, ""),
    ] {
        let blind = bandit_verdicts(name, steps, [0.0; 2], flags);
        assert_eq!(blind, [Verdict::Unconfirmed; 2], "{name} {steps} {flags}");
    }
    for name in ["reward", "last_payoff"] {
        assert_eq!(bandit_verdicts(name, 5, [0.5, 0.0], ""), [Verdict::Used; 2]);
    }
}

#[test]
fn the_drifting_means_of_a_restless_bandit_are_used_only_if_they_are_seen() {
    for (name, steps) in [("reward", 200), ("last_payoff", 50)] {
        let blind = bandit_verdicts(name, steps, [0.0, 0.25], "");
        assert!(!blind.contains(&Verdict::Used), "{name}");
        let peeking = bandit_verdicts(name, steps, [0.7, 0.25], "");
        assert_eq!(peeking, [Verdict::Used; 2], "{name}");
    }
}

/// An agent that keeps heading where its nearness to a hidden goal has risen. That is logged as the
/// step's `reward`, or under another `name` in the next step.
fn verdict_on_hidden_goal(name: &str, episodes: usize, seed: u64) -> Verdict {
    let (random, steps) = (&mut Random::new(seed), 8000 / episodes);
    let mut log = Matrix::zeros(episodes * steps, 5);
    for episode in 0..episodes {
        let (mut x, goal) = (random.normal(), random.normal());
        let nearness = |x: f64| 1.0 / (1.0 + (x - goal).abs());
        let mut heading = 0.0;
        for row in episode * steps..(episode + 1) * steps {
            let action: f64 = heading + 0.3 * random.normal();
            let [last, next] = [x, x + 0.4 * action].map(nearness);
            let logged = if name == "reward" { next } else { last };
            log.row_mut(row)
                .copy_from_slice(&[goal, x, logged, action, episode as f64]);
            heading += 0.3 * ((8.0 * (next - last) * action).tanh() - heading);
            x += 0.4 * action;
        }
    }
    let columns = [0, 1, 2, 3, 4].map(|column| log.select_columns(&[column]));
    let names = ["goal", "x", name, "action", "episode"];
    let report = run_table(&Vec::from_iter(names.into_iter().zip(&columns)), "").unwrap();
    report.units[0].verdict
}

#[test]
fn a_hidden_goal_is_not_used_by_an_agent_that_climbs_its_reward_or_a_sensor() {
    for name in ["reward", "sensor"] {
        for (episodes, seed) in [(25, 0), (100, 1), (200, 2)] {
            let verdict = verdict_on_hidden_goal(name, episodes, seed);
            assert_ne!(verdict, Verdict::Used, "{name} {episodes}");
        }
    }
}

#[test]
fn a_goal_that_nothing_reveals_is_found_though_it_is_read_late() {
    let mut drone = DRONE;
    (drone.push, drone.feel, drone.persistence) = (0.0, 0.4, 0.7);
    drone.blind_steps = 10;
    assert_eq!(drone.verdicts(0), [Verdict::Used; 2]);
}

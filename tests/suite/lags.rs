//! How far back an agent looks.

use policyspace::sim::Random;
use policyspace::{Report, Result};
use proptest::prelude::*;

use crate::support::*;

/// Smooth states, in episodes of equal length.
struct Rollouts {
    x: Matrix,
    actions: Matrix,
    episodes: Matrix,
}

impl Rollouts {
    /// `mean` takes the first feature now, one step ago and two, and the last action.
    fn new(seed: u64, episodes: usize, length: usize, mean: fn([f64; 3], f64) -> f64) -> Self {
        let mut random = Random::new(seed);
        let rows = episodes * length;
        let x = noise(rows, 2, 0.8, &mut random);
        let mut last = 0.0;
        let actions = column_of(rows, |row| {
            last = mean([0, 1, 2].map(|lag| x[(row.saturating_sub(lag), 0)]), last)
                + 0.3 * random.normal();
            last
        });
        Self {
            x,
            actions,
            episodes: column_of(rows, |row| (row / length) as f64),
        }
    }

    fn run(&self, flags: &str) -> Result<Report> {
        run_arrays(
            &[
                ("x", &self.x),
                ("episodes", &self.episodes),
                ("actions", &self.actions),
            ],
            flags,
        )
    }

    fn depths(&self, flags: &str) -> (usize, usize) {
        let history = self.run(flags).unwrap().history.unwrap();
        (history.observations, history.actions)
    }
}

proptest! {
    #![proptest_config(config(6))]

    /// Small blocks make lags reach into earlier ones.
    #[test]
    fn lags_are_those_built_by_hand_however_episodes_interleave(seed: u64, lags in 1..4usize, length in 5..900usize, lanes in 1..4usize) {
        let episodes = lanes * 3000usize.div_ceil(length * lanes);
        let log = Rollouts::new(seed, episodes, length, |x, last| x[1] + 0.3 * last);
        let kept: Vec<usize> = (0..episodes * length).filter(|row| row % length >= lags).collect();
        let lagged = |table: &Matrix, column: usize, first: usize| {
            Matrix::from_fn(kept.len(), lags + 1 - first, |row, lag| table[(kept[row] - first - lag, column)])
        };
        let by_hand = [("a", &lagged(&log.x, 0, 0)), ("b", &lagged(&log.x, 1, 0)), ("c", &lagged(&log.actions, 0, 1)), ("actions", &log.actions.select_rows(&kept))];
        let wanted = run_arrays(&by_hand, "--test lr --group A=a --group B=b --group C=c").unwrap();
        let mut order: Vec<usize> = (0..episodes * length).collect();
        order.sort_by_key(|row| (row / (length * lanes), row % length));
        let [x, actions, episodes] = [&log.x, &log.actions, &log.episodes].map(|matrix| matrix.select_rows(&order));
        for backend in backends() {
            let interleaved = Rollouts { x: x.clone(), actions: actions.clone(), episodes: episodes.clone() };
            let got = interleaved.run(&format!("--test lr --lags {lags} --memory 1M --backend {backend}")).unwrap();
            assert_statistics(&statistics(&got), &statistics(&wanted), 1.0);
            assert!(got.rows == kept.len() && got.warnings.is_empty());
        }
    }
}

#[test]
fn the_depths_of_a_linear_agent_are_found_under_every_test() {
    let log = Rollouts::new(1, 60, 50, |x, last| x[0] - 0.5 * x[2] + 0.4 * last);
    for flags in [
        "",
        "--test lr",
        "--test robust",
        "--rule combinatorial",
        "--unit parameter",
    ] {
        assert_eq!(log.depths(&format!("--lags 3 {flags}")), (2, 1), "{flags}");
    }
    let report = log.run("--lags 3").unwrap();
    assert_eq!(report.identified, [["x[0]", "previous actions"]]);
    assert!(
        report
            .sentence()
            .ends_with("It looks back 2 steps at the states, and 1 step at its own actions.")
    );
}

#[test]
fn a_curve_is_not_taken_for_memory() {
    let log = Rollouts::new(2, 100, 60, |x, _| (2.0 * x[0]).sin());
    assert_ne!(log.depths("--lags 2 --test lr"), (0, 0));
    assert_eq!(log.depths("--lags 2"), (0, 0));
    let stacked = Rollouts::new(3, 100, 60, |x, _| (x[0] + x[1]).sin());
    assert_eq!(stacked.depths("--lags 2"), (1, 0));
}

#[test]
fn an_agent_that_repeats_its_choice_is_found_out() {
    let mut random = Random::new(6);
    let x = noise(3000, 1, 0.0, &mut random);
    let mut last = 0;
    let actions = column_of(3000, |row| {
        let scores = Matrix::from_fn(1, 3, |_, action| {
            action as f64 * x[row] + f64::from(action == last)
        });
        last = chosen(&scores, &mut random)[0] as usize;
        [10.0, 20.0, 35.0][last]
    });
    let log = Rollouts {
        x,
        actions,
        episodes: column_of(3000, |row| (row / 100) as f64),
    };
    assert_eq!(log.depths("--lags 3"), (0, 1));
}

#[test]
fn lags_that_no_episode_has_are_refused() {
    let log = Rollouts::new(5, 50, 4, |x, _| x[0]);
    assert_refused(log.run("--lags 4"), &["leaves no rows"]);
    assert_refused(log.run("--lags 1000"), &["at most 64"]);
    assert!(warns(
        &run_arrays(&[("x", &log.x), ("actions", &log.actions)], "--lags 1").unwrap(),
        "alignment"
    ));
}

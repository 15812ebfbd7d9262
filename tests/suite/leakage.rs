//! Columns that were computed from the action, and inputs that only look so.

use policyspace::sim::Random;
use policyspace::{Report, Verdict};

use crate::support::*;

const ROWS: usize = 2000;

/// It turns a goal, a wind and some noise into a third column and the action.
type Step = fn(f64, f64, f64) -> [f64; 2];

fn run(name: &str, flags: &str, step: Step) -> Report {
    let [goal, wind, noise] = [0, 1, 2].map(|seed| noise(ROWS, 1, 0.0, &mut Random::new(seed)));
    let [third, action] =
        [0, 1].map(|at| column_of(ROWS, |row| step(goal[row], wind[row], noise[row])[at]));
    let columns = [
        ("goal", &goal),
        ("wind", &wind),
        (name, &third),
        ("action", &action),
    ];
    run_table(&columns, flags).unwrap()
}

fn used(report: &Report) -> Vec<&str> {
    let used = report
        .units
        .iter()
        .filter(|unit| unit.verdict == Verdict::Used);
    used.map(|unit| unit.name.as_str()).collect()
}

/// Gives the cause, if the check has failed.
fn leak(report: &Report) -> Option<String> {
    let check = report.checks.iter().find(|check| check.name == "leakage");
    check.unwrap().cause.clone()
}

fn missing_by(goal: f64, wind: f64, noise: f64) -> [f64; 2] {
    [(noise + wind).abs(), goal + noise]
}

#[test]
fn nothing_is_claimed_beside_an_error_a_cost_or_a_payoff() {
    let cost =
        |goal: f64, _, noise: f64| [goal * goal + 0.1 * (goal + noise).powi(2), goal + noise];
    let payoff = |goal, wind, noise| match goal + noise > 0.0 {
        true => [wind, 1.0],
        false => [0.5 * goal, 0.0],
    };
    for step in [missing_by, cost, payoff] {
        let report = run("third", "", step);
        assert!(
            leak(&report).unwrap().starts_with("third is an exact") && used(&report).is_empty()
        );
    }
    assert!(used(&run("error", "--where error<0.7", missing_by)).is_empty());
    let advised = run("error", "--where error<0.7 --exclude error", missing_by);
    assert_eq!(used(&advised), ["goal"]);
}

#[test]
fn an_input_that_the_action_gives_away_is_no_leak() {
    let steps: [Step; 5] = [
        |goal, _, third| [third, goal - 2.0 * third],
        |goal, _, third| [1.0 + third.abs(), goal * goal / (1.0 + third.abs())],
        |goal, _, third| [third, goal.hypot(third)],
        |goal, wind, _| [goal.max(wind), f64::from(goal > wind)],
        |goal, _, cue| [cue.signum() + 0.01 * goal.sin() * cue, f64::from(cue > 0.0)],
    ];
    for (index, step) in steps.into_iter().enumerate() {
        assert_eq!(leak(&run("third", "--test lr", step)), None, "{index}");
    }
}

#[test]
fn a_column_named_for_a_result_is_left_out_unless_asked_for() {
    let step = |goal, wind: f64, noise: f64| [f64::from((noise + wind).abs() < 0.7), goal + noise];
    for name in ["success", "isCorrect", "Task Success", "episode_reward"] {
        let report = run(name, "", step);
        assert_eq!(
            (report.units.len(), used(&report)),
            (2, vec!["goal"]),
            "{name}"
        );
    }
    for (name, flags) in [
        ("last_success", ""),
        ("success", "--features goal,wind,success"),
    ] {
        assert_eq!(
            run(name, &format!("{flags} --test lr"), step).units.len(),
            3
        );
    }
}

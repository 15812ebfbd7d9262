//! Logs that cannot be tested, or not with these settings.

use super::{
    assert_refused, continuous_log, discrete_log, features, integer, log_of, noise, plan, real,
    settings,
};
use crate::data::Lags;
use crate::{Column, Log, Monitor, Policy, ReadOptions, Settings, Squash, Test};

fn with_feature(values: Vec<f64>) -> Log {
    let actions = real("actions", noise(values.len(), 0));
    log_of(vec![real("x", values)], actions, &ReadOptions::default())
}

fn with_actions(actions: Column) -> Log {
    log_of(features(1, 200), actions, &ReadOptions::default())
}

/// A long table of 50 decisions between two alternatives that have no names.
fn long_table(prices: Vec<f64>) -> Log {
    let columns = vec![
        integer("trip", (0..100).map(|row| row / 2)),
        real("price", prices),
    ];
    let options = ReadOptions {
        decision: Some("trip".into()),
        ..ReadOptions::default()
    };
    log_of(
        columns,
        integer("actions", (0..100).map(|row| row % 2)),
        &options,
    )
}

#[test]
fn a_log_needs_more_rows_than_an_output_has_weights() {
    let usual = Settings::default();
    assert_refused(
        plan(&continuous_log(1, 2), &usual),
        "nothing can be tested on 2 rows",
    );
    assert_refused(
        plan(&continuous_log(5, 6), &usual),
        "would fit any actions in 6 rows",
    );
    plan(&continuous_log(5, 7), &usual).unwrap();
}

#[test]
fn something_must_be_left_to_fit() {
    let (usual, zeros) = (Settings::default(), with_feature(vec![0.0; 50]));
    plan(&zeros, &usual).unwrap();
    assert_refused(
        plan(&zeros, &settings(|set| set.no_intercept = true)),
        "always zero",
    );

    let same_prices = noise(50, 1).into_iter().flat_map(|price| [price; 2]);
    assert_refused(
        plan(&long_table(same_prices.collect()), &usual),
        "no feature differs",
    );
    let constant = with_actions(real("actions", [0.5; 200]));
    assert_refused(plan(&constant, &usual), "the action never changes");
}

#[test]
fn values_that_would_hide_the_others_are_refused() {
    let usual = Settings::default();
    let mut values = noise(500, 1);
    values[7] = 1e3;
    plan(&with_feature(values.clone()), &usual).unwrap();
    values[7] = 1e30;
    assert_refused(
        plan(&with_feature(values.clone()), &usual),
        "x reaches 1e30",
    );
    [values[7], values[8]] = [f64::MAX, f64::MIN];
    assert_refused(plan(&with_feature(values), &usual), "too large to add up");
}

#[test]
fn bounds_must_suit_the_actions() {
    let log = with_actions(real("actions", noise(200, 0)));
    let bounded = |low, high| settings(|set| set.bounds = vec![(low, high)]);
    plan(&log, &bounded(-1.0, 1.0)).unwrap();
    assert_refused(plan(&log, &bounded(2.5, 9.0)), "nearly every value");
    let squashed = settings(|set| set.squash = Some(Squash::Tanh));
    assert_refused(plan(&log, &squashed), "that tanh squashes into");
}

#[test]
fn many_rare_actions_are_discrete_only_if_the_policy_says_so() {
    let labels = (0..200).map(|row| Some(format!("move {}", row % 51)));
    let log = with_actions(Column::text("actions", labels));
    assert_refused(
        plan(&log, &Settings::default()),
        "takes 51 values in 200 rows",
    );
    plan(&log, &settings(|set| set.policy = Policy::Boltzmann)).unwrap();
}

#[test]
fn a_frequency_table_has_no_order_for_the_robust_test() {
    let columns = vec![
        integer("x", (0..8).map(|row| row / 2 + 1)),
        integer("n", 10..18),
    ];
    let options = ReadOptions {
        weights: Some("n".into()),
        ..ReadOptions::default()
    };
    let log = log_of(
        columns,
        integer("actions", (0..8).map(|row| row % 2)),
        &options,
    );
    assert_eq!(plan(&log, &Settings::default()).unwrap().data.rows(), 108);
    let robust = settings(|set| set.test = Test::Robust);
    assert_refused(plan(&log, &robust), "flips whole episodes");
}

#[test]
fn a_reference_action_needs_named_alternatives() {
    let referring = settings(|set| set.reference_action = Some("1".into()));
    plan(&discrete_log(1, 50, 2), &referring).unwrap();
    let log = long_table(noise(100, 1));
    plan(&log, &Settings::default()).unwrap();
    assert_refused(
        plan(&log, &referring),
        "needs the alternatives to have names",
    );
}

#[test]
fn a_forbidden_name_must_be_a_unit() {
    let log = continuous_log(3, 50);
    let forbid =
        |name: &str| settings(|set| (set.forbid, set.min_effect) = (vec![name.into()], 0.01));
    assert_eq!(plan(&log, &forbid("f2")).unwrap().forbidden, [2]);
    assert_refused(plan(&log, &forbid("f3")), "no feature has that name");
}

#[test]
fn a_remedy_must_keep_the_units_and_half_of_the_rows() {
    let mut columns = features(2, 400);
    columns.push(integer("episodes", (0..400).map(|row| row / 4)));
    let log = log_of(
        columns,
        real("actions", noise(400, 0)),
        &ReadOptions::default(),
    );
    let usual = Settings::default();
    let first = plan(&log, &usual).unwrap();
    assert_refused(first.on(&continuous_log(3, 400)), "would change the units");

    let lagged = |states| {
        log.lagged(Lags { states, actions: 1 }, false, &Monitor::default())
            .unwrap()
    };
    assert_eq!(first.with_lags(&lagged(2)).unwrap().data.rows(), 200);
    assert_refused(first.with_lags(&lagged(3)), "too short for such lags");
}

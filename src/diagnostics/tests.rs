use rand::RngExt;

use super::basis::Past;
use super::score_test::z_score;
use super::*;
use crate::base::linalg::Matrix;
use crate::base::random::{normal, stream};
use crate::compute::Backend;
use crate::data::Lags;
use crate::plan::Plan;
use crate::{Column, Log, Monitor, ReadOptions, Settings};

const EPISODES: usize = 30;
const STEPS: usize = 100;

/// What an agent knows when it acts.
struct Step {
    episode: usize,
    number: usize,
    x: [f64; 3],
    last_action: f64,
    noise: f64,
}

/// Returns three features and then the action, for each step. The action pushes the second feature.
fn rollout(seed: u64, mut act: impl FnMut(&Step) -> f64) -> Vec<[f64; 4]> {
    let mut random = stream(seed, &[]);
    let mut rows = Vec::new();
    for episode in 0..EPISODES {
        let (mut x, mut last_action) = ([0; 3].map(|_| normal(&mut random)), 0.0);
        for number in 0..STEPS {
            last_action = act(&Step {
                episode,
                number,
                x,
                last_action,
                noise: normal(&mut random),
            });
            rows.push([x[0], x[1], x[2], last_action]);
            x = x.map(|value| 0.7 * value + 0.7 * normal(&mut random));
            x[1] += 0.3 * last_action.tanh();
        }
    }
    rows
}

fn markov(step: &Step) -> f64 {
    step.x[0] + step.noise
}

fn with_fit<T>(rows: &[[f64; 4]], look: impl FnOnce(&Context, Vec<Finding>) -> T) -> T {
    let x: Vec<f64> = rows.iter().flat_map(|row| &row[..3]).copied().collect();
    let actions: Vec<f64> = rows.iter().map(|row| row[3]).collect();
    let episodes: Vec<u32> = (0..rows.len()).map(|row| (row / STEPS) as u32).collect();
    let columns = [
        Column::real("x", 3, x),
        Column::real("actions", 1, actions),
        Column::integer("episodes", 1, episodes),
    ];
    let log = Log::from_columns(columns.map(Result::unwrap).into(), &ReadOptions::default());
    let (log, settings) = (log.unwrap(), Settings::default());
    let plan = Plan::new(&log, &settings, Backend::cpu(&Monitor::default()), 1).unwrap();
    let fitted = plan.family.fit(&plan.data, false).unwrap();
    let (context, findings) = diagnose_fit(&plan.data, fitted.as_ref());
    look(&context.unwrap(), findings)
}

fn failures(rows: &[[f64; 4]]) -> Vec<Finding> {
    let mut findings = with_fit(rows, |context, of_fit| {
        [diagnose_rows(context.data), of_fit].concat()
    });
    findings.retain(Finding::has_failed);
    findings
}

#[track_caller]
fn failure(check: Check, rows: &[[f64; 4]]) -> Finding {
    let all = failures(rows);
    let found = all.iter().find(|finding| finding.check == check);
    found.unwrap_or_else(|| panic!("{all:?}")).clone()
}

#[test]
fn a_linear_markov_agent_passes_every_check() {
    for seed in 0..30 {
        let failed = failures(&rollout(seed, markov));
        assert!(failed.is_empty(), "{failed:?}");
    }
}

#[test]
fn smoothing_asks_for_earlier_actions() {
    let rows = rollout(0, |step| 0.5 * step.last_action + markov(step));
    let lags = Lags {
        states: 0,
        actions: 2,
    };
    assert_eq!(failure(Check::Memory, &rows).remedy, Remedy::AddLags(lags));
}

#[test]
fn each_misfit_fails_its_own_check() {
    type Agent = fn(&Step) -> f64;
    let agents: [(Check, Agent); 5] = [
        (Check::Nonlinearity, |step| {
            step.x[0] * step.x[2] + step.noise
        }),
        (Check::Nonlinearity, |step| step.x[2].abs() + markov(step)),
        (Check::Heteroskedasticity, |step| {
            (0.4 * step.x[2]).exp() * step.noise
        }),
        (Check::Drift, |step| {
            f64::from(step.episode > 10) + markov(step)
        }),
        (Check::SerialCorrelation, |step| {
            (step.episode % 2) as f64 + markov(step)
        }),
    ];
    for (check, agent) in agents {
        assert!(!failure(check, &rollout(1, agent)).units.is_empty());
    }
}

#[test]
fn the_period_of_a_repeated_action_is_found() {
    for period in [2, 3, 4, 12] {
        let rows = rollout(2, |step| match step.number % period {
            0 => markov(step),
            _ => step.last_action,
        });
        let phase = None;
        assert_eq!(
            failure(Check::Other("action_repeat"), &rows).remedy,
            Remedy::FilterRows(RowFilter::Periodic { period, phase })
        );
    }
}

#[test]
fn sticky_actions_are_told_from_clipped_ones() {
    let mut random = stream(3, &[1]);
    let sticky = rollout(3, |step| match random.random_bool(0.25) {
        true => step.last_action,
        false => markov(step),
    });
    let remedy = failure(Check::Other("action_repeat"), &sticky).remedy;
    assert_eq!(remedy, Remedy::FilterRows(RowFilter::Changes));
    let clipped = failures(&rollout(3, |step| markov(step).clamp(-0.5, 0.5)));
    assert!(
        clipped
            .iter()
            .all(|finding| finding.check != Check::Other("action_repeat"))
    );
}

#[test]
fn copies_are_measured_by_the_variance_that_they_add() {
    let thrice = failure(Check::Duplicates, &rollout(4, markov).repeat(3));
    assert_eq!(thrice.statistic, 3.0);
    let mut on_a_grid = rollout(4, markov);
    for value in on_a_grid.as_flattened_mut() {
        *value = 0.5 * value.signum();
    }
    let failed = failures(&on_a_grid);
    assert!(
        failed
            .iter()
            .all(|finding| finding.check != Check::Duplicates)
    );
}

#[test]
fn a_code_is_named_by_its_column_and_value() {
    for (column, code) in [(0, 65535.0), (3, -999.0)] {
        let mut rows = rollout(5, markov);
        rows[7][column] = code;
        rows[2000][column] = code;
        assert_eq!(
            failure(Check::Outliers, &rows).remedy,
            Remedy::FilterRows(RowFilter::Without(vec![(column, code)]))
        );
    }
}

#[test]
fn a_summary_of_the_past_reads_only_earlier_steps_of_its_episode() {
    with_fit(&rollout(6, markov), |context, _| {
        let cases = &context.views[0].cases;
        let mut impulse = vec![0.0; cases.len()];
        impulse[STEPS - 4] = 1.0;
        for (past, wanted) in [
            (Past::Lag(2), [0.0, 1.0, 0.0]),
            (Past::Ewma(2.0), [0.5, 0.25, 0.125]),
        ] {
            let summary = past.of(cases, &impulse);
            assert_eq!(summary[STEPS - 3..STEPS], wanted);
            assert_eq!(summary.iter().sum::<f64>(), wanted.iter().sum::<f64>());
        }
    });
}

#[test]
fn barring_columns_equals_a_regression_without_them() {
    with_fit(&rollout(7, markov), |context, _| {
        let cases = &context.views[0].cases;
        let actions = cases.actions();
        let barred = cases
            .regression(cases.values.clone())
            .residuals(&actions, &[0, 2]);
        let alone = cases.regression(cases.values.select_columns(&[1]));
        assert!((barred - alone.residuals(&actions, &[])).amax() < 1e-6);
        let first = cases.centred(cases.values.select_columns(&[0]));
        let left = alone.residuals(&first, &[]).norm_squared() / first.norm_squared();
        assert!((cases.linear().share_left(0, &[0, 2]) - left).abs() < 1e-6);
    });
}

#[test]
fn the_score_test_holds_its_level_under_noise_that_persists() {
    with_fit(&rollout(8, markov), |context, _| {
        let cases = &context.views[0].cases;
        let mut random = stream(8, &[1]);
        let mut smooth = || {
            let white = Matrix::from_fn(cases.len(), 1, |_, _| normal(&mut random));
            cases.centred(Past::Ewma(10.0).of_each(cases, &white))
        };
        let zs = (0..400).map(|_| z_score(cases, smooth().as_slice(), smooth().as_slice(), 0.0));
        // The bounds are 5% of 400, give or take three standard errors.
        assert!((5..=33).contains(&zs.filter(|z| z.abs() > 1.96).count()));
    });
}

#[test]
fn a_curve_in_one_feature_is_not_called_an_interaction() {
    let cause = |act: fn(&Step) -> f64, seed| {
        let mut findings = failures(&rollout(seed, act)).into_iter();
        findings
            .find(|finding| finding.check == Check::Nonlinearity)
            .unwrap()
            .cause
    };
    for seed in 0..4 {
        let curved = cause(|step| markov(step) + 0.7 * step.x[0].powi(2), seed);
        assert!(curved.contains("a curve in x[0]"), "{curved}");
        let joint = cause(|step| markov(step) + step.x[0] * step.x[2], seed);
        assert!(joint.contains("x[0]") && joint.contains("x[2]"), "{joint}");
    }
}

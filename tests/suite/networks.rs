//! What every network must do: be no worse than a linear policy, and read all of a log.

use policyspace::sim::Random;
use policyspace::{FittedPolicy, Report, Verdict};

use crate::support::*;

const NETWORK: &str = "--policy neural --hidden 16 --backend cpu";

fn are_used(report: &Report) -> Vec<bool> {
    let verdicts = report.units.iter().map(|unit| unit.verdict);
    verdicts.map(|verdict| verdict == Verdict::Used).collect()
}

/// The agent follows a curve in x0, and swerves in the 40 rows in which x1 is set. x2 is noise.
fn with_a_hazard(rows: usize) -> Steps {
    let mut random = Random::new(1);
    let mut x = noise(rows, 3, 0.0, &mut random);
    x.set_column(
        1,
        &column_of(rows, |row| f64::from(row % (rows / 40) == 7)).column(0),
    );
    let actions = column_of(rows, |row| {
        (2.0 * x[(row, 0)]).sin() + 2.0 * x[(row, 1)] + 0.3 * random.normal()
    });
    Steps {
        x,
        actions,
        discrete: false,
        episode_length: Some(50),
    }
}

#[test]
fn a_rare_linear_effect_is_found_however_little_of_the_log_fits_in_memory() {
    let steps = with_a_hazard(60_000);
    let [whole, streamed] =
        ["", "--memory 2M"].map(|memory| steps.run(&format!("{NETWORK} {memory}")));
    for report in [&whole, &streamed] {
        assert_eq!(are_used(report), [true, true, false], "{report}");
        assert!(!warns(report, "rows_dropped"), "{report}");
    }
    assert!((whole.log_likelihood - streamed.log_likelihood).abs() < 0.01 * 60_000.0);
}

#[test]
fn a_policy_with_a_linear_path_is_saved_whole() {
    let report = with_a_hazard(20_000).run(NETWORK);
    assert_eq!(report.weights.outputs.last().unwrap(), "linear 1");
    let folder = tempfile::tempdir().unwrap();
    let (policy, path) = (
        report.fitted_policy().unwrap(),
        folder.path().join("policy.npz"),
    );
    policy.save(&path).unwrap();
    let x = [0.5, 0.0, 0.0, 0.5, 1.0, 0.0];
    let predicted = FittedPolicy::load(path).unwrap().predict(&x).unwrap();
    assert_eq!(predicted, policy.predict(&x).unwrap());
    assert!(
        (predicted[1] - predicted[0] - 2.0).abs() < 0.4,
        "{predicted:?}"
    );
}

#[test]
fn an_action_that_hidden_layers_would_memorise_does_not_drown_the_others() {
    let mut random = Random::new(2);
    let [moving, parked, shake] =
        [(3000, 2), (30, 4), (3000, 1)].map(|(rows, count)| noise(rows, count, 0.0, &mut random));
    let x = Matrix::from_fn(3000, 4, |row, column| match column {
        0 | 1 => moving[(row, column)],
        _ => parked[(row / 100, column - 2)],
    });
    let actions = Matrix::from_fn(3000, 3, |row, column| match column {
        0 => (2.0 * x[(row, 0)]).tanh() + 0.1 * shake[row],
        _ => x[(row, column + 1)] + 0.5 * parked[(row / 100, column + 1)],
    });
    let steps = Steps {
        x,
        actions,
        discrete: false,
        episode_length: Some(100),
    };
    let report = steps.run("--backend cpu");
    assert_eq!(are_used(&report)[..2], [true, false], "{report}");
    // The parked dimensions are left out, and so add no noise to the intervals.
    assert!(report.units[1].effect_high < 0.05, "{report}");
    assert!(!warns(&report, "copied_action"), "{report}");
}

#[test]
fn a_run_goes_back_from_a_network_that_misses_shared_weights() {
    let mut random = Random::new(4);
    // One taste differs from one decision to the next, which bends the mean of the choices.
    let attributes = [(); 5].map(|()| noise(4000, 6, 0.0, &mut random));
    let tastes = noise(4000, 1, 0.0, &mut random);
    let scores = Matrix::from_fn(4000, 6, |row, item| {
        let weak: f64 = attributes[1..4]
            .iter()
            .map(|attribute| attribute[(row, item)])
            .sum();
        (1.5 + 1.5 * tastes[row]) * attributes[0][(row, item)] + 0.15 * weak
    });
    let actions = chosen(&scores, &mut random);
    let names = ["a", "b", "c", "d", "e"];
    let arrays = Vec::from_iter(
        names
            .into_iter()
            .zip(&attributes)
            .chain([("actions", &actions)]),
    );
    let flags = names
        .map(|name| format!("--per-action of_{name}={name}"))
        .join(" ");
    let report = run_arrays(&arrays, &flags).unwrap();
    let json = serde_json::json!(report)["families"].to_string();
    assert!(json.contains("but a network"), "{report}");
    assert_eq!(
        are_used(&report),
        [true, true, true, true, false],
        "{report}"
    );
}

#[test]
fn a_rare_flag_that_only_marks_a_bump_is_not_used() {
    let mut random = Random::new(6);
    let mut x = noise(20_000, 2, 0.0, &mut random);
    x.column_mut(1).fill(0.0);
    let actions = column_of(20_000, |row| {
        let distance = (x[(row, 0)] - 1.0) / 0.012;
        x[(row, 1)] = f64::from(distance.abs() < 1.0);
        x[(row, 0)].sin() + 2.0 * (-distance * distance).exp() + 0.3 * random.normal()
    });
    let steps = Steps {
        x,
        actions,
        discrete: false,
        episode_length: Some(50),
    };
    let report = steps.run(NETWORK);
    assert_eq!(are_used(&report), [true, false], "{report}");
}

#[test]
fn a_run_keeps_the_network_that_clears_a_per_action_decoy() {
    let mut random = Random::new(7);
    let [a, b, blur] = [(); 3].map(|()| noise(30_000, 3, 0.0, &mut random));
    let curve = a.zip_map(&b, |a, b| (2.0 * (a - b)).sin());
    let scores = &a + 0.7 * b.map(|value| value - value * value) + 1.2 * &curve;
    let (actions, decoy) = (chosen(&scores, &mut random), curve + blur);
    let arrays = [("a", &a), ("b", &b), ("c", &decoy), ("actions", &actions)];
    let flags = "--per-action of_a=a --per-action of_b=b --per-action of_c=c --backend cpu";
    let report = run_arrays(&arrays, flags).unwrap();
    assert_eq!(are_used(&report), [true, true, false], "{report}");
}

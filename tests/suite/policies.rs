//! What a fitted policy predicts, and its file.

use policyspace::FittedPolicy;
use policyspace::sim::Random;

use crate::support::*;

fn predicted(policy: &FittedPolicy, x: &Matrix) -> Matrix {
    Matrix::from_row_slice(
        x.nrows(),
        policy.actions().len(),
        &policy.predict(&by_row(x)).unwrap(),
    )
}

/// Further out, a short log of standard normal states has too few rows to show a curve.
fn well_covered(features: usize) -> Matrix {
    Matrix::from_fn(61, features, |row, _| row as f64 / 20.0 - 1.5)
}

fn rms(errors: Matrix) -> f64 {
    errors.norm() / (errors.len() as f64).sqrt()
}

/// It must also survive both kinds of file, and ignore the last feature.
#[track_caller]
fn assert_predicts(policy: &FittedPolicy, x: &Matrix, wanted: &Matrix, tolerance: f64) {
    let got = predicted(policy, x);
    assert!(rms(&got - wanted) < tolerance, "{}", rms(&got - wanted));
    let mut unread = x.clone();
    unread.column_mut(x.ncols() - 1).fill(f64::NAN);
    let folder = tempfile::tempdir().unwrap();
    for name in ["policy.npz", "policy.h5"] {
        let path = folder.path().join(name);
        policy.save(&path).unwrap();
        assert!(rms(predicted(&FittedPolicy::load(&path).unwrap(), &unread) - &got) < 1e-9);
    }
}

#[test]
fn every_family_predicts_the_mean_of_a_continuous_action() {
    type Action = fn(f64, f64) -> f64;
    let cases: [(Action, &str, &str); 8] = [
        (|x, noise| 5.0 + 2.0 * x + noise, "", "gaussian"),
        (|x, noise| x * x + 0.5 * noise, "--basis poly:2", "gaussian"),
        (
            |x, noise| (x + 0.5 * noise).clamp(-1.0, 1.0),
            "--bounds=-1,1",
            "gaussian",
        ),
        (
            |x, noise| 2.5 * f64::from(x + noise > 0.5),
            "--bounds=0,2.5",
            "gaussian",
        ),
        (
            |x, noise| 3.0 + 2.0 * (x + 0.5 * noise).tanh(),
            "--squash tanh --bounds=1,5",
            "gaussian",
        ),
        (
            |x, noise| (1.5 * (2.0 * x).sin() + 0.3 * noise).clamp(-1.0, 1.0),
            "",
            "neural",
        ),
        (
            |x, noise| (2.0 * (2.0 * x).sin() + 0.3 * noise).tanh(),
            "",
            "neural",
        ),
        (
            |x, noise| x.abs() + 0.3 * noise,
            "--policy neural --test lr",
            "neural",
        ),
    ];
    let mut random = Random::new(1);
    let x = features(4000, 2, 0.0, &mut random);
    let some = x.rows(0, 200).into_owned();
    for (action, flags, family) in cases {
        let actions = column_of(4000, |row| action(x[(row, 0)], random.normal()));
        let report = run_arrays(&[("x", &x), ("actions", &actions)], flags).unwrap();
        let mean = |row: usize| {
            (0..4000)
                .map(|_| action(x[(row, 0)], random.normal()))
                .sum::<f64>()
                / 4000.0
        };
        let policy = report.fitted_policy().unwrap();
        assert_eq!(policy.family(), family);
        assert_predicts(policy, &some, &column_of(200, mean), 0.06);
    }
}

#[test]
fn probabilities_come_in_the_order_of_the_actions() {
    let mut random = Random::new(2);
    let x = features(5000, 2, 0.0, &mut random);
    let inner = well_covered(2);
    let shapes: [(Curve, &str); 3] = [
        (|x| x, ""),
        (|x| x, "--reference-action 2"),
        (|x| (2.0 * x).sin(), "--reference-action 1"),
    ];
    for (shape, flags) in shapes {
        let scores_of = |x: &Matrix| {
            Matrix::from_fn(x.nrows(), 3, |row, action| {
                [0.0, 1.5, -1.0][action] * shape(x[(row, 0)])
            })
        };
        let scores = scores_of(&x);
        let report = run_arrays(
            &[("x", &x), ("actions", &chosen(&scores, &mut random))],
            flags,
        )
        .unwrap();
        let wanted = scores_of(&inner).map(f64::exp);
        let wanted = wanted.map_with_location(|row, _, odds| odds / wanted.row(row).sum());
        assert_predicts(report.fitted_policy().unwrap(), &inner, &wanted, 0.03);
    }
}

#[test]
fn a_policy_of_one_twin_does_not_read_the_other() {
    let mut random = Random::new(3);
    let one = noise(2000, 1, 0.0, &mut random);
    let x = Matrix::from_fn(2000, 2, |row, column| one[row] * [1.0, -3.0][column]);
    let actions = &one * 2.0 + noise(2000, 1, 0.0, &mut random);
    let report = run_arrays(&[("x", &x), ("actions", &actions)], "--rule combinatorial").unwrap();
    assert_eq!(report.identified[0], ["x[0]"]);
    assert_predicts(report.fitted_policy().unwrap(), &x, &(one * 2.0), 0.06);
}

#[test]
fn a_policy_chooses_among_what_is_on_offer() {
    let mut random = Random::new(4);
    let prices = noise(4000, 3, 0.0, &mut random);
    let offered = Matrix::from_fn(4000, 3, |_, action| {
        f64::from(action == 1 || random.normal() > 0.0)
    });
    let scores = offered.map(f64::ln) - &prices;
    let arrays = [
        ("prices", &prices),
        ("action_mask", &offered),
        ("actions", &chosen(&scores, &mut random)),
    ];
    let wanted =
        scores.map_with_location(|row, _, score| score.exp() / scores.row(row).map(f64::exp).sum());
    let mask: Vec<bool> = by_row(&offered).iter().map(|&flag| flag == 1.0).collect();
    for flags in ["", "--policy neural"] {
        let report = run_arrays(&arrays, &format!("--per-action price=prices {flags}")).unwrap();
        let policy = report.fitted_policy().unwrap();
        let got = policy.predict_among(&[], &by_row(&prices), &mask).unwrap();
        assert!(
            got.iter()
                .zip(&mask)
                .all(|(p, &is_offered)| (*p > 0.0) == is_offered)
        );
        assert!(rms(Matrix::from_row_slice(4000, 3, &got) - &wanted) < 0.04);
        assert!(policy.predict_among(&[], &[0.0; 3], &[false; 3]).is_err());
    }
}

#[test]
fn imitation_clones_a_deep_agent_within_its_inputs() {
    let folder = tempfile::tempdir().unwrap();
    let mut random = Random::new(5);
    let x = features(3000, 2, 0.0, &mut random);
    let mean = column_of(3000, |row| (2.0 * x[(row, 0)]).sin());
    let [used, decoy] = [0, 1].map(|column| x.columns(column, 1).into_owned());
    let log = table_file(&[
        ("used", &used),
        ("decoy", &decoy),
        ("action", &(&mean + noise(3000, 1, 0.0, &mut random) * 0.2)),
    ]);
    let out = folder.path().join("policy.npz");
    let imitate = |method: &str| {
        json(&[
            "imitate",
            log.path().to_str().unwrap(),
            "--out",
            out.to_str().unwrap(),
            "--method",
            method,
        ])
    };
    assert_eq!(imitate("ml")["policy"], "neural");
    let fit = imitate("identified");
    assert_eq!(fit["units"], serde_json::json!(["used"]));
    let gain = fit["held_out_log_likelihood"].as_f64().unwrap()
        - fit["blind_log_likelihood"].as_f64().unwrap();
    assert!(gain > 0.9, "{gain}");
    let inner = well_covered(2);
    let wanted = column_of(inner.nrows(), |row| (2.0 * inner[(row, 0)]).sin());
    assert_predicts(&FittedPolicy::load(out).unwrap(), &inner, &wanted, 0.04);
}

#[test]
fn files_of_every_version_load() {
    let x = &[1.0, 2.0, -0.5, 3.0];
    // Worked out from each file in numpy.
    let files: [(&str, &[f64], &[f64]); 5] = [
        ("policy_v1.npz", x, &[0.319015, 0.347379, 0.333606]),
        ("policy_v1.h5", x, &[0.648756, 0.036775]),
        ("policy_v2_network.npz", &[-1.5, 0.0], &[1.551538]),
        ("policy_v2_levels.h5", &[3.0], &[2.006137]),
        ("policy_v3_linear_path.npz", &[0.5, 0.0], &[0.863903]),
    ];
    for (name, x, wanted) in files {
        let got = FittedPolicy::load(fixture(name))
            .unwrap()
            .predict(x)
            .unwrap();
        assert!(
            got.iter()
                .zip(wanted)
                .all(|(got, wanted)| (got - wanted).abs() < 1e-5),
            "{name}: {got:?}"
        );
    }
}

#[test]
fn a_damaged_policy_is_refused_or_predicts_numbers() {
    for name in ["d4rl.hdf5", "table.csv", "baselines.npz"] {
        assert!(
            FittedPolicy::load(fixture(name))
                .unwrap_err()
                .to_string()
                .contains("did not write it")
        );
    }
    let whole = FittedPolicy::load(fixture("policy_v2_network.npz"))
        .unwrap()
        .to_json();
    let whole_numbers = whole.char_indices().filter(|&(at, character)| {
        character.is_ascii_digit()
            && ":[,".contains(&whole[at - 1..at])
            && !whole[at + 1..].starts_with('.')
    });
    let (mut loaded, mut refused) = (0, 0);
    for (at, _) in whole_numbers {
        let damaged = format!("{}9{}", &whole[..at], &whole[at..]);
        let Ok(policy) = FittedPolicy::from_json(&damaged) else {
            refused += 1;
            continue;
        };
        loaded += 1;
        let predicted = policy.predict(&vec![0.0; policy.features().len()]).unwrap();
        assert!(!predicted.is_empty() && predicted.iter().all(|value| value.is_finite()));
    }
    // The undamaged text loads, so each refusal is due to its damage.
    assert!(FittedPolicy::from_json(&whole).is_ok());
    assert!(refused > 0, "all {loaded} damaged policies loaded");
}

//! Each clone must maximise its own stated objective, which is written out afresh here.

use std::fs::File;
use std::path::Path;

use policyspace::sim::Random;

use crate::support::*;

const STRENGTH: f64 = 0.1;
/// Penalties act per standard deviation, which only unequal scales can show.
const SCALES: [f64; 3] = [1.0, 10.0, 0.1];

fn agent(outputs: usize, discrete: bool) -> Steps {
    let mut random = Random::new(3);
    let x = features(2000, SCALES.len(), 0.0, &mut random);
    let mut steps = Steps::linear(x, &[1.5, 0.8], outputs, discrete, &mut random);
    steps.x = steps
        .x
        .map_with_location(|_, j, value| (value + 1.0) * SCALES[j]);
    steps
}

fn read_array(path: &Path, name: &str) -> Vec<f64> {
    let mut archive = zip::ZipArchive::new(File::open(path).unwrap()).unwrap();
    let member = archive.by_name(&format!("{name}.npy")).unwrap();
    npyz::NpyFile::new(member).unwrap().into_vec().unwrap()
}

/// (features, then the intercept) × outputs, on the standardised features.
fn clone_with(steps: &Steps, method: &str) -> Matrix {
    let folder = tempfile::tempdir().unwrap();
    let [log, out] = ["log.csv", "policy.npz"].map(|name| folder.path().join(name));
    let line = |row: usize| {
        let [a, b, c] = [0, 1, 2].map(|j| steps.x[(row, j)]);
        format!("{a},{b},{c},{}\n", steps.actions[row])
    };
    let lines: String = (0..steps.x.nrows()).map(line).collect();
    std::fs::write(&log, format!("a,b,c,action\n{lines}")).unwrap();
    let [log_name, out_name] = [&log, &out].map(|path| path.to_str().unwrap());
    let strength = STRENGTH.to_string();
    json(&[
        "imitate",
        log_name,
        "--out",
        out_name,
        "--method",
        method,
        "--strength",
        &strength,
    ]);

    let intercepts = read_array(&out, "intercepts");
    let slopes = Matrix::from_vec(3, intercepts.len(), read_array(&out, "weights"));
    Matrix::from_fn(4, intercepts.len(), |j, output| match j {
        3 => intercepts[output] + (steps.x.row_mean() * slopes.column(output))[0],
        _ => slopes[(j, output)] * steps.x.column(j).variance().sqrt(),
    })
}

fn scores(steps: &Steps, weights: &Matrix) -> Matrix {
    let means = steps.x.row_mean();
    let variances = steps.x.row_variance();
    let standardise = |_, j: usize, value: f64| (value - means[j]) / variances[j].sqrt();
    steps.x.map_with_location(standardise).insert_column(3, 1.0) * weights
}

fn penalty(method: &str, slopes: &Matrix) -> f64 {
    match method {
        "ridge" => STRENGTH * slopes.norm_squared(),
        "lasso" => STRENGTH * slopes.abs().sum(),
        _ => 0.0,
    }
}

fn boltzmann_objective(steps: &Steps, method: &str, weights: &Matrix) -> f64 {
    let mut total = 0.0;
    for (row, &action) in scores(steps, weights).row_iter().zip(&steps.actions) {
        let odds = row.map(f64::exp);
        let p = &odds / odds.sum();
        let entropy = match method {
            "shannon" => -p.dot(&p.map(f64::ln)),
            "tsallis" => 1.0 - p.norm_squared(),
            _ => 0.0,
        };
        total += p[action as usize].ln() + STRENGTH * entropy;
    }
    // The file's weights are centred over the actions, but a lasso's lie about their median.
    let mut slopes = weights.rows(0, 3).into_owned();
    for mut feature in slopes.row_iter_mut().filter(|_| method == "lasso") {
        let median = feature.sum() - feature.min() - feature.max();
        feature.add_scalar_mut(-median);
    }
    total / steps.x.nrows() as f64 - penalty(method, &slopes)
}

fn gaussian_objective(steps: &Steps, method: &str, weights: &Matrix) -> f64 {
    let deviation = steps.actions.variance().sqrt();
    let errors = (&steps.actions - scores(steps, weights)) / deviation;
    let slopes = weights.rows(0, 3) / deviation;
    -0.5 * errors.norm_squared() / errors.len() as f64 - penalty(method, &slopes)
}

/// The most that moving one weight a little gains.
fn best_gain(objective: impl Fn(&Matrix) -> f64, weights: &Matrix) -> f64 {
    let mut best = f64::NEG_INFINITY;
    for index in 0..weights.len() {
        for change in [-0.01, 0.01] {
            let mut moved = weights.clone();
            moved[index] += change;
            best = best.max(objective(&moved));
        }
    }
    best - objective(weights)
}

fn assert_maximised(steps: &Steps, methods: &[&str], objective: fn(&Steps, &str, &Matrix) -> f64) {
    let unpenalised = clone_with(steps, "ml");
    for &method in methods {
        let gain_from =
            |weights: &Matrix| best_gain(|moved| objective(steps, method, moved), weights);
        assert!(gain_from(&clone_with(steps, method)) < 0.0, "{method}");
        assert_eq!(gain_from(&unpenalised) > 0.0, method != "ml", "{method}");
    }
}

#[test]
fn a_boltzmann_clone_maximises_its_penalised_likelihood() {
    let methods = ["ml", "ridge", "lasso", "shannon", "tsallis"];
    assert_maximised(&agent(2, true), &methods, boltzmann_objective);
}

#[test]
fn a_gaussian_clone_maximises_its_penalised_likelihood() {
    let steps = agent(1, false);
    assert_maximised(&steps, &["ml", "ridge", "lasso"], gaussian_objective);
    assert_eq!(clone_with(&steps, "lasso")[(2, 0)], 0.0);
}

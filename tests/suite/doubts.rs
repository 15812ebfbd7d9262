//! What makes an answer doubtful must be seen, and said.

use policyspace::sim::{
    Actions, Agent, Configurable, Episode, Knob, ProbeSettings, Random, Strategy, probe,
};
use policyspace::{Column, Log, Monitor, Report, Result, identify};
use serde_json::json;

use crate::support::*;

/// One used feature. The features and the noise both drift within each episode.
fn drifting(episodes: usize, length: usize, count: usize, seed: u64) -> Steps {
    let mut random = Random::new(seed);
    let rows = episodes * length;
    let x = noise(rows, count, 0.9, &mut random);
    let actions = x.columns(0, 1) + noise(rows, 1, 0.9, &mut random);
    Steps {
        x,
        actions,
        discrete: false,
        episode_length: Some(length),
    }
}

/// As environments that step together write it: each episode's first step, then each one's second.
fn run_interleaved(steps: &Steps, flags: &str) -> Report {
    let length = steps.episode_length.unwrap();
    let episodes = steps.x.nrows() / length;
    let source = |row: usize| row % episodes * length + row / episodes;
    let order: Vec<usize> = (0..steps.x.nrows()).map(source).collect();
    let column = |name: &str, matrix: &Matrix| {
        let by_row = matrix.select_rows(&order).transpose();
        Column::real(name, matrix.ncols(), by_row.as_slice().to_vec()).unwrap()
    };
    let ids: Vec<u32> = order.iter().map(|row| (row / length) as u32).collect();
    let columns = vec![
        column("x", &steps.x),
        column("actions", &steps.actions),
        Column::integer("episodes", 1, ids).unwrap(),
    ];
    let Flags { settings, reading } = parse(flags);
    let log = Log::from_columns(columns, &reading).unwrap();
    identify(&log, &settings, &Monitor::default()).unwrap()
}

fn p_values(report: &Report) -> Vec<f64> {
    report.units.iter().map(|unit| unit.p_value).collect()
}

#[test]
fn dependence_is_seen_when_episodes_interleave() {
    // No run of a thousand rows holds two steps of one episode, and sixteen such runs lie far apart.
    let steps = drifting(1100, 300, 3, 1);
    let interleaved = run_interleaved(&steps, "");
    assert!(interleaved.memory.is_some());
    let plain = run_interleaved(&steps, "--test lr");
    assert!(warns(&plain, "dependent_steps"));
    assert_eq!(interleaved.identified, [["x[0]"]]);
    // The rows are summed in another order.
    let in_order = p_values(&steps.run(""));
    for (got, wanted) in p_values(&interleaved).iter().zip(in_order) {
        assert!((got - wanted).abs() <= 1e-10 * wanted, "{got} for {wanted}");
    }
}

#[test]
fn the_bayesian_rule_discounts_dependent_steps() {
    let false_claims = |flags: &str| {
        let is_wrong = |&seed: &u64| drifting(60, 100, 5, seed).run(flags).identified != [["x0"]];
        (0..20).filter(is_wrong).count()
    };
    assert!(false_claims("--rule bayesian --test lr") >= 10);
    assert!(false_claims("--rule bayesian") <= 1);
}

#[test]
fn the_bayesian_rule_divides_by_the_design_effect() {
    let mut random = Random::new(0);
    let mut steps = drifting(60, 100, 2, 0);
    steps.x = noise(6000, 2, 0.0, &mut random);
    steps.actions = column_of(6000, |row| {
        steps.x[(row, 0)] + steps.x[(row, 1)] * random.normal()
    });
    // With one unit tested, its odds are exp(λ/2D)/√n for the design effect D.
    let report = steps.run("--rule bayesian --policy gaussian --keep x0");
    let design_effect = json!(report)["design_effect"].as_f64().unwrap();
    // Noise in proportion to a normal feature gives E x⁴/(E x²)² = 3.
    assert!((2.0..4.0).contains(&design_effect), "{design_effect}");
    let unit = &report.units[0];
    let odds = (0.5 * unit.statistic / design_effect).exp() / 6000f64.sqrt();
    assert!((unit.inclusion.unwrap() - odds / (1.0 + odds)).abs() < 1e-9);
}

#[test]
fn the_robust_test_reaches_any_level_that_the_log_is_long_enough_for() {
    let flags = "--significance 1e-20 --test robust";
    let report = drifting(200, 100, 3, 2).run(flags);
    assert!(report.test == "robust" && !report.doubtful, "{report}");
    assert_eq!(report.identified, [["x0"]]);
    let short = drifting(3, 50, 3, 2).run(flags);
    assert!(short.doubtful && short.identified[0].is_empty(), "{short}");
}

#[test]
fn a_network_says_that_it_cannot_take_the_robust_test() {
    let steps = drifting(30, 20, 2, 3);
    let report = steps.run("--policy neural --hidden 2 --test robust");
    assert_eq!(report.test, "held_out");
    assert!(warns(&report, "other_test"), "{:?}", report.warnings);
    assert!(!warns(
        &steps.run("--policy neural --hidden 2"),
        "other_test"
    ));
}

#[test]
fn a_fit_that_does_not_converge_says_so_and_gives_only_numbers() {
    let mut random = Random::new(4);
    let x = features(400, 3, 0.0, &mut random);
    let mut steps = Steps::linear(x, &[1.0, 1.0], 1, false, &mut random);
    steps
        .actions
        .apply(|action| *action = action.clamp(-1.0, 1.0));
    for backend in backends() {
        for rule in ["simplified", "combinatorial", "bayesian"] {
            // Under so small a noise, ℓ is too large for any arithmetic to find its peak.
            let report = steps.run(&format!(
                "--bounds=-1,1 --sigma 1e-30 --rule {rule} --backend {backend}"
            ));
            assert!(
                !report.complete && warns(&report, "not_converged"),
                "{report}"
            );
            assert!(report.sentence().ends_with("This answer is incomplete."));
            for unit in &report.units {
                assert!(unit.statistic.is_finite() && (0.0..=1.0).contains(&unit.p_value));
                assert!((0.0..=1.0).contains(&unit.inclusion.unwrap_or(0.0)));
            }
        }
    }
}

/// A greedy agent, beside two features that are always equal.
struct Twins;

impl Configurable for Twins {
    fn features(&self) -> Vec<String> {
        ["seen", "left", "right"].map(String::from).into()
    }

    fn actions(&self) -> Actions {
        Actions::Discrete(2)
    }

    fn knobs(&self) -> Vec<Knob> {
        vec![Knob::new("idle", 0.0, 1.0)]
    }
}

impl Agent for Twins {
    fn retrain(&mut self, _: &[f64], _: u64) -> Result<()> {
        Ok(())
    }

    fn observe(&mut self, _: &[f64], episodes: usize, seed: u64) -> Result<Vec<Episode>> {
        let mut random = Random::new(seed);
        let mut play = || {
            let [seen, twin] = [random.normal(), random.normal()];
            let mut episode = Episode::default();
            episode.push(&[seen, twin, twin], &[f64::from(seen > 0.0)], 0.0);
            episode
        };
        Ok((0..episodes).map(|_| play()).collect())
    }
}

#[test]
fn a_probe_passes_on_each_kind_of_warning_once() {
    let mut settings = ProbeSettings::default();
    settings.strategy = Strategy::Random;
    settings.episodes = 25;
    settings.rounds = 2;
    let found = probe(&Twins, &mut Twins, &[0.0], &settings, &Monitor::default()).unwrap();
    let codes: Vec<&String> = found.warnings.iter().map(|warning| &warning.code).collect();
    assert_eq!(codes, ["few_rows", "collinear", "separation"]);
    let message = &found.warnings[1].message;
    assert!(
        message.starts_with("In round 0: ") && message.contains("left and right"),
        "{message}"
    );
    assert!(
        message.ends_with("a probe lacks those options. Likewise in rounds 1 and 2."),
        "{message}"
    );
}

#[test]
fn a_long_log_of_nothing_but_gaps_is_refused_with_any_basis() {
    let mut steps = drifting(300, 100, 2, 5);
    steps.x.column_mut(1).fill(f64::NAN);
    for flags in ["", "--basis poly:2", "--basis rbf:3", "--squash tanh"] {
        let outcome = steps.try_run(&format!("--drop-missing {flags}"));
        assert_refused(outcome, &["--exclude=x1"]);
    }
}

#[test]
fn a_clone_keeps_the_features_that_no_test_could_judge() {
    let steps = drifting(5, 100, 1, 2);
    let folder = tempfile::tempdir().unwrap();
    let [log, out] = ["log.csv", "policy.npz"].map(|name| folder.path().join(name));
    let line = |row: usize| format!("{},{}\n", steps.x[row], steps.actions[row]);
    let lines: String = (0..steps.x.nrows()).map(line).collect();
    std::fs::write(&log, format!("x,action\n{lines}")).unwrap();
    let mut command = psi(&["imitate", "--significance", "1e-9", "--out"]);
    let answer = json_of(command.args([&out, &log]).arg("--json").output().unwrap());
    assert_eq!(answer["units"], json!(["x"]), "{answer}");
}

#[test]
fn groups_are_shown_as_a_tree_with_their_effects() {
    let mut random = Random::new(3);
    let [quantities, errors, shake] = [3, 12, 1].map(|count| noise(2000, count, 0.0, &mut random));
    let x = Matrix::from_fn(2000, 12, |row, column| {
        quantities[(row, column / 4)] + 1e-3 * errors[(row, column)]
    });
    let actions = column_of(2000, |row| x[(row, 0)] + 2.0 * x[(row, 4)] + shake[row]);
    let report = run_arrays(&[("obs", &x), ("actions", &actions)], "").unwrap();
    let [root] = &report.groups[..] else {
        panic!("{report}")
    };
    let smallest = Vec::from_iter(root.within.iter().map(|group| group.units.clone()));
    assert_eq!(smallest, report.one_of);
    // Without a weight w on a unit normal, the noise's variance grows from 1 to 1 + w².
    for (group, squares) in [
        (root, 5.0_f64),
        (&root.within[0], 1.0),
        (&root.within[1], 4.0),
    ] {
        assert!(
            (group.effect - 0.5 * squares.ln_1p()).abs() < 0.05,
            "{report}"
        );
    }
    let text = report.to_string();
    assert!(
        text.contains("\n├ obs[0:4] ") && text.contains("\n└ obs[4:8] "),
        "{text}"
    );
    assert!(report.to_html().contains("obs[4:8]"));
}

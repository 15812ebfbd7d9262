//! Agents that no linear policy fits: when a run moves on, and what a network then answers.

use policyspace::sim::Random;
use policyspace::{Column, Engine, Log, Monitor, ReadOptions, Report, Settings, Verdict};
use serde_json::json;

use crate::support::{Matrix, Steps, assert_refused, features, noise, parse, warns};

/// Quick to train, and enough for these agents.
const SMALL: &str = "--hidden 16 --backend cpu";

/// `step` is given four independent normals, and returns the features and the action.
fn steps<const F: usize, const A: usize>(
    rows: usize,
    step: impl Fn([f64; 4], &mut Random) -> ([f64; F], [f64; A]),
) -> Steps {
    let mut random = Random::new(3);
    let mut draw = |_| step(std::array::from_fn(|_| random.normal()), &mut random);
    let all: Vec<_> = (0..rows).map(&mut draw).collect();
    Steps {
        x: Matrix::from_fn(rows, F, |row, column| all[row].0[column]),
        actions: Matrix::from_fn(rows, A, |row, column| all[row].1[column]),
        discrete: false,
        episode_length: Some(20),
    }
}

/// x0 and x1 are used, and x2 follows the curve that the agent makes of them.
fn curved(rows: usize) -> Steps {
    steps(rows, |[a, b, c, d], _| {
        let mean = a.abs() + (2.0 * b).tanh();
        ([a, b, mean + 0.5 * c], [mean + 0.3 * d])
    })
}

#[track_caller]
fn assert_network_finds(report: &Report, used: &[&str]) {
    assert!(report.policy == "neural" && !report.doubtful, "{report}");
    assert_eq!(report.identified, [used], "{report}");
}

#[test]
fn a_run_moves_on_from_a_linear_policy_that_a_decoy_would_fool() {
    let log = curved(2000);
    let linear = log.run("--policy gaussian");
    assert!(linear.doubtful && linear.units[2].verdict == Verdict::Unconfirmed);
    let report = log.run(SMALL);
    assert_network_finds(&report, &["x0", "x1"]);
    assert!(
        report
            .to_string()
            .contains("Moved on  from gaussian: the actions follow")
    );
    let families = &json!(report)["families"];
    assert_eq!(
        [&families[0]["family"], &families[1]["family"]],
        ["gaussian", "neural"]
    );
    assert_eq!([&families[0]["kept"], &families[1]["kept"]], [false, true]);
    assert!(
        (report.weights.sigma[0] - 0.3).abs() < 0.05,
        "{:?}",
        report.weights.sigma
    );
}

#[test]
fn options_that_need_a_linear_policy_keep_it() {
    let log = curved(2000);
    for flags in [
        "--test lr",
        "--basis poly:1",
        "--sigma 0.3",
        "--covariance full",
        "--unit parameter",
        "--unit action",
        "--rule combinatorial --search exhaustive",
    ] {
        let report = log.run(flags);
        assert!(
            report.policy == "gaussian" && warns(&report, "poor_fit"),
            "{flags}"
        );
    }
    assert_refused(
        log.try_run("--test lr --layers 3"),
        &["--layers", "--policy neural"],
    );
    assert_refused(log.try_run("--layers 0"), &["--layers", "1 to 8"]);
}

#[test]
fn too_few_rows_for_a_network_make_the_answer_doubtful() {
    let report = curved(800).run("");
    assert!(report.policy == "gaussian" && report.doubtful);
    assert!(report.sentence().contains("Doubtful: "));
    assert_eq!(report.units[2].verdict, Verdict::Unconfirmed, "{report}");
}

#[test]
fn linear_agents_stay_linear() {
    for seed in 0..40 {
        let mut random = Random::new(seed);
        let mut x = features(2000, 6, 0.5, &mut random);
        // An engineered feature is a curve in the others, and is still what the agent reads.
        x.set_column(3, &x.column(0).component_mul(&x.column(1)));
        let log = Steps::linear(x, &[0.5, 0.5, 0.0, 0.1], 2, seed % 2 == 0, &mut random);
        let report = log.run("");
        assert!(report.policy != "neural" && !report.doubtful, "{report}");
    }
}

#[test]
fn a_curve_is_noticed_beneath_residuals_that_persist() {
    for seed in 0..10 {
        let mut random = Random::new(seed);
        let x = noise(900, 4, 0.0, &mut random);
        let mean = Matrix::from_fn(900, 1, |row, _| x[(row, 0)] + x[(row, 1)].powi(2));
        let mut log = Steps::acting(x, mean, false, &mut random);
        log.actions += noise(900, 1, 0.95, &mut random) * 2.0;
        let report = log.run("");
        assert!(report.doubtful && warns(&report, "poor_fit"), "{report}");
    }
}

#[test]
fn a_decoy_that_absorbs_a_slight_bend_is_not_claimed() {
    // The second log's bend is too slight to show in the sample.
    for (rows, bend) in [(12_000, 0.2), (120_000, 0.06)] {
        let log = steps(rows, |[a, b, c, _], _| {
            let rest = (3.0 * a).tanh() - 0.76 * a;
            ([a, rest + 0.2 * b], [a + bend * rest + c])
        });
        let linear = log.run("--policy gaussian");
        assert!(linear.identified == [["x0", "x1"]] && !warns(&linear, "poor_fit"));
        let report = log.run(SMALL);
        assert_network_finds(&report, &["x0"]);
        assert!(report.to_string().contains("x1 may only stand in"));
    }
}

#[test]
fn a_decoy_for_the_square_of_a_feature_with_no_slope_is_not_claimed() {
    for seed in 0..6 {
        let mut random = Random::new(seed);
        let mut x = noise(3000, 12, 0.0, &mut random);
        let square = x.column(9).map(|value| value * value);
        x.set_column(3, &square.map(|value| value + 0.05 * random.normal()));
        let mean = Matrix::from_fn(3000, 1, |row, _| x[(row, 0)] + 0.5 * square[row]);
        let report = Steps::acting(x, mean, false, &mut random).run(SMALL);
        assert!(
            report.policy == "neural" && report.units[0].verdict == Verdict::Used,
            "{report}"
        );
        assert_eq!(report.units[3].verdict, Verdict::NoEvidence, "{report}");
    }
}

#[test]
fn a_feature_that_only_sets_the_spread_is_used() {
    let log = steps(2000, |[a, b, c, d], _| {
        ([a, b, c], [a + (0.5 * b).exp() * d])
    });
    let report = log.run(SMALL);
    assert_network_finds(&report, &["x0", "x1"]);
    assert!(
        report
            .to_string()
            .contains("noise in the actions depends on x1")
    );
}

#[test]
fn an_arm_and_a_gripper_need_no_flags() {
    let log = steps(3000, |[a, b, c, d], random| {
        let clipped = (a * a - 1.0 + 0.3 * random.normal()).clamp(-1.0, 1.0);
        let squashed = (2.0 * b + 0.3 * random.normal()).tanh();
        (
            [a, b, c, b.tanh() + 0.3 * d],
            [clipped, squashed, c.signum()],
        )
    });
    assert_network_finds(&log.run(SMALL), &["x0", "x1", "x2"]);
    let bounded = log.run(&format!("{SMALL} --policy neural --bounds=-1,1"));
    assert_network_finds(&bounded, &["x0", "x1", "x2"]);
}

#[test]
fn deterministic_and_epsilon_greedy_agents_get_their_answer() {
    let decoyed = |[a, b, c, _]: [f64; 4]| [a, b, a * b + 0.3 * c];
    let exact = steps(3000, |draws, _| (decoyed(draws), [draws[0] * draws[1]]));
    assert_network_finds(&exact.run(SMALL), &["x0", "x1"]);
    let mut greedy = steps(3000, |draws @ [a, b, _, d], random| {
        let explores = d > 1.3;
        let score = if explores { random.normal() } else { a * b };
        (decoyed(draws), [f64::from(score > 0.0)])
    });
    greedy.discrete = true;
    assert_network_finds(&greedy.run(SMALL), &["x0", "x1"]);
}

/// x1 and x2 are nearly equal, and one of them is used. The rest of `width` are noise.
fn twinned(width: usize) -> Steps {
    let mut log = steps(2000, |[a, b, c, d], _| {
        ([a, b, b + 1e-3 * c], [a.abs() + b * b + 0.3 * d])
    });
    let spare = noise(2000, width, 0.0, &mut Random::new(9));
    log.x = Matrix::from_fn(2000, width, |row, column| {
        *log.x.get((row, column)).unwrap_or(&spare[(row, column)])
    });
    log
}

#[test]
fn twins_raise_low_power_and_its_advice_finds_them() {
    let log = twinned(4);
    let report = log.run(SMALL);
    assert_network_finds(&report, &["x0"]);
    let warning = report
        .warnings
        .iter()
        .find(|warning| warning.code == "low_power")
        .unwrap();
    let flag = warning
        .message
        .split(' ')
        .find(|word| word.starts_with("--group"))
        .unwrap();
    let flag = flag.trim_end_matches('.').replace('\'', "");
    let grouped = log.run(&format!("{SMALL} {flag}"));
    assert_network_finds(&grouped, &["x0", "together_1"]);
    assert!(!warns(&grouped, "low_power"));
}

#[test]
fn a_network_finds_each_block_of_near_copies_that_holds_an_input() {
    let mut random = Random::new(11);
    let [quantities, errors] = [6, 24].map(|count| noise(4000, count, 0.0, &mut random));
    let x = Matrix::from_fn(4000, 24, |row, column| {
        quantities[(row, column % 6)] + 0.003 * errors[(row, column)]
    });
    let actions = Matrix::from_fn(4000, 1, |row, _| {
        (2.0 * x[(row, 0)]).sin() + x[(row, 1)].abs() + x[(row, 2)] + 0.3 * random.normal()
    });
    let steps = Steps {
        x,
        actions,
        discrete: false,
        episode_length: Some(40),
    };
    let block =
        |first: usize| Vec::from_iter((first..24).step_by(6).map(|column| format!("x{column}")));
    assert_eq!(steps.run(SMALL).one_of, [0, 1, 2].map(block));
}

#[test]
fn a_network_gives_every_set_among_few_units_and_among_many() {
    for units in [4, 20] {
        let report = twinned(units).run(&format!("{SMALL} --rule combinatorial"));
        assert!(
            report.complete && report.identified == [["x0", "x1"], ["x0", "x2"]],
            "{report}"
        );
    }
    let cut_short = twinned(12).run(&format!("{SMALL} --rule combinatorial --max-fits 16"));
    assert!(!cut_short.complete && warns(&cut_short, "incomplete"));
}

#[test]
fn the_bayesian_rule_moves_on_to_a_network_and_shares_its_odds_between_twins() {
    let report = twinned(6).run(&format!("{SMALL} --rule bayesian"));
    let odds = Vec::from_iter(report.units.iter().filter_map(|unit| unit.inclusion));
    assert!(report.policy == "neural" && odds[0] > 0.95, "{report}");
    assert!(
        odds[1..3]
            .iter()
            .all(|inclusion| (0.3..0.7).contains(inclusion)),
        "{report}"
    );
    assert!(
        odds[3..].iter().all(|&inclusion| inclusion < 0.1),
        "{report}"
    );
}

#[test]
fn kept_features_a_least_effect_and_more_layers_apply_to_a_network() {
    let log = curved(2000);
    assert_network_finds(&log.run(&format!("{SMALL} --keep x0 --layers 3")), &["x1"]);
    let effects: Vec<f64> = log
        .run(SMALL)
        .units
        .iter()
        .map(|unit| unit.effect)
        .collect();
    let large = effects[0].max(effects[1]) + 0.1;
    assert_network_finds(&log.run(&format!("{SMALL} --min-effect {large}")), &[]);
    assert_network_finds(
        &log.run(&format!("{SMALL} --min-effect 0.05")),
        &["x0", "x1"],
    );
    let in_sample = log.run(&format!("{SMALL} --policy neural --test lr --layers 2"));
    assert!(in_sample.units[0].df == Some(16) && in_sample.units[0].statistic > 500.0);
}

#[test]
fn the_camera_that_the_agent_reads_is_told_from_one_that_sees_the_same() {
    const ROWS: usize = 4000;
    let mut random = Random::new(5);
    let scene = noise(ROWS, 4, 0.0, &mut random);
    let mut camera = || {
        let embedding = (&scene * noise(4, 48, 0.0, &mut random)).map(f64::tanh);
        embedding + noise(ROWS, 48, 0.0, &mut random) * 0.3
    };
    let [front, wrist] = [camera(), camera()];
    let read = (&front * noise(48, 3, 0.0, &mut random) / 4.0).map(f64::tanh);
    let act = |row: usize| read[(row, 0)] * read[(row, 1)] + read[(row, 2)] + 0.1 * random.normal();
    let actions: Vec<f64> = (0..ROWS).map(act).collect();
    let sensor =
        |name, values: &Matrix| Column::real(name, 48, values.transpose().as_slice().to_vec());
    let columns = [
        sensor("front", &front),
        sensor("wrist", &wrist),
        Column::real("actions", 1, actions),
    ];
    let log =
        Log::from_columns(columns.map(Result::unwrap).into(), &ReadOptions::default()).unwrap();
    let settings = parse(&format!("{SMALL} --unit sensor")).settings;
    let report = policyspace::identify(&log, &settings, &Monitor::default()).unwrap();
    assert_network_finds(&report, &["front"]);
}

fn opened(engine: &Engine) -> (Log, Settings) {
    let log = engine.open(
        &["data/drone.h5"],
        &ReadOptions::default(),
        &Monitor::default(),
    );
    (log.unwrap(), parse(SMALL).settings)
}

#[test]
fn neither_threads_nor_memory_change_what_a_network_says() {
    let answer = |threads| {
        let engine = Engine::with_threads(threads).unwrap();
        let (log, settings) = opened(&engine);
        json!(
            engine
                .identify(&log, &settings, &Monitor::default())
                .unwrap()
                .units
        )
    };
    assert_eq!(answer(1), answer(3));
    // This holds all the rows, and one subset at a time.
    let log = curved(2000);
    let cramped = log.run(&format!("{SMALL} --memory 1M"));
    assert_eq!(json!(cramped.units), json!(log.run(SMALL).units));
}

//! Logs on which a feature predicts the action without being used.

use policyspace::sim::Random;
use policyspace::{Report, Verdict};
use rayon::prelude::*;

use crate::support::*;

const LENGTH: usize = 100;

/// A pole on a cart. `act` gets the step's number, the last action, and what a stabilising controller
/// would do. That reads the pole, x0 and x1, and is blind to the cart, x2 and x3.
fn cart_pole(
    random: &mut Random,
    mut act: impl FnMut(usize, f64, f64, &mut Random) -> f64,
) -> Steps {
    let rows = 20 * LENGTH;
    let (mut x, mut actions) = (Matrix::zeros(rows, 4), Matrix::zeros(rows, 1));
    let (mut state, mut action) = ([0.0; 4], 0.0);
    for row in 0..rows {
        if row % LENGTH == 0 {
            (state, action) = ([0; 4].map(|_| random.uniform(-0.05, 0.05)), 0.0);
        }
        let [angle, spin, position, speed] = state;
        action = act(row % LENGTH, action, 4.0 * angle + 0.7 * spin, random);
        x.row_mut(row).copy_from_slice(&state);
        actions[row] = action;
        state = [
            angle + 0.02 * spin,
            spin + 0.02 * (15.8 * angle.sin() - 14.6 * action * angle.cos()),
            position + 0.02 * speed,
            speed + 0.02 * (9.8 * action - 0.7 * angle),
        ];
    }
    Steps {
        x,
        actions,
        discrete: false,
        episode_length: Some(LENGTH),
    }
}

fn swaying(random: &mut Random) -> Steps {
    let mut sway = 0.0;
    cart_pole(random, |step, _, wanted, random| {
        sway = match step {
            0 => 0.38 * random.normal(),
            _ => 0.85 * sway + 0.2 * random.normal(),
        };
        wanted + sway
    })
}

fn smoothing(random: &mut Random) -> Steps {
    cart_pole(random, |_, last, wanted, random| {
        0.7 * last + 0.3 * (wanted + 0.2 * random.normal())
    })
}

fn repeating(random: &mut Random) -> Steps {
    cart_pole(random, |step, last, wanted, random| match step % 4 {
        0 => wanted + 0.2 * random.normal(),
        _ => last,
    })
}

fn verdicts(report: &Report) -> Vec<Verdict> {
    report.units.iter().map(|unit| unit.verdict).collect()
}

/// Of ten logs, how many call the last feature used, and how many the first.
pub fn decoys_and_finds(make: impl Fn(&mut Random) -> Steps + Sync) -> [usize; 2] {
    let of_seed = |seed: u64| verdicts(&make(&mut Random::new(seed)).run(""));
    let all: Vec<Vec<Verdict>> = (0..10).into_par_iter().map(of_seed).collect();
    [all[0].len() - 1, 0].map(|unit| {
        all.iter()
            .filter(|verdicts| verdicts[unit] == Verdict::Used)
            .count()
    })
}

fn claims_the_cart(report: &Report) -> bool {
    let is_cart = |name: &String| name == "x2" || name == "x3";
    let is_shared = |name: &&String| report.identified.iter().all(|set| set.contains(name));
    report.identified[0].iter().filter(is_shared).any(is_cart)
        || verdicts(report)[2..].contains(&Verdict::Used)
        || report.one_of.iter().any(|group| group.iter().all(is_cart))
}

#[test]
fn memory_fools_the_plain_test_and_no_rule_of_the_default() {
    for make in [swaying, smoothing, repeating] {
        let run = |flags: &str| -> Vec<Report> {
            let of_seed = |seed: u64| make(&mut Random::new(seed)).run(flags);
            (0..12).into_par_iter().map(of_seed).collect()
        };
        let wrong = |all: &[Report]| all.iter().filter(|report| claims_the_cart(report)).count();
        let plain = run("--test lr");
        assert!(wrong(&plain) >= 4 && plain.iter().all(|report| report.memory.is_none()));
        assert!(
            !plain
                .iter()
                .flat_map(verdicts)
                .any(|verdict| verdict == Verdict::Unconfirmed)
        );
        for rule in ["simplified", "combinatorial", "bayesian"] {
            let all = run(&format!("--rule {rule}"));
            assert!(wrong(&all) <= 1, "{rule}: {}", wrong(&all));
            let poles = all.iter().flat_map(|report| &report.units[..2]);
            let found = poles.filter(|unit| unit.verdict == Verdict::Used).count();
            assert!(found >= 17, "{rule}: {found} of 24");
        }
    }
}

#[test]
fn a_markov_agent_keeps_its_exact_ratio() {
    for seed in 0..10 {
        let steps = cart_pole(&mut Random::new(seed), |_, _, wanted, random| {
            wanted + 0.2 * random.normal()
        });
        let report = steps.run("");
        assert!(report.memory.is_none() && !report.doubtful, "{report}");
        assert_eq!(statistics(&report), statistics(&steps.run("--test lr")));
        assert_eq!(verdicts(&report)[..2], [Verdict::Used; 2]);
    }
}

#[test]
fn the_report_says_what_the_agent_remembers() {
    let report = smoothing(&mut Random::new(0)).run("");
    let memory = report.memory.as_ref().unwrap();
    assert_eq!((report.rows, memory.rows, memory.actions), (2000, 1960, 2));
    assert!(report.sentence().contains("Its own last 2 actions explain"));
    let check = report.checks.iter().find(|check| check.name == "memory");
    assert!(check.is_some_and(|check| !check.passed && check.remedy.is_some()));
    // The clone still reads the log's own columns.
    assert!(report.fitted_policy().unwrap().predict(&[0.0; 4]).is_ok());
}

#[test]
fn advice_names_only_the_columns_of_the_log() {
    let mut steps = swaying(&mut Random::new(0));
    steps.x.set_column(3, &steps.x.column(0).into_owned());
    let report = steps.run("");
    assert!(report.memory.is_some() && warns(&report, "collinear"));
    let names_a_lag = |message: &str| message.contains("[t-");
    assert!(
        !report
            .warnings
            .iter()
            .any(|warning| names_a_lag(&warning.message))
    );
}

#[test]
fn checkpoints_that_are_mixed_by_episode_keep_the_level() {
    let of_seed = |seed: u64| {
        let mut policy = (0.0, 0.0);
        let steps = cart_pole(&mut Random::new(seed), |step, _, wanted, random| {
            if step == 0 {
                policy = (random.uniform(0.7, 1.3), random.uniform(-0.08, 0.08));
            }
            policy.0 * wanted + policy.1 + 0.2 * random.normal()
        });
        ["--test lr", ""].map(|flags| usize::from(claims_the_cart(&steps.run(flags))))
    };
    let wrong: Vec<[usize; 2]> = (0..60).into_par_iter().map(of_seed).collect();
    let [plain, default] = [0, 1].map(|test| wrong.iter().map(|both| both[test]).sum::<usize>());
    assert!(plain >= 15 && default <= 2, "{plain} and {default}");
}

#[test]
fn every_keeps_the_steps_that_the_default_finds() {
    let steps = repeating(&mut Random::new(1));
    let (found, told) = (steps.run(""), steps.run("--every 4"));
    assert!(found.sentence().contains("It decides every 4th step"));
    assert_eq!((found.rows, told.rows), (2000, 500));
    let kept: Vec<usize> = (0..2000).step_by(4).collect();
    let by_hand = Steps {
        x: steps.x.select_rows(&kept),
        actions: steps.actions.select_rows(&kept),
        episode_length: Some(LENGTH / 4),
        ..steps.clone()
    };
    for flags in ["", "--lags 1"] {
        let told = steps.run(&format!("--every 4 {flags}"));
        assert_statistics(&statistics(&told), &statistics(&by_hand.run(flags)), 1.0);
    }
    assert_statistics(&statistics(&found), &statistics(&told), 1.0);
    assert_refused(steps.try_run("--every 0"), &["--every"]);
}

#[test]
fn a_decoy_for_a_curve_is_unconfirmed_on_a_log_too_short_for_a_network() {
    let mut random = Random::new(4);
    let mut x = noise(600, 3, 0.0, &mut random);
    let curve = x.column(0).map(|value| value * value);
    x.set_column(1, &(&curve + 0.5 * x.column(1)));
    let scores = column_of(600, |row| curve[row] + x[(row, 2)]);
    let steps = Steps::acting(x, scores, false, &mut random);
    assert_eq!(steps.run("--test lr").units[1].verdict, Verdict::Used);
    for rule in ["simplified", "combinatorial", "bayesian"] {
        let report = steps.run(&format!("--rule {rule}"));
        assert_eq!(
            verdicts(&report)[1..],
            [Verdict::Unconfirmed, Verdict::Used]
        );
        assert!(report.doubtful && report.identified == [["x2"]], "{report}");
        assert!(report.units[1].reason.as_ref().unwrap().contains("curve"));
    }
}

#[test]
fn a_curve_singles_out_none_of_the_features_that_determine_each_other() {
    let mut random = Random::new(6);
    let mut x = noise(600, 3, 0.0, &mut random);
    x.set_column(2, &(x.column(0) + x.column(1)));
    let scores = column_of(600, |row| 3.0 * (2.0 * x[(row, 0)]).cos());
    let report = Steps::acting(x, scores, false, &mut random).run("");
    assert_eq!(verdicts(&report), [Verdict::Redundant; 3]);
    assert!(report.doubtful, "{report}");
}

#[test]
fn an_alarm_near_the_threshold_of_a_rule_is_not_used() {
    let [decoys, finds] = decoys_and_finds(|random| {
        let mut x = noise(800, 3, 0.0, random);
        let actions = column_of(800, |row| match random.uniform(0.0, 1.0) {
            lapse if lapse < 0.1 => (30.0 * lapse).floor(),
            _ if x[(row, 0)] > 0.5 => 0.0,
            _ => 1.0 + f64::from(x[(row, 1)] > 0.0),
        });
        for mut row in x.row_iter_mut() {
            row[2] = f64::from(row[0] > 0.4) + 0.3 * row[2];
        }
        Steps {
            x,
            actions,
            discrete: true,
            episode_length: None,
        }
    });
    assert!(decoys == 0 && finds >= 9, "{decoys} and {finds}");
}

#[test]
#[ignore = "a long error-rate run; see benches/error_rates.sh"]
fn a_return_that_rises_as_exploration_is_annealed_is_not_used() {
    let [decoys, finds] = decoys_and_finds(|random| {
        let epsilon = |row: usize| 0.9 - 0.85 * row as f64 / 3200.0;
        let mut x = noise(3200, 3, 0.0, random);
        let actions = column_of(3200, |row| match random.uniform(0.0, 1.0) < epsilon(row) {
            true => f64::from(random.normal() > 0.0),
            false => f64::from(x[(row, 0)] + 0.5 * x[(row, 1)] > 0.0),
        });
        (0..3200).for_each(|row| x[(row, 2)] = 0.1 * x[(row, 2)] - epsilon(row));
        Steps {
            x,
            actions,
            discrete: true,
            episode_length: Some(80),
        }
    });
    assert!(decoys == 0 && finds >= 9, "{decoys} and {finds}");
}

#[test]
fn a_feature_that_jumps_at_unmarked_resets_is_not_used() {
    let [decoys, finds] = decoys_and_finds(|random| {
        let (mut x, mut actions) = (noise(3000, 2, 0.9, random), Matrix::zeros(3000, 1));
        let (mut flow, mut warmth) = (0.0, 0.0);
        for row in 0..3000 {
            if row % LENGTH == 0 {
                flow = random.normal();
                warmth = flow + 0.3 * random.normal();
            }
            flow = 0.75 * flow - 0.25 * x[(row, 0)] + 0.1 * random.normal();
            (x[(row, 1)], actions[row]) = (warmth, flow);
            warmth = 0.5 * warmth + 0.5 * flow + 0.1 * random.normal();
        }
        Steps {
            x,
            actions,
            discrete: false,
            episode_length: None,
        }
    });
    assert!(decoys <= 1 && finds >= 9, "{decoys} and {finds}");
}

#[test]
fn a_linear_agent_on_radial_basis_functions_keeps_its_claims() {
    let mut random = Random::new(7);
    let places = column_of(4000, |_| random.uniform(0.0, 7.0));
    let x = Matrix::from_fn(4000, 8, |row, centre| {
        (-0.2 * (places[row] - centre as f64).powi(2)).exp()
    });
    let actions = column_of(4000, |row| {
        x[(row, 1)] - x[(row, 5)] + 1e-3 * random.normal()
    });
    let steps = Steps {
        x,
        actions,
        discrete: false,
        episode_length: None,
    };
    assert_eq!(steps.run("").identified, [["x1", "x5"]]);
}

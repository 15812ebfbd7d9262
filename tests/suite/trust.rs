//! Ordinary logs on which the plain likelihood ratio errs, and what the default says of them.

use policyspace::sim::Random;
use policyspace::{Report, Verdict};
use rayon::prelude::*;
use statrs::distribution::{ContinuousCDF, FisherSnedecor};

use crate::support::*;

const LOGS: u64 = 120;
/// At a significance of 0.05, about three standard errors above it.
const MAX_FALSE: usize = 13;

fn amounts(x: Matrix, actions: Matrix) -> Steps {
    Steps {
        x,
        actions,
        discrete: false,
        episode_length: None,
    }
}

/// x0 is used, and no other feature. The plain test must err in at least `fooled` of the logs.
#[track_caller]
fn assert_valid(fooled: usize, flags: &str, make: impl Fn(&mut Random) -> Steps + Sync) {
    let run = |options: &str| -> Vec<Report> {
        let flags = format!("--significance 0.05 --backend cpu {flags} {options}");
        let of_seed = |seed: u64| make(&mut Random::new(seed)).run(&flags);
        (0..LOGS).into_par_iter().map(of_seed).collect()
    };
    let count = |all: &[Report], holds: &dyn Fn(&Report) -> bool| {
        all.iter().filter(|report| holds(report)).count()
    };
    let is_wrong = |report: &Report| {
        let in_every_set = |name: &&String| report.identified.iter().all(|set| set.contains(name));
        let mut claimed = report.identified.iter().flatten().filter(in_every_set);
        claimed.any(|name| name != "x0") || !report.one_of.is_empty()
    };
    let plain = count(&run("--test lr"), &is_wrong);
    assert!(plain >= fooled, "the plain test erred in only {plain}");
    for options in ["", "--rule combinatorial"] {
        let all = run(options);
        let wrong = count(&all, &is_wrong);
        assert!(wrong <= MAX_FALSE, "{wrong} false claims with {options:?}");
        let found = count(&all, &|report| report.units[0].verdict == Verdict::Used);
        assert!(found >= 110, "{found} found with {options:?}");
    }
}

fn shared_noise(random: &mut Random) -> Steps {
    let x = noise(500, 6, 0.0, random);
    let shared = noise(500, 1, 0.0, random);
    let actions = Matrix::from_fn(500, 5, |row, _| {
        0.4 * x[(row, 0)] + shared[row] + 0.3 * random.normal()
    });
    amounts(x, actions)
}

#[test]
fn noise_that_dimensions_share_is_allowed_for() {
    assert_valid(25, "", shared_noise);
    assert_valid(25, "--bounds=-1.5,1.5", shared_noise);
    assert_eq!(shared_noise(&mut Random::new(0)).run("").test, "lr");
}

#[test]
fn noise_that_depends_on_the_state_is_allowed_for() {
    assert_valid(25, "", |random| {
        let mut x = noise(800, 3, 0.0, random);
        for mut row in x.row_iter_mut() {
            row[1] = f64::from(row[0] + 0.5 * row[1] > 1.6);
        }
        let act = |row, _| 1.5 * x[(row, 0)] + (0.8 * x[(row, 0)]).exp() * random.normal();
        amounts(x.clone(), Matrix::from_fn(800, 1, act))
    });
}

/// x1 is fixed within each episode, and has this `effect`.
fn with_a_setting(episodes: usize, effect: f64, random: &mut Random) -> Steps {
    let length = 840 / episodes;
    let [settings, biases] = [0; 2].map(|_| noise(episodes, 1, 0.0, random));
    let mut x = noise(840, 2, 0.0, random);
    (0..840).for_each(|row| x[(row, 1)] = settings[row / length]);
    let mean = |row, _| x[(row, 0)] + effect * x[(row, 1)] + 0.25 * biases[row / length];
    Steps {
        episode_length: Some(length),
        ..Steps::acting(x.clone(), Matrix::from_fn(840, 1, mean), false, random)
    }
}

#[test]
fn a_setting_that_is_fixed_within_episodes_is_judged_on_them() {
    for episodes in [4, 20] {
        assert_valid(20, "", |random| with_a_setting(episodes, 0.0, random));
    }
    let enough = with_a_setting(20, 1.0, &mut Random::new(1)).run("");
    assert!(
        enough.identified == [["x0", "x1"]] && !enough.doubtful,
        "{enough}"
    );
    for flags in ["", "--policy neural --hidden 8"] {
        let few = with_a_setting(4, 1.0, &mut Random::new(1)).run(flags);
        assert!(few.doubtful && few.sufficient.is_none(), "{few}");
        assert!(few.sentence().starts_with("The agent uses x0. "), "{few}");
        assert!(
            few.to_string()
                .contains("evidence on x1 comes from only 4 episodes"),
            "{few}"
        );
    }
}

#[test]
fn a_setting_that_is_read_with_jitter_leans_on_the_episodes_too() {
    let jittered = |effect: f64, random: &mut Random| {
        let mut steps = with_a_setting(6, effect, random);
        let jitter = 0.3 * noise(840, 1, 0.0, random);
        steps.x.set_column(1, &(steps.x.column(1) + &jitter));
        steps.actions += effect * jitter;
        steps
    };
    assert_valid(20, "", |random| jittered(0.0, random));
}

#[test]
fn an_untestable_unit_leaves_the_others_to_every_rule() {
    let few = with_a_setting(4, 3.0, &mut Random::new(1));
    for rule in ["combinatorial", "bayesian"] {
        let report = few.run(&format!("--rule {rule}"));
        assert!(report.doubtful && report.identified == [["x0"]], "{report}");
    }
    let units = few.run("--rule bayesian").units;
    assert!(units[0].inclusion > Some(0.99) && units[1].inclusion == Some(0.5));
}

#[test]
fn a_level_for_each_episode_cannot_be_tested() {
    let mut steps = with_a_setting(20, 2.0, &mut Random::new(1));
    (0..840).for_each(|row| steps.x[(row, 1)] = (row / 42) as f64);
    let report = steps.run("--categorical x1");
    assert!(report.doubtful && report.sufficient.is_none(), "{report}");
}

#[test]
fn a_category_of_rare_levels_is_allowed_for() {
    assert_valid(25, "--categorical x1", |random| {
        let mut x = noise(400, 2, 0.0, random);
        (0..400).for_each(|row| x[(row, 1)] = random.uniform(0.0, 4.8).exp().floor());
        Steps::linear(x, &[0.8], 1, true, random)
    });
}

#[test]
#[ignore = "a long error-rate run; see benches/error_rates.sh"]
fn few_rows_for_each_weight_are_allowed_for() {
    assert_valid(18, "", |random| {
        Steps::linear(noise(60, 20, 0.0, random), &[1.5], 1, false, random)
    });
}

#[test]
#[ignore = "a long error-rate run; see benches/error_rates.sh"]
fn few_discrete_actions_for_each_weight_are_allowed_for() {
    assert_valid(18, "", |random| {
        Steps::linear(noise(120, 20, 0.0, random), &[1.5], 1, true, random)
    });
}

#[test]
fn one_continuous_action_gets_the_p_value_of_students_t() {
    let mut random = Random::new(2);
    let x = noise(40, 10, 0.0, &mut random);
    let report = Steps::linear(x, &[1.0, 0.5], 1, false, &mut random).run("");
    let exact = FisherSnedecor::new(1.0, 29.0).unwrap();
    for unit in &report.units[..2] {
        let f = 29.0 * (unit.statistic / 40.0).exp_m1();
        assert!(
            (unit.log10_p - exact.sf(f).log10()).abs() < 0.03,
            "{report}"
        );
    }
}

#[test]
fn a_policy_that_changes_along_the_log_makes_the_answer_doubtful() {
    let changing = |seed: u64, learned: fn(f64) -> f64, tracking: f64| {
        let mut random = Random::new(seed);
        let mut x = noise(2000, 2, 0.0, &mut random);
        (0..2000).for_each(|row| x[(row, 1)] += tracking * row as f64 / 2000.0);
        let mean = Matrix::from_fn(2000, 1, |row, _| x[(row, 0)] + learned(row as f64 / 2000.0));
        Steps::acting(x, mean, seed.is_multiple_of(2), &mut random)
    };
    for seed in 0..6 {
        let sudden = changing(seed, |when| 3.0 * f64::from(when > 0.3) - 1.5, 0.0);
        let tracked = changing(seed, |when| 2.0 * when - 1.0, 20.0);
        for report in [sudden.run(""), tracked.run("")] {
            assert!(warns(&report, "changing_policy"), "{report}");
            assert!(
                report.doubtful && report.to_string().contains("he policy "),
                "{report}"
            );
        }
        let network = sudden.run("--policy neural --hidden 4");
        assert!(network.doubtful && warns(&network, "changing_policy"));
        // A feature that drifts may be used all the same.
        let mut steady = changing(seed, |_| 0.0, 3.0);
        steady = Steps::linear(steady.x, &[1.0, 0.7], 1, false, &mut Random::new(seed + 9));
        let report = steady.run("");
        assert!(
            report.identified == [["x0", "x1"]] && !report.doubtful,
            "{report}"
        );
    }
}

#[test]
fn rows_that_were_never_filled_give_the_answer_without_them() {
    for discrete in [false, true] {
        let mut random = Random::new(3);
        let x = noise(600, 3, 0.0, &mut random).add_scalar(2.0);
        let mut clean = Steps::linear(x, &[0.5], 1, discrete, &mut random);
        clean.episode_length = Some(30);
        let wanted = statistics(&clean.run(""));
        let spread_out = |rows: usize, source: &dyn Fn(usize) -> Option<usize>, length| {
            let place = |values: &Matrix| {
                let entry = |row, column| source(row).map_or(0.0, |from| values[(from, column)]);
                Matrix::from_fn(rows, values.ncols(), entry)
            };
            Steps {
                x: place(&clean.x),
                actions: place(&clean.actions),
                discrete,
                episode_length: Some(length),
            }
        };
        let unfilled = spread_out(9000, &|row| (row < 600).then_some(row), 30);
        let padded = spread_out(
            800,
            &|row| (row % 40 < 30).then(|| row / 40 * 30 + row % 40),
            40,
        );
        for report in [unfilled.run(""), padded.run("")] {
            assert!(
                report.rows == 600 && report.episodes == Some(20),
                "{report}"
            );
            assert!(
                report
                    .warnings
                    .iter()
                    .any(|warning| warning.message.contains("all zero"))
            );
            assert_statistics(&statistics(&report), &wanted, 1.0);
        }
    }
}

#[test]
fn real_steps_of_zeros_are_kept() {
    // Flags and a choice, sorted so that the zeros come last.
    let x = Matrix::from_fn(400, 2, |row, column| {
        f64::from(row / [200, 100][column] % 2 == 0)
    });
    let actions = Matrix::from_fn(400, 1, |row, _| f64::from(row % 100 < 40));
    assert_eq!(amounts(x, actions).run("--test lr").rows, 400);
}

#[test]
fn rows_are_never_left_out_for_their_action() {
    let mut random = Random::new(8);
    let sizes = noise(3000, 2, 0.0, &mut random).abs();
    let coins = noise(3000, 1, 0.0, &mut random).map(|value| f64::from(value > 0.0));
    let at_rest = |is_resting: fn(usize) -> bool, actions: Matrix| Steps {
        x: sizes.map_with_location(|row, _, size| if is_resting(row) { 0.0 } else { size }),
        actions,
        discrete: true,
        episode_length: Some(20),
    };
    let at_each_start = at_rest(|row| row % 20 < 3, coins.clone()).run("");
    assert!(at_each_start.rows == 3000 && at_each_start.identified[0].is_empty());
    let sorted = coins.map_with_location(|row, _, coin| {
        if row < 2000 {
            coin
        } else {
            f64::from(row < 2500)
        }
    });
    let at_the_end = at_rest(|row| row >= 2000, sorted).run("");
    assert!(at_the_end.rows == 2000 && at_the_end.identified[0].is_empty());
}

#[test]
fn padding_is_seen_late_in_a_log() {
    let mut random = Random::new(9);
    let x = noise(9000, 2, 0.0, &mut random).add_scalar(2.0);
    let mut steps = Steps::linear(x, &[0.5], 1, false, &mut random);
    steps.episode_length = Some(100);
    for row in (8000..8900).filter(|row| row % 100 >= 90) {
        steps.x.fill_row(row, 0.0);
        steps.actions.fill_row(row, 0.0);
    }
    assert_eq!(steps.run("").rows, 9000 - 90);
}

#[test]
fn a_repeating_id_marks_episodes_or_is_asked_about() {
    let mut random = Random::new(4);
    let [x, actions] = [0; 2].map(|_| noise(300, 1, 0.0, &mut random));
    let run = |name: &str, id: fn(usize) -> usize, flags: &str| {
        let ids = Matrix::from_fn(300, 1, |row, _| id(row) as f64);
        run_table(&[(name, &ids), ("x", &x), ("action", &actions)], flags)
    };
    let episodes = |name, id, flags| run(name, id, flags).unwrap().episodes;
    assert_eq!(episodes("id", |row| row, ""), None);
    assert_eq!(episodes("id", |row| row * 7 % 299, ""), None);
    assert_eq!(episodes("ID", |row| row / 10, ""), Some(30));
    assert_refused(run("id", |row| row % 30, ""), &["--episodes=id"]);
    for (name, flags) in [
        ("id", "--episodes=id"),
        ("Respondent_ID", ""),
        ("user_id", ""),
    ] {
        assert_eq!(episodes(name, |row| row % 30, flags), Some(30));
    }
    assert_eq!(episodes("id", |row| row % 30, "--exclude=id"), None);
}

/// x0 and x1 are nearly equal, as are x3 and x4. x0, x2 and x3 are used.
fn twins(random: &mut Random) -> Matrix {
    let mut x = noise(2000, 9, 0.0, random);
    for first in [0, 3] {
        x.set_column(first + 1, &(x.column(first) + 0.002 * x.column(first + 1)));
    }
    x
}

#[test]
fn twins_are_named_as_groups_of_which_one_is_needed() {
    for (seed, flags) in ["", "", "--test lr", "--test robust", "--test robust"]
        .iter()
        .enumerate()
    {
        let mut random = Random::new(seed as u64);
        let sizes = [1.0, 0.0, 0.6, 1.0];
        let report =
            Steps::linear(twins(&mut random), &sizes, 2, seed % 2 == 0, &mut random).run(flags);
        assert_eq!(report.sufficient, Some(false));
        assert_eq!(
            report.sentence(),
            "The agent uses x2, and at least one of x0, x1, and at least one of x3, x4."
        );
    }
    let mut random = Random::new(7);
    let report = Steps::linear(twins(&mut random), &[0.0, 0.0, 1.0], 1, false, &mut random).run("");
    assert!(report.sufficient == Some(true) && report.one_of.is_empty());
}

#[test]
fn a_table_of_agents_marks_the_twins() {
    let mut random = Random::new(7);
    let steps = Steps::linear(twins(&mut random), &[1.0, 0.0, 0.6], 1, false, &mut random);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("twins.csv");
    let line = |row: usize| {
        let [a, b, c] = [0, 1, 2].map(|column| steps.x[(row, column)]);
        format!("{},{a},{b},{c},{}\n", row % 2, steps.actions[row])
    };
    std::fs::write(
        &path,
        "who,a,b,c,action\n".to_owned() + &(0..2000).map(line).collect::<String>(),
    )
    .unwrap();
    let output = psi(&["identify", path.to_str().unwrap(), "--by", "who"])
        .output()
        .unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert_eq!(printed.matches(") ○").count(), 4, "{printed}");
    assert!(
        printed.contains("hide each other are also needed for every agent"),
        "{printed}"
    );
}

#[test]
fn an_action_that_copies_a_feature_is_named() {
    let x = noise(500, 3, 0.9, &mut Random::new(5));
    let copied = amounts(x.clone(), x.columns(1, 1).into_owned()).run("");
    let warning = copied
        .warnings
        .iter()
        .find(|warning| warning.code == "copied_action");
    assert!(warning.unwrap().message.contains("x1"));
    let controlled = amounts(x.clone(), x.columns(1, 1) * -2.0).run("");
    assert!(!warns(&controlled, "copied_action"));
}

#[test]
fn a_gripper_beside_a_clipped_amount_gets_a_probit() {
    let mut random = Random::new(6);
    let x = noise(800, 3, 0.0, &mut random);
    let actions = Matrix::from_fn(800, 2, |row, dimension| {
        let latent = x[(row, dimension)] + random.normal();
        [latent.clamp(-1.0, 1.0), latent.signum()][dimension]
    });
    let report = amounts(x, actions).run("--bounds=-1,1");
    assert!(
        report.complete && report.identified == [["x0", "x1"]],
        "{report}"
    );
    let slope = report.weights.values[1][1] / report.weights.sigma[1];
    assert!((slope - 1.0).abs() < 0.2, "{slope}");
}

//! Each policy family and option, on agents with known answers.

use policyspace::Verdict;
use policyspace::sim::Random;

use crate::reference;
use crate::support::*;

fn agent(rows: usize, count: usize, outputs: usize, discrete: bool) -> Steps {
    let mut random = Random::new(3);
    Steps::linear(
        features(rows, count, 0.0, &mut random),
        &[0.8, 0.0, 0.8],
        outputs,
        discrete,
        &mut random,
    )
}

fn on_each_backend(steps: &Steps, flags: &str, check: impl Fn(&policyspace::Report) -> bool) {
    let reports: Vec<_> = backends()
        .iter()
        .map(|backend| steps.run(&format!("--backend {backend} {flags}")))
        .collect();
    for report in &reports {
        assert!(check(report), "{report}{:?}", report.warnings);
        assert_statistics(
            &statistics(report),
            &statistics(&reports[0]),
            if warns(report, "separation") {
                10.0
            } else {
                1.0
            },
        );
    }
}

#[test]
fn backends_agree_beyond_one_binding() {
    for discrete in [true, false] {
        on_each_backend(&agent(2_200_000, 16, 1, discrete), "", |report| {
            report.identified == [["x0", "x2"]]
        });
    }
}

#[test]
fn wide_policies_work_and_wider_ones_are_refused() {
    // Testing only a few features keeps a software adapter quick; the kernels are just as wide.
    let kept = (8..512)
        .map(|j| format!("x{j}"))
        .collect::<Vec<_>>()
        .join(",");
    let has_both = |report: &policyspace::Report| {
        report.complete
            && [0, 2]
                .iter()
                .all(|&unit| report.units[unit].verdict == Verdict::Used)
    };
    on_each_backend(
        &agent(6000, 512, 3, true),
        &format!("--keep {kept}"),
        has_both,
    );
    on_each_backend(&agent(4000, 16, 63, true), "", has_both);
    assert_refused(
        agent(100, 40, 1, true).try_run("--rule combinatorial --search exhaustive"),
        &["2^40", "pruned"],
    );
    assert_refused(
        agent(100, 40, 1, false).try_run("--basis poly:3"),
        &["12340 terms"],
    );
    assert_refused(
        agent(200, 11, 1, false)
            .try_run("--policy neural --rule combinatorial --search exhaustive"),
        &["10 units"],
    );
}

#[test]
fn repeated_states_count_as_often_as_they_occur() {
    let mut random = Random::new(1);
    let steps = Steps::linear(
        features(5000, 4, 0.0, &mut random).map(|value| f64::from(value > 0.3)),
        &[1.0, 0.0, 0.5],
        2,
        true,
        &mut random,
    );
    assert_statistics(
        &statistics(&steps.run("")),
        &reference::drop_one(&steps),
        1.0,
    );
    on_each_backend(&steps, "", |report| report.rows == 5000);
}

#[test]
fn an_empty_cell_and_a_dominant_action_give_finite_answers() {
    let mut steps = agent(3000, 3, 2, true);
    (0..3000)
        .for_each(|row| steps.x[(row, 1)] = f64::from(row % 100 == 0 && steps.actions[row] != 2.0));
    assert_statistics(
        &statistics(&steps.run("")),
        &reference::drop_one(&steps),
        10.0,
    );
    on_each_backend(&steps, "", |report| {
        report
            .warnings
            .iter()
            .any(|warning| warning.code == "separation" && warning.message.contains("along x1,"))
    });
    let mut steps = agent(3000, 3, 2, true);
    steps
        .actions
        .iter_mut()
        .skip(12)
        .for_each(|action| *action = 1.0);
    assert_statistics(
        &statistics(&steps.run("")),
        &reference::drop_one(&steps),
        1.0,
    );
}

#[test]
fn dummies_that_sum_to_one_are_redundant_alone_and_tested_by_rank_together() {
    let mut random = Random::new(1);
    let x = Matrix::from_fn(900, 5, |row, j| {
        if j < 3 {
            f64::from(row % 3 == j)
        } else if j == 3 {
            7.0
        } else {
            random.normal()
        }
    });
    let steps = Steps::linear(x, &[2.0], 1, true, &mut random);
    let verdicts = [
        Verdict::Redundant,
        Verdict::Redundant,
        Verdict::Redundant,
        Verdict::Constant,
        Verdict::NoEvidence,
    ];
    on_each_backend(&steps, "", |report| {
        report.units.iter().map(|unit| unit.verdict).eq(verdicts) && warns(report, "collinear")
    });
    on_each_backend(&steps, "--group kind=x0,x1,x2", |report| {
        report.units[0].df == Some(2) && report.identified == [["kind"]]
    });
    assert_eq!(
        steps.run("--rule combinatorial").identified,
        [vec!["x0"], vec!["x1", "x2"]]
    );
}

#[test]
fn labels_are_the_actions_that_occur_and_whole_numbers_can_be_amounts() {
    let steps = agent(800, 3, 2, true);
    let gapped = Steps {
        actions: steps.actions.map(|action| [0.0, 2.0, 3.0][action as usize]),
        ..steps.clone()
    };
    assert_statistics(
        &statistics(&gapped.run("")),
        &reference::drop_one(&steps),
        1.0,
    );
    assert_eq!(gapped.run("").units[0].df, Some(2));
    assert_eq!(
        gapped
            .run("--unit action --reference-action 2")
            .units
            .iter()
            .map(|unit| &unit.name)
            .collect::<Vec<_>>(),
        ["0", "3"]
    );
    assert_statistics(
        &statistics(&gapped.run("--policy gaussian")),
        &reference::drop_one(&Steps {
            discrete: false,
            ..gapped.clone()
        }),
        1.0,
    );
    assert_refused(
        Steps {
            actions: steps.actions.map(|_| 4.0),
            ..steps
        }
        .try_run(""),
        &["same action (4)"],
    );
}

#[test]
fn tiny_noise_on_nearly_dependent_features_keeps_its_accuracy() {
    let mut random = Random::new(1);
    let mut x = features(4000, 4, 0.0, &mut random);
    x.set_column(1, &(x.column(0) + x.column(1) * 1e-4));
    let actions = Matrix::from_fn(4000, 1, |row, _| {
        1e4 * (x[(row, 1)] - x[(row, 0)]) + 1e-4 * random.normal()
    });
    let steps = Steps {
        x,
        actions,
        discrete: false,
        episode_length: None,
    };
    assert_statistics(
        &statistics(&steps.run("")),
        &reference::drop_one(&steps),
        1.0,
    );
    on_each_backend(&steps, "", |report| report.identified == [["x0", "x1"]]);
}

#[test]
fn a_noiseless_controller_is_identified_and_a_constant_dimension_set_aside() {
    let mut steps = agent(500, 4, 2, false);
    steps.actions = Matrix::from_fn(500, 2, |row, a| {
        if a == 0 {
            steps.x[(row, 1)] - steps.x[(row, 3)]
        } else {
            0.5
        }
    });
    for flags in ["", "--covariance full", "--bounds=-1,1"] {
        on_each_backend(&steps, flags, |report| {
            report.identified == [["x1", "x3"]]
                && warns(report, "deterministic")
                && report.units[1].df == Some(1)
        });
    }
}

#[test]
fn corrections_and_least_effects_move_the_threshold() {
    let steps = agent(2000, 4, 1, false);
    let (weak, p) = (
        steps.run("").units[1].clone(),
        |report: policyspace::Report| report.units[1].verdict == Verdict::Used,
    );
    // Holm tests the third-smallest of four p-values at half the significance at most, and Bonferroni at a quarter.
    let smallest = steps.run("").units[3].p_value.min(weak.p_value);
    let significance = (2.2 * smallest).min(0.99);
    assert!(
        steps
            .run(&format!("--significance {significance} --correction holm"))
            .identified[0]
            .len()
            > steps
                .run(&format!("--significance {significance}"))
                .identified[0]
                .len()
    );
    assert!(
        p(steps.run(&format!(
            "--significance {} --correction none",
            weak.p_value * 1.01
        ))) && !p(steps.run(&format!(
            "--significance {} --correction none",
            weak.p_value * 0.99
        )))
    );
    assert_eq!(steps.run("--min-effect 0.05").identified, [["x0", "x2"]]);
    assert!(steps.run("--min-effect 0.5").identified[0].is_empty());
}

#[test]
fn clipping_misleads_until_the_bounds_are_given() {
    let mut random = Random::new(1);
    let mut x = features(6000, 3, 0.0, &mut random);
    x.set_column(1, &x.column(0).map(|value| value.powi(3) + random.normal()));
    let mut steps = Steps::linear(x, &[2.0], 2, false, &mut random);
    let unclipped = steps.clone();
    steps
        .actions
        .apply(|action| *action = action.clamp(-1.5, 1.5));
    on_each_backend(&steps, "--policy gaussian", |report| {
        report.units[1].verdict == Verdict::Unconfirmed && warns(report, "clipped_actions")
    });
    on_each_backend(&steps, "--bounds=-1.5,1.5", |report| {
        report.identified == [["x0"]] && report.warnings.is_empty()
    });
    let too_wide = steps
        .run("--policy gaussian --bounds=-1.501,1.501")
        .warnings;
    assert!(too_wide.iter().any(
        |warning| warning.code == "clipped_actions" && warning.message.contains("-1.5 to 1.5")
    ));
    let shifted = Steps {
        actions: steps.actions.add_scalar(1e6),
        ..steps.clone()
    }
    .run("--bounds=999998.5,1000001.5");
    assert_statistics(
        &statistics(&shifted),
        &statistics(&steps.run("--bounds=-1.5,1.5")),
        10.0,
    );
    // Actions logged beyond the bounds count as clipped, with a warning.
    let beyond = unclipped.run("--bounds=-1.5,1.5");
    assert!(warns(&beyond, "clipped_actions"));
    assert_statistics(
        &statistics(&beyond),
        &statistics(&steps.run("--bounds=-1.5,1.5")),
        1.0,
    );
    // With one row at a bound, the censored fit must all but equal least squares.
    let unclipped = agent(6000, 3, 2, false);
    let barely = statistics(&unclipped.run(&format!(
        "--bounds=-100,{} --sigma 1",
        unclipped.actions.max()
    )));
    assert!(
        barely
            .iter()
            .zip(statistics(&unclipped.run("--sigma 1")))
            .all(|(got, wanted)| (got - wanted).abs() < 0.3 + 1e-3 * wanted)
    );
}

#[test]
fn squashed_actions_map_back_even_at_the_bounds() {
    let latent = agent(2000, 3, 1, false);
    let squashed = |gain: f64| Steps {
        actions: latent
            .actions
            .map(|action| f64::from((1.0 + 2.0 * (gain * action).tanh()) as f32)),
        ..latent.clone()
    };
    assert_statistics(
        &statistics(&squashed(0.5).run("--bounds=-1,3 --squash tanh")),
        &statistics(&latent.run("")),
        1.0,
    );
    assert_eq!(squashed(5.0).actions.max(), 3.0);
    on_each_backend(&squashed(5.0), "--bounds=-1,3 --squash tanh", |report| {
        report.identified == [["x0", "x2"]] && report.log_likelihood.is_finite()
    });
    assert_refused(
        squashed(5.0).try_run("--squash tanh"),
        &["outside the bounds"],
    );
}

#[test]
fn squashed_actions_may_be_rounded() {
    let mut random = Random::new(1);
    let mut x = features(5000, 2, 0.0, &mut random);
    x.set_column(
        1,
        &x.column(0)
            .map(|value| (2.0 * value).tanh() + 0.1 * random.normal()),
    );
    let latent = Steps::linear(x, &[3.0], 1, false, &mut random);
    for steps_per_unit in [100.0, 1000.0, 2048.0] {
        let actions = latent
            .actions
            .map(|action| (action.tanh() * steps_per_unit).round() / steps_per_unit);
        let report = Steps {
            actions,
            ..latent.clone()
        }
        .run("--squash tanh");
        assert!(
            report.identified == [["x0"]] && report.warnings.is_empty(),
            "{report}"
        );
    }
}

fn nonlinear(discrete: bool, rows: usize) -> Steps {
    let mut random = Random::new(1);
    let x = features(rows, 4, 0.0, &mut random);
    let scores = Matrix::from_fn(rows, 1, |row, _| 2.0 * x[(row, 0)] * x[(row, 2)]);
    Steps::acting(x, scores, discrete, &mut random)
}

#[test]
fn a_missing_shape_is_noticed_and_a_basis_supplies_it() {
    for discrete in [true, false] {
        let steps = nonlinear(discrete, 4000);
        on_each_backend(&steps, "--test lr", |report| {
            report
                .warnings
                .iter()
                .any(|warning| warning.code == "poor_fit" && warning.message.contains("x0 and x2"))
        });
        for flags in ["", "--rule combinatorial", "--rule bayesian", "--memory 1M"] {
            on_each_backend(&steps, &format!("--basis poly:2 {flags}"), |report| {
                report.identified == [["x0", "x2"]] && !warns(report, "poor_fit")
            });
        }
    }
    let mut steps = agent(3000, 3, 1, false);
    steps.actions = Steps::acting(
        steps.x.clone(),
        steps.x.columns(1, 1).map(|value| (3.0 * value).cos()),
        false,
        &mut Random::new(2),
    )
    .actions;
    on_each_backend(&steps, "--basis rbf:8", |report| {
        report.identified == [["x1"]] && report.units[1].df == Some(9)
    });
}

#[test]
fn networks_find_a_product() {
    for (discrete, backend) in [(true, "cpu"), (false, backends()[backends().len() - 1])] {
        let report = nonlinear(discrete, 3000)
            .run(&format!("--policy neural --hidden 6 --backend {backend}"));
        assert!(
            report.complete && report.test == "held_out" && report.units[0].df.is_none(),
            "{report}"
        );
        assert_eq!(report.identified, [["x0", "x2"]]);
    }
    assert_eq!(
        nonlinear(false, 3000)
            .run("--policy neural --hidden 6 --rule combinatorial")
            .identified,
        [["x0", "x2"]]
    );
    let in_sample = nonlinear(false, 3000).run("--policy neural --hidden 6 --test lr");
    assert!(in_sample.units[0].df == Some(6) && in_sample.units[0].statistic > 1000.0);
}

#[test]
fn a_code_for_no_reading_is_pointed_out() {
    let mut steps = agent(1000, 3, 1, true);
    steps.x[(500, 0)] = 99_999.0;
    assert!(
        steps
            .run("")
            .warnings
            .iter()
            .any(|warning| warning.code == "outlier" && warning.message.contains("x0"))
    );
    steps.x[(500, 0)] = f32::MAX.into();
    assert_refused(steps.try_run(""), &["x0", "3.4028", "--drop-missing"]);
    let amounts = agent(1000, 3, 1, false);
    assert_refused(
        Steps {
            actions: amounts
                .actions
                .map(|action| ((30.0 * action).round() * 89.0).rem_euclid(211.0)),
            discrete: true,
            ..amounts
        }
        .try_run(""),
        &["--policy gaussian"],
    );
}

#[test]
fn a_log_whose_features_are_all_constant_claims_nothing() {
    for (count, discrete) in [(1, true), (17, false), (49, true), (49, false)] {
        let report = Steps::linear(
            Matrix::repeat(300, count, 2.0),
            &[],
            2,
            discrete,
            &mut Random::new(0),
        )
        .run("");
        assert!(
            report
                .units
                .iter()
                .all(|unit| unit.verdict == Verdict::Constant),
            "{report}"
        );
    }
}

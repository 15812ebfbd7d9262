//! False claims over many seeded logs. Each limit is about three standard errors above its level.

use policyspace::Report;
use policyspace::sim::Random;
use rayon::prelude::*;

use crate::support::*;

fn reports(count: u64, run: impl Fn(u64, &mut Random) -> Report + Sync) -> Vec<Report> {
    (0..count)
        .into_par_iter()
        .map(|seed| run(seed, &mut Random::new(seed)))
        .collect()
}

fn count(reports: &[Report], holds: impl Fn(&Report) -> bool) -> usize {
    reports.iter().filter(|report| holds(report)).count()
}

fn claims_more_than(report: &Report, used: &[&str]) -> bool {
    report
        .identified
        .iter()
        .flatten()
        .any(|name| !used.contains(&name.as_str()))
}

#[test]
fn linear_agents_get_few_false_claims_and_no_false_alarms() {
    let all = reports(600, |seed, random| {
        let steps = Steps::linear(
            features(1000, 6, 0.9, random),
            &[0.7, 0.0, 0.7],
            2,
            seed % 2 == 0,
            random,
        );
        Steps {
            episode_length: Some(50),
            ..steps
        }
        .run(
            [
                "--significance 0.05",
                "--significance 0.05 --correction holm",
                "--significance 0.05 --rule combinatorial",
            ][seed as usize % 3],
        )
    });
    assert!(count(&all, |report| claims_more_than(report, &["x0", "x2"])) <= 46);
    assert!(count(&all, |report| report.identified == [["x0", "x2"]]) >= 554);
    // At most 2% of clean logs lose a claim to a rival, and few of those claims are real.
    let is_alarmed = |report: &Report| report.test != "lr" || !report.warnings.is_empty();
    assert!(count(&all, is_alarmed) <= 12);
    let loses = |report: &Report| is_alarmed(report) && report.identified != [["x0", "x2"]];
    assert!(count(&all, loses) <= 3, "{}", count(&all, loses));
}

/// An agent swayed by something smooth that the log lacks.
fn swayed(random: &mut Random, discrete: bool, episodes: usize) -> Steps {
    let stack = |pieces: Vec<Matrix>| {
        Matrix::from_fn(100 * episodes, pieces[0].ncols(), |row, j| {
            pieces[row / 100][(row % 100, j)]
        })
    };
    let x = stack(
        (0..episodes)
            .map(|_| features(100, 4, 0.95, random))
            .collect(),
    );
    let scores = stack((0..episodes).map(|_| noise(100, 2, 0.95, random)).collect())
        .map_with_location(|row, _, sway| 1.5 * (sway + x[(row, 0)]));
    Steps {
        episode_length: Some(100),
        ..Steps::acting(x, scores, discrete, random)
    }
}

#[test]
fn dependent_steps_fool_the_likelihood_ratio_and_not_the_default() {
    let with = |flags: &'static str, marked: bool| {
        reports(100, |seed, random| {
            Steps {
                episode_length: marked.then_some(100),
                ..swayed(random, seed % 2 == 0, 40)
            }
            .run(&format!("--significance 0.05 {flags}"))
        })
    };
    let plain = with("--test lr", true);
    assert!(
        count(&plain, |report| claims_more_than(report, &["x0"])) > 60
            && count(&plain, |report| warns(report, "dependent_steps")) == 100
    );
    for safe in [
        with("", true),
        with("", false),
        with("--rule combinatorial", true),
    ] {
        assert_eq!(count(&safe, |report| report.memory.is_some()), 100);
        assert!(count(&safe, |report| claims_more_than(report, &["x0"])) <= 12);
        assert!(
            count(&safe, |report| report
                .identified
                .iter()
                .all(|set| set.contains(&"x0".into())))
                >= 95
        );
    }
}

#[test]
fn the_robust_test_agrees_across_backends_and_when_streaming() {
    for (discrete, flags) in [
        (true, ""),
        (false, "--unit action"),
        (false, "--bounds=-3,3"),
        (false, "--bounds=-3,3 --sigma 2"),
    ] {
        let steps = swayed(&mut Random::new(1), discrete, 24);
        let flags = format!("--test robust {flags}");
        let wanted = steps.run(&flags);
        assert!(
            wanted.test == "robust" && wanted.units[0].p_value < 1e-3,
            "{wanted}"
        );
        for backend in backends() {
            let report = steps.run(&format!("{flags} --backend {backend} --memory 1M"));
            assert!(
                report
                    .units
                    .iter()
                    .zip(&wanted.units)
                    .all(|(got, wanted)| (got.log10_p - wanted.log10_p).abs() < 0.03),
                "{report}{wanted}"
            );
        }
    }
}

#[test]
fn three_short_episodes_of_dependent_steps_keep_the_level() {
    let all = reports(100, |_, random| {
        swayed(random, false, 3).run("--significance 0.05")
    });
    let wrong = count(&all, |report| claims_more_than(report, &["x0"]));
    assert!(wrong <= 12, "{wrong}");
}

#[test]
fn dependence_is_noticed_wherever_the_complete_rows_lie() {
    let short = swayed(&mut Random::new(3), false, 8);
    let placed = |values: &Matrix| {
        Matrix::from_fn(30_000, values.ncols(), |row, j| {
            *values.get((row.wrapping_sub(1100), j)).unwrap_or(&f64::NAN)
        })
    };
    let report = Steps {
        x: placed(&short.x),
        actions: placed(&short.actions),
        ..short
    }
    .run("--drop-missing");
    assert!(report.rows == 800 && report.memory.is_some(), "{report}");
}

/// An agent whose noise walks it about, in a few episodes that each have many fixed features. It uses none.
#[test]
fn features_fixed_within_a_few_episodes_are_not_claimed_without_a_warning() {
    let all = reports(100, |_, random| {
        let (actions, goals) = (noise(1500, 1, 0.0, random), noise(30, 20, 0.0, random));
        let mut x = Matrix::from_fn(1500, 21, |row, j| goals[(row / 50, j % 20)]);
        for row in 0..1500 {
            x[(row, 20)] = if row % 50 == 0 {
                10.0 * x[(row, 0)]
            } else {
                x[(row - 1, 20)] + actions[row - 1]
            };
        }
        Steps {
            x,
            actions,
            discrete: false,
            episode_length: Some(50),
        }
        .run("--test lr")
    });
    let claims = count(&all, |report| claims_more_than(report, &[]));
    assert!(claims > 10 && count(&all, |report| warns(report, "few_rows")) + 3 >= claims);
}

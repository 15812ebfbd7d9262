//! What must hold on every log.

use policyspace::sim::Random;
use proptest::prelude::*;
use statrs::distribution::{ChiSquared, ContinuousCDF};

use crate::reference;
use crate::support::*;

/// Weak and strong signals, with a copy, a sum or a constant among the features.
fn awkward(seed: u64, rows: usize, count: usize, outputs: usize, discrete: bool) -> Steps {
    let mut random = Random::new(seed);
    let mut x = features(rows, count, 0.0, &mut random);
    let tied = match seed % 5 {
        0 => x.column(0) * -3.0,
        1 => x.column(0) + x.column(1),
        2 => (x.column(0) * 0.0).add_scalar(2.5),
        3 => x.column(0) + x.column(count - 1) * 0.1,
        _ => x.column(count - 1).into_owned(),
    };
    x.set_column(count - 1, &tied);
    let sizes: Vec<f64> = (0..count)
        .map(|_| {
            [0.0, 0.0, 3.0, 6.0, 15.0][random.uniform(0.0, 5.0) as usize] / (rows as f64).sqrt()
        })
        .collect();
    Steps::linear(x, &sizes, outputs, discrete, &mut random)
}

/// Each new shape compiles its kernels, so only a share of the cases goes to the GPU as well.
fn backends_for(seed: u64) -> &'static [&'static str] {
    if seed.is_multiple_of(7) {
        backends()
    } else {
        &["cpu"]
    }
}

fn names(mask: usize, count: usize) -> Vec<String> {
    (0..count)
        .filter(|j| mask >> j & 1 == 1)
        .map(|j| format!("x{j}"))
        .collect()
}

proptest! {
    #![proptest_config(config(28))]

    #[test]
    fn every_backend_matches_the_reference(seed: u64, rows in 150..700usize, count in 3..7usize, outputs in 1..4usize, discrete: bool, intercept: bool, unit in 0..3usize) {
        let steps = awkward(seed, rows, count, outputs, discrete);
        let free = |dropped: usize, j: usize, a: usize| [j, a, j * outputs + a][unit] != dropped;
        let wanted: Vec<(f64, usize)> = (0..[count, outputs, count * outputs][unit]).map(|dropped| reference::test(&steps, intercept, |j, a| free(dropped, j, a))).collect();
        let log_likelihood = reference::fit(&steps, &vec![(0..count).collect(); outputs], intercept).0;
        for backend in backends_for(seed) {
            let report = steps.run(&format!("--backend {backend} --unit {} {}", ["feature", "action", "parameter"][unit], if intercept { "" } else { "--no-intercept" }));
            assert_statistics(&statistics(&report), &wanted.iter().map(|test| test.0).collect::<Vec<_>>(), 1.0);
            assert!(report.units.iter().zip(&wanted).all(|(unit, test)| unit.df == Some(test.1)));
            assert!((report.log_likelihood - log_likelihood).abs() <= 0.05 + 1e-6 * log_likelihood.abs());
        }
    }

    #[test]
    fn greedy_agents_match_the_reference(seed: u64, rows in 60..500usize, outputs in 1..3usize, sharpness in prop_oneof![Just(10.0), Just(100.0), Just(1e6)]) {
        let mut random = Random::new(seed);
        let x = features(rows, 4, 0.0, &mut random);
        let scores = Matrix::from_fn(rows, outputs, |row, a| sharpness * x[(row, 2 * a)]);
        let steps = Steps::acting(x, scores, true, &mut random);
        let wanted = reference::drop_one(&steps);
        for backend in backends_for(seed) {
            let report = steps.run(&format!("--backend {backend}"));
            assert!(report.complete && (sharpness < 1e6 || warns(&report, "separation")));
            assert_statistics(&statistics(&report), &wanted, if warns(&report, "separation") { 10.0 } else { 1.0 });
        }
    }

    #[test]
    fn row_order_scale_and_block_size_change_nothing(seed: u64, discrete: bool, exponent in -120..120i32) {
        let steps = awkward(seed, 2600, 5, 2, discrete);
        let wanted = statistics(&steps.run(""));
        let order: Vec<usize> = (0..2600).map(|row| row * 1009 % 2600).collect();
        let shuffled = Steps { x: steps.x.select_rows(&order), actions: steps.actions.select_rows(&order), ..steps.clone() };
        let scaled = Steps { x: steps.x.map_with_location(|_, j, value| (value + 1e4) * 10f64.powi(exponent * (j as i32 - 2))), ..steps.clone() };
        for backend in backends_for(seed) {
            for (changed, flags) in [(&shuffled, ""), (&scaled, ""), (&steps, "--memory 1M")] {
                assert_statistics(&statistics(&changed.run(&format!("--backend {backend} {flags}"))), &wanted, 1.0);
            }
        }
    }

    #[test]
    fn dropping_more_never_lowers_the_statistic(seed: u64, discrete: bool) {
        let report = awkward(seed, 400, 6, 2, discrete).run("--group a=x0 --group b=x0,x3 --group c=x0,x3,x5 --group d=x0,x1,x3,x5");
        let nested = &report.units[..4];
        assert!(nested.windows(2).all(|pair| pair[0].statistic <= pair[1].statistic + 0.01 && pair[0].df <= pair[1].df), "{report}");
    }

    #[test]
    fn both_set_rules_match_their_definitions(seed: u64, discrete: bool) {
        let (steps, count) = (awkward(seed, 300, 5, 2, discrete), 5);
        let tests: Vec<(f64, usize)> = (0..1 << count).map(|mask| reference::test(&steps, true, |j, _| mask >> j & 1 == 1)).collect();
        let members = |mask: usize| (0..count).filter(move |j| mask >> j & 1 == 1);
        let rejected = |mask: usize| tests[mask].1 > 0 && ChiSquared::new(tests[mask].1 as f64).unwrap().sf(tests[mask].0) < 0.01 / 32.0;
        let mut wanted: Vec<Vec<String>> = (0..1 << count).filter(|&mask| !rejected(mask) && members(mask).all(|j| rejected(mask ^ 1 << j))).map(|mask| names(mask, count)).collect();
        wanted.sort();
        let weight = |mask: usize| {
            let (adds_rank, ways) = (members(mask).all(|j| tests[mask ^ 1 << j].1 > tests[mask].1), [1.0, 5.0, 10.0, 10.0, 5.0, 1.0][mask.count_ones() as usize]);
            f64::from(adds_rank) * (0.5 * (tests[mask].1 as f64 * 300f64.ln() - tests[mask].0)).exp() / ways
        };
        let total: f64 = (0..1 << count).map(weight).sum();
        for backend in backends_for(seed) {
            let mut found = steps.run(&format!("--backend {backend} --test lr --rule combinatorial --search exhaustive")).identified;
            found.sort();
            assert_eq!(found, wanted);
            for (j, unit) in steps.run(&format!("--backend {backend} --test lr --rule bayesian")).units.iter().enumerate() {
                let inclusion = (0..1 << count).filter(|mask| mask >> j & 1 == 1).map(weight).sum::<f64>() / total;
                assert!((unit.inclusion.unwrap() - inclusion).abs() < 5e-3, "{unit:?} against {inclusion}");
            }
        }
    }
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn pruning_returns_the_exhaustive_sets(
        seed: u64, count in 5..10usize, outputs in 1..3usize, discrete: bool,
        correction in prop::sample::select(vec!["", "--correction none", "--correction none --significance 0.4", "--min-effect 0.01"]),
        units in prop::sample::select(vec!["", "", "--group a=x0,x1 --group b=x1,x2 --group c=x2,x4", "--group a=x0 --group b=x0,x3", "--basis poly:2 --features x0,x1,x2,x4", "--unit parameter --features x0,x1,x4"]),
    ) {
        let steps = awkward(seed, 300, count, outputs, discrete);
        let search = |search: &str| steps.run(&format!("--rule combinatorial --search {search} {correction} {units}"));
        let (pruned, exhaustive) = (search("pruned"), search("exhaustive"));
        assert!(pruned.complete && exhaustive.complete && exhaustive.subsets_fitted == 1 << exhaustive.units.len());
        assert_eq!(pruned.identified, exhaustive.identified);
    }

    /// Many faint features leave much to prove above each answer, which is done by blocks.
    #[test]
    fn pruning_by_blocks_returns_the_exhaustive_sets(seed: u64, outputs in 1..5usize, faint in 0.0..0.09f64) {
        let mut random = Random::new(seed);
        let sizes: Vec<f64> = (0..13).map(|j| if j == 0 { 1.0 } else { faint }).collect();
        let steps = Steps::linear(features(400, 13, 0.0, &mut random), &sizes, outputs, false, &mut random);
        let search = |search: &str| steps.run(&format!("--rule combinatorial --search {search}")).identified;
        assert_eq!(search("pruned"), search("exhaustive"));
    }
}

#[test]
fn sweeping_a_million_gaussian_subsets_agrees_with_pruning() {
    for (seed, outputs, flags) in [
        (0, 1, ""),
        (1, 3, "--covariance full"),
        (3, 2, "--sigma 1"),
        (4, 2, "--group a=x2,x3"),
    ] {
        let steps = awkward(seed, 500, 21, outputs, false);
        let pruned = steps.run(&format!("--rule combinatorial {flags}"));
        for backend in backends() {
            let swept = steps.run(&format!(
                "--rule combinatorial --search exhaustive --backend {backend} {flags}"
            ));
            assert!(pruned.complete && swept.subsets_fitted >= 1 << 20);
            assert_eq!(swept.identified, pruned.identified);
        }
    }
}

#[test]
fn clear_signals_among_128_features_take_few_fits() {
    for (discrete, outputs, every) in [
        (false, 1, 2),
        (false, 4, 2),
        (true, 1, 2),
        (false, 1, 32),
        (true, 1, 32),
        (false, 4, 32),
        (true, 2, 32),
    ] {
        let mut random = Random::new(2);
        let sizes: Vec<f64> = (0..128)
            .map(|j| f64::from(j % every == 0) * if discrete && every == 2 { 0.35 } else { 0.7 })
            .collect();
        let steps = Steps::linear(
            features(if discrete { 60_000 } else { 4000 }, 128, 0.0, &mut random),
            &sizes,
            outputs,
            discrete,
            &mut random,
        );
        let report = steps.run("--rule combinatorial --max-fits 2000");
        assert!(report.complete, "{outputs} outputs, every {every}");
        assert_eq!(
            report.identified,
            [(0..128)
                .step_by(every)
                .map(|j| format!("x{j}"))
                .collect::<Vec<_>>()]
        );
    }
}

#[test]
fn a_search_cut_short_reports_only_proven_sets() {
    let steps = awkward(5, 300, 12, 1, false);
    let whole = steps.run("--rule combinatorial --correction none");
    let mut proven = 0;
    for (search, most) in [
        ("pruned", whole.subsets_fitted - 1),
        ("pruned", 14),
        ("exhaustive", 3000),
    ] {
        let part = steps.run(&format!(
            "--rule combinatorial --correction none --search {search} --max-fits {most}"
        ));
        assert!(!part.complete && warns(&part, "incomplete") && part.subsets_fitted <= most);
        assert!(
            part.identified
                .iter()
                .all(|set| whole.identified.contains(set))
        );
        proven += part.identified.len();
    }
    assert!(proven > 0);
}

#[test]
fn the_bayesian_bound_covers_the_mass_left_out() {
    for (seed, most) in [(0, 100_000), (1, 100_000), (3, 60), (4, 200)] {
        let steps = awkward(seed, 2000, 14, 2, false);
        let (exact, pruned) = (
            steps.run("--rule bayesian --search exhaustive"),
            steps.run(&format!("--rule bayesian --max-fits {most}")),
        );
        let bound = serde_json::json!(pruned)["posterior"]["mass_left_out"]
            .as_f64()
            .unwrap();
        assert!(
            pruned.subsets_fitted < 1 << 13
                && (most < 1000
                    || (pruned.complete && bound <= 1e-4 && pruned.identified == exact.identified))
        );
        assert!(
            exact
                .units
                .iter()
                .zip(&pruned.units)
                .all(
                    |(exact, pruned)| (exact.inclusion.unwrap() - pruned.inclusion.unwrap()).abs()
                        <= bound + 1e-9
                )
        );
    }
}

/// In these logs a subset takes its first steps on a sample, which misses the rare flag.
#[test]
fn statistics_of_a_long_log_are_those_of_exact_fits() {
    for (seed, size) in [(0, 0.3), (1, 1.0), (2, 3.0)] {
        let mut random = Random::new(seed);
        let mut x = features(60_000, 5, 0.9, &mut random);
        x.set_column(
            1,
            &column_of(60_000, |row| f64::from(row % 1999 == 0)).column(0),
        );
        let steps = Steps::linear(x, &[size, 1.0, size, 0.02], 2, true, &mut random);
        let got = statistics(&steps.run("--policy boltzmann --test lr"));
        let fit = |dropped: Option<usize>| {
            let x = dropped.map_or(steps.x.clone(), |column| {
                steps.x.clone().remove_column(column)
            });
            let actions = steps.actions.clone();
            Steps {
                x,
                actions,
                ..steps
            }
            .run("--policy boltzmann --test lr")
            .log_likelihood
        };
        let full = fit(None);
        for (unit, got) in got.into_iter().enumerate() {
            let wanted = 2.0 * (full - fit(Some(unit)));
            assert!(
                (got - wanted).abs() < 0.05 + 1e-4 * wanted,
                "{got} for {wanted}"
            );
        }
    }
}

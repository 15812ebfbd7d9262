//! Rows that each stand for a number of steps.

use policyspace::Verdict;
use policyspace::sim::Random;
use proptest::prelude::*;

use crate::support::*;

proptest! {
    #![proptest_config(config(3))]

    #[test]
    fn a_row_counts_as_its_copies_would(seed: u64) {
        let mut random = Random::new(seed);
        let x = features(300, 3, 0.0, &mut random);
        let counts = column_of(300, |_| random.uniform(0.0, 5.0).floor());
        let copies: Vec<usize> = (0..300).flat_map(|row| std::iter::repeat_n(row, counts[row] as usize)).collect();
        for (discrete, flags) in [(true, ""), (false, ""), (false, "--covariance full"), (false, "--bounds=-1,1")] {
            let actions = Steps::linear(x.clone(), &[0.7], 2, discrete, &mut random).actions;
            let [all_x, all_actions] = [&x, &actions].map(|matrix| matrix.select_rows(&copies));
            let wanted = run_arrays(&[("x", &all_x), ("actions", &all_actions)], &format!("--test lr {flags}")).unwrap();
            for backend in backends() {
                let flags = format!("--weights n --test lr --backend {backend} {flags}");
                let got = run_arrays(&[("x", &x), ("n", &counts), ("actions", &actions)], &flags).unwrap();
                assert_statistics(&statistics(&got), &statistics(&wanted), 1.0);
                assert!((got.log_likelihood - wanted.log_likelihood).abs() < 0.05);
                assert!(got.rows == copies.len() && warns(&got, "weighted_rows"));
            }
        }
    }
}

/// The counts of each dose, colour and choice among 6,000 steps.
fn tally(effect: fn(f64) -> f64) -> [Matrix; 4] {
    let mut random = Random::new(1);
    let mut counts = Matrix::zeros(50, 1);
    for _ in 0..6000 {
        let [dose, colour] = [(); 2].map(|()| random.uniform(0.0, 5.0).floor());
        let taken = random.uniform(0.0, 1.0) < 1.0 / (1.0 + (-effect(dose)).exp());
        counts[(10.0 * dose + 2.0 * colour) as usize + usize::from(taken)] += 1.0;
    }
    let digit = |step: usize, base: usize| column_of(50, |row| (row / step % base) as f64);
    [digit(10, 5), digit(2, 5), digit(1, 2), counts]
}

#[test]
fn a_table_of_counts_is_tested_as_its_steps() {
    let effects: [(Curve, &str); 2] = [
        (|dose| dose - 2.0, "lr"),
        (|dose| (dose - 2.0).powi(2) - 2.0, "held_out"),
    ];
    for (effect, test) in effects {
        let [dose, colour, taken, counts] = tally(effect);
        let arrays = [
            ("dose", &dose),
            ("colour", &colour),
            ("actions", &taken),
            ("n", &counts),
        ];
        let report = run_arrays(&arrays, "--weights n").unwrap();
        assert_eq!(report.identified, [["dose"]]);
        assert_eq!(
            (&*report.test, report.rows, report.warnings.len()),
            (test, 6000, 0)
        );
        assert_refused(
            run_arrays(&arrays, "--weights n --test robust"),
            &["--episodes"],
        );
    }
}

#[test]
fn heavy_weights_on_single_draws_make_no_false_claims() {
    let mut false_claims = [0, 0];
    for seed in 0..20 {
        let mut random = Random::new(seed);
        let steps = Steps::linear(
            noise(1500, 3, 0.0, &mut random),
            &[1.0],
            1,
            seed % 2 == 0,
            &mut random,
        );
        let weights = column_of(1500, |_| random.uniform(5.0, 60.0));
        let arrays = [
            ("x", &steps.x),
            ("w", &weights),
            ("actions", &steps.actions),
        ];
        for (count, test) in false_claims.iter_mut().zip(["auto", "lr"]) {
            let units = run_arrays(&arrays, &format!("--weights w --test {test}"))
                .unwrap()
                .units;
            assert_eq!(units[0].verdict, Verdict::Used);
            *count += usize::from(units[1..].iter().any(|unit| unit.verdict == Verdict::Used));
        }
    }
    assert!(
        false_claims[0] <= 1 && false_claims[1] > 10,
        "{false_claims:?}"
    );
}

#[test]
fn weights_that_are_no_steps_are_refused() {
    let [dose, _, taken, counts] = tally(|_| 0.0);
    let run = |counts: &Matrix, flags: &str| {
        run_arrays(
            &[("dose", &dose), ("actions", &taken), ("n", counts)],
            &format!("--weights n {flags}"),
        )
    };
    assert_refused(run(&-&counts, ""), &["row 0", "fewer than no steps"]);
    assert_refused(run(&(&counts * 0.0), ""), &["adds up to 0"]);
    assert_refused(run(&(&counts * f64::NAN), ""), &["adds up to 0"]);
    assert_refused(run(&counts, "--lags 1"), &["--lags"]);
}

#[test]
fn whole_weights_on_rows_that_repeat_are_no_counts() {
    let mut random = Random::new(7);
    let x = noise(300, 3, 0.0, &mut random).map(|value| f64::from(value > 0.0));
    let actions = column_of(300, |row| {
        f64::from(3.0 * x[(row, 0)] + random.normal() > 1.5)
    });
    let weights = column_of(300, |_| random.uniform(50.0, 200.0).round());
    let report = run_arrays(
        &[("x", &x), ("w", &weights), ("actions", &actions)],
        "--weights w",
    )
    .unwrap();
    assert_eq!(report.identified, [["x[0]"]]);
}

//! Effects in the action's units, the steps that are needed, and how they read.

use policyspace::sim::Random;
use policyspace::{Report, Ruling, Verdict};

use crate::support::*;

fn linear(rows: usize, sizes: &[f64], discrete: bool, seed: u64) -> Steps {
    let random = &mut Random::new(seed);
    Steps::linear(noise(rows, 3, 0.0, random), sizes, 1, discrete, random)
}

#[track_caller]
fn assert_near(got: Option<f64>, wanted: f64, share: f64) {
    assert!(
        (got.unwrap() / wanted - 1.0).abs() < share,
        "{got:?}, not {wanted}"
    );
}

#[test]
fn an_effect_comes_in_the_units_of_each_action_and_as_a_share() {
    let random = &mut Random::new(0);
    let x = noise(8000, 2, 0.0, random);
    for (curve, deviation, policy, slack) in [
        ((|x| x) as Curve, 1.0, "gaussian", 0.06),
        (f64::abs, 0.603, "neural", 0.2),
    ] {
        let scores = Matrix::from_fn(8000, 2, |row, at| {
            [3.0 * curve(x[(row, 0)]), 0.5 * x[(row, 1)]][at]
        });
        let mut steps = Steps::acting(x.clone(), scores, false, random);
        steps.actions.column_mut(1).scale_mut(10.0);
        let report = steps.run("");
        let [first, second] = [0, 1].map(|unit| &report.units[unit]);
        assert_eq!(report.policy, policy);
        assert_near(Some(first.change_by_action[0]), 3.0 * deviation, slack);
        assert_near(Some(second.change_by_action[1]), 5.0, slack);
        assert_near(second.change, 5.0 / 2f64.sqrt(), slack);
        let explained =
            [(3.0 * deviation).powi(2), 0.25].map(|variance| variance / (1.0 + variance));
        assert_near(
            second.share,
            explained[1] / (explained[0] + explained[1]),
            2.0 * slack,
        );
        let page = report.to_html();
        assert!(
            page.contains("What moves each action")
                && page.contains("What was checked")
                && !page.contains("hidden 0")
        );
    }
    // E|σ(x) − ½| is 0.175 for a standard normal x.
    let choices = linear(8000, &[1.0], true, 1).run("");
    assert_near(choices.units[0].change, 0.175, 0.15);
    assert_near(choices.units[0].share, 1.0, 0.01);
}

#[test]
fn the_steps_that_the_gate_asks_for_mostly_do() {
    for discrete in [false, true] {
        let gate = |rows, seed| {
            linear(rows, &[1.0], discrete, seed)
                .run("--forbid x2 --min-effect 0.002")
                .gate
                .unwrap()
        };
        let needed = gate(300, 0).units[0].steps_needed.unwrap();
        let passed = |rows| {
            (1..=40)
                .filter(|&seed| gate(rows, seed).ruling == Ruling::Absent)
                .count()
        };
        assert!(passed(needed) >= 32 && passed(needed / 2) < 32, "{needed}");
    }
}

#[test]
fn the_small_effects_of_a_forbidden_array_add_up() {
    let random = &mut Random::new(0);
    let steps = Steps::linear(
        noise(60_000, 30, 0.0, random),
        &[0.03; 30],
        1,
        false,
        random,
    );
    assert_eq!(
        steps
            .run("--forbid x* --min-effect 0.003")
            .gate
            .unwrap()
            .ruling,
        Ruling::Used
    );
}

#[test]
fn a_close_unit_says_how_many_steps_would_claim_it() {
    let run = |rows, seed| linear(rows, &[1.0, 0.08], false, seed).run("");
    let mut asked =
        Vec::from_iter((0..60).filter_map(|seed| run(1000, seed).units[1].steps_needed));
    asked.sort_unstable();
    let claimed = (100..140)
        .filter(|&seed| run(asked[asked.len() / 2], seed).units[1].verdict == Verdict::Used);
    assert!(
        asked.len() > 10 && (28..40).contains(&claimed.count()),
        "{asked:?}"
    );
}

#[test]
fn so_does_a_close_group() {
    let close = |seed| {
        let mut steps = linear(1000, &[0.1], false, seed);
        let twin = steps.x.column(0) + steps.x.column(1) * 0.1;
        steps.x.set_column(1, &twin);
        steps
            .run("")
            .to_string()
            .contains("If one of x0, x1 and x2 is used, about")
    };
    assert!((0..20).any(close));
}

#[test]
fn the_table_never_contradicts_its_verdicts() {
    let reads_well = |report: Report| {
        for unit in &report.units {
            assert!(
                0.0 <= unit.effect_low && unit.effect_low <= unit.effect,
                "{unit:?}"
            );
            assert_eq!(
                unit.effect_low > 0.0,
                unit.verdict == Verdict::Used,
                "{unit:?}"
            );
            assert!(unit.statistic.is_finite(), "{unit:?}");
            assert_eq!(
                unit.p_value < unit.level,
                unit.verdict == Verdict::Used,
                "{unit:?}"
            );
            assert!(unit.p_value != 0.5 || unit.effect == 0.0, "{unit:?}");
        }
        assert!(
            report.to_string().starts_with("The agent uses")
                && report.to_string().contains("A claim needs p < 0.00")
        );
    };
    for seed in 0..20 {
        reads_well(
            Steps {
                episode_length: Some(100),
                ..linear(1500, &[1.0, 0.12], false, seed)
            }
            .run("--test robust"),
        );
    }
    for seed in 0..3 {
        reads_well(linear(3000, &[1.0], false, seed).run("--policy neural"));
    }
}

#[test]
fn keys_that_are_mostly_idle_are_not_called_deterministic() {
    let random = &mut Random::new(0);
    let x = noise(3000, 2, 0.9, random);
    let actions = column_of(3000, |_| {
        if random.uniform(0.0, 1.0) < 0.02 {
            random.normal()
        } else {
            0.0
        }
    });
    let report = run_arrays(&[("x", &x), ("actions", &actions)], "--policy neural").unwrap();
    assert!(!warns(&report, "deterministic"));
}

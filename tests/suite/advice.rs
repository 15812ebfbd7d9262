//! Every flag that a message suggests is followed. It must be accepted, and give no worse answer.

use policyspace::sim::Random;
use policyspace::{Report, Result, Verdict};

use crate::support::{Matrix, Steps, noise, run_table, warns};

/// Each option that the messages give a value for, as the flags to add.
fn suggestions(outcome: &Result<Report>) -> Vec<String> {
    let mut found = Vec::new();
    let mut note = |option: &str, values: Option<&str>| {
        let flag = format!("--{}", option.replace('_', "-"));
        let each = values.unwrap_or_default().split_whitespace();
        let flags: Vec<String> = each.map(|value| format!("{flag}={value}")).collect();
        if option == "drop_missing" {
            found.push(flag);
        } else if !flags.is_empty() {
            found.push(flags.join(" "));
        }
        String::new()
    };
    match outcome {
        Ok(report) => report
            .warnings
            .iter()
            .for_each(|warning| drop(warning.spelled(&mut note))),
        Err(error) => drop(error.spelled(&mut note)),
    }
    found
}

/// Features from x2 on are unused.
fn false_claims(report: &Report) -> usize {
    let is_unused = |name: &str| name.starts_with('x') && name >= "x2";
    let claimed = report
        .units
        .iter()
        .filter(|unit| unit.verdict == Verdict::Used);
    claimed.filter(|unit| is_unused(&unit.name)).count()
}

/// `flags` are written as `--option=value`. Returns the suggestions that were followed.
#[track_caller]
fn follow(run: impl Fn(&str) -> Result<Report>, flags: &str) -> Vec<String> {
    let before = run(flags);
    let found = suggestions(&before);
    for advice in &found {
        let option = advice.split('=').next().unwrap();
        let kept = flags
            .split_whitespace()
            .filter(|flag| !flag.starts_with(option));
        let flags = kept.chain([advice.as_str()]).collect::<Vec<_>>().join(" ");
        let after = run(&flags).unwrap_or_else(|error| panic!("{flags}: {error}"));
        let allowed = before.as_ref().map_or(0, false_claims);
        assert!(false_claims(&after) <= allowed, "{flags}: {after}");
        let finds =
            |report: &Report| report.identified.iter().flatten().count() - false_claims(report);
        assert!(
            finds(&after) >= before.as_ref().map_or(1, finds).min(2),
            "{flags}: {after}"
        );
    }
    found
}

/// `act` is given a step's features and a normal draw.
fn log<const A: usize>(rows: usize, act: impl Fn(&[f64], f64) -> [f64; A]) -> Steps {
    let mut random = Random::new(1);
    let mut x = noise(rows, 3, 0.0, &mut random);
    x.row_iter_mut()
        .for_each(|mut row| row[2] += row[0] * row[0]);
    let step = |row: usize| act(&[x[(row, 0)], x[(row, 1)]], random.normal());
    let actions: Vec<[f64; A]> = (0..rows).map(step).collect();
    Steps {
        actions: Matrix::from_fn(rows, A, |row, column| actions[row][column]),
        x,
        discrete: false,
        episode_length: None,
    }
}

#[track_caller]
fn followed(log: &Steps, flags: &str) -> Vec<String> {
    follow(|flags| log.try_run(flags), flags)
}

#[test]
fn bounds_are_advised_for_each_dimension() {
    let mixed = log(900, |x, e| {
        [
            (95.0 + 15.0 * x[0] + 5.0 * e).min(100.0),
            -20.0 + 10.0 * x[1] + e,
        ]
    });
    let advice = followed(&mixed, "");
    assert!(
        advice.len() == 1 && advice[0].ends_with(",100 --bounds=-inf,inf"),
        "{advice:?}"
    );
    assert_eq!(
        followed(&mixed, "--bounds=30,100"),
        ["--bounds=30,100 --bounds=-inf,inf"]
    );
    assert!(followed(&mixed, "--covariance=full").is_empty());
}

#[test]
fn choices_are_advised_only_for_a_few_values_and_amounts_only_for_ordered_ones() {
    let few = |x: &[f64], e: f64| (2.0 * (x[0] + x[1]) + e).round().clamp(-1.0, 1.0);
    assert_eq!(log(900, |x, e| [few(x, e)]).run("").policy, "boltzmann");
    let clipped = log(900, |x, e| [few(x, e) / 2.0]);
    assert!(followed(&clipped, "").contains(&"--policy=boltzmann".into()));
    let whole = |shuffle: fn(f64) -> f64| Steps {
        discrete: true,
        ..log(900, |x, e| {
            [shuffle((2.0 * (x[0] + x[1] + e)).round().clamp(-8.0, 8.0))]
        })
    };
    assert_eq!(followed(&whole(|value| value), ""), ["--policy=gaussian"]);
    let counts = Steps {
        discrete: true,
        ..log(900, |x, e| [(1.0 + 0.7 * x[0] + 0.3 * e).exp().round()])
    };
    assert!(warns(&counts.run("--test=lr"), "read_as_amounts"));
    let few_counts = Steps {
        actions: counts.actions.map(|count| count.min(15.0)),
        ..counts
    };
    assert!(
        warns(&few_counts.run("--test=lr"), "whole_numbers")
            && followed(&few_counts, "").is_empty()
    );
    let shuffled = whole(|value| (value + 8.0) * 7.0 % 17.0);
    assert!(!warns(&shuffled.run(""), "whole_numbers"));
}

#[test]
fn a_network_is_advised_only_where_it_would_help() {
    let curved = |rows| log(rows, |x, e| [x[0] * x[0] + x[0] + x[1] + 0.3 * e]);
    assert_eq!(
        followed(&curved(2000), "--policy=gaussian --backend=cpu"),
        ["--policy=neural"]
    );
    for flags in [
        "--test=lr",
        "--rule=bayesian",
        "--unit=parameter",
        "--basis=poly:1",
    ] {
        assert!(followed(&curved(2000), flags).is_empty(), "{flags}");
    }
    assert!(followed(&curved(300), "--policy=gaussian").is_empty());
}

#[test]
fn twins_are_advised_what_the_other_options_allow() {
    let mut twins = log(900, |x, e| [x[0] + e]);
    twins.x.set_column(1, &twins.x.column(0).into_owned());
    let grouped = "--group=together_1=x0,x1";
    assert_eq!(followed(&twins, ""), [grouped, "--rule=combinatorial"]);
    assert_eq!(followed(&twins, "--correction=holm"), [grouped]);
    assert_eq!(
        followed(&twins, "--unit=parameter"),
        ["--rule=combinatorial"]
    );
}

#[test]
fn the_plain_test_is_advised_a_safer_one() {
    let mut swayed = log(3000, |x, _| [x[0] + x[1]]);
    let mut random = Random::new(2);
    swayed
        .x
        .set_column(2, &noise(3000, 1, 0.95, &mut random).column(0));
    swayed.actions += noise(3000, 1, 0.95, &mut random);
    assert_eq!(
        followed(&swayed, "--test=lr --significance=1e-8"),
        ["--test=auto"]
    );
    let short = log(30, |x, e| [x[0] + x[1] + 0.3 * e]);
    assert_eq!(followed(&short, "--test=lr"), ["--test=auto"]);
}

#[test]
fn refusals_of_a_table_lead_to_an_answer() {
    let mut steps = log(600, |x, e| [x[0] + e]);
    let ids = Matrix::from_fn(600, 1, |row, _| (row % 40) as f64);
    let x = steps.x.columns(0, 1).into_owned();
    let table = |flags: &str| {
        run_table(
            &[("id", &ids), ("x0", &x), ("action", &steps.actions)],
            flags,
        )
    };
    assert_eq!(follow(table, ""), ["--episodes=id", "--exclude=id"]);
    steps.x[(5, 1)] = f64::NAN;
    assert_eq!(followed(&steps, ""), ["--drop-missing"]);
}

//! What is refused, or passed on, before any log is read.

use super::{assert_refused, settings};
use crate::plan::requests::{family_request, test_request};
use crate::{Basis, Correction, Device, Rule, Search, Settings, Squash, Unit};

type Change = fn(&mut Settings);

fn group(name: &str, members: &[&str]) -> Vec<(String, Vec<String>)> {
    vec![(
        name.into(),
        members.iter().copied().map(String::from).collect(),
    )]
}

#[test]
fn values_out_of_range_are_refused() {
    let cases: [(Change, &str); 16] = [
        (|set| set.significance = 0.0, "between 0 and 1"),
        (|set| set.significance = 1.0, "between 0 and 1"),
        (|set| set.significance = f64::NAN, "between 0 and 1"),
        (|set| set.min_effect = -0.1, "zero or more"),
        (|set| set.min_effect = f64::INFINITY, "zero or more"),
        (|set| set.min_effect = f64::NAN, "zero or more"),
        (|set| set.sigma = vec![1.0, 0.0], "a positive number"),
        (|set| set.sigma = vec![1e200], "a positive number"),
        (|set| set.bounds = vec![(1.0, 1.0)], "LOW below HIGH"),
        (|set| set.bounds = vec![(f64::NAN, 1.0)], "LOW below HIGH"),
        (|set| set.max_fits = Some(0), "must be at least 1"),
        (|set| set.basis = Some(Basis::Poly(0)), "a size of at least"),
        (|set| set.basis = Some(Basis::Rbf(0)), "a size of at least"),
        (|set| set.group = group("", &["x"]), "needs a name"),
        (|set| set.group = group("g", &[]), "at least one feature"),
        (|set| set.devices = (0..65).collect(), "at most 64"),
    ];
    for (change, reason) in cases {
        assert_refused(settings(change).validate(), reason);
    }
}

#[test]
fn settings_that_are_valid_apart_may_contradict_each_other() {
    let cases: [(Change, Change, &str); 6] = [
        (
            |set| set.devices = (0..64).collect(),
            |set| set.backend = Device::Cpu,
            "names GPUs",
        ),
        (
            |set| set.squash = Some(Squash::Tanh),
            |set| set.bounds = vec![(0.0, f64::INFINITY)],
            "needs finite",
        ),
        (
            |set| set.correction = Correction::Holm,
            |set| set.rule = Rule::Combinatorial,
            "holm applies only",
        ),
        (
            |set| set.min_effect = 0.01,
            |set| set.rule = Rule::Bayesian,
            "a threshold for tests",
        ),
        (
            |set| set.group = group("g", &["x"]),
            |set| set.unit = Unit::Action,
            "gathers features",
        ),
        (
            |set| set.group = group("g", &["x"]),
            |set| set.unit = Unit::Parameter,
            "gathers features",
        ),
    ];
    for (one, other, reason) in cases {
        settings(other).validate().unwrap();
        let mut both = settings(one);
        both.validate().unwrap();
        other(&mut both);
        assert_refused(both.validate(), reason);
    }
}

#[test]
fn some_settings_need_another() {
    let mut searching = settings(|set| set.search = Some(Search::Pruned));
    assert_refused(searching.validate(), "one fit per unit");
    searching.rule = Rule::Combinatorial;
    searching.validate().unwrap();

    let mut forbidding = settings(|set| set.forbid = vec!["x".into()]);
    assert_refused(forbidding.validate(), "exactly zero");
    forbidding.min_effect = 0.01;
    forbidding.validate().unwrap();
    forbidding.rule = Rule::Bayesian;
    forbidding.validate().unwrap();
}

#[test]
fn a_correction_shares_the_significance_among_the_units() {
    let level = |correction| {
        let corrected = settings(|set| (set.significance, set.correction) = (0.04, correction));
        test_request(&corrected, 8).unit_level
    };
    assert_eq!(level(Correction::None), 0.04);
    assert_eq!(level(Correction::Holm), 0.005);
}

#[test]
fn tanh_squashes_into_minus_one_and_one_unless_bounds_are_given() {
    let mut squashed = settings(|set| set.squash = Some(Squash::Tanh));
    assert_eq!(family_request(&squashed).bounds, [(-1.0, 1.0)]);
    squashed.bounds = vec![(0.0, 5.0)];
    assert_eq!(family_request(&squashed).bounds, [(0.0, 5.0)]);
}

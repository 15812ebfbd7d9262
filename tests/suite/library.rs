//! What a Rust caller owns, and can read without JSON.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use policyspace::sim::Random;
use policyspace::{Column, Engine, Error, Monitor, ReadOptions, Settings};
use serde_json::json;

use crate::support::*;

/// Notes the threads that read it.
struct Watched {
    values: Vec<f64>,
    readers: Arc<Mutex<HashSet<ThreadId>>>,
}

impl AsRef<[f64]> for Watched {
    fn as_ref(&self) -> &[f64] {
        self.readers.lock().unwrap().insert(thread::current().id());
        &self.values
    }
}

fn agent(rows: usize) -> Steps {
    let mut random = Random::new(6);
    let x = features(rows, 3, 0.0, &mut random);
    let scores = x.columns(0, 1).map(|first| 2.0 * first + 5.0);
    Steps::acting(x, scores, false, &mut random)
}

#[test]
fn an_engine_keeps_to_its_own_threads() {
    let steps = agent(200_000);
    let run = |threads: usize| {
        let engine = Engine::with_threads(threads).unwrap();
        let monitor = Monitor::default();
        let readers = Arc::default();
        let x = Watched {
            values: steps.x.transpose().as_slice().to_vec(),
            readers: Arc::clone(&readers),
        };
        let actions = steps.actions.as_slice().to_vec();
        let columns = [Column::real("x", 3, x), Column::real("actions", 1, actions)];
        let columns = columns.map(Result::unwrap).into();
        readers.lock().unwrap().clear();
        let log = engine
            .from_columns(columns, &ReadOptions::default(), &monitor)
            .unwrap();
        let report = engine
            .identify(&log, &Settings::default(), &monitor)
            .unwrap();
        let readers = readers.lock().unwrap();
        assert!((1..=threads).contains(&readers.len()));
        assert!(!readers.contains(&thread::current().id()));
        json!(report.units)
    };
    assert_eq!(run(1), run(3));
    assert!(matches!(Engine::with_threads(0), Err(Error::Usage(_))));
}

#[test]
fn the_program_takes_a_number_of_threads() {
    let run = |threads: &str| {
        psi(&["identify", "data/driver.h5", "--json", "--threads", threads])
            .output()
            .unwrap()
    };
    let [one, three] = ["1", "3"].map(|threads| json_of(run(threads)));
    assert_eq!(one["units"], three["units"]);
    let device = three["backend"]["device"].as_str().unwrap();
    assert!(device.starts_with("3 threads"), "{device}");
    assert_eq!(run("0").status.code(), Some(2));
}

#[test]
fn weights_the_posterior_and_the_backend_are_fields() {
    let report = agent(20_000).run("--rule bayesian --backend cpu");
    let weights = &report.weights;
    assert_eq!(weights.terms, ["x0", "x1", "x2"]);
    let fitted = [&weights.values[0][..], &weights.intercepts, &weights.sigma].concat();
    assert_statistics(&fitted, &[2.0, 0.0, 0.0, 5.0, 1.0], 4.0);
    let best = &report.posterior.as_ref().unwrap().sets[0];
    assert!(best.units == ["x0"] && best.mass > 0.9);
    assert_eq!(report.backend.kind, "cpu");
}

#[test]
fn settings_are_checked_without_a_log() {
    let mut settings = Settings::default();
    assert!(settings.validate().is_ok());
    settings.group = vec![("none".into(), Vec::new())];
    assert_eq!(settings.validate().unwrap_err().options(), ["group"]);
}

#[test]
fn a_search_that_cannot_finish_is_refused_before_any_fit() {
    let mut random = Random::new(1);
    let x = features(1000, 24, 0.0, &mut random);
    let steps = Steps::linear(x, &[1.0], 1, false, &mut random);
    let search = "--rule combinatorial --search exhaustive";
    assert_refused(
        steps.try_run(&format!("{search} --max-fits 100")),
        &["--max-fits", "22"],
    );
    assert_refused(
        steps.try_run(&format!("{search} --basis rbf:2")),
        &["grouped", "22"],
    );
}

#[test]
fn the_changelog_starts_with_this_version() {
    let changelog = include_str!("../../CHANGELOG.md");
    let first = changelog.lines().find_map(|line| line.strip_prefix("## "));
    assert_eq!(first, Some(env!("CARGO_PKG_VERSION")));
}

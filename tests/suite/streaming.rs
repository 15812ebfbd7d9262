//! Whole runs whose rows do not fit in memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use policyspace::sim::Random;
use policyspace::{Column, Log, Monitor, Report, identify};

use crate::support::*;

/// In single precision they take over twice the rows' share of 1 MB.
const ROWS: usize = 70_000;
const FEATURES: usize = 4;

/// Counts how often it is read.
struct Counted {
    values: Vec<f64>,
    reads: Arc<AtomicUsize>,
}

impl AsRef<[f64]> for Counted {
    fn as_ref(&self) -> &[f64] {
        self.reads.fetch_add(1, Ordering::Relaxed);
        &self.values
    }
}

/// The report, and the number of blocks that were read for it.
fn run_counting(steps: &Steps, flags: &str) -> (Report, usize) {
    let reads = Arc::new(AtomicUsize::new(0));
    let values = steps.x.transpose().as_slice().to_vec();
    let x = Counted {
        values,
        reads: reads.clone(),
    };
    let actions = steps.actions.as_slice().to_vec();
    let columns = [
        Column::real("x", FEATURES, x),
        Column::real("actions", 1, actions),
    ];
    let Flags { settings, reading } = parse(flags);
    let log = Log::from_columns(columns.map(Result::unwrap).into(), &reading).unwrap();
    let report = identify(&log, &settings, &Monitor::default()).unwrap();
    (report, reads.load(Ordering::Relaxed))
}

#[track_caller]
fn assert_streams_to_the_same_answer(steps: &Steps, flags: &str, slack: f64) {
    let (held, _) = run_counting(steps, &format!("{flags} --backend cpu"));
    assert_eq!(held.identified, [["x[0]", "x[1]"]], "{held}");
    for backend in backends() {
        let limited = format!("--memory 1M --backend {backend}");
        // Least squares reads a sample, and then every block once.
        let (_, one_pass) = run_counting(steps, &format!("--policy gaussian --test lr {limited}"));
        let (streamed, reads) = run_counting(steps, &format!("{flags} {limited}"));
        // Rows that were all kept would be read twice: for the survey, and for the fits.
        assert!(
            reads > 3 * one_pass,
            "{reads} blocks read, and {one_pass} in one pass"
        );
        assert_eq!(streamed.identified, held.identified);
        assert!(streamed.complete);
        assert_statistics(&statistics(&streamed), &statistics(&held), slack);
    }
}

fn agent(outputs: usize, discrete: bool) -> Steps {
    let mut random = Random::new(8);
    let x = features(ROWS, FEATURES, 0.0, &mut random);
    Steps::linear(x, &[1.0, 0.5], outputs, discrete, &mut random)
}

#[test]
fn choices_stream_under_every_rule() {
    let steps = agent(2, true);
    for rule in ["simplified", "combinatorial", "bayesian"] {
        assert_streams_to_the_same_answer(
            &steps,
            &format!("--policy boltzmann --rule {rule}"),
            2.0,
        );
    }
}

#[test]
fn clipped_actions_stream() {
    let mut steps = agent(1, false);
    steps
        .actions
        .apply(|action| *action = action.clamp(-1.0, 1.0));
    assert_streams_to_the_same_answer(&steps, "--bounds=-1,1", 2.0);
}

#[test]
fn a_greedy_agent_streams_in_double_precision() {
    let mut steps = agent(1, true);
    let score = steps.x.columns(0, 1) - steps.x.columns(1, 1);
    steps.actions = score.map(|score| f64::from(score > 0.0));
    assert_streams_to_the_same_answer(&steps, "--policy boltzmann", 20.0);
}

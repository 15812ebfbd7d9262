//! Whole runs under conditions that a caller cannot bring about.

mod cluster;
mod faults;
mod teams;
mod uploads;

use super::*;
use crate::base::random::{normal, stream};
use crate::compute::tests::{exclusive_hardware, failing_devices, pretended_hardware};
use crate::compute::{Backend, DeviceRequest, Precision};
use crate::design::{ActionKind, Dataset, Hypotheses, Subset};
use crate::families::{
    Capabilities, Description, Family, Fit, Fitted, Scored, Summary, Workload, tolerance,
};
use crate::rules::SetRule;
use crate::{Device, Policy, Rule, Search, Test, Verdict};

const USED: [&str; 2] = ["x[0]", "x[1]"];

#[derive(Clone, Copy, PartialEq)]
enum Acting {
    Noisily,
    Greedily,
    Continuously,
    /// The actions are clipped to ±1.
    Clipped,
    /// The agent acts noisily, in states that repeat.
    OnAGrid,
}

/// An agent that follows x[0] − x[1]. Its rows alternate between two `agent`s.
fn log_with(acting: Acting, rows: usize, features: usize, options: &ReadOptions) -> Log {
    let mut random = stream(5, &[]);
    let place = |value: f64| {
        if acting == Acting::OnAGrid {
            value.signum()
        } else {
            value
        }
    };
    let x: Vec<f64> = (0..rows * features)
        .map(|_| place(normal(&mut random)))
        .collect();
    let noise = if acting == Acting::Greedily { 0.0 } else { 1.5 };
    let scores = x
        .chunks(features)
        .map(|row| row[0] - row[1] + noise * normal(&mut random));
    let actions = match acting {
        Acting::Continuously => Column::real("actions", 1, Vec::from_iter(scores)),
        Acting::Clipped => Column::real(
            "actions",
            1,
            Vec::from_iter(scores.map(|score| score.clamp(-1.0, 1.0))),
        ),
        _ => Column::integer(
            "actions",
            1,
            Vec::from_iter(scores.map(|score| u8::from(score > 0.0))),
        ),
    };
    let mut columns = vec![Column::real("x", features, x).unwrap(), actions.unwrap()];
    if let Some(by) = &options.by {
        let agents: Vec<u32> = (0..rows as u32).map(|row| row % 2).collect();
        columns.push(Column::integer(by, 1, agents).unwrap());
    }
    Log::from_columns(columns, options).unwrap()
}

fn log(acting: Acting, rows: usize, features: usize) -> Log {
    log_with(acting, rows, features, &ReadOptions::default())
}

fn by_agent() -> ReadOptions {
    ReadOptions {
        by: Some("agent".into()),
        ..ReadOptions::default()
    }
}

fn engine_on(devices: Devices) -> Engine {
    Engine {
        devices: Arc::new(devices),
        ..Engine::default()
    }
}

fn exhaustive() -> Settings {
    Settings {
        rule: Rule::Combinatorial,
        search: Some(Search::Exhaustive),
        ..Settings::default()
    }
}

fn warning<'a>(warnings: &'a [crate::Warning], code: &str) -> Option<&'a str> {
    let found = warnings.iter().find(|warning| warning.code == code);
    found.map(|warning| warning.message.as_str())
}

/// In this build the executor serialises every statistic and value that it is given.
#[test]
fn every_family_gives_its_answer_from_requests_that_have_travelled() {
    let robust = Settings {
        test: Test::Robust,
        ..Settings::default()
    };
    let bounded = Settings {
        bounds: vec![(-1.0, 1.0)],
        ..robust.clone()
    };
    let neural = Settings {
        policy: Policy::Neural,
        hidden: Some(4),
        ..Settings::default()
    };
    for (acting, settings) in [
        (Acting::Noisily, &robust),
        (Acting::OnAGrid, &robust),
        (Acting::Continuously, &robust),
        (Acting::Clipped, &bounded),
        (Acting::Noisily, &neural),
    ] {
        let report = identify(&log(acting, 3000, 3), settings, &Monitor::default()).unwrap();
        assert_eq!(report.identified, [USED], "{report}");
    }
}

#[test]
fn auto_says_when_the_gpu_failed_to_open() {
    let engine = engine_on(failing_devices());
    let monitor = Monitor::default();
    let large = Settings {
        max_fits: Some(30),
        ..exhaustive()
    };
    let whole = log(Acting::Noisily, 1000, 20);
    let report = engine.identify(&whole, &large, &monitor).unwrap();
    assert_eq!(report.backend.kind, "cpu");
    let message = warning(&report.warnings, "gpu_unavailable").unwrap();
    assert!(message.contains("the driver is too old"), "{message}");

    let mixed = log_with(Acting::Noisily, 1000, 20, &by_agent());
    let agents = engine.identify_agents(&mixed, &large, &monitor).unwrap();
    assert!(warning(&agents.warnings, "gpu_unavailable").is_some());
    let small = engine
        .identify(&whole, &Settings::default(), &monitor)
        .unwrap();
    assert!(warning(&small.warnings, "gpu_unavailable").is_none());
}

#[track_caller]
fn assert_same_fits(got: &Report, wanted: &Report, slack: f64) {
    assert_eq!((got.backend.kind, wanted.backend.kind), ("gpu", "cpu"));
    assert_eq!(got.identified, wanted.identified);
    assert!(got.complete && got.subsets.len() > got.units.len());
    assert_eq!(got.subsets.len(), wanted.subsets.len());
    for ((set, got), (_, wanted)) in got.subsets.iter().zip(&wanted.subsets) {
        let error = (got.statistic - wanted.statistic).abs();
        assert!(
            error <= slack * tolerance(wanted.statistic),
            "{set}: {got:?} against {wanted:?}"
        );
    }
}

#[test]
fn the_branches_for_hardware_give_the_answers_of_the_cpu() {
    let Some(devices) = pretended_hardware() else {
        return;
    };
    let engine = engine_on(devices);
    let monitor = Monitor::default();
    let on = |backend: Device| Settings {
        backend,
        keep_subsets: true,
        ..exhaustive()
    };
    // 2^13 subsets make two batches in flight. Separated fits take Newton steps in f32 first.
    for (acting, features, slack) in [
        (Acting::Noisily, 13, 2.0),
        (Acting::Greedily, 5, 20.0),
        (Acting::Continuously, 8, 2.0),
    ] {
        let log = log(acting, 400, features);
        let run = |backend| engine.identify(&log, &on(backend), &monitor).unwrap();
        assert_same_fits(&run(Device::Gpu), &run(Device::Cpu), slack);
    }
    let mixed = log_with(Acting::Noisily, 1200, 4, &by_agent());
    let run = |backend| {
        engine
            .identify_agents(&mixed, &on(backend), &monitor)
            .unwrap()
            .agents
    };
    for ((_, got), (_, wanted)) in run(Device::Gpu).into_iter().zip(run(Device::Cpu)) {
        assert_same_fits(&got.unwrap(), &wanted.unwrap(), 2.0);
    }
}

#[test]
fn hardware_is_given_more_work_and_its_own_memory_unless_that_is_limited() {
    let Some(devices) = pretended_hardware() else {
        return;
    };
    let monitor = Monitor::default();
    let backend = |device| {
        devices
            .choose(&DeviceRequest::of(device, 0.0), &monitor)
            .unwrap()
            .backend
    };
    let settings = exhaustive();
    let log = log(Acting::Greedily, 540_000, 22);
    let refused = Plan::new(&log, &settings, backend(Device::Cpu), 1).err();
    assert!(matches!(refused, Some(Error::Limit(_))), "{refused:?}");
    let stored = |log: &Log| {
        Plan::new(log, &settings, backend(Device::Gpu), 1)
            .unwrap()
            .data
            .memory
            .stored_rows
    };
    assert!(stored(&log) > log.options.budget());
    let limit = ReadOptions {
        memory: Some(1 << 20),
        ..ReadOptions::default()
    };
    assert!(stored(&log_with(Acting::Noisily, 100, 2, &limit)) < 1 << 20);
}

/// A family whose fits fail wherever they lack one unit, and then overstate λ.
struct Faltering<T> {
    inner: T,
    lacking: Option<usize>,
}

impl Family for Faltering<Box<dyn Family>> {
    fn name(&self) -> &'static str {
        self.inner.name()
    }

    fn action_kind(&self) -> ActionKind {
        self.inner.action_kind()
    }

    fn capabilities(&self) -> Capabilities {
        self.inner.capabilities()
    }

    fn rough_flops(&self, workload: Workload) -> f64 {
        self.inner.rough_flops(workload)
    }

    fn describe(&self, data: &Dataset) -> Description {
        self.inner.describe(data)
    }

    fn fit<'a>(&self, data: &'a Dataset, hold_out: bool) -> Result<Box<dyn Fitted + 'a>> {
        Ok(Box::new(Faltering {
            inner: self.inner.fit(data, hold_out)?,
            lacking: self.lacking,
        }))
    }
}

impl Fitted for Faltering<Box<dyn Fitted + '_>> {
    fn summary(&self) -> &Summary {
        self.inner.summary()
    }

    fn hypotheses(&self) -> &Hypotheses {
        self.inner.hypotheses()
    }

    fn fit(&self, subsets: &[Subset], precision: Precision) -> Result<Vec<Fit>> {
        let mut fits = self.inner.fit(subsets, precision)?;
        for (fit, subset) in fits.iter_mut().zip(subsets) {
            if self.lacking.is_some_and(|unit| !subset.contains(unit)) {
                fit.statistic += 500.0;
                fit.converged = false;
            }
        }
        Ok(fits)
    }

    fn scored(&self) -> Option<&dyn Scored> {
        self.inner.scored()
    }
}

#[test]
fn a_fit_that_does_not_converge_is_no_evidence_under_any_rule() {
    let unused = 2;
    let under = |rule: Rule, test: Test| Settings {
        rule,
        test,
        ..Settings::default()
    };
    // With 14 units the Bayesian rule searches, and with 4 it fits everything.
    for (settings, features) in [
        (under(Rule::Simplified, Test::Lr), 4),
        (under(Rule::Simplified, Test::Robust), 4),
        (under(Rule::Combinatorial, Test::Lr), 4),
        (exhaustive(), 4),
        (under(Rule::Bayesian, Test::Lr), 4),
        (under(Rule::Bayesian, Test::Lr), 14),
    ] {
        let log = log(Acting::Continuously, 2000, features);
        let backend = Backend::cpu(&Monitor::default());
        let mut plan = Plan::new(&log, &settings, backend, 1).unwrap();
        plan.family = Box::new(Faltering {
            inner: plan.family,
            lacking: Some(unused),
        });
        let report = pipeline::run(plan, &Devices::default()).unwrap();
        assert!(!report.complete, "{report}");
        let message = warning(&report.warnings, "not_converged").unwrap();
        assert!(message.contains("x[2]"), "{message}");
        assert_eq!(report.units[unused].verdict, Verdict::NoEvidence);
        assert!(
            report.units[unused].inclusion.unwrap_or(0.0) < 0.5,
            "{report}"
        );
        assert!(
            !report.identified.concat().contains(&"x[2]".into()),
            "{report}"
        );
        if settings.rule != Rule::Combinatorial {
            assert_eq!(report.identified, [USED], "{report}");
        }
    }
}

#[test]
fn subsets_that_cannot_be_swept_after_all_are_pruned_within_a_limit() {
    // This test double has no sweep, although the plan was made for a family that has.
    let log = log(Acting::Continuously, 4000, 24);
    let settings = exhaustive();
    let plan = || {
        let mut plan = Plan::new(&log, &settings, Backend::cpu(&Monitor::default()), 1).unwrap();
        plan.family = Box::new(Faltering {
            inner: plan.family,
            lacking: None,
        });
        plan
    };
    let report = pipeline::run(plan(), &Devices::default()).unwrap();
    assert!(report.complete && report.identified == [USED], "{report}");

    let mut plan = plan();
    plan.criteria.set_rule = Some(SetRule::Exhaustive {
        keeps_every_fit: false,
        max_pruned_fits: 25,
    });
    let report = pipeline::run(plan, &Devices::default()).unwrap();
    assert!(!report.complete && report.subsets_fitted == 25, "{report}");
}

#[test]
fn training_reports_its_progress_and_can_be_stopped() {
    let settings = Settings {
        policy: Policy::Neural,
        backend: Device::Cpu,
        ..Settings::default()
    };
    let monitor = Monitor::stopping_in("training");
    let outcome = Engine::default().identify(&log(Acting::Noisily, 3000, 3), &settings, &monitor);
    let progress = monitor.progress();
    assert!(matches!(outcome, Err(Error::Interrupted)));
    assert!(progress.stage.starts_with("training") && progress.total > Some(progress.done));
}

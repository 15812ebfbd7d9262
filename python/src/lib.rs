//! The native half of the Python package. python/policyspace wraps it in the public API.

mod audit;
mod callbacks;
mod cluster;
mod columns;
mod engine;
mod errors;
mod host;
mod observations;
mod options;
mod policy;
mod probe;

use std::path::PathBuf;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use policyspace::hosted::LogSource;
use policyspace::{Agents, Monitor, Report};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use callbacks::Raised;
use engine::Engine;
use errors::{exception, keyword, notices};
use observations::HeldEncoders;

/// Runs `work` without the GIL. Python only notices Ctrl-C on this thread, so the work goes on
/// another.
fn interruptible<T: Send>(
    python: Python,
    work: impl FnOnce(&Monitor) -> policyspace::Result<T> + Send,
) -> PyResult<T> {
    let monitor = Monitor::default();
    let (sender, receiver) = channel();
    python.detach(move || {
        std::thread::scope(|scope| {
            let watched = &monitor;
            scope.spawn(move || sender.send(work(watched)).is_ok());
            loop {
                match receiver.recv_timeout(Duration::from_millis(50)) {
                    Ok(outcome) => return outcome.map_err(exception),
                    Err(RecvTimeoutError::Timeout) => {
                        Python::attach(|python| python.check_signals())
                            .inspect_err(|_| monitor.cancel())?
                    }
                    Err(stopped) => return Err(PyRuntimeError::new_err(stopped.to_string())),
                }
            }
        })
    })
}

/// A finished run, in each of its forms.
#[pyclass(frozen)]
struct Outcome(Answer);

enum Answer {
    One(Box<Report>),
    Many(Box<Agents>),
}

macro_rules! either {
    ($outcome:expr, $answer:ident => $body:expr) => {
        match &$outcome.0 {
            Answer::One($answer) => $body,
            Answer::Many($answer) => $body,
        }
    };
}

#[pymethods]
impl Outcome {
    fn json(&self) -> String {
        either!(self, answer => serde_json::json!(answer).to_string())
    }

    fn text(&self) -> String {
        either!(self, answer => answer.to_string())
    }

    fn html(&self) -> String {
        either!(self, answer => answer.to_html())
    }

    fn write_html(&self, path: PathBuf) -> PyResult<()> {
        either!(self, answer => answer.write_html(path)).map_err(exception)
    }

    fn write_hdf5(&self, python: Python, path: PathBuf) -> PyResult<()> {
        python
            .detach(|| either!(self, answer => answer.write_hdf5(path)))
            .map_err(exception)
    }

    /// Each warning's code, and its message with keywords for flags.
    fn warnings(&self) -> Vec<(String, String)> {
        either!(self, answer => notices(&answer.warnings))
    }

    /// None for many agents, or if the search ended early.
    fn policy(&self) -> Option<policy::Fitted> {
        let Answer::One(report) = &self.0 else {
            return None;
        };
        report.fitted_policy().ok().cloned().map(policy::Fitted)
    }

    /// The agents that have no report, and why.
    fn errors(&self) -> Vec<(String, String)> {
        let Answer::Many(all) = &self.0 else {
            return Vec::new();
        };
        all.agents
            .iter()
            .filter_map(|(name, outcome)| Some((name, outcome.as_ref().err()?)))
            .map(|(name, error)| (name.clone(), error.spelled(keyword)))
            .collect()
    }

    /// The agents that have a report.
    fn agents(&self) -> Vec<(String, Self)> {
        let Answer::Many(all) = &self.0 else {
            return Vec::new();
        };
        let fitted = all
            .agents
            .iter()
            .filter_map(|(name, outcome)| Some((name.clone(), outcome.clone().ok()?)));
        fitted
            .map(|(name, report)| (name, Self(Answer::One(Box::new(report)))))
            .collect()
    }
}

/// `out` and `html` are only checked here, so that a long run never ends on a bad path.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "Python passes them by name")]
fn identify(
    python: Python,
    paths: Vec<PathBuf>,
    held: columns::Source,
    flags: Vec<String>,
    groups: Vec<(String, Vec<String>)>,
    out: Option<PathBuf>,
    html: Option<PathBuf>,
    engine: Option<Bound<Engine>>,
    threads: Option<i64>,
    slots: Option<Bound<PyAny>>,
    encoders: Option<Bound<PyAny>>,
) -> PyResult<Outcome> {
    let options::Identify {
        mut settings,
        reading,
    } = options::parse(flags)?;
    settings.group = groups;
    settings.keep_subsets = out.is_some();
    settings.validate().map_err(exception)?;
    let outputs: Vec<PathBuf> = out.into_iter().chain(html).collect();
    let mut engine = engine::for_call(engine, threads)?;
    if let Some(slots) = slots {
        engine = engine.with_workers(cluster::workers(slots)?);
    }
    let raised = Raised::default();
    let encoders = encoders
        .map(|encoders| HeldEncoders::new(encoders, &raised))
        .transpose()?;
    let source = observations::source(paths.clone(), held)?;
    let outcome = interruptible(python, move |monitor| {
        policyspace::check_outputs(&outputs, &paths)?;
        let log = match (source, encoders) {
            (source, Some(encoders)) => {
                engine.open_encoded(source, &encoders, &reading, monitor)?
            }
            (LogSource::Held(held), None) => engine.from_held(held, &reading, monitor)?,
            (LogSource::Paths(paths), None) => engine.open(&paths, &reading, monitor)?,
        };
        let answer = if reading.by.is_some() {
            Answer::Many(Box::new(engine.identify_agents(&log, &settings, monitor)?))
        } else {
            Answer::One(Box::new(engine.identify(&log, &settings, monitor)?))
        };
        Ok(Outcome(answer))
    });
    raised.or(python, outcome)
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    // The extension has its own Rust runtime, so no other module sees this panic hook.
    policyspace::cli::silence_decoder_panics();
    module.add_class::<cluster::WorkerState>()?;
    module.add_function(wrap_pyfunction!(host::psi, module)?)?;
    module.add_class::<observations::Observations>()?;
    module.add_class::<observations::Images>()?;
    module.add_function(wrap_pyfunction!(observations::open_observations, module)?)?;
    module.add_function(wrap_pyfunction!(audit::check_audit, module)?)?;
    module.add_function(wrap_pyfunction!(audit::audit, module)?)?;
    module.add_function(wrap_pyfunction!(columns::reason_to_withhold, module)?)?;
    module.add_function(wrap_pyfunction!(columns::matching, module)?)?;
    module.add_class::<Engine>()?;
    module.add_class::<Outcome>()?;
    module.add_class::<policy::Fitted>()?;
    module.add_function(wrap_pyfunction!(identify, module)?)?;
    module.add_function(wrap_pyfunction!(columns::reason_to_leave_out, module)?)?;
    module.add_function(wrap_pyfunction!(columns::holds_episode_ids, module)?)?;
    module.add_function(wrap_pyfunction!(columns::rows_are_episodes, module)?)?;
    module.add_function(wrap_pyfunction!(probe::probe, module)?)?;
    module.add("LIST_OPTIONS", options::lists())?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))
}

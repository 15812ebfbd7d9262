//! The native half of the Python package. python/policyspace gives it its public face.

mod columns;
mod options;
mod probe;

use std::path::PathBuf;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use policyspace::{Agents, Error, Log, Monitor, Report};
use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

fn exception(error: Error) -> PyErr {
    match error {
        Error::File { .. } => PyOSError::new_err(error.to_string()),
        Error::Device(_) => PyRuntimeError::new_err(error.to_string()),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        _ => PyValueError::new_err(error.to_string()),
    }
}

/// Runs `work` without the GIL. Python only notices Ctrl-C on this thread, so the work goes on another.
fn interruptible<T: Send>(
    python: Python,
    work: impl FnOnce(&Monitor) -> policyspace::Result<T> + Send,
) -> PyResult<T> {
    let (monitor, (sender, receiver)) = (Monitor::default(), channel());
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

#[pyfunction]
fn identify(
    python: Python,
    paths: Vec<PathBuf>,
    columns: Vec<columns::Described>,
    flags: Vec<String>,
    groups: Vec<(String, Vec<String>)>,
    keep_subsets: bool,
) -> PyResult<Outcome> {
    let options::Identify {
        mut settings,
        reading,
    } = options::parse(flags)?;
    (settings.group, settings.keep_subsets) = (groups, keep_subsets);
    let columns = columns
        .into_iter()
        .map(columns::column)
        .collect::<PyResult<Vec<_>>>()?;
    interruptible(python, move |monitor| {
        let log = if paths.is_empty() {
            Log::from_columns(columns, &reading)
        } else {
            Log::open(&paths, &reading)
        }?;
        Ok(Outcome(match reading.by {
            Some(_) => Answer::Many(Box::new(policyspace::identify_agents(
                &log, &settings, monitor,
            )?)),
            None => Answer::One(Box::new(policyspace::identify(&log, &settings, monitor)?)),
        }))
    })
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Outcome>()?;
    module.add_function(wrap_pyfunction!(identify, module)?)?;
    module.add_function(wrap_pyfunction!(probe::probe, module)?)?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))
}

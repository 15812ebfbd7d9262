//! An audit of a policy that Python holds.

use std::path::PathBuf;

use policyspace::Monitor;
use policyspace::hosted::{self, Actions, Setup, Subject, Swaps, Thumbnail};
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::callbacks::Raised;
use crate::errors::exception;
use crate::observations::as_bytes;
use crate::{Answer, Outcome, options};

/// The class `Subject` of python/policyspace/_subject.py.
pub struct HeldSubject {
    subject: Py<PyAny>,
    setup: Setup,
    raised: Raised,
}

fn invalid(cause: serde_json::Error) -> PyErr {
    PyValueError::new_err(cause.to_string())
}

impl HeldSubject {
    pub fn new(subject: Bound<PyAny>, raised: &Raised) -> PyResult<Self> {
        let setup: String = subject.call_method0("describe")?.extract()?;
        Ok(Self {
            setup: serde_json::from_str(&setup).map_err(invalid)?,
            subject: subject.unbind(),
            raised: raised.clone(),
        })
    }

    fn with<T>(&self, call: impl FnOnce(&Bound<PyAny>) -> PyResult<T>) -> policyspace::Result<T> {
        self.raised.during(|python| call(self.subject.bind(python)))
    }
}

impl Subject for HeldSubject {
    fn setup(&self) -> &Setup {
        &self.setup
    }

    fn load(&mut self, steps: &[usize], donors: &[usize]) -> policyspace::Result<Vec<u8>> {
        self.with(|subject| {
            subject
                .call_method1(
                    "load",
                    (
                        as_bytes(subject.py(), steps),
                        as_bytes(subject.py(), donors),
                    ),
                )?
                .extract()
        })
    }

    fn restart(&mut self, seed: u64) -> policyspace::Result<()> {
        self.with(|subject| subject.call_method1("restart", (seed,)).map(drop))
    }

    fn ask(&mut self, swaps: &Swaps) -> policyspace::Result<Actions> {
        let regions = swaps
            .regions
            .iter()
            .map(|&(row, feature, region)| (row, feature, region.top, region.left, region.size));
        self.with(|subject| {
            let answer = subject.call_method1(
                "ask",
                (
                    as_bytes(subject.py(), &swaps.features),
                    Vec::from_iter(regions),
                ),
            )?;
            let (returns, values, epsilon): (String, PyBuffer<f64>, f64) = answer.extract()?;
            Ok(Actions {
                returns: serde_json::from_value(returns.into()).map_err(invalid)?,
                values: values.to_vec(subject.py())?,
                epsilon,
            })
        })
    }

    fn features(&mut self, steps: &[usize]) -> policyspace::Result<Vec<f64>> {
        self.with(|subject| {
            PyBuffer::get(&subject.call_method1("features", (as_bytes(subject.py(), steps),))?)?
                .to_vec(subject.py())
        })
    }

    fn thumbnail(&mut self, feature: usize) -> policyspace::Result<Thumbnail> {
        let (width, pixels) =
            self.with(|subject| subject.call_method1("thumbnail", (feature,))?.extract())?;
        Ok(Thumbnail { width, pixels })
    }
}

/// Checks the options and outputs before any work, so that a long audit never ends on a bad one.
#[pyfunction]
pub fn check_audit(
    flags: Vec<String>,
    outputs: Vec<PathBuf>,
    inputs: Vec<PathBuf>,
) -> PyResult<()> {
    let options::Audit { settings, reading } = options::parse(flags)?;
    settings.validate(&reading).map_err(exception)?;
    policyspace::check_outputs(&outputs, &inputs).map_err(exception)
}

/// The policy is called on this thread, with the caller's own thread-local state and signals.
#[pyfunction]
pub fn audit(
    subject: Bound<PyAny>,
    flags: Vec<String>,
    groups: Vec<(String, Vec<String>)>,
    progress: bool,
) -> PyResult<Outcome> {
    let options::Audit {
        mut settings,
        reading,
    } = options::parse(flags)?;
    settings.group = groups;
    let (python, raised, monitor) = (subject.py(), Raised::default(), Monitor::default());
    let mut subject = HeldSubject::new(subject, &raised)?;
    let report = python.detach(|| {
        let mut work = || hosted::audit(&mut subject, &settings, &reading, &monitor);
        match progress {
            true => policyspace::cli::show_progress(&monitor, work),
            false => work(),
        }
    });
    let report = raised.or(python, report.map_err(exception))?;
    Ok(Outcome(Answer::One(Box::new(report))))
}

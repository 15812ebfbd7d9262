//! An environment and an agent made of Python callbacks.

use std::sync::OnceLock;

use policyspace::sim::{Actions, Agent, Configurable, Episode, Knob, ProbeSettings, Random};
use policyspace::{Error, Monitor};
use pyo3::call::PyCallArgs;
use pyo3::prelude::*;

use crate::engine::{self, Engine};
use crate::errors::{exception, notices};
use crate::options;

struct Callbacks {
    /// A `_Bridge` of python/policyspace/_probe.py.
    bridge: Py<PyAny>,
    features: Vec<String>,
    actions: Actions,
    knobs: Vec<Knob>,
    discount: f64,
    monitor: Monitor,
    /// The first exception of a callback, to be raised again once the probe has stopped.
    raised: OnceLock<PyErr>,
}

impl Callbacks {
    fn call<T: for<'py> FromPyObjectOwned<'py>>(
        &self,
        method: &str,
        arguments: impl for<'py> PyCallArgs<'py>,
    ) -> policyspace::Result<T> {
        if self.raised.get().is_some() {
            return Err(Error::Interrupted);
        }
        let outcome = Python::attach(|python| {
            python.check_signals()?;
            self.bridge
                .bind(python)
                .call_method1(method, arguments)?
                .extract::<T>()
                .map_err(Into::into)
        });
        outcome.map_err(|raised: PyErr| {
            self.raised.get_or_init(|| raised);
            self.monitor.cancel();
            Error::Interrupted
        })
    }
}

impl Configurable for Callbacks {
    fn features(&self) -> Vec<String> {
        self.features.clone()
    }

    fn actions(&self) -> Actions {
        self.actions
    }

    fn knobs(&self) -> Vec<Knob> {
        self.knobs.clone()
    }

    fn discount(&self) -> f64 {
        self.discount
    }

    fn preview(&self, omega: &[f64], random: &mut Random) -> Option<Vec<f64>> {
        self.call("preview", (omega.to_vec(), random.seed())).ok()?
    }

    fn log_density(
        &self,
        omega: &[f64],
        episode: &Episode,
        step: usize,
        gradient: &mut [f64],
    ) -> Option<f64> {
        if step > 0 {
            return Some(0.0);
        }
        let density: Option<(f64, Vec<f64>)> = self
            .call(
                "log_density",
                (omega.to_vec(), episode.features_at(0).to_vec()),
            )
            .ok()?;
        let (value, slopes) = density?;
        gradient
            .iter_mut()
            .zip(slopes)
            .for_each(|(sum, slope)| *sum += slope);
        Some(value)
    }
}

impl Agent for &Callbacks {
    fn retrain(&mut self, omega: &[f64], seed: u64) -> policyspace::Result<()> {
        self.call::<Py<PyAny>>("retrain", (omega.to_vec(), seed))
            .map(drop)
    }

    fn observe(
        &mut self,
        omega: &[f64],
        episodes: usize,
        seed: u64,
    ) -> policyspace::Result<Vec<Episode>> {
        let mut random = Random::new(seed);
        let play = |_| {
            let mut episode = Episode::default();
            (episode.features, episode.actions, episode.rewards) =
                self.call("play", (omega.to_vec(), random.seed()))?;
            Ok(episode)
        };
        (0..episodes).map(play).collect()
    }
}

/// The result as JSON, as text, and the warnings to issue.
type Probed = (String, String, Vec<(String, String)>);

#[pyfunction]
pub fn probe(
    bridge: Bound<PyAny>,
    omega: Vec<f64>,
    flags: Vec<String>,
    engine: Option<Bound<Engine>>,
    threads: Option<i64>,
) -> PyResult<Probed> {
    let settings: ProbeSettings = options::parse(flags)?;
    let engine = engine::for_call(engine, threads)?;
    let ranges: Vec<(f64, f64)> = bridge.getattr("ranges")?.extract()?;
    let callbacks = Callbacks {
        features: bridge.getattr("features")?.extract()?,
        actions: match bridge.getattr("choices")?.extract()? {
            Some(choices) => Actions::Discrete(choices),
            None => Actions::Continuous(
                bridge.getattr("dimensions")?.extract()?,
                bridge.getattr("sigma")?.extract()?,
            ),
        },
        knobs: ranges
            .iter()
            .enumerate()
            .map(|(index, &(low, high))| Knob::new(format!("omega[{index}]"), low, high))
            .collect(),
        discount: bridge.getattr("discount")?.extract()?,
        monitor: Monitor::default(),
        raised: OnceLock::new(),
        bridge: bridge.clone().unbind(),
    };
    let outcome = bridge.py().detach(|| {
        engine.probe(
            &callbacks,
            &mut &callbacks,
            &omega,
            &settings,
            &callbacks.monitor,
        )
    });
    if let Some(raised) = callbacks.raised.into_inner() {
        return Err(raised);
    }
    let found = outcome.map_err(exception)?;
    let json = serde_json::json!(found).to_string();
    Ok((json, found.to_string(), notices(&found.warnings)))
}

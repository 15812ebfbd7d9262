//! A fitted policy. python/policyspace/_policy.py shapes its arrays.

use std::path::PathBuf;

use policyspace::FittedPolicy;
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::types::PyByteArray;

use crate::errors::exception;

#[pyclass(frozen, module = "policyspace._native")]
pub struct Fitted(pub FittedPolicy);

#[pymethods]
impl Fitted {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        FittedPolicy::from_json(json).map(Self).map_err(exception)
    }

    fn __getnewargs__(&self) -> (String,) {
        (self.0.to_json(),)
    }

    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        FittedPolicy::load(path).map(Self).map_err(exception)
    }

    fn save(&self, path: PathBuf) -> PyResult<()> {
        self.0.save(path).map_err(exception)
    }

    fn family(&self) -> &str {
        self.0.family()
    }

    fn features(&self) -> Vec<&str> {
        self.0.features()
    }

    fn per_action_features(&self) -> Vec<&str> {
        self.0.per_action_features()
    }

    fn levels(&self, feature: &str) -> Option<Vec<String>> {
        self.0.levels(feature).map(<[_]>::to_vec)
    }

    fn reads(&self, feature: &str) -> bool {
        self.0.reads(feature)
    }

    fn actions(&self) -> Vec<String> {
        self.0.actions().to_vec()
    }

    /// Returns the predictions as the bytes of doubles, row after row.
    fn predict<'py>(
        &self,
        python: Python<'py>,
        features: PyBuffer<f64>,
        per_action: PyBuffer<f64>,
        mask: &[u8],
    ) -> PyResult<Bound<'py, PyByteArray>> {
        let [features, per_action] = [features.to_vec(python)?, per_action.to_vec(python)?];
        let mask: Vec<bool> = mask.iter().map(|&flag| flag != 0).collect();
        let predicted = python.detach(|| self.0.predict_among(&features, &per_action, &mask));
        let bytes: Vec<u8> = predicted
            .map_err(exception)?
            .into_iter()
            .flat_map(f64::to_ne_bytes)
            .collect();
        Ok(PyByteArray::new(python, &bytes))
    }
}

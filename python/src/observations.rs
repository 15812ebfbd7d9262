//! A log's states and images, for an audit or for encoders.

use std::path::PathBuf;

use policyspace::hosted::{self, Encoders, LogSource, Sensor};
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::callbacks::Raised;
use crate::errors::exception;
use crate::{columns, engine, interruptible, options};

#[pyclass(frozen)]
pub struct Observations(pub hosted::Observations);

#[pyclass(frozen)]
pub struct Images(hosted::Images);

pub fn as_bytes<'py, T: bytemuck::Pod>(python: Python<'py>, values: &[T]) -> Bound<'py, PyBytes> {
    PyBytes::new(python, bytemuck::cast_slice(values))
}

#[pymethods]
impl Observations {
    fn describe(&self) -> String {
        self.0.describe().to_string()
    }

    fn read<'py>(
        &self,
        python: Python<'py>,
        rows: PyBuffer<usize>,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let values = self.0.read(&rows.to_vec(python)?).map_err(exception)?;
        Ok(as_bytes(python, &values))
    }

    fn images(&self) -> Images {
        Images(self.0.images.clone())
    }
}

#[pymethods]
impl Images {
    fn read<'py>(
        &self,
        python: Python<'py>,
        handle: f64,
    ) -> PyResult<(Bound<'py, PyBytes>, String, Vec<u64>)> {
        let image = self.0.read(handle).map_err(exception)?;
        Ok((as_bytes(python, &image.bytes), image.dtype, image.axes))
    }
}

pub fn source(paths: Vec<PathBuf>, held: columns::Source) -> PyResult<LogSource> {
    Ok(match paths.is_empty() {
        true => LogSource::Held(columns::held(held)?),
        false => LogSource::Paths(paths),
    })
}

#[pyfunction]
pub fn open_observations(
    python: Python,
    paths: Vec<PathBuf>,
    held: columns::Source,
    flags: Vec<String>,
) -> PyResult<Observations> {
    let options::Audit { reading, .. } = options::parse(flags)?;
    let (engine, source) = (engine::for_call(None, None)?, source(paths, held)?);
    interruptible(python, move |monitor| {
        engine.open_observations(source, &reading, monitor)
    })
    .map(Observations)
}

/// The class `Encoders` of python/policyspace/_encoders.py.
pub struct HeldEncoders {
    names: Vec<String>,
    encoders: Py<PyAny>,
    raised: Raised,
}

impl HeldEncoders {
    pub fn new(encoders: Bound<PyAny>, raised: &Raised) -> PyResult<Self> {
        Ok(Self {
            names: encoders.getattr("names")?.extract()?,
            encoders: encoders.unbind(),
            raised: raised.clone(),
        })
    }
}

impl Encoders for HeldEncoders {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn encode(
        &self,
        encoder: usize,
        sensor: &Sensor,
        values: &[f64],
        images: &hosted::Images,
    ) -> policyspace::Result<Vec<f64>> {
        self.raised.during(|python| {
            let sensor = serde_json::json!(sensor).to_string();
            let arguments = (
                encoder,
                sensor,
                as_bytes(python, values),
                Images(images.clone()),
            );
            let vectors = self
                .encoders
                .bind(python)
                .call_method1("encode_rows", arguments)?;
            PyBuffer::get(&vectors)?.to_vec(python)
        })
    }
}

//! A log's states and images, for an audit or for encoders.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::PathBuf;

use policyspace::hosted::{self, Encoders, Image, LogSource, Sensor};
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes};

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

/// The images end to end, each one's length, and their type and axes.
type Packed<'py> = (Bound<'py, PyByteArray>, Vec<usize>, String, Vec<u64>);

#[pymethods]
impl Images {
    /// `name` is for messages. There must be at least one handle.
    fn read<'py>(
        &self,
        python: Python<'py>,
        name: &str,
        handles: Vec<u64>,
    ) -> PyResult<Packed<'py>> {
        let mut images = BTreeMap::new();
        for handle in BTreeSet::from_iter(&handles) {
            images.insert(handle, self.0.read(*handle as f64).map_err(exception)?);
        }
        let Image { dtype, axes, .. } = &images[&handles[0]];
        let is_odd = |image: &&Image| {
            (&image.dtype, &image.axes) != (dtype, axes) && image.axes.len().max(axes.len()) > 1
        };
        if let Some(odd) = images.values().find(is_odd) {
            let [one, other] = [(dtype, axes), (&odd.dtype, &odd.axes)]
                .map(|(dtype, axes)| format!("{dtype} {axes:?}"));
            return Err(PyValueError::new_err(format!(
                "the images of {name} differ: {one} and {other}"
            )));
        }
        let lengths = Vec::from_iter(handles.iter().map(|handle| images[handle].bytes.len()));
        let bytes = PyByteArray::new_with(python, lengths.iter().sum(), |mut out| {
            Ok(handles
                .iter()
                .try_for_each(|handle| out.write_all(&images[handle].bytes))?)
        })?;
        Ok((bytes, lengths, dtype.clone(), axes.clone()))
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

//! Borrows Python's arrays as columns without copying them, and reads its Arrow streams.

use std::sync::Arc;

use arrow_array::RecordBatchReader;
use arrow_array::ffi_stream::RecordBatchStreamReader;
use policyspace::hosted::Image;
use policyspace::{Column, Held};
use pyo3::buffer::{Element, PyBuffer};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::callbacks::Raised;
use crate::errors::exception;

/// A name; `real`, `integer`, `text`, `images` or `left out`; the values or the reason; and any names for their columns.
type Described<'py> = (String, String, Bound<'py, PyAny>, Option<Vec<String>>);

/// The class of this name in `_sources.py`.
#[derive(FromPyObject)]
pub struct Source<'py> {
    kind: String,
    columns: Vec<Described<'py>>,
    stream: Option<Bound<'py, PyCapsule>>,
    index: Vec<String>,
    episodes: Vec<Source<'py>>,
}

/// Holding the buffer keeps its memory alive and in place.
struct Borrowed<T>(PyBuffer<T>);

impl<T: Element> AsRef<[T]> for Borrowed<T> {
    fn as_ref(&self) -> &[T] {
        match self.0.item_count() {
            0 => &[],
            // SAFETY: `numbers` checked that the buffer is contiguous, and `PyBuffer::get` its type
            // and alignment. The package's documentation forbids writing to it during a run.
            count => unsafe { std::slice::from_raw_parts(self.0.buf_ptr().cast(), count) },
        }
    }
}

fn numbers<T: Element + Into<f64> + Send + Sync + 'static>(
    name: &str,
    kind: &str,
    buffer: PyBuffer<T>,
) -> PyResult<Column> {
    if !buffer.is_c_contiguous() {
        return Err(PyValueError::new_err(format!("{name} must be contiguous")));
    }
    let width = buffer.shape().iter().skip(1).product();
    let dimensions = buffer.shape().iter().map(|&size| size as u64).collect();
    if kind == "integer" {
        Column::integer(name, width, Borrowed(buffer))
    } else {
        Column::real(name, width, Borrowed(buffer))
    }
    .map(|column| column.with_dimensions(dimensions))
    .map_err(exception)
}

/// Reads images on demand from a `Frames` of python/policyspace/_images.py.
fn images(name: &str, frames: Bound<PyAny>) -> PyResult<Column> {
    let (dimensions, frames) = (frames.getattr("shape")?.extract()?, frames.unbind());
    let read = move |row: usize| {
        Raised::default().during(|python| {
            let (bytes, dtype, axes): (PyBuffer<u8>, _, _) = frames
                .bind(python)
                .call_method1("read", (row,))?
                .extract()?;
            Ok(Image {
                bytes: bytes.to_vec(python)?,
                dtype,
                axes,
            })
        })
    };
    Ok(Column::images(name, dimensions, Arc::new(read)))
}

fn column((name, kind, values, names): Described) -> PyResult<Column> {
    let column = if kind == "text" {
        Column::text(&name, values.extract::<Vec<Option<String>>>()?)
    } else if kind == "lists of text" || kind == "ragged" {
        Column::lists(&name, values.extract()?, kind == "ragged")
    } else if kind == "images" {
        images(&name, values)?
    } else if kind == "left out" {
        Column::left_out(&name, values.extract()?)
    } else if let Ok(singles) = PyBuffer::<f32>::get(&values) {
        numbers(&name, &kind, singles)?
    } else {
        numbers(&name, &kind, PyBuffer::<f64>::get(&values)?)?
    };
    match names {
        Some(names) => column.with_names(names).map_err(exception),
        None => Ok(column),
    }
}

pub fn held(source: Source) -> PyResult<Held> {
    let columns = source
        .columns
        .into_iter()
        .map(column)
        .collect::<PyResult<_>>()?;
    Ok(match source.kind.as_str() {
        "table" => Held::Table {
            stream: source.stream.map(batches).transpose()?,
            columns,
            index: source.index,
        },
        "arrays" => Held::Arrays(columns),
        "episodes" => Held::Episodes(
            source
                .episodes
                .into_iter()
                .map(held)
                .collect::<PyResult<_>>()?,
        ),
        "logs" => {
            let logs = source
                .episodes
                .into_iter()
                .map(held)
                .collect::<PyResult<Vec<_>>>()?;
            Held::Logs(source.index.into_iter().zip(logs).collect())
        }
        "path" => Held::Path(source.index.concat().into()),
        _ => Held::Columns(columns),
    })
}

fn batches(capsule: Bound<PyCapsule>) -> PyResult<Box<dyn RecordBatchReader + Send>> {
    let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: by Arrow's protocol, a capsule of this name holds a stream, which may be moved out.
    let reader = unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr().cast()) };
    let unreadable = |cause| PyValueError::new_err(format!("cannot read the table: {cause}"));
    Ok(Box::new(reader.map_err(unreadable)?))
}

#[pyfunction]
pub fn reason_to_leave_out(dimensions: Vec<u64>) -> Option<String> {
    Column::reason_to_leave_out(&dimensions)
}

#[pyfunction]
pub fn holds_episode_ids(name: &str) -> bool {
    Held::holds_episode_ids(name)
}

#[pyfunction]
pub fn rows_are_episodes(columns: Vec<(String, usize)>) -> bool {
    let columns: Vec<_> = columns
        .iter()
        .map(|(name, depth)| (&**name, *depth))
        .collect();
    Held::rows_are_episodes(&columns)
}

#[pyfunction]
pub fn reason_to_withhold(name: &str, all: Vec<String>) -> Option<&'static str> {
    Held::reason_to_withhold(name, &Vec::from_iter(all.iter().map(String::as_str)))
}

#[pyfunction]
pub fn matching(typed: &str, all: Vec<String>) -> Vec<usize> {
    Held::matching(typed, &Vec::from_iter(all.iter().map(String::as_str)))
}

//! Python's arrays as columns, without copying them.

use policyspace::Column;
use pyo3::buffer::{Element, PyBuffer};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::errors::exception;

/// A name; `real`, `integer` or `text`; the values; and any names for their columns.
pub type Described<'py> = (String, String, Bound<'py, PyAny>, Option<Vec<String>>);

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
    if kind == "integer" {
        Column::integer(name, width, Borrowed(buffer))
    } else {
        Column::real(name, width, Borrowed(buffer))
    }
    .map_err(exception)
}

pub fn column((name, kind, values, names): Described) -> PyResult<Column> {
    let column = if kind == "text" {
        Column::text(&name, values.extract::<Vec<Option<String>>>()?)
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

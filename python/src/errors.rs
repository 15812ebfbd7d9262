//! Failures as Python's exceptions, and options as its keywords.

use std::any::TypeId;
use std::io::ErrorKind;

use policyspace::{Error, Warning};
use pyo3::exceptions::{
    PyFileExistsError, PyFileNotFoundError, PyIsADirectoryError, PyKeyboardInterrupt,
    PyNotADirectoryError, PyOSError, PyPermissionError, PyRuntimeError, PyTimeoutError,
    PyValueError,
};
use pyo3::prelude::*;

use crate::options::declared;

pub fn exception(error: Error) -> PyErr {
    let message = error.spelled(keyword);
    match error {
        Error::File { .. } => os_error(error.io_kind(), message),
        Error::Device(_) => PyRuntimeError::new_err(message),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        _ => PyValueError::new_err(message),
    }
}

fn os_error(kind: Option<ErrorKind>, message: String) -> PyErr {
    match kind {
        Some(ErrorKind::AlreadyExists) => PyFileExistsError::new_err(message),
        Some(ErrorKind::IsADirectory) => PyIsADirectoryError::new_err(message),
        Some(ErrorKind::NotADirectory) => PyNotADirectoryError::new_err(message),
        Some(ErrorKind::NotFound) => PyFileNotFoundError::new_err(message),
        Some(ErrorKind::PermissionDenied) => PyPermissionError::new_err(message),
        Some(ErrorKind::TimedOut) => PyTimeoutError::new_err(message),
        _ => PyOSError::new_err(message),
    }
}

/// Each warning's code, and its message with keywords for flags.
pub fn notices(warnings: &[Warning]) -> Vec<(String, String)> {
    warnings
        .iter()
        .map(|warning| (warning.code.clone(), warning.spelled(keyword)))
        .collect()
}

/// An option as a Python caller would type it.
pub fn keyword(option: &str, value: Option<&str>) -> String {
    match (option, value) {
        (_, None) if is_switch(option) => format!("{option}=True"),
        // Unmarked, `by` and `keep` would read as words of the sentence.
        (_, None) => format!("`{option}`"),
        ("group", Some(advised)) if advised.starts_with("together_") => {
            format!("group={}", groups(advised))
        }
        // Other messages name one member, and not the whole mapping.
        ("group", Some(member)) => format!("`group` member {member:?}"),
        ("bounds", Some(pairs)) => format!("bounds={}", bounds(pairs)),
        (_, Some(number)) if is_numeric(option) => format!("{option}={number}"),
        (_, Some(text)) => format!("{option}={text:?}"),
    }
}

fn is_switch(option: &str) -> bool {
    declared(option).is_some_and(|argument| !argument.get_action().takes_values())
}

fn is_numeric(option: &str) -> bool {
    let numbers = [
        TypeId::of::<usize>(),
        TypeId::of::<u64>(),
        TypeId::of::<f64>(),
    ];
    let parsed = declared(option).map(|argument| argument.get_value_parser().type_id());
    parsed.is_some_and(|parsed| numbers.iter().any(|number| parsed == *number))
}

/// `-1,1` as a tuple, and `-1,1 0,2` as a list of them.
fn bounds(pairs: &str) -> String {
    let tuples: Vec<String> = pairs
        .split(' ')
        .map(|pair| format!("({})", pair.replace(',', ", ").replace("inf", "math.inf")))
        .collect();
    match tuples.as_slice() {
        [only] => only.clone(),
        _ => format!("[{}]", tuples.join(", ")),
    }
}

/// `a=x,y b=z` as a dictionary of lists.
fn groups(flags: &str) -> String {
    let entry = |(label, members): (&str, &str)| {
        format!("{label:?}: {:?}", members.split(',').collect::<Vec<_>>())
    };
    let pairs = flags.split(' ').filter_map(|flag| flag.split_once('='));
    format!("{{{}}}", pairs.map(entry).collect::<Vec<_>>().join(", "))
}

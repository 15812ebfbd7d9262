//! Keyword arguments arrive as flags, so that they mean and refuse exactly what the command line's do.

use clap::error::{ContextKind, ErrorKind};
use policyspace::{ReadOptions, Settings};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

#[derive(clap::Args)]
pub struct Identify {
    #[command(flatten)]
    pub settings: Settings,
    #[command(flatten)]
    pub reading: ReadOptions,
}

pub fn parse<T: clap::Args>(flags: Vec<String>) -> PyResult<T> {
    // Each item of a list has its own flag, so a name may hold a comma.
    let command = T::augment_args(clap::Command::new("policyspace"))
        .mut_args(|argument| argument.value_delimiter(None));
    let matches = command
        .no_binary_name(true)
        .disable_help_flag(true)
        .try_get_matches_from(flags);
    matches
        .and_then(|matches| T::from_arg_matches(&matches))
        .map_err(|error| {
            let keyword = |kind: ContextKind| {
                error
                    .get(kind)
                    .map(|flag| flag.to_string().trim_start_matches('-').replace('-', "_"))
            };
            if error.kind() == ErrorKind::UnknownArgument {
                let hint = keyword(ContextKind::SuggestedArg)
                    .map_or(String::new(), |near| format!("; did you mean {near}?"));
                return PyTypeError::new_err(format!(
                    "there is no option {}{hint}",
                    keyword(ContextKind::InvalidArg).unwrap_or_default()
                ));
            }
            PyValueError::new_err(
                error
                    .to_string()
                    .trim_start_matches("error: ")
                    .split("\n\n")
                    .next()
                    .unwrap_or_default()
                    .trim()
                    .to_owned(),
            )
        })
}

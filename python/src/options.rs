//! Keyword arguments arrive as flags, so that they mean and refuse exactly what the command line's
//! do.

use clap::error::{ContextKind, ErrorKind};
use policyspace::hosted::AuditSettings;
use policyspace::{Error, ReadOptions, Settings};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::errors::exception;

#[derive(clap::Args)]
pub struct Identify {
    #[command(flatten)]
    pub settings: Settings,
    #[command(flatten)]
    pub reading: ReadOptions,
}

#[derive(clap::Args)]
pub struct Audit {
    #[command(flatten)]
    pub settings: AuditSettings,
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
        .map_err(|error| match error.kind() {
            ErrorKind::UnknownArgument => unknown_option(&error),
            _ => invalid_value(&error),
        })
}

fn unknown_option(error: &clap::Error) -> PyErr {
    let typed = keyword_in(error, ContextKind::InvalidArg).unwrap_or_default();
    let hint = keyword_in(error, ContextKind::SuggestedArg)
        .map_or(String::new(), |near| format!("; did you mean {near}?"));
    PyTypeError::new_err(format!("there is no option {typed}{hint}"))
}

fn invalid_value(error: &clap::Error) -> PyErr {
    let text = error.to_string();
    // The later paragraphs are about using a command line.
    let first_paragraph = text.split("\n\n").next().unwrap_or_default();
    let mut message = first_paragraph
        .trim_start_matches("error: ")
        .trim()
        .to_owned();
    let flag = error.get(ContextKind::InvalidArg);
    if let Some((flag, keyword)) = flag.zip(keyword_in(error, ContextKind::InvalidArg)) {
        message = message.replace(&format!("'{flag}'"), &format!("`{keyword}`"));
    }
    exception(Error::Usage(message))
}

/// `max_fits`, where the error shows `--max-fits <N>`.
fn keyword_in(error: &clap::Error, kind: ContextKind) -> Option<String> {
    let shown = error.get(kind)?.to_string();
    let flag = shown.split(" <").next()?;
    Some(flag.trim_start_matches('-').replace('-', "_"))
}

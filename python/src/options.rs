//! Keyword arguments arrive as flags, so that they mean and refuse exactly what the command line's
//! do.

use std::error::Error as _;
use std::sync::LazyLock;

use clap::Args;
use clap::error::{ContextKind, ErrorKind};
use policyspace::hosted::AuditSettings;
use policyspace::sim::ProbeSettings;
use policyspace::{Error, ReadOptions, Settings};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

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

/// Every option, as its field declares it. Where two share a name, that of `identify` comes first.
fn all() -> impl Iterator<Item = &'static clap::Arg> {
    static COMMANDS: LazyLock<[clap::Command; 3]> = LazyLock::new(|| {
        let adders = [
            Identify::augment_args,
            Audit::augment_args,
            ProbeSettings::augment_args,
        ];
        adders.map(|add| add(clap::Command::new("policyspace")))
    });
    COMMANDS.iter().flat_map(clap::Command::get_arguments)
}

pub fn declared(option: &str) -> Option<&'static clap::Arg> {
    all().find(|argument| argument.get_id() == option)
}

/// The options that the command line takes with commas between their items.
pub fn lists() -> Vec<&'static str> {
    let lists = all().filter(|argument| argument.get_value_delimiter().is_some());
    lists.map(|argument| argument.get_id().as_str()).collect()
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
    if let Some(cause) = error
        .source()
        .and_then(|cause| cause.downcast_ref::<Error>())
    {
        message = message.replace(&cause.to_string(), &cause.spelled(crate::errors::keyword));
    }
    PyValueError::new_err(message)
}

/// `max_fits`, where the error shows `--max-fits <N>`.
fn keyword_in(error: &clap::Error, kind: ContextKind) -> Option<String> {
    let shown = error.get(kind)?.to_string();
    let flag = shown.split(" <").next()?;
    Some(flag.trim_start_matches('-').replace('-', "_"))
}

//! A command's result, and how it is printed as text or JSON.

use std::io::{ErrorKind, Write, stderr, stdout};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::base::words::{is_steering, printable};
use crate::data::{Written, check_destinations};
use crate::report::SCHEMA;
use crate::{Error, Report, Result, Warning};

pub struct Output {
    pub text: String,
    pub json: Value,
    pub warnings: Vec<Warning>,
    /// The output is still printed, and then the run fails.
    pub failure: Option<Error>,
    /// The exit code, if there is no failure.
    pub code: u8,
}

impl Output {
    pub fn new(text: impl ToString, fields: impl serde::Serialize) -> Self {
        let mut whole = json!({"schema": SCHEMA});
        if let (Value::Object(whole), Value::Object(fields)) = (&mut whole, json!(fields)) {
            whole.extend(fields);
        }
        Self {
            text: text.to_string(),
            json: whole,
            warnings: Vec::new(),
            failure: None,
            code: 0,
        }
    }

    /// Also writes the report to the files that were asked for.
    pub fn of_report(report: &Report, out: Option<PathBuf>, html: Option<PathBuf>) -> Result<Self> {
        out.map(|path| report.write_hdf5(path)).transpose()?;
        html.map(|path| report.write_html(path)).transpose()?;
        Ok(Self {
            warnings: report.warnings.clone(),
            code: report
                .gate
                .as_ref()
                .map_or(0, |gate| gate.ruling.exit_code()),
            ..Self::new(report, report)
        })
    }

    pub fn print(self, as_json: bool) -> Result<u8> {
        let text = if as_json {
            escaped(&self.json.to_string()) + "\n"
        } else {
            self.text
        };
        // With a broken pipe, a reader such as `head` has seen all that it wants.
        if let Err(cause) = stdout().write_all(text.as_bytes())
            && cause.kind() != ErrorKind::BrokenPipe
        {
            return Err(Error::file("standard output".as_ref(), cause));
        }
        for Warning { code, message, .. } in &self.warnings {
            note(&format!("warning ({code}): {message}"));
        }
        self.failure.map_or(Ok(self.code), Err)
    }
}

/// Checks `--out` and `--html` before the run, so that a long one never ends on a bad path.
pub fn check_report_files(
    out: Option<&Path>,
    html: Option<&Path>,
    inputs: &[PathBuf],
) -> Result<()> {
    let outputs =
        [(out, Written::Result), (html, Written::Page)].map(|(path, kind)| Some((path?, kind)));
    check_destinations(outputs.into_iter().flatten(), inputs)
}

/// Escapes the characters that could control a terminal. JSON itself only requires that of the first
/// 32, and a parser gets the same text either way.
fn escaped(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        match is_steering(character) {
            true => escaped += &format!("\\u{:04x}", u32::from(character)),
            false => escaped.push(character),
        }
    }
    escaped
}

/// Prints a line to standard error. A failure to do so has nowhere to be reported.
pub fn note(line: &str) {
    writeln!(stderr(), "{}", printable(line)).ok();
}

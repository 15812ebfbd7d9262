//! `psi audit` finds what an ONNX policy reads, by querying it.

use std::path::PathBuf;

use super::host::Host;
use super::output::{Output, check_report_files};
use crate::data::LogSource;
use crate::engine::audit;
use crate::options::AuditSettings;
use crate::{Engine, Monitor, ReadOptions, Result};

/// Keeps the options that only a fit can use out of the help.
pub fn hide_unused(argument: clap::Arg) -> clap::Arg {
    let is_unused = AuditSettings::UNUSED.contains(&argument.get_id().as_str());
    argument.hide(is_unused)
}

#[derive(clap::Args)]
pub struct Audit {
    /// The policy, as an ONNX file
    #[arg(value_name = "POLICY.onnx")]
    policy: PathBuf,
    /// States that it has met: a file or folder, or several that make one log
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// Write the settings and the tests as HDF5
    #[arg(long, value_name = "F.h5", help_heading = "Output")]
    out: Option<PathBuf>,
    /// Write a self-contained page to look at
    #[arg(long, value_name = "F.html", help_heading = "Output")]
    html: Option<PathBuf>,
    #[command(flatten)]
    settings: AuditSettings,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Audit {
    pub(super) fn run(self, engine: &Engine, host: &dyn Host, monitor: &Monitor) -> Result<Output> {
        self.settings.validate(&self.reading)?;
        let inputs = [&self.logs[..], std::slice::from_ref(&self.policy)].concat();
        check_report_files(self.out.as_deref(), self.html.as_deref(), &inputs)?;
        let open = || {
            engine.open_observations(LogSource::Paths(self.logs.clone()), &self.reading, monitor)
        };
        let mut subject = host.subject(&self.policy, &open, &self.settings)?;
        let report = audit(&mut *subject, &self.settings, &self.reading, monitor)?;
        Output::of_report(&report, self.out, self.html)
    }
}

//! `psi identify` and `psi compare` find the units that logged agents use.

use std::path::PathBuf;

use super::host::Host;
use super::output::{Output, check_report_files};
use crate::base::error::refuse;
use crate::data::LOG;
use crate::{Engine, Monitor, ReadOptions, Result, Ruling, Settings};

#[derive(clap::Args)]
pub struct Identify {
    /// A file or folder, or several that make one log
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// Write the settings, weights and every fitted subset as HDF5
    #[arg(long, value_name = "F.h5", help_heading = "Output")]
    out: Option<PathBuf>,
    /// Write a self-contained page to look at
    #[arg(long, value_name = "F.html", help_heading = "Output")]
    html: Option<PathBuf>,
    /// Run on the workers of this Dask scheduler; needs the Python package
    #[arg(long, value_name = "ADDRESS", help_heading = "Running")]
    cluster: Option<String>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Identify {
    /// Makes each log one agent, for `psi compare`. Any columns of `--by` divide each log further.
    pub(super) fn by_log(mut self) -> Result<Self> {
        if self.logs.len() < 2 {
            refuse!(
                Usage,
                "compare takes two or more logs. For the agents of one log, use psi identify --by COLUMN"
            );
        }
        let names = self.reading.by.iter().map(String::as_str).chain([LOG]);
        self.reading.by = Some(Vec::from_iter(names).join(","));
        Ok(self)
    }

    pub(super) fn run(
        mut self,
        engine: &Engine,
        host: &dyn Host,
        monitor: &Monitor,
    ) -> Result<Output> {
        self.settings.validate()?;
        self.settings.keep_subsets = self.out.is_some();
        self.settings.skips_policy = self.html.is_none() || self.reading.by.is_some();
        check_report_files(self.out.as_deref(), self.html.as_deref(), &self.logs)?;
        let engine = match &self.cluster {
            Some(address) => engine.clone().with_workers(host.connect(address)?),
            None => engine.clone(),
        };
        let log = engine.open(&self.logs, &self.reading, monitor)?;
        if self.reading.by.is_some() {
            let agents = engine.identify_agents(&log, &self.settings, monitor)?;
            self.out.map(|path| agents.write_hdf5(path)).transpose()?;
            self.html.map(|path| agents.write_html(path)).transpose()?;
            return Ok(Output {
                warnings: agents.gathered_warnings(),
                code: agents.ruling().map_or(0, Ruling::exit_code),
                ..Output::new(&agents, &agents)
            });
        }
        let report = engine.identify(&log, &self.settings, monitor)?;
        Output::of_report(&report, self.out, self.html)
    }
}

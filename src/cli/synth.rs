//! `psi synth` writes a synthetic log with a known answer.

use std::path::PathBuf;

use super::output::Output;
use crate::base::words::{count, list};
use crate::data::{Destination, Written};
use crate::synth::Synthetic;
use crate::{Monitor, Result};

#[derive(clap::Args)]
pub struct Synth {
    /// The log to write
    #[arg(long, value_name = "F.h5")]
    out: PathBuf,
    #[command(flatten)]
    agent: Synthetic,
}

impl Synth {
    pub(super) fn run(self, monitor: &Monitor) -> Result<Output> {
        self.agent.validate()?;
        Destination::new::<PathBuf>(&self.out, Written::Log, &[])?
            .write(|draft| self.agent.write(draft, monitor))?;
        let used = self.agent.true_features();
        let names = list(used.iter().map(|index| format!("x{index}")));
        let text = format!(
            "Wrote {} to {}. The agent uses {names}.\n",
            count(self.agent.rows, "step"),
            self.out.display()
        );
        Ok(Output::new(
            text,
            serde_json::json!({"rows": self.agent.rows, "true_features": used}),
        ))
    }
}

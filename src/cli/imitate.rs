//! `psi imitate` clones a logged policy, and scores the clone on held-out steps.

use std::path::PathBuf;

use serde_json::json;

use super::output::Output;
use crate::base::error::refuse;
use crate::base::words::{count, list, printable};
use crate::data::{Destination, Written};
use crate::design::Subset;
use crate::families::Regulariser;
use crate::imitate::{DEFAULT_STRENGTH, FitTo, Imitator, check_options};
use crate::options::{Method, spelling};
use crate::report::Table;
use crate::{Engine, Monitor, ReadOptions, Result, Settings, Warning};

/// Options of `identify` that imitation refuses.
const REFUSED: [&str; 2] = ["by", "forbid"];

/// Keeps the refused options out of the help.
pub fn hide_refused(argument: clap::Arg) -> clap::Arg {
    let refused = REFUSED.contains(&argument.get_id().as_str());
    argument.hide(refused)
}

#[derive(clap::Args)]
pub struct Imitate {
    /// A file or folder, or several that make one log
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// The policy to write: npz, or HDF5 if the name ends in .h5 or .hdf5
    #[arg(long, value_name = "F.npz")]
    out: PathBuf,
    /// How the policy is restricted or penalised
    #[arg(long, value_enum, default_value_t = Method::Identified)]
    method: Method,
    /// The weight of a penalty, against the mean log-likelihood
    #[arg(long, default_value_t = DEFAULT_STRENGTH, allow_negative_numbers = true)]
    strength: f64,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Imitate {
    pub(super) fn run(mut self, engine: &Engine, monitor: &Monitor) -> Result<Output> {
        check_options(&self.settings, self.strength)?;
        if self.reading.by.is_some() {
            refuse!(Usage, "imitation writes one policy, and does not take --by");
        }
        Destination::new(&self.out, Written::Policy, &self.logs)?;
        self.settings.skips_policy = true;
        let log = engine.open(&self.logs, &self.reading, monitor)?;
        let mut imitator = Imitator::new(&log, &self.settings, monitor)?;
        let asked = Regulariser {
            method: self.method,
            strength: self.strength,
        };
        imitator.check(asked)?;
        let mut kept = imitator.units(None);
        let mut units: Option<Vec<String>> = None;
        let mut warnings = Vec::new();
        let mut needs_network = self.method == Method::Ml && imitator.needs_network()?;
        if self.method == Method::Identified {
            let report = engine.identify(&log, &self.settings, monitor)?;
            let Some(space) = report.space else {
                refuse!(
                    Limit,
                    "the search ended before it proved any set, so there is no space to fit in. Raise \
                     --max-fits"
                );
            };
            let named = space.ones().filter_map(|unit| report.units.get(unit));
            units = Some(named.map(|unit| unit.name.clone()).collect());
            needs_network = report.policy != imitator.family();
            kept = space;
            warnings = report.warnings;
        }
        if needs_network {
            imitator = imitator.with_network()?;
        }
        let score = |regulariser: Regulariser, kept: &Subset| {
            imitator.held_out(&imitator.fit(regulariser, kept, FitTo::TrainingRows)?.0)
        };
        let plain = Regulariser {
            method: Method::Ml,
            ..asked
        };
        let (cloned, rows) = score(asked, &kept)?;
        let (unrestricted, _) = score(plain, &imitator.units(None))?;
        let (blind, _) = score(plain, &imitator.units(Some(&[])))?;
        let (policy, converged) = imitator.fit(asked, &kept, FitTo::WholeLog)?;
        policy.save_apart_from(&self.out, &self.logs)?;

        let mut table = Table::new(["policy", ">held-out log-likelihood per step"]);
        table.row([spelling(&self.method), format!("{cloned:.4}")]);
        table.row([
            "all features, no penalty".into(),
            format!("{unrestricted:.4}"),
        ]);
        table.row(["no tested features".into(), format!("{blind:.4}")]);
        let text = format!(
            "{table}\nScored on {} held out. The {} policy, refitted to the whole log on {}, is in \
             {}.\n",
            count(rows, "step"),
            policy.family(),
            printable(&units.as_ref().map_or("all features".into(), list)),
            self.out.display()
        );
        if !log.has_order() {
            let message = "These rows count steps, so a fifth of them is no fair sample, and the held-out scores are \
                           rough. The policy itself is fitted to all of them.";
            warnings.push(Warning::new("weighted_rows", message));
        }
        if !converged {
            let message = "The policy's fit did not converge. Try another --strength.";
            warnings.push(Warning::new("not_converged", message));
        }
        let json = json!({
            "method": self.method,
            "policy": policy.family(),
            "units": units,
            "held_out_rows": rows,
            "held_out_log_likelihood": cloned,
            "unrestricted_log_likelihood": unrestricted,
            "blind_log_likelihood": blind,
            "warnings": warnings,
        });
        Ok(Output {
            warnings,
            ..Output::new(text, json)
        })
    }
}

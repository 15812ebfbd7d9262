//! `psi imitate`

use std::path::PathBuf;

use serde_json::json;

use super::Output;
use crate::base::error::refuse;
use crate::base::words::{count, list, printable};
use crate::compute::Backend;
use crate::data::Destination;
use crate::imitate::{DEFAULT_STRENGTH, Imitator, Method};
use crate::options::spelling;
use crate::report::Table;
use crate::{
    Log, Monitor, ReadOptions, Report, Result, Rule, Settings, Verdict, Warning, identify,
};

/// Options of `identify` that imitation refuses.
const REFUSED: [&str; 6] = ["bounds", "squash", "basis", "hidden", "covariance", "by"];

/// Keeps them out of the help.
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

/// The first identified set. The simplified rule cannot judge redundant units, so they stay in.
fn space(report: &Report, rule: Rule) -> Result<Vec<String>> {
    let Some(set) = report.identified.first() else {
        refuse!(
            Limit,
            "the search ended before it proved any set, so there is no space to fit in. Raise --max-fits"
        );
    };
    let kept = report.units.iter().filter(|unit| {
        set.contains(&unit.name) || (rule == Rule::Simplified && unit.verdict == Verdict::Redundant)
    });
    Ok(kept.map(|unit| unit.name.clone()).collect())
}

impl Imitate {
    pub(super) fn run(self, monitor: &Monitor) -> Result<Output> {
        Imitator::check(&self.settings)?;
        if self.reading.by.is_some() {
            refuse!(Usage, "imitation writes one policy, and does not take --by");
        }
        let destination = Destination::new(&self.out, &self.logs)?;
        let log = Log::open(&self.logs, &self.reading)?;
        let report = (self.method == Method::Identified)
            .then(|| identify(&log, &self.settings, monitor))
            .transpose()?;
        let units = report
            .as_ref()
            .map(|report| space(report, self.settings.rule))
            .transpose()?;
        let imitator = Imitator::new(&log, &self.settings, &Backend::on(None, monitor))?;
        let fit = |method: Method, units: Option<&[String]>, hold_out: bool| {
            imitator.fit(method, self.strength, units, hold_out)
        };

        let (own, rows) = imitator.held_out(&fit(self.method, units.as_deref(), true)?)?;
        let (unrestricted, _) = imitator.held_out(&fit(Method::Ml, None, true)?)?;
        let (blind, _) = imitator.held_out(&fit(Method::Ml, Some(&[]), true)?)?;
        let policy = fit(self.method, units.as_deref(), false)?;
        let as_hdf5 = self
            .out
            .extension()
            .is_some_and(|extension| extension == "h5" || extension == "hdf5");
        destination.write(|draft| {
            if as_hdf5 {
                policy.write_hdf5(draft)
            } else {
                policy.write_npz(draft)
            }
        })?;

        let mut table = Table::new(["policy", ">held-out log-likelihood per step"]);
        for (name, value) in [
            (spelling(&self.method), own),
            ("all features, no penalty".into(), unrestricted),
            ("no tested features".into(), blind),
        ] {
            table.row([name, format!("{value:.4}")]);
        }
        let within = units.as_ref().map_or("all features".into(), list);
        let text = format!(
            "{table}\nScored on {} held out. The policy, refitted to the whole log on {}, is in {}.\n",
            count(rows, "step"),
            printable(&within),
            self.out.display()
        );
        let mut warnings = report.map_or(Vec::new(), |report| report.warnings);
        for warning in warnings
            .iter_mut()
            .filter(|warning| ["clipped_actions", "poor_fit"].contains(&warning.code.as_str()))
        {
            warning.message += " That advice is for `psi identify`: imitation fits only plain linear policies, so this clone is rough.";
        }
        if !policy.converged {
            warnings.push(Warning::new(
                "not_converged",
                "The policy's fit did not converge. Try another --strength.".into(),
            ));
        }
        let json = json!({
            "method": self.method, "units": units, "held_out_rows": rows, "held_out_log_likelihood": own,
            "unrestricted_log_likelihood": unrestricted, "blind_log_likelihood": blind, "warnings": warnings,
        });
        Ok(Output {
            warnings,
            ..Output::new(text, json)
        })
    }
}

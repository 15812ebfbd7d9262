//! `psi imitate`

use std::ffi::OsStr;
use std::path::PathBuf;

use serde_json::json;

use super::output::Output;
use crate::base::error::refuse;
use crate::base::words::{count, list, printable};
use crate::data::Destination;
use crate::families::{Cloned, Regulariser};
use crate::imitate::{DEFAULT_STRENGTH, FitTo, Imitator, check_options};
use crate::options::{Method, spelling};
use crate::report::Table;
use crate::{
    Engine, Monitor, ReadOptions, Report, Result, Rule, Settings, UnitResult, Verdict, Warning,
};

/// Options of `identify` that imitation refuses.
const REFUSED: [&str; 7] = [
    "bounds",
    "squash",
    "basis",
    "hidden",
    "layers",
    "covariance",
    "by",
];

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

/// The first identified set. Units that could not be judged stay in: those that no test holds for,
/// and under the simplified rule those that hide each other.
fn space(report: &Report, rule: Rule) -> Result<Vec<String>> {
    let Some(set) = report.identified.first() else {
        refuse!(
            Limit,
            "the search ended before it proved any set, so there is no space to fit in. Raise \
             --max-fits"
        );
    };
    let untestable: Vec<&String> = report
        .method
        .untestable()
        .map(|unit| &report.units[unit].name)
        .collect();
    let is_unjudged = |unit: &UnitResult| {
        let is_grouped = report.one_of.iter().any(|group| group.contains(&unit.name));
        let is_hidden = is_grouped || unit.verdict == Verdict::Redundant;
        untestable.contains(&&unit.name) || (rule == Rule::Simplified && is_hidden)
    };
    let is_kept = |unit: &&UnitResult| set.contains(&unit.name) || is_unjudged(unit);
    let kept = report.units.iter().filter(is_kept);
    Ok(kept.map(|unit| unit.name.clone()).collect())
}

impl Imitate {
    pub(super) fn run(self, engine: &Engine, monitor: &Monitor) -> Result<Output> {
        check_options(&self.settings, self.strength)?;
        if self.reading.by.is_some() {
            refuse!(Usage, "imitation writes one policy, and does not take --by");
        }
        let destination = Destination::new(&self.out, &self.logs)?;
        let log = engine.open(&self.logs, &self.reading, monitor)?;
        let imitator = Imitator::new(&log, &self.settings, monitor)?;
        let asked = Regulariser {
            method: self.method,
            strength: self.strength,
        };
        imitator.check(asked)?;
        let (units, warnings) = if self.method == Method::Identified {
            let report = engine.identify(&log, &imitator.linear(&self.settings), monitor)?;
            (Some(space(&report, self.settings.rule)?), report.warnings)
        } else {
            (None, Vec::new())
        };

        let score = |regulariser: Regulariser, units: Option<&[String]>| {
            imitator.held_out(&imitator.fit(regulariser, units, FitTo::TrainingRows)?)
        };
        let plain = Regulariser {
            method: Method::Ml,
            ..asked
        };
        let (own, rows) = score(asked, units.as_deref())?;
        let (unrestricted, _) = score(plain, None)?;
        let (blind, _) = score(plain, Some(&[]))?;
        let policy = imitator.fit(asked, units.as_deref(), FitTo::WholeLog)?;
        match self.out.extension().and_then(OsStr::to_str) {
            Some("h5" | "hdf5") => destination.write(|draft| policy.write_hdf5(draft))?,
            _ => destination.write(|draft| policy.write_npz(draft))?,
        }

        let mut table = Table::new(["policy", ">held-out log-likelihood per step"]);
        table.row([spelling(&self.method), format!("{own:.4}")]);
        table.row([
            "all features, no penalty".into(),
            format!("{unrestricted:.4}"),
        ]);
        table.row(["no tested features".into(), format!("{blind:.4}")]);
        let text = format!(
            "{table}\nScored on {} held out. The policy, refitted to the whole log on {}, is in \
             {}.\n",
            count(rows, "step"),
            printable(&units.as_ref().map_or("all features".into(), list)),
            self.out.display()
        );
        let warnings = for_clone(warnings, &policy);
        let json = json!({
            "method": self.method,
            "units": units,
            "held_out_rows": rows,
            "held_out_log_likelihood": own,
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

/// The warnings of the identification, as they bear on its clone.
fn for_clone(mut warnings: Vec<Warning>, policy: &Cloned) -> Vec<Warning> {
    for warning in &mut warnings {
        if matches!(warning.code.as_str(), "clipped_actions" | "poor_fit") {
            warning.message += " That advice is for `psi identify`: imitation fits only plain \
                                linear policies, so this clone is rough.";
        }
    }
    if !policy.converged {
        let message = "The policy's fit did not converge. Try another --strength.";
        warnings.push(Warning::new("not_converged", message.into()));
    }
    warnings
}

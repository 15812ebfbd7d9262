//! One result type → text, JSON, HDF5 and HTML.

mod agents;
mod command;
mod hdf5;
mod html;
mod table;
mod text;

pub use agents::Agents;
pub use command::command;
use serde::Serialize;
pub use table::Table;

use crate::data::LeftOut;
use crate::fit::{Fit, Space, Steps, Summary};
use crate::model::{Subset, Units};
use crate::rules::{Answer, Ledger, Posterior};
use crate::{Log, Settings};

/// The version of every JSON object that the program prints.
pub const SCHEMA: u32 = 1;
pub const MAX_SAVED_SUBSETS: usize = 1 << 20;

/// The answer for one agent. It displays as the text that `psi identify` prints, and serialises to its JSON.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Report {
    pub(crate) schema: u32,
    /// Steps fitted.
    pub rows: usize,
    /// Episodes, if the log marks them.
    pub episodes: Option<usize>,
    /// `boltzmann`, `gaussian` or `neural`.
    pub policy: String,
    /// `simplified`, `combinatorial` or `bayesian`.
    pub rule: String,
    /// `lr`, `robust` or `held_out`.
    pub test: String,
    pub(crate) backend: BackendUsed,
    /// Of the full policy.
    pub log_likelihood: f64,
    /// Each unit's drop-one test, in the log's order, whatever the rule.
    pub units: Vec<UnitResult>,
    /// The answer: one set of units, or several that explain the log equally well.
    pub identified: Vec<Vec<String>>,
    /// False if a search was cut short or a fit did not converge.
    pub complete: bool,
    /// Distinct subsets whose statistic was determined.
    pub subsets_fitted: u64,
    /// What to know before trusting the answer.
    pub warnings: Vec<Warning>,
    pub(crate) significance: f64,
    pub(crate) design_effect: Option<f64>,
    pub(crate) reference_action: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) posterior: Option<BestSets>,
    pub(crate) weights: Weights,
    pub(crate) log: LogSummary,
    pub(crate) command: String,
    /// How much of each √λ may be bias from features that are fixed within episodes.
    #[serde(skip)]
    pub(crate) panel_margin: f64,
    #[serde(skip)]
    pub(crate) settings: Settings,
    #[serde(skip)]
    pub(crate) subsets: Vec<(Subset, Fit)>,
    #[serde(skip)]
    pub(crate) answer_masks: Vec<Subset>,
}

/// What happens when one unit is dropped from the full policy.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct UnitResult {
    /// A feature, group, action or parameter.
    pub name: String,
    /// The likelihood ratio λ, or z for a held-out test.
    pub statistic: f64,
    /// The rank lost. None for a held-out test.
    pub df: Option<usize>,
    /// Zero if it underflows.
    pub p_value: f64,
    /// Never underflows.
    pub log10_p: f64,
    /// Nats per step lost.
    pub effect: f64,
    /// The outcome of the test.
    pub verdict: Verdict,
    /// The p-value below which the unit counts as used.
    pub level: f64,
    /// The posterior probability that the unit is used, under the Bayesian rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inclusion: Option<f64>,
}

/// What a drop-one test shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// The policy cannot be explained without it, given the other logged features.
    Used,
    /// The log does not show that it is used, which is not to say that it is unused.
    NoEvidence,
    /// Other features carry the same information.
    Redundant,
    /// It never varies.
    Constant,
}

/// Something that bears on the answer.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Warning {
    /// A stable name, such as `separation`.
    pub code: String,
    /// The columns concerned, and what to do.
    pub message: String,
}

impl Warning {
    /// The message, with its options spelled as in [`Error::spelled`](crate::Error::spelled).
    pub fn spelled(&self, spell: impl FnMut(&str, Option<&str>) -> String) -> String {
        crate::options::spelled(&self.message, spell)
    }

    pub(crate) fn new(code: &str, message: String) -> Self {
        Self {
            code: code.into(),
            message,
        }
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct BackendUsed {
    pub kind: &'static str,
    pub device: String,
}

#[derive(Debug, Clone, Serialize)]
pub struct BestSets {
    pub sets: Vec<WeighedSet>,
    /// An upper bound.
    pub mass_left_out: f64,
}

#[derive(Debug, Clone, Serialize)]
pub struct WeighedSet {
    pub units: Vec<String>,
    pub mass: f64,
}

impl BestSets {
    pub fn new(posterior: &Posterior, units: &Units) -> Self {
        let sets = posterior
            .sets
            .iter()
            .take(10)
            .map(|(set, mass)| WeighedSet {
                units: units.names_of(set),
                mass: *mass,
            });
        Self {
            sets: sets.collect(),
            mass_left_out: posterior.left_out,
        }
    }
}

/// The full policy's weights in the log's own units; a network's first layer.
#[derive(Debug, Clone, Serialize)]
pub struct Weights {
    pub outputs: Vec<String>,
    pub terms: Vec<String>,
    /// outputs × terms.
    pub values: Vec<Vec<f64>>,
    pub intercepts: Vec<f64>,
    /// Each term's spread, by which weights become comparable.
    pub term_scales: Vec<f64>,
    pub sigma: Vec<f64>,
}

impl Weights {
    pub fn new(steps: &Steps, space: &Space, summary: &Summary, outputs: Vec<String>) -> Self {
        let terms = steps.terms.len();
        Self {
            outputs,
            terms: (0..terms)
                .map(|term| steps.terms.name(term).to_owned())
                .collect(),
            values: summary
                .weights
                .row_iter()
                .map(|row| row.iter().take(terms).copied().collect())
                .collect(),
            intercepts: summary.weights.column(terms).iter().copied().collect(),
            term_scales: space.design.scale.clone(),
            sigma: summary.sigma.clone(),
        }
    }
}

/// What was read.
#[derive(Debug, Clone, Serialize)]
pub struct LogSummary {
    pub paths: Vec<String>,
    pub layout: &'static str,
    pub features: Vec<String>,
    pub actions: Vec<String>,
    pub left_out: Vec<LeftOut>,
}

impl LogSummary {
    pub fn new(log: &Log) -> Self {
        let names = |columns: &[crate::data::Feature]| {
            columns.iter().map(|column| column.name.clone()).collect()
        };
        Self {
            paths: log.paths.clone(),
            layout: log.layout,
            features: names(&log.features),
            actions: names(&log.actions),
            left_out: log.left_out.clone(),
        }
    }

    pub fn title(&self) -> String {
        if self.paths.is_empty() {
            self.layout.to_owned()
        } else {
            format!(
                "{} ({})",
                crate::base::words::list(&self.paths),
                self.layout
            )
        }
    }
}

/// Every fitted subset, or beyond the limit the answers and the drop-one tests.
pub fn saved_subsets(ledger: &Ledger, answer: &Answer) -> Vec<(Subset, Fit)> {
    let all = ledger.fits().len() <= MAX_SAVED_SUBSETS && answer.visited.is_none();
    let wanted =
        |subset: &Subset| all || subset.count_zeroes(..) <= 1 || answer.sets.contains(subset);
    let mut saved: Vec<(Subset, Fit)> = ledger
        .fits()
        .iter()
        .filter(|(subset, _)| wanted(subset))
        .map(|(subset, fit)| (subset.clone(), *fit))
        .collect();
    saved.sort_by(|a, b| a.0.cmp(&b.0));
    saved
}

//! Which families a run tried.

use serde::{Deserialize, Serialize};

use super::analysis::Analysis;
use crate::base::wire::{Word, word};
use crate::families::Successor;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tried {
    #[serde(deserialize_with = "word")]
    pub family: Word,
    pub kept: bool,
    pub reason: String,
}

pub fn families(analysis: &Analysis) -> Vec<Tried> {
    let plan = analysis.markov;
    let left = plan.departure.iter().map(|departure| Tried {
        family: departure.family,
        kept: false,
        reason: departure.cause.clone(),
    });
    let reason = match (&plan.successor, analysis.misfit().map(|own| &own.cause)) {
        _ if plan.departure.is_some() => "it can express what the linear family cannot".into(),
        (Successor::TooFewRows(needed), Some(cause)) => {
            format!("{cause}, but a network needs {needed} rows")
        }
        (Successor::TooWide, Some(cause)) => {
            format!("{cause}, but a network cannot read so many actions' features")
        }
        (Successor::Worse, Some(cause)) => {
            format!("{cause}, but a network did no better")
        }
        (Successor::Weaker, Some(cause)) => format!("{cause}, but a network confirmed less"),
        (_, Some(cause)) => format!("{cause}, but the options call for this family"),
        (Successor::Barred, None) => "the options call for it".into(),
        (_, None) => "no check found a misfit".into(),
    };
    let kept = Tried {
        family: plan.family.name(),
        kept: true,
        reason,
    };
    left.chain([kept]).collect()
}

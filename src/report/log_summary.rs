//! What was read.

use serde::{Deserialize, Serialize};

use crate::base::wire::is_private;
use crate::base::wire::{Word, word};
use crate::base::words::list;
use crate::data::{Feature, LeftOut, Log};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LogSummary {
    pub paths: Vec<String>,
    #[serde(deserialize_with = "word")]
    pub layout: Word,
    pub features: Vec<String>,
    pub actions: Vec<String>,
    pub left_out: Vec<LeftOut>,
    #[serde(default, skip_serializing_if = "is_private")]
    pub has_decisions: bool,
    /// What else each row says, as phrases.
    #[serde(default, skip_serializing_if = "is_private")]
    pub beside: Vec<String>,
}

impl LogSummary {
    pub fn new(log: &Log) -> Self {
        let names =
            |columns: &[Feature]| columns.iter().map(|column| column.name.clone()).collect();
        Self {
            paths: log.paths.clone(),
            layout: log.layout,
            has_decisions: log.options.decision.is_some(),
            beside: beside(log),
            features: names(&log.features),
            actions: names(&log.actions),
            left_out: log
                .left_out
                .iter()
                .filter(|own| !own.is_quiet)
                .cloned()
                .collect(),
        }
    }

    pub fn title(&self) -> String {
        if self.paths.is_empty() {
            self.layout.to_owned()
        } else {
            format!("{} ({})", list(&self.paths), self.layout)
        }
    }
}

fn beside(log: &Log) -> Vec<String> {
    let mask = log
        .choice_set
        .as_ref()
        .and_then(|choice_set| choice_set.mask.as_ref());
    let mask = mask.map(|name| format!("actions on offer from {name}"));
    let weights = log
        .options
        .weights
        .as_ref()
        .zip(log.weighting)
        .map(|(name, weighting)| match weighting.is_tally {
            true => format!("each row counts {name} independent steps"),
            false => format!("each row weighs {name}"),
        });
    mask.into_iter().chain(weights).collect()
}

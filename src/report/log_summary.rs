//! What a report keeps of the log that it was made from.

use serde::Serialize;

use crate::base::words::list;
use crate::data::{Feature, LeftOut, Log};

#[derive(Debug, Clone, Serialize)]
pub struct LogSummary {
    pub paths: Vec<String>,
    pub layout: &'static str,
    pub features: Vec<String>,
    pub actions: Vec<String>,
    /// The quiet entries are not among these.
    pub left_out: Vec<LeftOut>,
    #[serde(skip)]
    pub has_decisions: bool,
    /// These phrases describe a row's mask and weight, if it has them.
    #[serde(skip)]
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
                .filter(|entry| !entry.is_quiet)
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
        .map(|(name, weighting)| match weighting.are_frequencies {
            true => format!("each row counts {name} independent steps"),
            false => format!("each row weighs {name}"),
        });
    mask.into_iter().chain(weights).collect()
}

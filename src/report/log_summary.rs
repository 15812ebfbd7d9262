//! What was read.

use serde::Serialize;

use crate::base::words::list;
use crate::data::{Feature, LeftOut, Log};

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
        let names =
            |columns: &[Feature]| columns.iter().map(|column| column.name.clone()).collect();
        Self {
            paths: log.paths.clone(),
            layout: log.layout,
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

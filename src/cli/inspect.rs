//! `psi inspect`

use std::path::PathBuf;

use serde_json::json;

use super::Output;
use crate::base::words::{count, list};
use crate::data::Feature;
use crate::report::{LogSummary, Table};
use crate::{Log, ReadOptions, Result};

#[derive(clap::Args)]
pub struct Inspect {
    /// A file or folder, or several that make one log
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Inspect {
    pub(super) fn run(self) -> Result<Output> {
        let log = Log::open(&self.logs, &self.reading)?;
        let policy = if log.discrete {
            "boltzmann"
        } else {
            "gaussian"
        };
        let mut facts = Table::new(["", ""]);
        facts.row(["Log".into(), LogSummary::new(&log).title()]);
        facts.row(["Steps".into(), log.rows().to_string()]);
        facts.row([
            "Episodes".into(),
            log.episodes()
                .map_or("none marked".into(), |episodes| episodes.to_string()),
        ]);
        facts.row([
            "Policy".into(),
            format!("{policy}, unless --policy says otherwise"),
        ]);
        if let Some(bounds) = &log.declared_bounds {
            let mut ranges: Vec<String> = bounds
                .iter()
                .map(|&(low, high)| format!("{} to {}", low as f32, high as f32))
                .collect();
            ranges.dedup();
            facts.row([
                "Bounds".into(),
                format!("{}, by the log's metadata", list(ranges)),
            ]);
        }
        let mut columns = Table::new(["column", "role", "note"]);
        let levels = |column: &Feature| {
            column.levels.as_ref().map_or(String::new(), |levels| {
                format!("{}: {}", count(levels.len(), "level"), list(levels))
            })
        };
        for (role, some) in [("feature", &log.features), ("action", &log.actions)] {
            some.iter()
                .for_each(|column| columns.row([column.name.clone(), role.into(), levels(column)]));
        }
        log.left_out.iter().for_each(|column| {
            columns.row([
                column.name.clone(),
                "left out".into(),
                column.reason.clone(),
            ])
        });
        let json = json!({
            "layout": log.layout, "rows": log.rows(), "episodes": log.episodes(), "policy": policy,
            "features": log.features, "actions": log.actions, "left_out": log.left_out, "declared_bounds": log.declared_bounds,
        });
        Ok(Output::new(format!("{facts}\n{columns}"), json))
    }
}

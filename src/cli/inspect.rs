//! `psi inspect` shows what would be read from a log, and what is left out.

use std::path::PathBuf;

use serde_json::json;

use super::output::Output;
use crate::base::words::{count, list, printable};
use crate::data::{Feature, LeftOut, Timing};
use crate::families::default_name;
use crate::report::{LogSummary, Table, cautions, read_against_type};
use crate::{Engine, Log, Monitor, ReadOptions, Result, Warning};

#[derive(clap::Args)]
pub struct Inspect {
    /// A file or folder, or several that make one log
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Inspect {
    pub(super) fn run(self, engine: &Engine, monitor: &Monitor) -> Result<Output> {
        let log = engine.open(&self.logs, &self.reading, monitor)?;
        let warnings: Vec<Warning> = cautions(&log).chain(read_against_type(&log)).collect();
        let column = |Feature {
                          name,
                          sensor,
                          levels,
                          ..
                      }: &Feature| json!({"name": name, "sensor": sensor, "levels": levels});
        let left_out =
            |LeftOut { name, reason, .. }: &LeftOut| json!({"name": name, "reason": reason});
        let json = json!({
            "layout": log.layout,
            "rows": log.rows(),
            "episodes": log.episodes(),
            "policy": default_name(&log),
            "features": Vec::from_iter(log.features.iter().map(column)),
            "actions": Vec::from_iter(log.actions.iter().map(column)),
            "left_out": Vec::from_iter(log.left_out.iter().map(left_out)),
            "declared_bounds": log.declared_bounds,
            "warnings": warnings,
        });
        let mut text = format!("{}\n{}", facts(&log), columns(&log));
        for warning in &warnings {
            text += &format!("\nWarning: {}\n", printable(&warning.message));
        }
        Ok(Output::new(text, json))
    }
}

fn facts(log: &Log) -> Table {
    let episodes = log.episodes().map(|episodes| episodes.to_string());
    let policy = format!("{}, unless --policy says otherwise", default_name(log));
    let mut facts = Table::new(["", ""]);
    let summary = LogSummary::new(log);
    facts.row(["Log".into(), summary.title()]);
    facts.row(["Steps".into(), log.rows().to_string()]);
    facts.row(["Episodes".into(), episodes.unwrap_or("none marked".into())]);
    facts.row(["Policy".into(), policy]);
    for phrase in summary.beside {
        facts.row(["Also".into(), phrase]);
    }
    if let Some(bounds) = &log.declared_bounds {
        let range = |&(low, high): &(f64, f64)| format!("{} to {}", low as f32, high as f32);
        let mut ranges: Vec<String> = bounds.iter().map(range).collect();
        ranges.dedup();
        let declared = format!("{}, by the log's metadata", list(ranges));
        facts.row(["Bounds".into(), declared]);
    }
    facts
}

fn columns(log: &Log) -> Table {
    let note = |column: &Feature| match &column.levels {
        Some(levels) => format!("{}: {}", count(levels.len(), "level"), list(levels)),
        None => String::new(),
    };
    let mut table = Table::new(["name", "role", "note"]);
    for (role, columns) in [("feature", &log.features), ("action", &log.actions)] {
        for column in columns {
            let role = if column.timing == Timing::PerAction {
                "per action"
            } else {
                role
            };
            table.row([column.name.clone(), role.into(), note(column)]);
        }
    }
    for LeftOut { name, reason, .. } in &log.left_out {
        table.row([name.clone(), "left out".into(), reason.clone()]);
    }
    table
}

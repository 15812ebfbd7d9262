//! The page for one agent.

use std::path::Path;

use super::page::{escape, page, paragraphs, rerun, section, warnings};
use super::{audit, charts, checks, curves, heat_maps, sets};
use crate::Result;
use crate::data::{Destination, Written};
use crate::report::{Gate, Report};

impl Report {
    /// The report as one HTML page, which needs no other file and no network.
    pub fn to_html(&self) -> String {
        let facts: String = self
            .facts()
            .iter()
            .map(|(label, fact)| format!("<dt>{label}</dt><dd>{}</dd>", escape(fact)))
            .collect();
        let settings = format!("{:#}", serde_json::json!(self.settings));
        let settings = format!(
            "<details><summary>All settings, for version {}</summary><pre>{}</pre></details>",
            env!("CARGO_PKG_VERSION"),
            escape(&settings)
        );
        let gate = self.gate.as_ref().map_or(Vec::new(), Gate::lines);
        let sections = [
            section("gate", "Forbidden features", &paragraphs(&gate)),
            warnings(&self.warnings),
            section("sets", "Alternative sets", &sets::alternatives(self)),
            section("evidence", "Evidence and effect", &charts::evidence(self)),
            section("groups", "Groups", &sets::groups(self)),
            section("gate reasons", "Unconfirmed", &paragraphs(&self.reasons())),
            section("gate", "Close to a claim", &paragraphs(&self.close_calls())),
            section(
                "weights",
                "What moves each action",
                &heat_maps::changes(self),
            ),
            section("maps", "Where it looks", &audit::maps(self)),
            section("curves", "Along an episode", &audit::along_episode(self)),
            section("curves", "How it responds", &curves::curves(self)),
            section(
                "weights",
                "Weights of the full policy",
                &heat_maps::weights(self),
            ),
            section("checks", "What was checked", &checks::checks(self)),
            section(
                "facts",
                "The log and the method",
                &format!("<dl>{facts}</dl>"),
            ),
            rerun(&self.command, &settings),
        ];
        page(&self.sentences(), &sections)
    }

    /// Writes [`Self::to_html`]. The file appears whole or not at all, and never replaces the log.
    pub fn write_html(&self, path: impl AsRef<Path>) -> Result<()> {
        Destination::new(path.as_ref(), Written::Page, &self.log.paths)?.write_text(&self.to_html())
    }
}

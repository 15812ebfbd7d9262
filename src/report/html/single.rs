//! The page for one agent.

use std::path::Path;

use super::page::{escape, page, rerun, section, warnings};
use super::{audit, charts, curves, sets};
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
        let weights = charts::weights(self);
        let gate = self.gate.iter().flat_map(Gate::lines);
        let paragraph = |line: &str| format!("<p>{}</p>", escape(line));
        let gate: String = gate.map(|line| paragraph(&line)).collect();
        let reasons: String = self
            .reasons()
            .into_iter()
            .map(|own| paragraph(own))
            .collect();
        let sections = [
            format!("<dl>{facts}</dl>"),
            warnings(&self.warnings),
            section("gate", "Forbidden features", &gate),
            section("gate reasons", "Unconfirmed", &reasons),
            section("sets", "Alternative sets", &sets::alternatives(self)),
            section("evidence", "Evidence and effect", &charts::evidence(self)),
            section("maps", "Where it looks", &audit::maps(self)),
            section("curves", "Along an episode", &audit::along_episode(self)),
            section("curves", "How it responds", &curves::curves(self)),
            section("groups", "Groups", &sets::groups(self)),
            section("weights", "Weights of the full policy", &weights),
            rerun(&self.command, &settings),
        ];
        page(&self.sentence(), &sections)
    }

    /// Writes [`Self::to_html`]. The file appears whole or not at all, and never replaces the log.
    pub fn write_html(&self, path: impl AsRef<Path>) -> Result<()> {
        Destination::new(path.as_ref(), Written::Page, &self.log.paths)?.write_text(&self.to_html())
    }
}

//! The page for one agent.

use std::path::Path;

use maud::{Markup, html};

use super::{audit, curves, evidence, heat_maps, sets};
use super::{page, paragraphs, rerun, section, warnings};
use crate::Result;
use crate::base::words::{capitalised, list};
use crate::data::{Destination, Written};
use crate::report::{CheckResult, Gate, Report};

impl Report {
    /// The report as one HTML page, which needs no other file and no network.
    pub fn to_html(&self) -> String {
        let gate = self.gate.as_ref().map_or(Vec::new(), Gate::lines);
        let sections = html! {
            (section("gate", "Forbidden features", paragraphs(&gate)))
            (warnings(&self.warnings))
            (section("sets", "Alternative sets", sets::alternatives(self)))
            (section("evidence", "Evidence and effect", evidence::table(self)))
            (section("groups", "Groups", sets::groups(self)))
            (section("gate reasons", "Unconfirmed", paragraphs(&self.reasons())))
            (section("gate", "Close to a claim", paragraphs(&self.close_calls())))
            (section("weights", "What moves each action", heat_maps::changes(self)))
            (section("maps", "Where it looks", audit::maps(self)))
            (section("curves", "Along an episode", audit::along_episode(self)))
            (section("curves", "How it responds", curves::curves(self)))
            (section("weights", "Weights of the full policy", heat_maps::weights(self)))
            (section("checks", "What was checked", checks(self)))
            (section("facts", "The log and the method", facts(self)))
            (rerun(&self.command, settings(self)))
        };
        page(&self.sentences(), sections)
    }

    /// Writes [`Self::to_html`]. The file appears whole or not at all, and never replaces the log.
    pub fn write_html(&self, path: impl AsRef<Path>) -> Result<()> {
        Destination::new(path.as_ref(), Written::Page, &self.log.paths)?.write_text(&self.to_html())
    }
}

fn checks(report: &Report) -> Markup {
    let (passed, failed): (Vec<_>, Vec<_>) = report.checks.iter().partition(|check| check.passed);
    let name = |check: &CheckResult| check.name.replace('_', " ");
    html! {
        @if !failed.is_empty() {
            table {
                thead { tr { th { "Check" } th { "What was found" } th { "What was done" } } }
                tbody {
                    @for check in failed {
                        tr.failed {
                            th { (name(check)) }
                            td { (capitalised(check.cause.as_deref().unwrap_or_default())) "." }
                            td { (check.remedy.as_deref().unwrap_or("nothing could make up for it")) }
                        }
                    }
                }
            }
        }
        @if !passed.is_empty() {
            p { "No sign was found of " (list(passed.into_iter().map(name))) "." }
        }
    }
}

fn facts(report: &Report) -> Markup {
    html! {
        dl {
            @for (label, fact) in report.facts() { dt { (label) } dd { (fact) } }
        }
    }
}

fn settings(report: &Report) -> Markup {
    html! {
        details {
            summary { "All settings, for version " (env!("CARGO_PKG_VERSION")) }
            // The page escapes every line break, so each line is an element.
            pre { @for line in format!("{:#}", serde_json::json!(report.settings)).lines() { div { (line) } } }
        }
    }
}

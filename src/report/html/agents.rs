//! The page for many agents.

use std::path::Path;

use maud::{Markup, html};

use super::trends::trends;
use super::{page, paragraphs, rerun, section, upright_heading, warnings};
use crate::Result;
use crate::base::words::list;
use crate::data::{Destination, Written};
use crate::report::agents::LEGEND;
use crate::report::{Agents, Report};

impl Agents {
    /// Writes [`Self::to_html`], as [`Report::write_html`] does.
    pub fn write_html(&self, path: impl AsRef<Path>) -> Result<()> {
        Destination::new(path.as_ref(), Written::Page, &self.log.paths)?.write_text(&self.to_html())
    }

    /// The differences and the effects as one HTML page.
    pub fn to_html(&self) -> String {
        let sections = html! {
            (warnings(&self.gathered_warnings()))
            (section("differences", "Where they differ", differences(self)))
            (section("curves", "Each effect, agent by agent", trends(self)))
            (section("agents", "What each agent uses", table(self)))
            (section("facts", "The log", paragraphs(&[self.log.title()])))
            (rerun(&self.command, Markup::default()))
        };
        page(&self.sentences(), sections)
    }
}

fn differences(agents: &Agents) -> Markup {
    let Some(legend) = agents.difference_legend() else {
        return Markup::default();
    };
    html! {
        p { (legend) }
        div.scroll {
            table {
                thead { tr { th { "Unit" } th.number { "p" } th { "Verdict" } } }
                tbody {
                    @for difference in agents.ranked_differences() {
                        @let [name, p, verdict] = agents.difference_cells(difference);
                        tr class=(if difference.differs { "used" } else { "other" }) {
                            th { (name) }
                            td.number { (p) }
                            td { (verdict) }
                        }
                    }
                }
            }
        }
    }
}

fn table(agents: &Agents) -> Markup {
    let units = agents.unit_names();
    html! {
        p { "Marks that differ are no evidence that the agents do. " (LEGEND) }
        div.scroll {
            table {
                thead {
                    tr {
                        th { "Agent" }
                        th.number { "Steps" }
                        @for unit in &units { (upright_heading(unit)) }
                        th { "Warnings" }
                    }
                }
                tbody {
                    @for (agent, outcome) in &agents.agents {
                        tr { th { (agent) } (cells(outcome, &units)) }
                    }
                }
            }
        }
    }
}

fn cells(outcome: &Result<Report>, units: &[&String]) -> Markup {
    match outcome {
        Ok(report) => html! {
            td.number { (report.rows) }
            @for unit in units { td.mark { (report.symbol(unit)) } }
            td {
                @if !report.warnings.is_empty() {
                    (list(report.warnings.iter().map(|warning| &warning.code)))
                }
            }
        },
        Err(error) => html! {
            td {}
            td colspan=(units.len() + 1) { (error) }
        },
    }
}

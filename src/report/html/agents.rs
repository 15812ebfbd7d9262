//! The page for many agents.

use std::path::Path;

use super::page::{escape, page, rerun, section, warnings};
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

    /// The agents × units table as one HTML page.
    pub fn to_html(&self) -> String {
        let title = self.log.title();
        let sections = [
            format!("<dl><dt>Log</dt><dd>{}</dd></dl>", escape(&title)),
            warnings(&self.gathered_warnings()),
            section("agents", "What each agent uses", &table(self)),
            rerun(&self.command, ""),
        ];
        page(&self.sentence(), &sections)
    }
}

fn table(agents: &Agents) -> String {
    let names = agents.unit_names();
    let headings: String = names
        .iter()
        .map(|name| format!("<th class=\"upright\"><span>{}</span></th>", escape(name)))
        .collect();
    let report_cells = |report: &Report| {
        let steps = report.rows;
        let marks: String = names
            .iter()
            .map(|name| format!("<td class=\"mark\">{}</td>", report.symbol(name)))
            .collect();
        let codes = if report.warnings.is_empty() {
            String::new()
        } else {
            list(report.warnings.iter().map(|warning| &warning.code))
        };
        format!("<td class=\"number\">{steps}</td>{marks}<td>{codes}</td>")
    };
    let row = |(agent, outcome): &(String, Result<Report>)| {
        let cells = match outcome {
            Ok(report) => report_cells(report),
            Err(error) => format!(
                "<td></td><td colspan=\"{}\">{}</td>",
                names.len() + 1,
                escape(&error.to_string())
            ),
        };
        format!("<tr><th>{}</th>{cells}</tr>\n", escape(agent))
    };
    let rows: String = agents.agents.iter().map(row).collect();
    format!(
        "<p>{LEGEND}</p><div class=\"scroll\"><table>\
         <thead><tr><th>Agent</th><th class=\"number\">Steps</th>\
         {headings}<th>Warnings</th></tr></thead>\
         <tbody>{rows}</tbody></table></div>"
    )
}

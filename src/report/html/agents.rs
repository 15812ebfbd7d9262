//! The page for many agents.

use std::path::Path;

use super::page::{escape, page, paragraphs, rerun, section, warnings};
use super::trends;
use crate::base::words::list;
use crate::data::{Destination, Written};
use crate::report::agents::LEGEND;
use crate::report::{Agents, Report};
use crate::{Difference, Result};

impl Agents {
    /// Writes [`Self::to_html`], as [`Report::write_html`] does.
    pub fn write_html(&self, path: impl AsRef<Path>) -> Result<()> {
        Destination::new(path.as_ref(), Written::Page, &self.log.paths)?.write_text(&self.to_html())
    }

    /// The differences and the effects as one HTML page.
    pub fn to_html(&self) -> String {
        let title = self.log.title();
        let sections = [
            warnings(&self.gathered_warnings()),
            section("differences", "Where they differ", &differences(self)),
            section(
                "curves",
                "Each effect, agent by agent",
                &trends::trends(self),
            ),
            section("agents", "What each agent uses", &table(self)),
            section("facts", "The log", &paragraphs(&[title])),
            rerun(&self.command, ""),
        ];
        page(&self.sentences(), &sections)
    }
}

fn differences(agents: &Agents) -> String {
    let Some((_, legend)) = agents.difference_table(0) else {
        return String::new();
    };
    let row = |own: &Difference| {
        let [name, p, verdict] = agents.difference_cells(own).map(|own| escape(&own));
        let class = if own.differs { "used" } else { "other" };
        format!(
            "<tr class=\"{class}\"><th>{name}</th><td class=\"number\">{p}</td><td>{verdict}</td></tr>\n"
        )
    };
    let rows: String = agents.ranked_differences().into_iter().map(row).collect();
    format!(
        "<p>{}</p><div class=\"scroll\"><table><thead><tr><th>Unit</th><th class=\"number\">p</th><th>Verdict</th></tr></thead>\
         <tbody>{rows}</tbody></table></div>",
        escape(&legend)
    )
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
        "<p>Marks that differ are no evidence that the agents do. {LEGEND}</p><div class=\"scroll\"><table>\
         <thead><tr><th>Agent</th><th class=\"number\">Steps</th>\
         {headings}<th>Warnings</th></tr></thead>\
         <tbody>{rows}</tbody></table></div>"
    )
}

//! One self-contained page: no scripts, no network, and every name from the log escaped.

mod charts;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use html_escape::encode_quoted_attribute as escape;

use super::agents::LEGEND;
use super::{Agents, Report, Warning};
use crate::Result;
use crate::base::words::list;
use crate::data::Destination;

const SETS_SHOWN: usize = 200;

/// The styles apply only within `.psi`, so a notebook can show the page inside its own.
fn page(sentence: &str, sections: &[String]) -> String {
    format!(
        "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
         <meta name=\"generator\" content=\"policyspace report 1\"><link rel=\"icon\" href=\"data:,\">\
         <title>policyspace report</title><style>{}</style></head>\n\
         <body><main class=\"psi\"><h1>{}</h1>\n{}</main></body></html>\n",
        include_str!("style.css"),
        escape(sentence),
        sections.concat()
    )
}

fn section(id: &str, heading: &str, body: &str) -> String {
    if body.is_empty() {
        String::new()
    } else {
        format!("<section class=\"{id}\"><h2>{heading}</h2>{body}</section>\n")
    }
}

fn warnings(warnings: &[Warning]) -> String {
    let item = |warning: &Warning| {
        format!(
            "<p><code>{}</code> {}</p>",
            escape(&warning.code),
            escape(&warning.message)
        )
    };
    section(
        "warnings",
        "Before you rely on it",
        &warnings.iter().map(item).collect::<String>(),
    )
}

fn chips<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let chips: String = names
        .into_iter()
        .map(|name| format!("<span class=\"chip\">{}</span> ", escape(name)))
        .collect();
    if chips.is_empty() {
        "nothing".into()
    } else {
        chips
    }
}

fn rerun(command: &str, settings: &str) -> String {
    section(
        "rerun",
        "To run it again",
        &format!("<pre>{}</pre>{settings}", escape(command)),
    )
}

impl Report {
    /// The report as one HTML page, which needs no other file and no network.
    pub fn to_html(&self) -> String {
        let facts: String = self
            .facts()
            .iter()
            .map(|(label, fact)| format!("<dt>{label}</dt><dd>{}</dd>", escape(fact)))
            .collect();
        let settings = format!(
            "<details><summary>All settings, for version {}</summary><pre>{}</pre></details>",
            env!("CARGO_PKG_VERSION"),
            escape(&format!("{:#}", serde_json::json!(self.settings)))
        );
        let sections = [
            format!("<dl>{facts}</dl>"),
            warnings(&self.warnings),
            section("sets", "Alternative sets", &self.sets_html()),
            section("evidence", "Evidence and effect", &charts::evidence(self)),
            section(
                "weights",
                "Weights of the full policy",
                &charts::weights(self),
            ),
            rerun(&self.command, &settings),
        ];
        page(&self.sentence(), &sections)
    }

    /// Writes [`Self::to_html`]. The file appears whole or not at all, and never replaces the log.
    pub fn write_html(&self, path: impl AsRef<Path>) -> Result<()> {
        Destination::new(path.as_ref(), &self.log.paths)?.write_text(&self.to_html())
    }

    fn sets_html(&self) -> String {
        let (alternatives, common) = (self.alternatives(), self.common());
        if alternatives.is_empty() {
            return String::new();
        }
        let item = |(set, mass): &(&[String], Option<f64>)| match mass {
            Some(mass) => format!("<li><b>{mass:.3}</b> {}</li>", chips(*set)),
            None => format!(
                "<li>{}</li>",
                chips(set.iter().filter(|name| !common.contains(name)))
            ),
        };
        let lead = match &self.posterior {
            Some(posterior) => format!(
                "The most probable sets. Those not fitted hold at most {:.1e} of the probability.",
                posterior.mass_left_out
            ),
            None if common.is_empty() => {
                "Each of these is enough, and needs all its members.".into()
            }
            None => format!(
                "Every set holds {}and then one of:",
                chips(common.iter().copied())
            ),
        };
        let more = alternatives
            .len()
            .checked_sub(SETS_SHOWN + 1)
            .map_or(String::new(), |more| {
                format!("<p>And {} more.</p>", more + 1)
            });
        let swaps: String = self
            .stand_ins()
            .iter()
            .map(|(a, b)| {
                format!(
                    "<li>{}can stand in for {}</li>",
                    chips(a.iter().copied()),
                    chips(b.iter().copied())
                )
            })
            .collect();
        format!(
            "<p>{lead}</p><ol>{}</ol>{more}<ul class=\"swaps\">{swaps}</ul>",
            alternatives
                .iter()
                .take(SETS_SHOWN)
                .map(item)
                .collect::<String>()
        )
    }

    /// The smallest exchanges that turn one identified set into another.
    fn stand_ins(&self) -> Vec<(Vec<&String>, Vec<&String>)> {
        let sets = &self.identified[..self.identified.len().min(SETS_SHOWN)];
        let members: Vec<HashSet<&String>> = sets.iter().map(|set| set.iter().collect()).collect();
        let only = |a: usize, b: usize| {
            sets[a]
                .iter()
                .filter(|name| !members[b].contains(name))
                .collect::<Vec<_>>()
        };
        let mut by_size: BTreeMap<usize, Vec<_>> = BTreeMap::new();
        for (a, b) in (0..sets.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
            let (gained, lost) = (only(a, b), only(b, a));
            by_size
                .entry(gained.len() + lost.len())
                .or_default()
                .push((gained, lost));
        }
        let mut smallest: Vec<(Vec<&String>, Vec<&String>)> = Vec::new();
        for (gained, lost) in by_size.into_values().flatten() {
            let within =
                |part: &[&String], whole: &[&String]| part.iter().all(|name| whole.contains(name));
            let implied = smallest.iter().any(|(a, b)| {
                (within(a, &gained) && within(b, &lost)) || (within(b, &gained) && within(a, &lost))
            });
            if !implied && !gained.is_empty() && !lost.is_empty() && smallest.len() < 50 {
                smallest.push((gained, lost));
            }
        }
        smallest
    }
}

impl Agents {
    /// Writes [`Self::to_html`], as [`Report::write_html`] does.
    pub fn write_html(&self, path: impl AsRef<Path>) -> Result<()> {
        Destination::new(path.as_ref(), &self.log.paths)?.write_text(&self.to_html())
    }

    /// The agents × units table as one HTML page.
    pub fn to_html(&self) -> String {
        let names = self.unit_names();
        let headings: String = names
            .iter()
            .map(|name| format!("<th class=\"upright\"><span>{}</span></th>", escape(name)))
            .collect();
        let row = |(agent, outcome): &(String, Result<Report>)| {
            let cells = match outcome {
                Err(error) => {
                    format!(
                        "<td></td><td colspan=\"{}\">{}</td>",
                        names.len() + 1,
                        escape(&error.to_string())
                    )
                }
                Ok(report) => {
                    let marks: String = names
                        .iter()
                        .map(|name| format!("<td class=\"mark\">{}</td>", report.symbol(name)))
                        .collect();
                    let codes = if report.warnings.is_empty() {
                        String::new()
                    } else {
                        list(report.warnings.iter().map(|warning| &warning.code))
                    };
                    format!(
                        "<td class=\"number\">{}</td>{marks}<td>{codes}</td>",
                        report.rows
                    )
                }
            };
            format!("<tr><th>{}</th>{cells}</tr>\n", escape(agent))
        };
        let table = format!(
            "<p>{LEGEND}</p><div class=\"scroll\"><table><thead><tr><th>Agent</th><th class=\"number\">Steps</th>{headings}<th>Warnings</th></tr></thead><tbody>{}</tbody></table></div>",
            self.agents.iter().map(row).collect::<String>()
        );
        let log = format!(
            "<dl><dt>Log</dt><dd>{}</dd></dl>",
            escape(&self.log.title())
        );
        page(
            &self.sentence(),
            &[
                log,
                warnings(&self.gathered_warnings()),
                section("agents", "What each agent uses", &table),
                rerun(&self.command, ""),
            ],
        )
    }
}

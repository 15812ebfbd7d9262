//! Each unit's effect from agent to agent, with its interval.

use super::curves::{ACROSS, COLOURS, MOST_CHARTS, OPEN_CHARTS, UP, extent, figure, place};
use super::page::escape;
use crate::data::SEPARATOR;
use crate::report::{Agents, Report};

/// The labels along the bottom share this many letters.
const LETTERS: usize = 26;

/// An agent's place in the charts. With several columns of `--by`, the last runs across, and the others make a line each.
struct Point<'a> {
    report: &'a Report,
    line: usize,
    label: &'a str,
    across: f64,
}

struct Layout<'a> {
    points: Vec<Point<'a>>,
    lines: Vec<&'a str>,
    is_ordered: bool,
}

impl<'a> Layout<'a> {
    fn new(agents: &'a Agents) -> Self {
        let parts = |name: &'a String| name.rsplit_once(SEPARATOR).unwrap_or(("", name));
        let (mut lines, mut labels) = (Vec::new(), Vec::new());
        let number = |all: &mut Vec<&'a str>, text: &'a str| {
            all.iter().position(|own| *own == text).unwrap_or_else(|| {
                all.push(text);
                all.len() - 1
            })
        };
        let value = |label: &str| label.parse().ok().filter(|own: &f64| own.is_finite());
        let are_numbers = agents
            .reports()
            .all(|(name, _)| value(parts(name).1).is_some());
        let point = |(name, report)| {
            let (line, label) = parts(name);
            let rank = number(&mut labels, label) as f64;
            Point {
                report,
                label,
                line: number(&mut lines, line),
                across: value(label).filter(|_| are_numbers).unwrap_or(rank),
            }
        };
        let points = Vec::from_iter(agents.reports().map(point));
        let is_ordered = agents.are_logs
            || labels
                .iter()
                .all(|own| own.ends_with(|own: char| own.is_ascii_digit()));
        Self {
            points,
            lines,
            is_ordered,
        }
    }

    fn chart(&self, unit: &str, caption: &str) -> String {
        let effects = Vec::from_iter(
            self.points
                .iter()
                .filter_map(|own| Some((own, own.report.unit(unit)?))),
        );
        let across = extent(self.points.iter().map(|own| own.across));
        let ends = effects
            .iter()
            .flat_map(|(_, own)| [own.effect, own.effect_high])
            .filter(|own| own.is_finite());
        let up = [0.0, ends.fold(0.0, f64::max)];
        let left = |point: &Point| place(point.across, across, [ACROSS[0] + 6.0, ACROSS[1] - 6.0]);
        let top = |effect: f64| place(effect.min(up[1]), up, UP);
        let (mut marks, mut legend) = (String::new(), String::new());
        for (line, name) in self.lines.iter().enumerate() {
            let (colour, mut path) = (line % COLOURS, String::new());
            for (point, own) in effects.iter().filter(|own| own.0.line == line) {
                let (x, [y, low, high]) = (
                    left(point),
                    [own.effect, own.effect_low, own.effect_high].map(top),
                );
                let title = escape(&format!(
                    "{}: {} ({})",
                    point.label,
                    own.effect_text(),
                    own.interval_text()
                ));
                marks += &format!(
                    "<g class=\"c{colour}\"><title>{title}</title><line x1=\"{x:.1}\" x2=\"{x:.1}\" y1=\"{low:.1}\" y2=\"{high:.1}\"/>\
                     <circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"3\"/></g>"
                );
                path += &format!("{x:.1},{y:.1} ");
            }
            if self.is_ordered {
                marks += &format!("<polyline class=\"c{colour}\" points=\"{path}\"/>");
            }
            if !name.is_empty() && line < COLOURS {
                legend += &format!("<span class=\"c{colour}\">{}</span> ", escape(name));
            }
        }
        for (end, anchor, x) in [
            (across[0], "start", ACROSS[0]),
            (across[1], "end", ACROSS[1]),
        ] {
            let label = self
                .points
                .iter()
                .find(|own| own.across == end)
                .map_or("", |own| own.label);
            let label = escape(&String::from_iter(label.chars().take(LETTERS / 2)));
            marks += &format!("<text x=\"{x}\" y=\"130\" text-anchor=\"{anchor}\">{label}</text>");
        }
        figure(caption, up, &marks, &legend)
    }
}

pub fn trends(agents: &Agents) -> String {
    let layout = Layout::new(agents);
    if layout.points.len() < 2 {
        return String::new();
    }
    let chart = |unit: &&String| match agents
        .differences
        .iter()
        .any(|own| own.differs && own.name == **unit)
    {
        true => layout.chart(unit, &format!("{unit}: differs")),
        false => layout.chart(unit, unit),
    };
    let charts = Vec::from_iter(agents.ranked_units().iter().take(MOST_CHARTS).map(chart));
    let (first, rest) = charts.split_at(charts.len().min(OPEN_CHARTS));
    let grid = |charts: &[String]| format!("<div class=\"charts\">{}</div>", charts.concat());
    let weaker = match rest.len() {
        0 => String::new(),
        count => format!(
            "<details><summary>{count} weaker</summary>{}</details>",
            grid(rest)
        ),
    };
    format!(
        "<p>In nats per step, with intervals, and each on its own scale. An effect also changes with an agent's noise \
         and with the states that it meets, so only the test above shows a difference.</p>{}{weaker}",
        grid(first)
    )
}

//! Charts of each unit's effect from agent to agent, with its interval.

use maud::{Markup, html};

use super::chart::{
    COLOURS, MAX_CHARTS, X_PIXELS, Y_PIXELS, coordinate, extent, figure, folded_grid, polyline,
    scale, x_label,
};
use crate::data::SEPARATOR;
use crate::report::{Agents, Report};

/// Each of the two labels along the x axis has at most this many letters.
const LETTERS: usize = 13;
/// The first and last points stay this many pixels clear of the ends of the x axis.
const INSET: f64 = 6.0;

/// An agent's place in the charts. With several columns of `--by`, the last gives x, and each
/// combination of the others makes a line.
struct Point<'a> {
    report: &'a Report,
    line: usize,
    label: &'a str,
    x: f64,
}

struct Layout<'a> {
    points: Vec<Point<'a>>,
    lines: Vec<&'a str>,
    /// Points are joined only if the agents form a sequence, as checkpoints do.
    is_ordered: bool,
}

/// Gives the position of `text` among those `seen`, and appends it if it is new.
fn intern<'a>(seen: &mut Vec<&'a str>, text: &'a str) -> usize {
    let position = seen.iter().position(|known| *known == text);
    position.unwrap_or_else(|| {
        seen.push(text);
        seen.len() - 1
    })
}

impl<'a> Layout<'a> {
    fn new(agents: &'a Agents) -> Self {
        let parts = |name: &'a String| name.rsplit_once(SEPARATOR).unwrap_or(("", name));
        let (mut lines, mut labels) = (Vec::new(), Vec::new());
        let value = |label: &str| label.parse().ok().filter(|x: &f64| x.is_finite());
        let are_numbers = agents
            .reports()
            .all(|(name, _)| value(parts(name).1).is_some());
        let point = |(name, report)| {
            let (line, label) = parts(name);
            let rank = intern(&mut labels, label) as f64;
            Point {
                report,
                label,
                line: intern(&mut lines, line),
                x: value(label).filter(|_| are_numbers).unwrap_or(rank),
            }
        };
        let points = Vec::from_iter(agents.reports().map(point));
        let is_numbered = |label: &&str| label.ends_with(|last: char| last.is_ascii_digit());
        Self {
            points,
            lines,
            is_ordered: agents.are_logs || labels.iter().all(is_numbered),
        }
    }

    fn chart(&self, name: &str, caption: &str) -> Markup {
        let points = self.points.iter();
        let effects =
            Vec::from_iter(points.filter_map(|point| Some((point, point.report.unit(name)?))));
        let x_range = extent(self.points.iter().map(|point| point.x));
        let highs = effects
            .iter()
            .flat_map(|(_, unit)| [unit.effect, unit.effect_high])
            .filter(|effect| effect.is_finite());
        let y_range = [0.0, highs.fold(0.0, f64::max)];
        let [start, end] = X_PIXELS;
        let left = |point: &Point| scale(point.x, x_range, [start + INSET, end - INSET]);
        let top = |effect: f64| scale(effect.min(y_range[1]), y_range, Y_PIXELS);
        let label_at = |x: f64| {
            let point = self.points.iter().find(|point| point.x == x);
            point.map_or("", |point| point.label)
        };
        let marks = html! {
            @for line in 0..self.lines.len() {
                @let colour = line % COLOURS;
                @let on_line = effects.iter().filter(|(point, _)| point.line == line);
                @for (point, unit) in on_line.clone() {
                    @let x = coordinate(left(point));
                    @let y = |effect| coordinate(top(effect));
                    g class={ "c" (colour) } {
                        title { (point.label) ": " (unit.effect_text()) " (" (unit.interval_text()) ")" }
                        line x1=(x) x2=(x) y1=(y(unit.effect_low)) y2=(y(unit.effect_high)) {}
                        circle cx=(x) cy=(y(unit.effect)) r="3" {}
                    }
                }
                @if self.is_ordered {
                    (polyline(colour, on_line.map(|(point, unit)| [left(point), top(unit.effect)])))
                }
            }
            (x_label(start, "start", label_at(x_range[0]), LETTERS))
            (x_label(end, "end", label_at(x_range[1]), LETTERS))
        };
        let coloured = self.lines.iter().copied().enumerate().take(COLOURS);
        let legend = Vec::from_iter(coloured.filter(|(_, line)| !line.is_empty()));
        figure(caption, y_range, marks, &legend)
    }
}

pub fn trends(agents: &Agents) -> Markup {
    let layout = Layout::new(agents);
    if layout.points.len() < 2 {
        return Markup::default();
    }
    let chart = |unit: &&String| {
        if agents.differ_in(unit) {
            layout.chart(unit, &format!("{unit}: differs"))
        } else {
            layout.chart(unit, unit)
        }
    };
    let charts = Vec::from_iter(agents.ranked_units().iter().take(MAX_CHARTS).map(chart));
    html! {
        p {
            "In nats per step, with intervals, and each on its own scale. An effect also changes with "
            "an agent's noise and with the states that it meets, so only the test above shows a difference."
        }
        (folded_grid(&charts, charts.len()))
    }
}

//! Each used feature's response curves, as a grid of small charts that reflows to any width.

use super::page::escape;
use crate::report::Report;
use crate::report::responses::{Responses, Sweep};

/// The first are always shown, and the rest on request.
pub const OPEN_CHARTS: usize = 12;
pub const MOST_CHARTS: usize = 200;
/// The actions that move most.
const MOST_LINES: usize = 5;
/// Up to this many actions each keep one colour in all the charts.
pub const COLOURS: usize = 8;
/// The plot within a chart of 220 × 132.
pub const ACROSS: [f64; 2] = [46.0, 214.0];
pub const UP: [f64; 2] = [112.0, 8.0];
/// The labels along the bottom share this many letters. Beyond a few, only the ends have one.
const LETTERS: usize = 24;
const MOST_LABELS: usize = 5;

pub fn curves(report: &Report) -> String {
    let Some(responses) = report
        .responses
        .as_ref()
        .filter(|own| !own.sweeps.is_empty())
    else {
        return String::new();
    };
    // On this thread alone: a page is drawn outside any engine, whose threads a fork may have lost.
    let drawn = responses.sweeps.iter().take(MOST_CHARTS);
    let charts: Vec<String> = drawn.map(|sweep| chart(responses, sweep)).collect();
    let (first, rest) = charts.split_at(charts.len().min(OPEN_CHARTS));
    let grid = |charts: &[String]| format!("<div class=\"charts\">{}</div>", charts.concat());
    let what = if responses.policy.0.amounts.is_empty() {
        "Each action's probability"
    } else {
        "The mean action"
    };
    let mut body = format!(
        "<p>{what} as one feature moves and the others stay as logged, under the policy fitted within \
         the identified space. The strongest come first, each on its own scale.</p>{}",
        grid(first)
    );
    if !rest.is_empty() {
        let weaker = responses.sweeps.len() - first.len();
        let some = if rest.len() < weaker {
            format!("{} of the ", rest.len())
        } else {
            String::new()
        };
        body += &format!(
            "<details><summary>{some}{weaker} weaker</summary>{}</details>",
            grid(rest)
        );
    }
    body
}

pub fn extent(values: impl Iterator<Item = f64> + Clone) -> [f64; 2] {
    [
        values.clone().fold(f64::INFINITY, f64::min),
        values.fold(f64::NEG_INFINITY, f64::max),
    ]
}

/// Where a value falls between two places, if its range spans them.
pub fn place(value: f64, [low, high]: [f64; 2], [from, to]: [f64; 2]) -> f64 {
    let share = if high > low {
        (value - low) / (high - low)
    } else {
        0.5
    };
    from + share * (to - from)
}

/// Three digits.
fn number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        0.01..1.0 => format!("{value:.2}"),
        1.0..1e5 => format!(
            "{value:.*}",
            2usize.saturating_sub(value.abs().log10() as usize)
        ),
        _ => format!("{value:.0e}"),
    }
}

fn chart(responses: &Responses, sweep: &Sweep) -> String {
    let actions = responses.policy.actions();
    let mut lines: Vec<(usize, Vec<f64>)> =
        responses.curves(sweep).into_iter().enumerate().collect();
    lines.retain(|(action, line)| {
        sweep.action.is_none_or(|own| own == *action) && line.iter().all(|own| own.is_finite())
    });
    let swing = |line: &[f64]| {
        let [low, high] = extent(line.iter().copied());
        high - low
    };
    lines.sort_by(|a, b| swing(&b.1).total_cmp(&swing(&a.1)));
    lines.truncate(MOST_LINES);
    lines.sort_by_key(|(action, _)| *action);
    let across = extent(sweep.values.iter().copied());
    let up = extent(lines.iter().flat_map(|(_, line)| line.iter().copied()));
    if !up[0].is_finite() {
        return String::new();
    }
    let label = |value: f64| match &sweep.levels {
        Some(levels) => levels[value as usize].clone(),
        None => number(value),
    };
    let mut marks = String::new();
    let mut legend = String::new();
    for (rank, (action, line)) in lines.iter().enumerate() {
        let colour = if actions.len() <= COLOURS {
            *action
        } else {
            rank
        };
        let point = |(&x, &y): (&f64, &f64)| (place(x, across, ACROSS), place(y, up, UP), x, y);
        let points = sweep.values.iter().zip(line).map(point);
        if sweep.levels.is_some() {
            marks.extend(points.map(|(left, top, x, y)| {
                let title = format!("{}: {}", escape(&label(x)), number(y));
                format!("<circle class=\"c{colour}\" cx=\"{left:.1}\" cy=\"{top:.1}\" r=\"3\"><title>{title}</title></circle>")
            }));
        } else {
            let points: String = points
                .map(|(left, top, ..)| format!("{left:.1},{top:.1} "))
                .collect();
            marks += &format!("<polyline class=\"c{colour}\" points=\"{points}\"/>");
        }
        legend += &format!(
            "<span class=\"c{colour}\">{}</span> ",
            escape(&actions[*action])
        );
    }
    let is_each_labelled = sweep.levels.is_some() && sweep.values.len() <= MOST_LABELS;
    let labelled = if is_each_labelled {
        &sweep.values[..]
    } else {
        &across
    };
    for (&value, index) in labelled.iter().zip(1..) {
        let anchor = match index {
            1 => "start",
            _ if index == labelled.len() => "end",
            _ => "middle",
        };
        let text: String = label(value)
            .chars()
            .take(LETTERS / labelled.len())
            .collect();
        let left = place(value, across, ACROSS);
        marks += &format!(
            "<text x=\"{left:.0}\" y=\"130\" text-anchor=\"{anchor}\">{}</text>",
            escape(&text)
        );
    }
    figure(&sweep.name, up, &marks, &legend)
}

/// The frame of one chart, whose upward axis spans `up`.
pub fn figure(name: &str, up: [f64; 2], marks: &str, legend: &str) -> String {
    let [bottom, top] = up.map(number);
    let name = escape(name);
    format!(
        "<figure><figcaption title=\"{name}\">{name}</figcaption>\
         <svg viewBox=\"0 0 220 132\" role=\"img\" aria-label=\"Response to {name}\">\
         <path class=\"axis\" d=\"M42 4V116H218\"/>{marks}\
         <text x=\"39\" y=\"13\" class=\"end\">{top}</text><text x=\"39\" y=\"115\" class=\"end\">{bottom}</text>\
         </svg>\
         <div class=\"legend\">{legend}</div></figure>\n"
    )
}

//! The parts of a small SVG line chart, and a grid of such charts that reflows to any width.

use maud::{Markup, html};

/// This many charts are always shown, and the rest on request.
pub const OPEN_CHARTS: usize = 12;
pub const MAX_CHARTS: usize = 200;
/// The style sheet has this many colours, in the classes `c0`, `c1` and so on.
pub const COLOURS: usize = 8;
/// The ends of each axis lie here, in a chart of 220 × 132 pixels.
pub const X_PIXELS: [f64; 2] = [46.0, 214.0];
pub const Y_PIXELS: [f64; 2] = [112.0, 8.0];

pub fn extent(values: impl Iterator<Item = f64> + Clone) -> [f64; 2] {
    [
        values.clone().fold(f64::INFINITY, f64::min),
        values.fold(f64::NEG_INFINITY, f64::max),
    ]
}

/// Maps a range of values linearly onto one of pixels. An empty range goes to the middle.
pub fn scale(value: f64, [low, high]: [f64; 2], [from, to]: [f64; 2]) -> f64 {
    let share = if high > low {
        (value - low) / (high - low)
    } else {
        0.5
    };
    from + share * (to - from)
}

pub fn coordinate(pixels: f64) -> String {
    format!("{pixels:.1}")
}

/// Gives at most three significant digits.
pub fn tick_label(value: f64) -> String {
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

/// A label under the x axis, cut to so many `letters`.
pub fn x_label(x: f64, anchor: &str, label: &str, letters: usize) -> Markup {
    let label: String = label.chars().take(letters).collect();
    html! { text x=(format!("{x:.0}")) y="130" text-anchor=(anchor) { (label) } }
}

pub fn polyline(colour: usize, points: impl Iterator<Item = [f64; 2]>) -> Markup {
    let points: String = points.map(|[x, y]| format!("{x:.1},{y:.1} ")).collect();
    html! { polyline class={ "c" (colour) } points=(points) {} }
}

/// Draws the axes around the `marks`. The `legend` pairs colours with names.
pub fn figure(name: &str, y_range: [f64; 2], marks: Markup, legend: &[(usize, &str)]) -> Markup {
    let [bottom, top] = y_range.map(tick_label);
    html! {
        figure {
            figcaption title=(name) { (name) }
            svg viewBox="0 0 220 132" role="img" aria-label={ "Response to " (name) } {
                path.axis d="M42 4V116H218" {}
                (marks)
                text.end x="39" y="13" { (top) }
                text.end x="39" y="115" { (bottom) }
            }
            div.legend {
                @for (colour, name) in legend { span class={ "c" (colour) } { (name) } " " }
            }
        }
    }
}

pub fn grid(charts: &[Markup]) -> Markup {
    html! { div.charts { @for chart in charts { (chart) } } }
}

/// Folds away all but the first charts. Those given are the strongest of a `total`.
pub fn folded_grid(charts: &[Markup], total: usize) -> Markup {
    let (open, folded) = charts.split_at(charts.len().min(OPEN_CHARTS));
    html! {
        (grid(open))
        @if !folded.is_empty() {
            details {
                summary {
                    @if charts.len() < total { (folded.len()) " of the " }
                    (total - open.len()) " weaker"
                }
                (grid(folded))
            }
        }
    }
}

//! Partial dependence plots: one small chart for each used feature.

use maud::{Markup, html};

use super::chart::{
    COLOURS, MAX_CHARTS, X_PIXELS, Y_PIXELS, coordinate, extent, figure, folded_grid, polyline,
    scale, tick_label, x_label,
};
use crate::report::Report;
use crate::report::responses::{Responses, Sweep};

/// A chart shows only this many actions, those that move most.
const MAX_LINES: usize = 5;
/// The labels along the x axis share this many letters.
const LETTERS: usize = 24;
/// With more levels than this, only the ends have a label.
const MAX_LABELS: usize = 5;

pub fn curves(report: &Report) -> Markup {
    let responses = report.responses.as_ref();
    let Some(responses) = responses.filter(|responses| !responses.sweeps.is_empty()) else {
        return Markup::default();
    };
    // This is not parallel: a page is drawn outside any engine, whose threads a fork may have lost.
    let drawn = responses.sweeps.iter().take(MAX_CHARTS);
    let charts: Vec<Markup> = drawn.map(|sweep| chart(responses, sweep)).collect();
    let is_discrete = responses.policy.0.is_discrete();
    html! {
        p {
            @if is_discrete { "Each action's probability" } @else { "The mean action" }
            " as one feature moves and the others stay as logged, under the policy fitted within "
            "the identified space. The strongest come first, each on its own scale."
        }
        (folded_grid(&charts, responses.sweeps.len()))
    }
}

/// Gives the actions that move most, in order, each with its curve.
fn widest_curves(responses: &Responses, sweep: &Sweep) -> Vec<(usize, Vec<f64>)> {
    let mut curves = Vec::from_iter(responses.curves(sweep).into_iter().enumerate());
    curves.retain(|(action, curve)| {
        sweep.action.is_none_or(|swept| swept == *action) && curve.iter().all(|y| y.is_finite())
    });
    let range = |curve: &[f64]| {
        let [low, high] = extent(curve.iter().copied());
        high - low
    };
    curves.sort_by(|a, b| range(&b.1).total_cmp(&range(&a.1)));
    curves.truncate(MAX_LINES);
    curves.sort_by_key(|(action, _)| *action);
    curves
}

fn chart(responses: &Responses, sweep: &Sweep) -> Markup {
    let actions = responses.policy.actions();
    let curves = widest_curves(responses, sweep);
    let x_range = extent(sweep.values.iter().copied());
    let y_range = extent(curves.iter().flat_map(|(_, curve)| curve.iter().copied()));
    if !y_range[0].is_finite() {
        return Markup::default();
    }
    let left = |x: f64| scale(x, x_range, X_PIXELS);
    let top = |y: f64| scale(y, y_range, Y_PIXELS);
    let label = |value: f64| match &sweep.levels {
        Some(levels) => levels[value as usize].clone(),
        None => tick_label(value),
    };
    // If there are enough colours, an action keeps the same one in every chart.
    let keeps_colours = actions.len() <= COLOURS;
    let legend = Vec::from_iter(curves.iter().enumerate().map(|(rank, &(action, _))| {
        let colour = if keeps_colours { action } else { rank };
        (colour, actions[action].as_str())
    }));
    let ticks = if sweep.levels.is_some() && sweep.values.len() <= MAX_LABELS {
        &sweep.values[..]
    } else {
        &x_range
    };
    let anchor = |index: usize| match index {
        0 => "start",
        _ if index + 1 == ticks.len() => "end",
        _ => "middle",
    };
    let marks = html! {
        @for ((_, curve), &(colour, _)) in curves.iter().zip(&legend) {
            @let points = sweep.values.iter().zip(curve);
            @if sweep.levels.is_some() {
                @for (&x, &y) in points {
                    circle class={ "c" (colour) } cx=(coordinate(left(x))) cy=(coordinate(top(y))) r="3" {
                        title { (label(x)) ": " (tick_label(y)) }
                    }
                }
            } @else {
                (polyline(colour, points.map(|(&x, &y)| [left(x), top(y)])))
            }
        }
        @for (index, &x) in ticks.iter().enumerate() {
            (x_label(left(x), anchor(index), &label(x), LETTERS / ticks.len()))
        }
    };
    figure(&sweep.name, y_range, marks, &legend)
}

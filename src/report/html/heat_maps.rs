//! Tables of features × actions, coloured by their values.

use maud::{Markup, html};

use super::evidence::FEW_ROWS;
use super::{name_cell, upright_heading};
use crate::base::words::rounded;
use crate::report::{Report, UnitResult, Verdict};

/// The text in a cell can still be read on a colour this strong.
const MAX_OPACITY: f64 = 0.7;
/// From this many columns, their headings are turned upright.
const MANY_COLUMNS: usize = 8;

struct Cell {
    value: f64,
    tooltip: String,
}

type Row<'a> = (&'a String, Vec<Cell>);

fn heat_map(meaning: &str, columns: &[String], mut rows: Vec<Row>) -> Markup {
    let size = |(_, cells): &Row| {
        let sizes = cells.iter().map(|cell| cell.value.abs());
        sizes.fold(0.0, f64::max)
    };
    if rows.len() > FEW_ROWS {
        rows.sort_by(|a, b| size(b).total_cmp(&size(a)));
    }
    let largest = rows.iter().map(size).fold(f64::MIN_POSITIVE, f64::max);
    let heading = if columns.len() < MANY_COLUMNS {
        name_cell
    } else {
        upright_heading
    };
    html! {
        p { (meaning) }
        div.scroll {
            table.map {
                thead { tr { th {} @for name in columns { (heading(name)) } } }
                tbody {
                    @for (name, cells) in &rows {
                        tr { (name_cell(name)) @for cell in cells { (coloured(cell, largest)) } }
                    }
                }
            }
        }
    }
}

fn coloured(Cell { value, tooltip }: &Cell, largest: f64) -> Markup {
    let text = match largest {
        0.1..100.0 => format!("{value:.2}"),
        _ => rounded(*value),
    };
    let sign = if *value < 0.0 { "negative" } else { "positive" };
    let opacity = MAX_OPACITY * value.abs() / largest;
    html! {
        td.heat {
            svg width="52" height="22" role="img" {
                title { (tooltip) }
                rect class=(sign) width="52" height="22" fill-opacity=(format!("{opacity:.2}")) {}
                text x="26" y="15" { (text) }
            }
        }
    }
}

/// Shows the units that are in the answer, or whose drop-one test is significant.
pub fn changes(report: &Report) -> Markup {
    let is_shown = |unit: &&UnitResult| {
        let is_in_answer = unit.verdict == Verdict::Used
            || report.identified.iter().any(|set| set.contains(&unit.name));
        (is_in_answer || unit.p_value < unit.level) && !unit.change_by_action.is_empty()
    };
    let cell = |&value: &f64| Cell {
        value,
        tooltip: rounded(value),
    };
    let shown = report.units.iter().filter(is_shown);
    let rows: Vec<Row> = shown
        .map(|unit| (&unit.name, unit.change_by_action.iter().map(cell).collect()))
        .collect();
    if rows.is_empty() || report.actions.len() < 2 {
        return Markup::default();
    }
    let meaning = if report.weights.sigma.is_empty() {
        "How far each unit moves the probability of each action, beyond what the other features tell."
    } else {
        "How far each unit moves each dimension of the action, in that dimension's own units, beyond what the other features tell."
    };
    heat_map(meaning, &report.actions, rows)
}

/// Shows the standardised weights. Those of a network would tell a reader nothing, and are left out.
pub fn weights(report: &Report) -> Markup {
    let weights = &report.weights;
    if report.family.weight_meaning.is_empty() {
        return Markup::default();
    }
    // The dimensions of a continuous action differ in scale, so each is divided by its noise.
    let noise = |output: usize| {
        if report.family.weights_scale_with_noise {
            weights.sigma[output]
        } else {
            1.0
        }
    };
    let row = |(term, name)| {
        let cell = |(output, values): (usize, &Vec<f64>)| {
            let weight: f64 = values[term];
            Cell {
                value: weight * weights.term_scales[term] / noise(output),
                tooltip: format!("weight {weight:.4e}"),
            }
        };
        (name, weights.values.iter().enumerate().map(cell).collect())
    };
    let meaning = format!(
        "{} when a feature rises by one standard deviation.",
        report.family.weight_meaning
    );
    let rows = weights.terms.iter().enumerate().map(row).collect();
    heat_map(&meaning, &weights.outputs, rows)
}

//! Tables of features × actions, coloured by their values.

use super::charts::{FEW_ROWS, name_cell};
use super::page::escape;
use crate::base::words::rounded;
use crate::report::{Report, UnitResult, Verdict};

/// The strongest colour that the text in a cell can still be read on.
const MOST_OPACITY: f64 = 0.7;

/// Each cell's value, and what a pointer over it shows.
type Row<'a> = (&'a String, Vec<(f64, String)>);

fn heat_map(meaning: &str, columns: &[String], mut rows: Vec<Row>) -> String {
    let size = |row: &Row| row.1.iter().map(|own| own.0.abs()).fold(0.0, f64::max);
    if rows.len() > FEW_ROWS {
        rows.sort_by(|a, b| size(b).total_cmp(&size(a)));
    }
    let largest = rows.iter().map(size).fold(f64::MIN_POSITIVE, f64::max);
    let cell = |(value, title): &(f64, String)| {
        let text = match largest {
            0.1..100.0 => format!("{value:.2}"),
            _ => rounded(*value),
        };
        let sign = if *value < 0.0 { "negative" } else { "positive" };
        let opacity = MOST_OPACITY * value.abs() / largest;
        format!(
            "<td class=\"heat\"><svg width=\"52\" height=\"22\" role=\"img\"><title>{title}</title>\
             <rect class=\"{sign}\" width=\"52\" height=\"22\" fill-opacity=\"{opacity:.2}\"/>\
             <text x=\"26\" y=\"15\">{text}</text></svg></td>"
        )
    };
    let row = |(name, cells): &Row| {
        format!(
            "<tr>{}{}</tr>\n",
            name_cell(name),
            String::from_iter(cells.iter().map(cell))
        )
    };
    let heading = |name: &String| match columns.len() {
        ..8 => name_cell(name),
        _ => format!("<th class=\"upright\"><span>{}</span></th>", escape(name)),
    };
    format!(
        "<p>{}</p><div class=\"scroll\"><table class=\"map\"><thead><tr><th></th>{}</tr></thead><tbody>{}</tbody></table></div>",
        escape(meaning),
        String::from_iter(columns.iter().map(heading)),
        String::from_iter(rows.iter().map(row))
    )
}

/// Of the units whose own test passed, or that are in the answer.
pub fn changes(report: &Report) -> String {
    let is_shown = |own: &&UnitResult| {
        let is_in_answer = own.verdict == Verdict::Used
            || report
                .identified
                .iter()
                .flatten()
                .any(|name| *name == own.name);
        (is_in_answer || own.p_value < own.level) && !own.change_by_action.is_empty()
    };
    let cells = |changes: &[f64]| changes.iter().map(|own| (*own, rounded(*own))).collect();
    let rows = Vec::from_iter(
        report
            .units
            .iter()
            .filter(is_shown)
            .map(|own| (&own.name, cells(&own.change_by_action))),
    );
    if rows.is_empty() || report.actions.len() < 2 {
        return String::new();
    }
    let meaning = match report.weights.sigma.is_empty() {
        true => {
            "How far each unit moves the probability of each action, beyond what the other features tell."
        }
        false => {
            "How far each unit moves each dimension of the action, in that dimension's own units, beyond what the other features tell."
        }
    };
    heat_map(meaning, &report.actions, rows)
}

/// Those of a network's hidden units would tell a reader nothing.
pub fn weights(report: &Report) -> String {
    let weights = &report.weights;
    if report.family.weight_meaning.is_empty() {
        return String::new();
    }
    // Continuous actions have units of their own, so each is measured in its noise.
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
            (
                weight * weights.term_scales[term] / noise(output),
                format!("weight {weight:.4e}"),
            )
        };
        (name, weights.values.iter().enumerate().map(cell).collect())
    };
    let meaning = format!(
        "{} when a feature rises by one standard deviation.",
        report.family.weight_meaning
    );
    heat_map(
        &meaning,
        &weights.outputs,
        weights.terms.iter().enumerate().map(row).collect(),
    )
}

//! The report's charts: tables with inline SVG in their cells, so that they grow to any number of
//! rows.

use super::page::escape;
use crate::base::words::rounded;
use crate::report::{Report, UnitResult, Verdict};

/// With more rows than this, the strongest come first and the table scrolls.
pub const FEW_ROWS: usize = 30;

/// The evidence axis runs at least this many times as far as the threshold, so the line shows.
const PAST_THRESHOLD: f64 = 1.3;
/// The effect axis runs at least this far, in nats per step, so that noise draws no long bars.
const LEAST_EFFECT_AXIS: f64 = 1e-3;

fn percent(share: f64) -> f64 {
    if share > 0.0 {
        100.0 * share.min(1.0)
    } else {
        0.0
    }
}

/// A cell of this class that holds some marks, and a line at the share `threshold`.
fn plot(class: &str, marks: &str, threshold: Option<f64>) -> String {
    let line = threshold.map(percent).map_or(String::new(), |at| {
        format!("<line x1=\"{at:.1}%\" x2=\"{at:.1}%\" y1=\"0\" y2=\"20\"/>")
    });
    format!(
        "<td class=\"bar {class}\"><svg width=\"100%\" height=\"20\" aria-hidden=\"true\">{marks}{line}</svg></td>"
    )
}

/// A bar between two shares of a cell.
fn bar(from: f64, to: f64, height: u32) -> String {
    let [from, to] = [from, to].map(percent);
    format!(
        "<rect x=\"{from:.1}%\" y=\"{}\" height=\"{height}\" width=\"{:.1}%\"/>",
        10 - height / 2,
        to - from
    )
}

pub fn name_cell(name: &str) -> String {
    format!("<th title=\"{0}\">{0}</th>", escape(name))
}

pub fn evidence(report: &Report) -> String {
    let mut units: Vec<&UnitResult> = report.units.iter().collect();
    let is_sorted = units.len() > FEW_ROWS;
    if is_sorted {
        units.sort_by(|a, b| {
            (b.verdict == Verdict::Used)
                .cmp(&(a.verdict == Verdict::Used))
                .then(a.log10_p.total_cmp(&b.log10_p))
                .then(b.effect.total_cmp(&a.effect))
        });
    }
    // −log₁₀ p spans thousands, and the threshold lies near 3.
    let length = |log10_p: f64| (-log10_p).ln_1p();
    let longest = units
        .iter()
        .map(|unit| length(unit.log10_p).max(PAST_THRESHOLD * length(unit.level.log10())))
        .fold(0.0, f64::max);
    let least_effect = report.settings.min_effect;
    let largest = units
        .iter()
        .map(|unit| {
            if unit.effect_high.is_finite() {
                unit.effect_high
            } else {
                unit.effect
            }
        })
        .fold(least_effect.max(LEAST_EFFECT_AXIS), f64::max);
    let row = |unit: &&UnitResult| {
        let inclusion = unit.inclusion.map_or(String::new(), |inclusion| {
            format!("<td class=\"number\">{inclusion:.3}</td>")
        });
        let class = match unit.verdict {
            Verdict::Used => "used",
            Verdict::Unconfirmed => "unconfirmed",
            _ => "other",
        };
        let name = name_cell(&unit.name);
        let verdict = unit.verdict_text();
        let level_line = length(unit.level.log10()) / longest;
        let evidence_bar = plot(
            "roomy",
            &bar(0.0, length(unit.log10_p) / longest, 12),
            Some(level_line),
        );
        let p = unit.p_text();
        // On a scale of roots, intervals have much the same width, and the weak ones still show.
        let share = |effect: f64| (effect.max(0.0) / largest).sqrt();
        let effect_line = (least_effect > 0.0).then(|| share(least_effect));
        let dot = format!(
            "<circle cx=\"{:.1}%\" cy=\"10\" r=\"3\"/>",
            percent(share(unit.effect))
        );
        let range = bar(share(unit.effect_low), share(unit.effect_high), 4);
        let effect_bar = plot("effect", &(range + &dot), effect_line);
        let interval = unit.interval_text();
        let effect = unit.effect_text();
        let (change, share) = (
            unit.change.map(rounded).unwrap_or_default(),
            unit.share_text().unwrap_or_default(),
        );
        format!(
            "<tr class=\"{class}\">{name}<td class=\"roomy\">{verdict}</td>\
             {evidence_bar}<td class=\"number roomy\">{p}</td>\
             {effect_bar}<td class=\"number\">{effect}</td>\
             <td class=\"number wide\">{interval}</td>\
             <td class=\"number roomy\">{change}</td><td class=\"number roomy\">{share}</td>{inclusion}</tr>\n"
        )
    };
    let rows: String = units.iter().map(row).collect();
    let order = if is_sorted {
        " The strongest come first."
    } else {
        ""
    };
    let if_any = |heading, has: fn(&UnitResult) -> bool| {
        if report.units.iter().any(has) {
            heading
        } else {
            ""
        }
    };
    let (change, share) = (
        if_any("Change", |own| own.change.is_some()),
        if_any("Share", |own| own.share.is_some()),
    );
    let legend = escape(&report.legend());
    let inclusion = match report.posterior {
        Some(_) => "<th class=\"number\">Inclusion</th>",
        None => "",
    };
    let [action, meaning] = match report.audit {
        Some(_) => [
            "swapped",
            "how much the action changes when it is taken from another state",
        ],
        None => [
            "dropped",
            "how much worse each step is predicted without it",
        ],
    };
    let heading = report.effect_heading();
    format!(
        "<p>Each unit is {action} alone. \
         Those in bold and blue are used, given the other features. Evidence is on a log scale. \
         The effect is {meaning}, \
         drawn with its interval on a scale of square roots.{order} {legend}</p>\
         <div class=\"scroll\"><table><thead><tr><th>Unit</th><th class=\"roomy\">Verdict</th>\
         <th class=\"roomy\">Evidence</th><th class=\"number roomy\">p</th>\
         <th>Effect</th><th class=\"number\">{heading}</th>\
         <th class=\"number wide\">Interval</th>\
         <th class=\"number roomy\">{change}</th><th class=\"number roomy\">{share}</th>{inclusion}</tr></thead>\
         <tbody>{rows}</tbody></table></div>"
    )
}

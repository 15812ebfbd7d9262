//! The report's charts: tables with inline SVG in their cells, so that they grow to any number of rows.

use super::escape;
use crate::report::{Report, UnitResult, Verdict};

/// With more rows than this, the strongest come first and the table scrolls.
const FEW_ROWS: usize = 30;

/// A bar over a share of the cell, and a line at the share `threshold`.
fn bar(share: f64, threshold: Option<f64>) -> String {
    let percent = |share: f64| {
        if share > 0.0 {
            100.0 * share.min(1.0)
        } else {
            0.0
        }
    };
    let line = threshold.map_or(String::new(), |at| {
        format!(
            "<line x1=\"{0:.1}%\" x2=\"{0:.1}%\" y1=\"0\" y2=\"20\"/>",
            percent(at)
        )
    });
    format!(
        "<td class=\"bar\"><svg width=\"100%\" height=\"20\" aria-hidden=\"true\"><rect y=\"4\" height=\"12\" width=\"{:.1}%\"/>{line}</svg></td>",
        percent(share)
    )
}

fn name_cell(name: &str) -> String {
    format!("<th title=\"{0}\">{0}</th>", escape(name))
}

pub fn evidence(report: &Report) -> String {
    let mut units: Vec<&UnitResult> = report.units.iter().collect();
    if units.len() > FEW_ROWS {
        units.sort_by(|a, b| {
            a.log10_p
                .total_cmp(&b.log10_p)
                .then(b.effect.total_cmp(&a.effect))
        });
    }
    // −log₁₀ p spans thousands, and the threshold lies near 3.
    let length = |log10_p: f64| (-log10_p).ln_1p();
    let longest = units
        .iter()
        .map(|unit| length(unit.log10_p).max(1.3 * length(unit.level.log10())))
        .fold(0.0, f64::max);
    let least_effect = report.settings.min_effect;
    let largest = units
        .iter()
        .map(|unit| unit.effect)
        .fold(least_effect.max(1e-3), f64::max);
    let row = |unit: &&UnitResult| {
        let inclusion = unit.inclusion.map_or(String::new(), |inclusion| {
            format!("<td class=\"number\">{inclusion:.3}</td>")
        });
        format!(
            "<tr class=\"{}\">{}<td>{}</td>{}<td class=\"number\">{}</td>{}<td class=\"number\">{}</td><td class=\"number\">{:.1}</td>{inclusion}</tr>\n",
            if unit.verdict == Verdict::Used {
                "used"
            } else {
                "other"
            },
            name_cell(&unit.name),
            unit.verdict.words(),
            bar(
                length(unit.log10_p) / longest,
                Some(length(unit.level.log10()) / longest)
            ),
            unit.p_text(),
            bar(
                unit.effect / largest,
                (least_effect > 0.0).then(|| least_effect / largest)
            ),
            unit.effect_text(),
            unit.statistic,
        )
    };
    format!(
        "<p>Each unit is dropped alone. A bar past the line is evidence that it is used, given the other features. \
         The effect is how much worse each step is predicted without it.{}</p>\
         <div class=\"scroll\"><table><thead><tr><th>Unit</th><th>Verdict</th><th>Evidence (log scale)</th><th class=\"number\">p</th>\
         <th>Effect</th><th class=\"number\">nats/step</th><th class=\"number\">{}</th>{}</tr></thead><tbody>{}</tbody></table></div>",
        if units.len() > FEW_ROWS {
            " The strongest come first."
        } else {
            ""
        },
        report.statistic_name(),
        if report.posterior.is_some() {
            "<th class=\"number\">Inclusion</th>"
        } else {
            ""
        },
        units.iter().map(row).collect::<String>(),
    )
}

pub fn weights(report: &Report) -> String {
    let weights = &report.weights;
    // Continuous actions have units of their own, so each is measured in its noise.
    let noise = |output: usize| {
        if report.policy == "gaussian" {
            weights.sigma[output]
        } else {
            1.0
        }
    };
    let scaled = |output: usize, term: usize| {
        weights.values[output][term] * weights.term_scales[term] / noise(output)
    };
    let outputs = 0..weights.outputs.len();
    let size = |term: usize| {
        outputs
            .clone()
            .map(|output| scaled(output, term).abs())
            .fold(0.0, f64::max)
    };
    let mut terms: Vec<usize> = (0..weights.terms.len()).collect();
    if terms.len() > FEW_ROWS {
        terms.sort_by(|&a, &b| size(b).total_cmp(&size(a)));
    }
    let largest = terms
        .iter()
        .map(|&term| size(term))
        .fold(f64::MIN_POSITIVE, f64::max);
    let cell = |output: usize, term: usize| {
        let value = scaled(output, term);
        let digits = if value.abs() < 10.0 { 2 } else { 0 };
        format!(
            "<td class=\"heat\"><svg width=\"52\" height=\"22\" role=\"img\"><title>weight {:.4e}</title>\
             <rect class=\"{}\" width=\"52\" height=\"22\" fill-opacity=\"{:.2}\"/><text x=\"26\" y=\"15\">{value:.digits$}</text></svg></td>",
            weights.values[output][term],
            if value < 0.0 { "negative" } else { "positive" },
            0.7 * value.abs() / largest,
        )
    };
    let row = |&term: &usize| {
        format!(
            "<tr>{}{}</tr>\n",
            name_cell(&weights.terms[term]),
            outputs
                .clone()
                .map(|output| cell(output, term))
                .collect::<String>()
        )
    };
    let meaning = match &report.reference_action {
        Some(reference) => format!(
            "The change in log-odds against action {}",
            escape(reference)
        ),
        None if report.policy == "neural" => "The change in each hidden unit's input".into(),
        None => "The change in each action, in standard deviations of its noise,".into(),
    };
    format!(
        "<p>{meaning} when a feature rises by one standard deviation.</p>\
         <div class=\"scroll\"><table class=\"map\"><thead><tr><th></th>{}</tr></thead><tbody>{}</tbody></table></div>",
        weights
            .outputs
            .iter()
            .map(|name| name_cell(name))
            .collect::<String>(),
        terms.iter().map(row).collect::<String>(),
    )
}

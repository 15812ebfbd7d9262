//! Each unit's evidence and effect. The chart is a table with SVG in its cells, so that it grows
//! to any number of rows.

use maud::{Markup, html};

use super::name_cell;
use crate::base::words::rounded;
use crate::report::{Report, UnitResult, Verdict};

/// With more rows than this, the strongest come first and the table scrolls.
pub const FEW_ROWS: usize = 30;

/// The evidence axis runs at least this many times as far as the threshold, so the line shows.
const PAST_THRESHOLD: f64 = 1.3;
/// The effect axis runs at least this far, in nats per step, so that noise draws no long bars.
const MIN_EFFECT_AXIS: f64 = 1e-3;

pub fn table(report: &Report) -> Markup {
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
    let axes = Axes::new(report);
    let (treatment, meaning) = match report.audit {
        Some(_) => (
            "swapped",
            "how much the action changes when it is taken from another state",
        ),
        None => (
            "dropped",
            "how much worse each step is predicted without it",
        ),
    };
    html! {
        p {
            "Each unit is " (treatment) " alone. "
            "Those in bold and blue are used, given the other features. Evidence is on a log scale. "
            "The effect is " (meaning) ", drawn with its interval on a scale of square roots. "
            @if is_sorted { "The strongest come first. " }
            (report.legend())
        }
        div.scroll {
            table {
                thead { (headings(report)) }
                tbody { @for unit in units { (row(unit, &axes)) } }
            }
        }
    }
}

fn headings(report: &Report) -> Markup {
    let units = &report.units;
    html! {
        tr {
            th { "Unit" }
            th.roomy { "Verdict" }
            th.roomy { "Evidence" }
            th.number.roomy { "p" }
            th { "Effect" }
            th.number { (report.effect_heading()) }
            th.number.wide { "Interval" }
            th.number.roomy { @if units.iter().any(|unit| unit.change.is_some()) { "Change" } }
            th.number.roomy { @if units.iter().any(|unit| unit.share.is_some()) { "Share" } }
            @if report.posterior.is_some() { th.number { "Inclusion" } }
        }
    }
}

fn row(unit: &UnitResult, axes: &Axes) -> Markup {
    let class = match unit.verdict {
        Verdict::Used => "used",
        Verdict::Unconfirmed => "unconfirmed",
        _ => "other",
    };
    let evidence = html! {
        (bar(0.0, axes.evidence(unit.log10_p), 12))
        (threshold(axes.evidence(unit.level.log10())))
    };
    let effect = html! {
        (bar(axes.effect(unit.effect_low), axes.effect(unit.effect_high), 4))
        circle cx=(position(axes.effect(unit.effect))) cy="10" r="3" {}
        @if axes.min_effect > 0.0 { (threshold(axes.effect(axes.min_effect))) }
    };
    html! {
        tr class=(class) {
            (name_cell(&unit.name))
            td.roomy { (unit.verdict_text()) }
            td.bar.roomy { (plot(evidence)) }
            td.number.roomy { (unit.p_text()) }
            td.bar.effect { (plot(effect)) }
            td.number { (unit.effect_text()) }
            td.number.wide { (unit.interval_text()) }
            td.number.roomy { (unit.change.map(rounded).unwrap_or_default()) }
            td.number.roomy { (unit.share_text().unwrap_or_default()) }
            @if let Some(inclusion) = unit.inclusion { td.number { (format!("{inclusion:.3}")) } }
        }
    }
}

/// Maps evidence and effects to percentages of a cell's width.
struct Axes {
    most_evidence: f64,
    largest_effect: f64,
    min_effect: f64,
}

impl Axes {
    fn new(report: &Report) -> Self {
        let min_effect = report.settings.min_effect;
        let evidence = report.units.iter().map(|unit| {
            log_evidence(unit.log10_p).max(PAST_THRESHOLD * log_evidence(unit.level.log10()))
        });
        let effects = report.units.iter().map(|unit| {
            if unit.effect_high.is_finite() {
                unit.effect_high
            } else {
                unit.effect
            }
        });
        Self {
            most_evidence: evidence.fold(0.0, f64::max),
            largest_effect: effects.fold(min_effect.max(MIN_EFFECT_AXIS), f64::max),
            min_effect,
        }
    }

    fn evidence(&self, log10_p: f64) -> f64 {
        percent(log_evidence(log10_p) / self.most_evidence)
    }

    /// On a scale of square roots, intervals have much the same width, and weak effects still show.
    fn effect(&self, effect: f64) -> f64 {
        percent((effect.max(0.0) / self.largest_effect).sqrt())
    }
}

/// −log₁₀ p spans thousands while the threshold lies near 3, so its logarithm is drawn.
fn log_evidence(log10_p: f64) -> f64 {
    (-log10_p).ln_1p()
}

/// Unlike `clamp`, this takes NaN to zero.
fn percent(share: f64) -> f64 {
    if share > 0.0 {
        100.0 * share.min(1.0)
    } else {
        0.0
    }
}

fn position(percent: f64) -> String {
    format!("{percent:.1}%")
}

fn plot(marks: Markup) -> Markup {
    html! { svg width="100%" height="20" aria-hidden="true" { (marks) } }
}

fn bar(from: f64, to: f64, height: u32) -> Markup {
    html! { rect x=(position(from)) y=(10 - height / 2) height=(height) width=(position(to - from)) {} }
}

fn threshold(at: f64) -> Markup {
    html! { line x1=(position(at)) x2=(position(at)) y1="0" y2="20" {} }
}

//! A report for a terminal. The answer comes first.

use std::fmt;

use super::audit::{Audit, Swapped, percent};
use super::groups::{self, Group};
use super::result::{Report, UnitResult, Verdict};
use super::table::Table;
use crate::Rule;
use crate::base::words::{count, list, nats, printable, rounded};

const SETS_SHOWN: usize = 12;
/// A longer table shows only the units that are used, close to it, or this probable.
const MAX_ROWS: usize = 24;
const MIN_INCLUSION: f64 = 0.1;

/// What a column shows of a unit, if anything.
type Cell<'a> = &'a dyn Fn(&UnitResult) -> Option<String>;

pub(super) fn p_text(log10_p: f64) -> String {
    let p = 10f64.powf(log10_p);
    match log10_p {
        -2.0.. => format!("{p:.3}"),
        -3.0.. => format!("{p:.4}"),
        -300.0.. => format!("{p:.1e}"),
        _ => format!("1e{log10_p:.0}"),
    }
}

impl Verdict {
    pub(crate) fn words(self) -> &'static str {
        match self {
            Self::Used => "used",
            Self::NoEvidence => "no evidence",
            Self::Redundant => "redundant",
            Self::Constant => "constant",
            Self::Unconfirmed => "unconfirmed",
        }
    }
}

impl UnitResult {
    pub(super) fn p_text(&self) -> String {
        p_text(self.log10_p)
    }

    /// Qualifies the verdict on a unit that is not called used.
    pub(super) fn verdict_text(&self) -> String {
        let verdict = self.verdict.words();
        match self
            .swapped
            .as_ref()
            .filter(|_| self.verdict == Verdict::NoEvidence)
        {
            Some(Swapped { read: true, .. }) => "read, but not shown to matter".into(),
            Some(&Swapped {
                share_high: Some(share),
                ..
            }) => format!("{verdict}; matters in under {} of states", percent(share)),
            _ if self.within_misfit => format!("{verdict}; may be misfit"),
            _ if self.steps_needed.is_some() => format!("{verdict}; close"),
            _ => verdict.into(),
        }
    }

    pub(super) fn effect_text(&self) -> String {
        nats(self.effect)
    }

    pub(super) fn interval_text(&self) -> String {
        let is_positive = self.verdict == Verdict::Used && self.effect_low == 0.0;
        let low = if is_positive {
            "above 0".into()
        } else {
            nats(self.effect_low)
        };
        format!("{low} to {}", nats(self.effect_high))
    }

    pub(super) fn share_text(&self) -> Option<String> {
        Some(match 100.0 * self.share? {
            ..0.01 => "<0.01%".into(),
            percent => format!("{}%", rounded(percent)),
        })
    }
}

impl Report {
    /// Names the unit of measurement of effects, for use in a sentence.
    pub(super) fn effect_unit(&self) -> &'static str {
        self.audit
            .as_ref()
            .map_or("nats per step", Audit::effect_unit)
    }

    /// Names it for the heading of a column.
    pub(super) fn effect_heading(&self) -> &'static str {
        self.audit
            .as_ref()
            .map_or("nats/step", Audit::effect_heading)
    }

    /// Only the simplified rule shows groups. The others name the members in their sets.
    pub(super) fn shown_groups(&self) -> &[Group] {
        match self.settings.rule {
            Rule::Simplified => &self.groups,
            _ => &[],
        }
    }

    fn shows(&self, unit: &UnitResult) -> bool {
        self.units.len() <= MAX_ROWS
            || unit.verdict == Verdict::Used
            || unit.p_value < unit.level
            || unit.steps_needed.is_some()
            || unit.inclusion > Some(MIN_INCLUSION)
    }

    /// Says what decides a verdict, and what the columns mean.
    pub(super) fn legend(&self) -> String {
        let levels = self.units.iter().map(|unit| unit.level);
        let [least, most] =
            [f64::min, f64::max].map(|pick| rounded(levels.clone().reduce(pick).unwrap_or(0.0)));
        let level = if least == most {
            least
        } else {
            format!("{least} to {most}, by its rank")
        };
        let is_probability = self.weights.sigma.is_empty() && self.audit.is_none();
        let scale = if is_probability {
            "probability"
        } else {
            "the action's units"
        };
        let sizes = match &self.units[..] {
            [UnitResult { share: Some(_), .. }, ..] => {
                format!(" Change is the effect in {scale}; share is of all that is explained.")
            }
            [
                UnitResult {
                    change: Some(_), ..
                },
                ..,
            ] => format!(" Change is the effect in {scale}."),
            _ => String::new(),
        };
        format!("A claim needs p < {level}.{sizes}")
    }

    /// A column that no unit fills is left out.
    fn unit_table(&self) -> Table {
        // Beside any other test, λ would invite a reading against χ².
        let has_ratios = self.test == "lr";
        let effect = format!(">{}", self.effect_heading());
        let columns: [(&str, Cell); 11] = [
            ("unit", &|unit| Some(unit.name.clone())),
            (">swaps", &|unit| {
                Some(unit.swapped.as_ref()?.swaps.to_string())
            }),
            (">λ", &|unit| {
                has_ratios.then(|| format!("{:.2}", unit.statistic))
            }),
            (">df", &|unit| {
                unit.df.filter(|_| has_ratios).map(|df| df.to_string())
            }),
            (">p", &|unit| Some(unit.p_text())),
            (&effect, &|unit| Some(unit.effect_text())),
            (">interval", &|unit| Some(unit.interval_text())),
            (">change", &|unit| unit.change.map(rounded)),
            (">share", &UnitResult::share_text),
            (">inclusion", &|unit| {
                Some(format!("{:.3}", unit.inclusion?))
            }),
            ("verdict", &|unit| Some(unit.verdict_text())),
        ];
        let shown = Vec::from_iter(self.units.iter().filter(|unit| self.shows(unit)));
        let columns = Vec::from_iter(
            columns
                .iter()
                .filter(|(_, cell)| shown.iter().any(|unit| cell(unit).is_some())),
        );
        let mut table = Table::new(columns.iter().map(|(heading, _)| heading));
        for unit in shown {
            table.row(
                columns
                    .iter()
                    .map(|(_, cell)| cell(unit).unwrap_or_default()),
            );
        }
        table
    }

    fn write_alternatives(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let alternatives = self.alternatives();
        let common = self.common();
        let bullet = if common.is_empty() { "-" } else { "+" };
        for &(set, mass) in alternatives.iter().take(SETS_SHOWN) {
            let distinctive = set.iter().filter(|name| !common.contains(name));
            match mass {
                Some(mass) => writeln!(out, "  {mass:.3}  {}", printable(&list(set)))?,
                None => writeln!(out, "  {bullet} {}", printable(&list(distinctive)))?,
            }
        }
        let hidden = alternatives.len().saturating_sub(SETS_SHOWN);
        if hidden > 0 {
            writeln!(out, "  and {hidden} more; --json lists them all")?;
        }
        Ok(())
    }
}

/// Writes indented lines under a heading, or nothing if there are none.
fn write_section(
    out: &mut fmt::Formatter,
    heading: &str,
    lines: &[impl AsRef<str>],
) -> fmt::Result {
    if !lines.is_empty() {
        writeln!(out, "\n{heading}")?;
    }
    lines
        .iter()
        .try_for_each(|line| writeln!(out, "  {}", printable(line.as_ref())))
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for sentence in self.sentences() {
            writeln!(out, "{}", printable(&sentence))?;
        }
        self.write_alternatives(out)?;
        let left_out = self
            .posterior
            .as_ref()
            .map_or(0.0, |posterior| posterior.mass_left_out);
        if left_out > 0.0 {
            writeln!(
                out,
                "Sets that were not fitted hold at most {left_out:.1e} of the probability."
            )?;
        }
        if let Some(gate) = &self.gate {
            write_section(
                out,
                &format!("Forbidden: {}", gate.ruling.words()),
                &gate.lines(),
            )?;
        }
        write!(out, "\n{}", self.unit_table())?;
        let hidden = self.units.iter().filter(|unit| !self.shows(unit)).count();
        if hidden > 0 {
            writeln!(
                out,
                "Not shown: {} with no evidence of their own. --json and --html list them all.",
                count(hidden, "unit")
            )?;
        }
        writeln!(out, "{}", self.legend())?;
        if let Some(groups) = groups::table(self.shown_groups(), self.effect_heading()) {
            write!(out, "\n{groups}")?;
        }
        write_section(out, "Unconfirmed", &self.reasons())?;
        write_section(out, "Close to a claim", &self.close_calls())?;
        let mut facts = Table::new(["", ""]);
        for (label, fact) in self.facts() {
            facts.row([label.into(), fact]);
        }
        write!(out, "\n{facts}")
    }
}

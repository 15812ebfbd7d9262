//! Choices that are whole numbers, and look like amounts: neighbours are taken in like states.

use std::collections::BTreeMap;

use crate::design::{ActionKind, Dataset};

/// With no more values, a weight for each costs little.
const FEW_CHOICES: usize = 10;
/// Of how the states differ between the choices, a trend with their value must explain this share.
const TREND_SHARE: f64 = 0.5;
/// And its χ² for each term must exceed this.
const EVIDENT_TREND: f64 = 4.0;
/// Neighbouring counts of a bell differ by less than this share of what shuffled ones would.
const SMOOTH: f64 = 0.25;

/// The steps that took one choice.
struct Taken {
    rows: f64,
    /// Of each standardised term.
    sums: Vec<f64>,
}

pub fn looks_like_amounts(data: &Dataset) -> bool {
    let is_one_number = matches!(&data.executor.log.actions[..], [only] if only.levels.is_none());
    let are_many = data.survey.choices.names.len() > FEW_CHOICES;
    if data.encoding.action_kind != ActionKind::Choices
        || !is_one_number
        || !are_many
        || data.executor.log.menu.is_some()
    {
        return false;
    }
    let mut by_value: BTreeMap<i64, Taken> = BTreeMap::new();
    let mut standardised = data.hypotheses.design.standardised(&data.sample);
    standardised.centre();
    for (value, row) in data.sample.actions.column(0).zip(standardised.rows()) {
        let taken = by_value.entry(value as i64).or_insert_with(|| Taken {
            rows: 0.0,
            sums: vec![0.0; data.terms()],
        });
        taken.rows += 1.0;
        let sums = taken.sums.iter_mut().zip(row);
        sums.for_each(|(sum, &value)| *sum += f64::from(value));
    }
    follows_a_trend(&by_value, data) || forms_a_bell(&by_value)
}

fn follows_a_trend(by_value: &BTreeMap<i64, Taken>, data: &Dataset) -> bool {
    let values = || by_value.iter().map(|(&value, taken)| (value as f64, taken));
    let rows = data.sample.rows() as f64;
    let mean = values().map(|(value, own)| value * own.rows).sum::<f64>() / rows;
    let squares: f64 = values()
        .map(|(value, own)| (value - mean).powi(2) * own.rows)
        .sum();
    let mut trend = 0.0;
    let mut between = 0.0;
    for term in (0..data.terms()).filter(|&term| data.hypotheses.design.is_live(term)) {
        let product: f64 = values()
            .map(|(value, own)| (value - mean) * own.sums[term])
            .sum();
        trend += product * product / squares;
        // Each choice adds 1 by chance.
        between += values()
            .map(|(_, own)| own.sums[term].powi(2) / own.rows - 1.0)
            .sum::<f64>();
    }
    trend > (TREND_SHARE * between).max(EVIDENT_TREND * (data.terms() as f64 + EVIDENT_TREND))
}

/// Ids that are ranked by popularity also fall smoothly, but from the first.
fn forms_a_bell(by_value: &BTreeMap<i64, Taken>) -> bool {
    let counts: Vec<f64> = by_value.values().map(|taken| taken.rows).collect();
    let mean = counts.iter().sum::<f64>() / counts.len() as f64;
    let if_shuffled: f64 = counts
        .iter()
        .map(|count| 2.0 * (count - mean).powi(2))
        .sum();
    let steps: f64 = counts
        .windows(2)
        .map(|pair| (pair[1] - pair[0]).powi(2))
        .sum();
    steps < SMOOTH * if_shuffled && counts[0].max(counts[counts.len() - 1]) < mean
}

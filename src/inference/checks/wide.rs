//! Whether a wide unit, such as an embedding, may only stand in for a curve in the other features.
//!
//! It can follow so many curves that no retest with a few would rule them out. So it is in doubt
//! whenever it seems to be used, and the other features predict it.

use super::misfit::Misfit;
use super::retest::WIDEST_RETESTED;
use crate::Result;
use crate::base::linalg::damped_inverse_factor;
use crate::compute::Precision;
use crate::design::{Dataset, Subset};
use crate::families::Fitted;
use crate::inference::threshold::ChiSquare;

/// Of the unit's variance, beyond chance.
const PREDICTED_SHARE: f64 = 0.25;
/// Lets dependent terms be regressed on.
const RIDGE: f64 = 1e-6;

/// It needs no more than likelihood ratios at this level, and so can come before a dearer test.
pub fn wide_stand_in(data: &Dataset, fitted: &dyn Fitted, level: f64) -> Result<Option<Misfit>> {
    let units = &data.hypotheses.units;
    // A category's indicators are no curves, however many they are.
    let features = &data.executor.log.features;
    let is_number = |term: &&usize| {
        data.encoding
            .terms
            .reads(**term)
            .all(|feature| features[feature].levels.is_none())
    };
    let is_wide =
        |&unit: &usize| units.terms_of(unit).iter().filter(is_number).count() > WIDEST_RETESTED;
    let mut wide: Vec<usize> = (0..units.len()).filter(is_wide).collect();
    let mut used = units.all();
    if !wide.iter().any(|&unit| is_predicted(data, unit, &used)) {
        return Ok(None);
    }
    let subsets: Vec<Subset> = (0..units.len()).map(|unit| units.all_but(unit)).collect();
    let fits = fitted.fit(&subsets, Precision::Single)?;
    for (unit, fit) in fits.iter().enumerate() {
        used.set(
            unit,
            fit.statistic > ChiSquare::PLAIN.critical(fit.df, level.ln()),
        );
    }
    wide.sort_by(|&a, &b| fits[a].statistic.total_cmp(&fits[b].statistic));
    let mut weakest_first = wide.into_iter();
    let doubted =
        weakest_first.find(|&unit| used.contains(unit) && is_predicted(data, unit, &used));
    Ok(doubted.map(|unit| Misfit::StandIn(units.names[unit].clone())))
}

fn is_predicted(data: &Dataset, unit: usize, among: &Subset) -> bool {
    let hypotheses = &data.hypotheses;
    let mut other_units = among.clone();
    other_units.remove(unit);
    let others = hypotheses.live_terms(&other_units);
    let own = hypotheses.units.terms_of(unit);
    let across = hypotheses.design.correlation.select_rows(&others);
    let by_chance = others.len() as f64 / data.steps();
    damped_inverse_factor(&across.select_columns(&others), RIDGE).is_some_and(|factor| {
        let predicted = (factor * across.select_columns(own)).norm_squared() / own.len() as f64;
        predicted > PREDICTED_SHARE + by_chance
    })
}

//! Whether a claimed unit may only stand in for a curve in the other features.
//!
//! Such a unit absorbs the curve, so the residuals show nothing. Its claim is retested against
//! what the bends of the other terms predict of it.

use super::bends::{Bends, EXACT};
use super::misfit::Misfit;
use super::retest::{Claim, Predictor, Retest, WIDEST_SPAN};
use super::shared_stand_ins::shared_stand_in;
use crate::Result;
use crate::base::linalg::Matrix;
use crate::compute::Table;
use crate::design::{Dataset, Subset};
use crate::families::Scored;

/// The terms that are bent. A log with only a few has them all bent, claimed or not.
const MOST_SOURCES: usize = 16;
const FEW_TERMS: usize = 8;
/// The bends are fitted on one row in this many, so that they cost little beside the policy.
const ROWS_PER_FITTED_ROW: usize = 8;
const LEAST_FITTED_ROWS: usize = 2048;
/// Bends always predict a term when they explain this share of it.
const SURELY_PREDICTED: f64 = 0.5;

/// `time` is the steps over which scores persist.
pub fn stand_in(
    data: &Dataset,
    fit: &dyn Scored,
    claims: &[Claim],
    time: f64,
) -> Result<Option<Misfit>> {
    let units = &data.hypotheses.units;
    let mut claimed = units.none();
    let claimed_units = claims.iter().map(|claim| claim.unit);
    let (own, spans): (Vec<usize>, Vec<usize>) =
        claimed_units.partition(|&unit| unit < units.len());
    if let Some(&span) = spans
        .iter()
        .find(|&&span| units.terms_of(span).len() > WIDEST_SPAN)
    {
        return Ok(Some(Misfit::StandIn(units.name(span))));
    }
    if let Some(unit) = shared_stand_in(data, fit, claims, time)? {
        return Ok(Some(Misfit::StandIn(units.name(unit))));
    }
    claimed.extend(own);
    let sources = leaned_on(data, fit, &claimed);
    let Some(mut retest) = Retest::new(data, fit, claims) else {
        return Ok(None);
    };
    let Some((bends, slopes)) = predicting_bends(data, &mut retest, &sources) else {
        return Ok(None);
    };
    let fallen = retest.fallen(Predictor::Bends(bends, slopes), time)?;
    Ok(fallen.map(|unit| Misfit::StandIn(units.name(unit))))
}

/// The terms that the policy leans on most.
fn leaned_on(data: &Dataset, fit: &dyn Scored, claimed: &Subset) -> Vec<usize> {
    let hypotheses = &data.hypotheses;
    let mut sources = hypotheses.live_terms(&hypotheses.units.all());
    if sources.len() > FEW_TERMS {
        sources = hypotheses.live_terms(claimed);
    }
    let slopes = &hypotheses.design.whitening * fit.whitened_weights();
    sources.sort_by(|&a, &b| slopes.row(b).norm().total_cmp(&slopes.row(a).norm()));
    sources.truncate(MOST_SOURCES);
    sources
}

/// Narrows the retest to the claims that bends predict, and gives the bends and their slopes. None
/// if they predict no claim.
fn predicting_bends(
    data: &Dataset,
    retest: &mut Retest,
    sources: &[usize],
) -> Option<(Bends, Matrix)> {
    let design = &data.hypotheses.design;
    let wanted = (data.records() / ROWS_PER_FITTED_ROW).max(LEAST_FITTED_ROWS);
    let every = (data.sample.rows() / wanted).max(1);
    let standardised = design.standardised(&data.sample.filtered(|row| row % every == 0));
    let isolated = standardised.times(&retest.isolating);
    let mut bends = Bends::new(sources, &standardised, &isolated);
    let by_chance = bends.explain_by_chance(standardised.rows);
    let mut regress = |bends: &Bends| {
        let regression = bends.regress(&standardised, &isolated, &retest.own_terms)?;
        let is_predicted = |_, column: usize| {
            let least = (by_chance * persistence(&isolated, column)).min(SURELY_PREDICTED);
            (least..EXACT).contains(&regression.explained[column])
        };
        retest.narrow(is_predicted).then_some(regression.slopes)
    };
    regress(&bends)?;
    bends.straighten_derived(&standardised, &design.entangled)?;
    let slopes = regress(&bends)?;
    Some((bends, slopes))
}

/// How much more of a smooth column chance explains: (1 + ρ²)/(1 − ρ²), for its autocorrelation ρ.
fn persistence(table: &Table, column: usize) -> f64 {
    let values = || table.rows().map(|row| f64::from(row[column]));
    let lagged: f64 = values()
        .zip(values().skip(1))
        .map(|(one, next)| one * next)
        .sum();
    let squares: f64 = values().map(|value| value * value).sum();
    let squared = (lagged / squares.max(f64::MIN_POSITIVE)).powi(2);
    (1.0 + squared) / (1.0 - squared)
}

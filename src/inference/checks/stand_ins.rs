//! Whether a claimed unit may only stand in for a curve in the other features.
//!
//! Such a unit absorbs the curve, so the residuals show nothing. Its test reads u, the part of it
//! that the other terms do not predict linearly. Here the score is taken again along what is left
//! of u once their bends have predicted it too.

use super::bends::{Bends, EXACT};
use super::misfit::Misfit;
use crate::Result;
use crate::base::linalg::Matrix;
use crate::compute::Table;
use crate::data::Block;
use crate::design::{Dataset, Subset, each_block};
use crate::families::Scored;

/// Wider units have a check of their own.
pub const WIDEST_RETESTED: usize = 16;
/// The terms that are bent. A log with only a few has them all bent, claimed or not.
const MOST_SOURCES: usize = 16;
const FEW_TERMS: usize = 8;
/// The bends are fitted on one row in this many, so that they cost little beside the policy.
const ROWS_PER_FITTED_ROW: usize = 8;
const LEAST_FITTED_ROWS: usize = 2048;
/// Bends predict a term when they explain more of it than chance, by this many deviations.
const PREDICTED_Z: f64 = 4.0;
/// They always do when they explain this share.
const SURELY_PREDICTED: f64 = 0.5;
/// A claim that falls by less, in √λ, was at its threshold anyway.
const LEAST_FALL: f64 = 0.5;
/// A claim that is this many times its critical value in the sample needs no more rows.
const SAFE_MULTIPLE: f64 = 2.0;

/// A unit that was called used. Its statistic is already divided by any design effect.
#[derive(Clone, Copy)]
pub struct Claim {
    pub unit: usize,
    pub statistic: f64,
    pub critical: f64,
}

/// `time` is the steps over which scores persist.
pub fn stand_in(
    data: &Dataset,
    fit: &dyn Scored,
    claims: &[Claim],
    time: f64,
) -> Result<Option<Misfit>> {
    let units = &data.hypotheses.units;
    let mut claimed = units.none();
    claimed.extend(claims.iter().map(|claim| claim.unit));
    let sources = leaned_on(data, fit, &claimed);
    let is_narrow = |claim: &Claim| units.terms_of(claim.unit).len() <= WIDEST_RETESTED;
    let narrow: Vec<Claim> = claims.iter().copied().filter(is_narrow).collect();
    let doubted = fallen(data, fit, &narrow, &sources, time)?;
    Ok(doubted.map(|claim| Misfit::StandIn(units.names[claim.unit].clone())))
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

/// A claim that the bends take below its threshold.
fn fallen(
    data: &Dataset,
    fit: &dyn Scored,
    claims: &[Claim],
    sources: &[usize],
    time: f64,
) -> Result<Option<Claim>> {
    let Some(mut retest) = Retest::new(data, fit, claims, sources) else {
        return Ok(None);
    };
    retest.add(&data.sample);
    if data.sample.rows() < data.rows() {
        retest
            .suspects
            .retain(|own| own.statistics()[1] / time < SAFE_MULTIPLE * own.claim.critical);
        if !retest.suspects.is_empty() {
            retest.suspects.iter_mut().for_each(Suspect::clear);
            each_block(data, "checking the claims", |block| retest.add(block))?;
        }
    }
    Ok(retest
        .suspects
        .iter()
        .find(|own| own.falls())
        .map(|own| own.claim))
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

/// A claim of which the bends predict a part.
struct Suspect {
    claim: Claim,
    /// Each term, and its column in the retest's matrices.
    terms: Vec<(usize, usize)>,
    /// For each term and output, along u and along what is left of it: the score and its variance.
    sums: Vec<[[f64; 2]; 2]>,
}

impl Suspect {
    fn clear(&mut self) {
        self.sums.fill([[0.0; 2]; 2]);
    }

    /// Before the bends, and after.
    fn statistics(&self) -> [f64; 2] {
        let z_squared =
            |[score, variance]: [f64; 2]| score * score / variance.max(f64::MIN_POSITIVE);
        [0, 1].map(|along| self.sums.iter().map(|own| z_squared(own[along])).sum())
    }

    fn falls(&self) -> bool {
        let [before, after] = self.statistics();
        let Claim {
            statistic,
            critical,
            ..
        } = self.claim;
        let left = statistic * after / before;
        before > 0.0 && left < critical && statistic.sqrt() - left.sqrt() > LEAST_FALL
    }
}

struct Retest<'a> {
    data: &'a Dataset<'a>,
    fit: &'a dyn Scored,
    bends: Bends,
    /// From the standardised terms to each claimed term's u, and from the bends to its prediction.
    isolating: Matrix,
    slopes: Matrix,
    suspects: Vec<Suspect>,
}

impl<'a> Retest<'a> {
    /// None if no claim is suspect.
    fn new(
        data: &'a Dataset,
        fit: &'a dyn Scored,
        claims: &[Claim],
        sources: &[usize],
    ) -> Option<Self> {
        let design = &data.hypotheses.design;
        let units = &data.hypotheses.units;
        let mut suspects = Vec::new();
        let mut claimed: Vec<usize> = Vec::new();
        let mut barred = Vec::new();
        for &claim in claims {
            let own = units.terms_of(claim.unit);
            let live = own.iter().copied().filter(|&term| design.is_live(term));
            let terms: Vec<(usize, usize)> = live.zip(claimed.len()..).collect();
            claimed.extend(terms.iter().map(|(term, _)| term));
            barred.resize(claimed.len(), own);
            let sums = vec![[[0.0; 2]; 2]; terms.len() * data.hypotheses.outputs];
            suspects.push(Suspect { claim, terms, sums });
        }
        if claimed.is_empty() {
            return None;
        }
        // With P the terms' precision, u = (P·x)ⱼ/Pⱼⱼ.
        let mut isolating = &design.whitening * design.whitening.select_rows(&claimed).transpose();
        for (mut column, &term) in isolating.column_iter_mut().zip(&claimed) {
            column /= column[term];
        }
        let wanted = (data.rows() / ROWS_PER_FITTED_ROW).max(LEAST_FITTED_ROWS);
        let every = (data.sample.rows() / wanted).max(1);
        let standardised = design.standardised(&data.sample.filtered(|row| row % every == 0));
        let isolated = standardised.times(&isolating);
        let mut bends = Bends::new(sources, &standardised, &isolated);
        let mut regression = bends.regress(&standardised, &isolated, &barred)?;
        let df = bends.len() as f64;
        let by_chance = (df + PREDICTED_Z * (2.0 * df).sqrt()) / standardised.rows as f64;
        let is_suspect = |suspect: &Suspect, explained: &[f64]| {
            suspect.terms.iter().any(|&(_, column)| {
                let least = (by_chance * persistence(&isolated, column)).min(SURELY_PREDICTED);
                (least..EXACT).contains(&explained[column])
            })
        };
        suspects.retain(|own| is_suspect(own, &regression.explained));
        if !suspects.is_empty() {
            bends.straighten_derived(&standardised, &design.entangled)?;
            regression = bends.regress(&standardised, &isolated, &barred)?;
            suspects.retain(|own| is_suspect(own, &regression.explained));
        }
        (!suspects.is_empty()).then_some(Self {
            data,
            fit,
            bends,
            isolating,
            slopes: regression.slopes,
            suspects,
        })
    }

    /// `block` is encoded.
    fn add(&mut self, block: &Block) {
        let design = &self.data.hypotheses.design;
        let standardised = design.standardised(block);
        let isolated = standardised.times(&self.isolating);
        let predicted = self.bends.of(&standardised).times(&self.slopes);
        for Suspect { terms, sums, .. } in &mut self.suspects {
            let outputs = sums.len() / terms.len();
            for (&(term, column), sums) in terms.iter().zip(sums.chunks_exact_mut(outputs)) {
                let along = |row: usize| {
                    let whole = isolated.row(row)[column];
                    [whole, whole - predicted.row(row)[column]].map(f64::from)
                };
                // Without u, the full fit is nearly the fit without the term.
                let mut without = block.clone();
                let values = without
                    .features
                    .values
                    .chunks_exact_mut(block.features.width);
                for (row, values) in values.enumerate() {
                    values[term] -= along(row)[0] * design.scale[term];
                }
                let restricted = self.fit.residuals(&without);
                for row in 0..block.rows() {
                    for (output, sums) in sums.iter_mut().enumerate() {
                        for ([score, variance], value) in sums.iter_mut().zip(along(row)) {
                            *score += value * restricted.residual[(output, row)];
                            *variance += value * value * restricted.variance[(output, row)];
                        }
                    }
                }
            }
        }
    }
}

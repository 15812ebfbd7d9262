//! Whether a claim survives when something else is allowed to explain it.
//!
//! A term's test reads u, the part of it that the other terms do not predict linearly. Here its
//! score is taken again along what is left of u once some predictor has had its share too.

use serde::{Deserialize, Serialize};

use super::bends::Bends;
use super::lens::{Check, Lens, Through};
use crate::Result;
use crate::base::linalg::Matrix;
use crate::compute::{Table, statistic};
use crate::data::Block;
use crate::design::Dataset;
use crate::families::Scored;

/// Wider units have a check of their own.
pub const WIDEST_RETESTED: usize = 16;
/// A claim of memory has no such check, and is retested up to this width.
pub const WIDEST_SPAN: usize = 256;
/// A claim that falls by less, in √λ, was at its threshold anyway.
const LEAST_FALL: f64 = 0.5;
/// A claim that is this many times its critical value in the sample needs no more rows.
const SAFE_MULTIPLE: f64 = 2.0;

/// A unit that was called used, or a span that was called needed.
/// Its statistic is already divided by any design effect.
#[derive(Clone, Copy)]
pub struct Claim {
    pub unit: usize,
    pub statistic: f64,
    pub critical: f64,
}

impl Claim {
    pub(super) fn falls(&self, sums: &[Sums]) -> bool {
        let [before, after] = statistics(sums);
        let left = self.statistic * after / before;
        before > 0.0 && left < self.critical && self.statistic.sqrt() - left.sqrt() > LEAST_FALL
    }

    /// Whether a sample already shows that it stands. Scores persist for `time` steps.
    pub(super) fn is_safe(&self, sums: &[Sums], time: f64) -> bool {
        statistics(sums)[1] / time >= SAFE_MULTIPLE * self.critical
    }
}

/// Along u and along what is left of it: the score and its variance.
pub(super) type Sums = [[f64; 2]; 2];

fn statistics(sums: &[Sums]) -> [f64; 2] {
    let z_squared = |[score, variance]: [f64; 2]| score * score / variance.max(f64::MIN_POSITIVE);
    [0, 1].map(|along| sums.iter().map(|own| z_squared(own[along])).sum())
}

/// Of each claimed term's u.
#[derive(Serialize, Deserialize)]
pub enum Predictor {
    /// With their slopes.
    Bends(Bends, Matrix),
    /// Where each stretch of the log after the first begins, and the means in each.
    Place(Vec<usize>, Vec<Vec<f32>>),
}

impl Predictor {
    fn of(&self, block: &Block, standardised: &Table) -> Table {
        match self {
            Self::Bends(bends, slopes) => bends.of(standardised).times(slopes),
            Self::Place(starts, means) => {
                let mut predicted = Table::zeros(block.rows(), means[0].len());
                for (row, position) in predicted.rows_mut().zip(&block.positions) {
                    let own = &means[starts.partition_point(|start| start <= position)];
                    row[..own.len()].copy_from_slice(own);
                }
                predicted
            }
        }
    }
}

/// A claim of which a part is predicted.
struct Suspect {
    claim: Claim,
    /// Each term, and its column in the retest's matrices.
    terms: Vec<(usize, usize)>,
}

pub struct Retest<'a> {
    data: &'a Dataset<'a>,
    fit: &'a dyn Scored,
    /// From the standardised terms to each claimed term's u.
    pub isolating: Matrix,
    /// For each of those columns, all the terms of its unit.
    pub own_terms: Vec<&'a [usize]>,
    suspects: Vec<Suspect>,
}

impl<'a> Retest<'a> {
    /// None if there is nothing to retest.
    pub fn new(data: &'a Dataset, fit: &'a dyn Scored, claims: &[Claim]) -> Option<Self> {
        let design = &data.hypotheses.design;
        let units = &data.hypotheses.units;
        let mut suspects = Vec::new();
        let mut claimed: Vec<usize> = Vec::new();
        let mut own_terms = Vec::new();
        let is_narrow = |claim: &&Claim| {
            let most = if claim.unit < units.len() {
                WIDEST_RETESTED
            } else {
                WIDEST_SPAN
            };
            units.terms_of(claim.unit).len() <= most
        };
        for &claim in claims.iter().filter(is_narrow) {
            let own = units.terms_of(claim.unit);
            let live = own.iter().copied().filter(|&term| design.is_live(term));
            let terms: Vec<(usize, usize)> = live.zip(claimed.len()..).collect();
            claimed.extend(terms.iter().map(|(term, _)| term));
            own_terms.resize(claimed.len(), own);
            suspects.push(Suspect { claim, terms });
        }
        if claimed.is_empty() {
            return None;
        }
        // With P the terms' precision, u = (P·x)ⱼ/Pⱼⱼ.
        let mut isolating = &design.whitening * design.whitening.select_rows(&claimed).transpose();
        for (mut column, &term) in isolating.column_iter_mut().zip(&claimed) {
            column /= column[term];
        }
        Some(Self {
            data,
            fit,
            isolating,
            own_terms,
            suspects,
        })
    }

    /// Keeps the claims of which some term, with its column, is suspect. False if none are left.
    pub fn narrow(&mut self, is_suspect: impl Fn(usize, usize) -> bool) -> bool {
        let is_own = |&(term, column): &(usize, usize)| is_suspect(term, column);
        self.suspects.retain(|own| own.terms.iter().any(is_own));
        !self.suspects.is_empty()
    }

    /// A unit whose claim falls below its threshold. Scores persist for `time` steps.
    pub fn fallen(self, predictor: Predictor, time: f64) -> Result<Option<usize>> {
        let Self {
            data,
            fit,
            isolating,
            mut suspects,
            ..
        } = self;
        let terms_of =
            |suspects: &[Suspect]| suspects.iter().flat_map(|own| own.terms.clone()).collect();
        let mut retest = Through {
            lens: Lens::new(data, fit.residualiser()),
            check: Scoring {
                terms: terms_of(&suspects),
                outputs: data.hypotheses.outputs,
                isolating,
                predictor,
            },
        };
        // The sums come suspect after suspect.
        let keep = |suspects: &mut Vec<Suspect>,
                    sums: &[f64],
                    passes: &dyn Fn(&Claim, &[Sums]) -> bool| {
            let mut rest: &[Sums] = bytemuck::cast_slice(sums);
            suspects.retain(|own| {
                let sums = rest.split_off(..own.terms.len() * data.hypotheses.outputs);
                passes(&own.claim, sums.unwrap_or_default())
            });
        };
        let mut sums = retest.on_sample(data);
        if data.sample.rows() < data.rows() {
            keep(&mut suspects, &sums, &|claim, sums| {
                !claim.is_safe(sums, time)
            });
            if suspects.is_empty() {
                return Ok(None);
            }
            retest.check.terms = terms_of(&suspects);
            sums = retest.on_all_rows(data, "checking the claims")?;
        }
        keep(&mut suspects, &sums, &Claim::falls);
        Ok(suspects.first().map(|own| own.claim.unit))
    }
}

/// The [`Sums`] of each term and output.
#[derive(Serialize, Deserialize)]
struct Scoring {
    /// Each with its column.
    terms: Vec<(usize, usize)>,
    outputs: usize,
    isolating: Matrix,
    predictor: Predictor,
}

statistic!(Through<Scoring>);

impl Check for Scoring {
    fn size(&self) -> usize {
        self.terms.len() * self.outputs * size_of::<Sums>() / size_of::<f64>()
    }

    fn sums(&self, lens: &Lens, block: &Block) -> Vec<f64> {
        let standardised = lens.standardised(block);
        let isolated = standardised.times(&self.isolating);
        let predicted = self.predictor.of(block, &standardised);
        let mut all = vec![0.0; self.size()];
        let each_term =
            bytemuck::cast_slice_mut::<_, Sums>(&mut all).chunks_exact_mut(self.outputs);
        for (&(term, column), sums) in self.terms.iter().zip(each_term) {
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
                values[term] -= along(row)[0] * lens.scale[term];
            }
            let restricted = lens.residuals(&without);
            for row in 0..block.rows() {
                for (output, sums) in sums.iter_mut().enumerate() {
                    for ([score, variance], value) in sums.iter_mut().zip(along(row)) {
                        let weighted = block.weight(row) * value;
                        *score += weighted * restricted.residual[(output, row)];
                        *variance += weighted * value * restricted.variance[(output, row)];
                    }
                }
            }
        }
        all
    }
}

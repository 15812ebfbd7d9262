//! Whether a claimed per-action feature may only stand in for a curve in the others. It is the
//! [retest](super::retest) of a term of the state, over the actions on offer.

use std::ops::Range;

use bytemuck::cast_slice;
use serde::{Deserialize, Serialize};

use super::bends::{Bends, EXACT};
use super::lens::{Check, Lens, Through};
use super::offers::Offers;
use super::retest::{Claim, Sums, WIDEST_RETESTED};
use crate::Result;
use crate::base::linalg::{Matrix, Vector, dot};
use crate::compute::{Table, statistic};
use crate::data::Block;
use crate::design::Dataset;
use crate::families::Scored;

/// The shared terms that are bent, and the offers that their bends are fitted on.
const MOST_SOURCES: usize = 8;
const FITTED_OFFERS: usize = 8192;

#[derive(Clone, Serialize, Deserialize)]
struct Retest {
    /// Of [`Offers::terms`] in the sample.
    means: Vec<f64>,
    factors: Vec<f64>,
    /// The claimed terms, among the shared ones, and the map from the standardised terms to each u.
    claimed: Vec<usize>,
    isolating: Matrix,
}

/// The unit whose claim falls. Scores persist for `time` steps.
pub fn shared_stand_in(
    data: &Dataset,
    fit: &dyn Scored,
    claims: &[Claim],
    time: f64,
) -> Result<Option<usize>> {
    let hypotheses = &data.hypotheses;
    let live_terms = |claim: &Claim| {
        let mut own = hypotheses.among_shared(hypotheses.units.terms_of(claim.unit));
        own.retain(|&term| hypotheses.shared.is_live(term));
        (*claim, own)
    };
    let mut claims: Vec<(Claim, Vec<usize>)> = claims.iter().map(live_terms).collect();
    claims.retain(|(_, terms)| (1..=WIDEST_RETESTED).contains(&terms.len()));
    if claims.is_empty() {
        return Ok(None);
    }
    let sample = &data.sample;
    let terms = Offers::new(data, sample, &fit.residuals(sample))
        .terms(&data.hypotheses.shared.scale, sample);
    let retest = Retest::new(
        data,
        &terms,
        claims.iter().flat_map(|(_, own)| own.clone()).collect(),
    );
    let some: Vec<usize> = (0..terms.nrows())
        .step_by(terms.nrows().div_ceil(FITTED_OFFERS))
        .collect();
    let standardised = retest.standardised(&terms.select_rows(&some));
    let isolated = standardised.times(&retest.isolating);
    let weights = fit.shared_weights();
    let mut sources: Vec<usize> = (0..weights.len()).collect();
    sources.sort_by(|&a, &b| weights[b].abs().total_cmp(&weights[a].abs()));
    sources.truncate(MOST_SOURCES);
    let mut bends = Bends::new(&sources, &standardised, &isolated);
    let barred: Vec<&[usize]> = claims
        .iter()
        .flat_map(|(_, own)| own.iter().map(|_| &own[..]))
        .collect();
    let straightened = bends.straighten_derived(&standardised, &hypotheses.shared.entangled);
    let Some(regression) =
        straightened.and_then(|()| bends.regress(&standardised, &isolated, &barred))
    else {
        return Ok(None);
    };

    let is_predicted = |column: usize| {
        (bends.explain_by_chance(some.len())..EXACT).contains(&regression.explained[column])
    };
    let mut end = 0;
    for (claim, own) in &claims {
        end += own.len();
        let columns = end - own.len()..end;
        if !columns.clone().any(is_predicted) {
            continue;
        }
        let check = Scoring {
            retest: retest.clone(),
            bends: bends.clone(),
            slopes: regression.slopes.clone(),
            columns,
        };
        let through = Through {
            lens: Lens::new(data, fit.residualiser()),
            check,
        };
        let mut sums = through.on_sample(data);
        if sample.rows() < data.rows() && !claim.is_safe(cast_slice(&sums), time) {
            sums = through.on_all_rows(data, "checking the claims")?;
        }
        if claim.falls(cast_slice(&sums)) {
            return Ok(Some(claim.unit));
        }
    }
    Ok(None)
}

impl Retest {
    fn new(data: &Dataset, terms: &Matrix, claimed: Vec<usize>) -> Self {
        let whitening = &data.hypotheses.shared.whitening;
        let deviations: Vec<f64> = terms
            .column_iter()
            .map(|own| own.variance().sqrt().max(f64::EPSILON))
            .collect();
        let mut isolating = whitening * whitening.select_rows(&claimed).transpose();
        for (mut column, &term) in isolating.column_iter_mut().zip(&claimed) {
            column /= column[term];
            column.component_mul_assign(&Vector::from_column_slice(&deviations));
        }
        let means = terms.column_iter().map(|own| own.mean()).collect();
        Self {
            means,
            factors: deviations.iter().map(|own| own.recip()).collect(),
            claimed,
            isolating,
        }
    }

    fn standardised(&self, terms: &Matrix) -> Table {
        Table::standardised(
            terms.nrows(),
            terms.transpose().as_slice(),
            &self.means,
            &self.factors,
        )
    }
}

/// The [`Sums`] of some of the claimed terms.
#[derive(Serialize, Deserialize)]
struct Scoring {
    retest: Retest,
    bends: Bends,
    slopes: Matrix,
    columns: Range<usize>,
}

statistic!(Through<Scoring>);

impl Check for Scoring {
    fn size(&self) -> usize {
        self.columns.len() * size_of::<Sums>() / size_of::<f64>()
    }

    fn sums(&self, lens: &Lens, block: &Block) -> Vec<f64> {
        let each = self
            .columns
            .clone()
            .map(|column| self.of_term(column, lens, block));
        each.flatten().flatten().collect()
    }
}

impl Scoring {
    fn of_term(&self, column: usize, lens: &Lens, block: &Block) -> Sums {
        let Self {
            retest,
            bends,
            slopes,
            ..
        } = self;
        let scales = &lens.shared_scale;
        let offers = lens.offers(block, &lens.residuals(block));
        let standardised = retest.standardised(&offers.terms(scales, block));
        let [whole, predicted]: [Vec<f64>; 2] = [
            standardised.times(&retest.isolating),
            bends.of(&standardised).times(slopes),
        ]
        .map(|table| table.rows().map(|row| row[column].into()).collect());
        // Without u, the full fit is nearly the fit without the term.
        let term = retest.claimed[column];
        let mut without = block.clone();
        for (cell, u) in offers.cells.iter().zip(&whole) {
            without.per_action.values[cell * scales.len() + term] -= u * scales[term];
        }
        let restricted = lens.offers(&without, &lens.residuals(&without));
        let mut sums = Sums::default();
        let left = whole
            .iter()
            .zip(predicted)
            .map(|(whole, predicted)| whole - predicted)
            .collect();
        for ([score, variance], mut along) in sums.iter_mut().zip([whole, left]) {
            restricted.centre(&mut along);
            for (row, own) in restricted.decisions.iter().enumerate() {
                *score +=
                    block.weight(row) * dot(&along[own.clone()], &restricted.residual[own.clone()]);
                let expected = own
                    .clone()
                    .map(|offer| restricted.probability[offer] * along[offer].powi(2));
                *variance += block.weight(row) * expected.sum::<f64>();
            }
        }
        sums
    }
}

//! Whether a claimed per-action feature may only stand in for a curve in the others. It is the
//! [retest](super::retest) of a term of the state, over the actions on offer.

use super::bends::{Bends, EXACT};
use super::offers::Offers;
use super::retest::{Claim, Sums, WIDEST_RETESTED};
use crate::Result;
use crate::base::linalg::{Matrix, Vector, dot};
use crate::compute::Table;
use crate::data::Block;
use crate::design::{Dataset, each_block};
use crate::families::Scored;

/// The shared terms that are bent, and the offers that their bends are fitted on.
const MOST_SOURCES: usize = 8;
const FITTED_OFFERS: usize = 8192;

struct Retest<'a> {
    data: &'a Dataset<'a>,
    fit: &'a dyn Scored,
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
    let terms = Offers::new(data, sample, &fit.residuals(sample)).terms(data, sample);
    let retest = Retest::new(
        data,
        fit,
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
    let predict = |standardised: &Table| bends.of(standardised).times(&regression.slopes);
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
        let add = |sums: &mut [Sums], block: &Block| {
            sums.iter_mut()
                .zip(columns.clone())
                .for_each(|(sums, column)| retest.add(sums, column, block, &predict));
        };
        let mut sums = vec![Sums::default(); own.len()];
        add(&mut sums, sample);
        if sample.rows() < data.rows() && !claim.is_safe(&sums, time) {
            sums.fill(Sums::default());
            each_block(data, "checking the claims", |block| add(&mut sums, block))?;
        }
        if claim.falls(&sums) {
            return Ok(Some(claim.unit));
        }
    }
    Ok(None)
}

impl<'a> Retest<'a> {
    fn new(data: &'a Dataset, fit: &'a dyn Scored, terms: &Matrix, claimed: Vec<usize>) -> Self {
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
            data,
            fit,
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

    /// For one of the claimed terms. `block` is encoded.
    fn add(
        &self,
        sums: &mut Sums,
        column: usize,
        block: &Block,
        predict: &(dyn Fn(&Table) -> Table + Sync),
    ) {
        let data = self.data;
        let offers = Offers::new(data, block, &self.fit.residuals(block));
        let standardised = self.standardised(&offers.terms(data, block));
        let [whole, predicted]: [Vec<f64>; 2] =
            [standardised.times(&self.isolating), predict(&standardised)]
                .map(|table| table.rows().map(|row| row[column].into()).collect());
        // Without u, the full fit is nearly the fit without the term.
        let term = self.claimed[column];
        let scales = &data.hypotheses.shared.scale;
        let mut without = block.clone();
        for (cell, u) in offers.cells.iter().zip(&whole) {
            without.per_action.values[cell * scales.len() + term] -= u * scales[term];
        }
        let restricted = Offers::new(data, &without, &self.fit.residuals(&without));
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
    }
}

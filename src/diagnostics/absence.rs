//! Lack-of-fit tests for forbidden units, which may act in a way that a line or a network has
//! missed.
//!
//! The other checks read a sample, and look for the commonest curves. Before a unit is declared
//! absent, its own terms are given any shape, and a product with each other term, on all the rows.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::context::Context;
use super::finding::{Check, Finding, Remedy};
use super::offers::Offers;
use crate::Result;
use crate::base::chi_square::ChiSquare;
use crate::base::linalg::Matrix;
use crate::base::ordered::add_into;
use crate::compute::{Backend, Statistic, Table, statistic};
use crate::data::Block;
use crate::design::{ActionKind, Choices, Dataset, Encoding, standardised};
use crate::families::{Residualiser, Residuals};

/// Terms are clipped at this many standard deviations, so that a few outliers do not make a shape.
const CLIP: f32 = 4.0;
/// A term's range is cut into this many bins of equal shares.
const BINS: usize = 24;
/// The chance of finding any shape where there is none.
const FALSE_ALARMS: f64 = 1e-3;
/// A shape matters from this share of the least effect, since the bins catch only a part of it.
const MATTERING_SHARE: f64 = 0.25;

/// The scores, their observed variances and their expected variances, each as candidates × outputs.
#[derive(Clone, Serialize, Deserialize)]
struct Sums([Matrix; 3]);

impl Sums {
    fn new(candidates: usize, outputs: usize) -> Self {
        Self([(); 3].map(|()| Matrix::zeros(candidates, outputs)))
    }

    fn add(&mut self, candidates: &Table, [residual, squared, variance]: &[Table; 3]) {
        let squares = candidates.squared();
        self.0[0] += candidates.products_with(residual);
        self.0[1] += squares.products_with(squared);
        self.0[2] += squares.products_with(variance);
    }

    /// Adds to one candidate, where there is a single output.
    fn add_to(&mut self, candidate: usize, terms: [f64; 3]) {
        for (sums, term) in self.0.iter_mut().zip(terms) {
            sums[candidate] += term;
        }
    }

    /// Returns the χ² of the differences among the bins. Their common mean is not due to their
    /// term.
    fn among_bins(&self) -> f64 {
        let pooled = Self(
            self.0
                .each_ref()
                .map(|sums| Matrix::from_row_slice(1, sums.ncols(), sums.row_sum().as_slice())),
        );
        self.z_squared().sum() - pooled.z_squared().sum()
    }

    fn z_squared(&self) -> Matrix {
        let [scores, observed, expected] = &self.0;
        scores.zip_map(&observed.sup(expected), |score, variance| {
            score * score / variance.max(1.0)
        })
    }
}

/// The sums for one term: the mean and the spread in each of its bins, and its products with other
/// terms.
#[derive(Clone, Serialize, Deserialize)]
struct Trial {
    term: usize,
    edges: Vec<f64>,
    bins: Sums,
    spread: Sums,
    products: Sums,
}

/// Looks for a shape in `units`, whose effects should be below `min_effect`. A shape in one
/// concerns them all, since it shows the fit to be poor.
pub fn missed_shape(
    context: &Context,
    units: &[usize],
    min_effect: f64,
) -> Result<Option<Finding>> {
    let Context {
        data, dependence, ..
    } = context;
    let hypotheses = &data.hypotheses;
    let terms = units
        .iter()
        .flat_map(|&unit| hypotheses.units.terms_of(unit));
    let live = terms.filter(|&&term| hypotheses.scale(term) > 0.0);
    let mut trials: Vec<Trial> = live.map(|&term| Trial::new(data, term)).collect();
    if trials.is_empty() {
        return Ok(None);
    }
    let search = Search {
        encoding: data.encoding.clone(),
        choices: data.survey.choices.clone(),
        centre: hypotheses.design.centre.clone(),
        scale: hypotheses.design.scale.clone(),
        shared_scale: hypotheses.shared.scale.clone(),
        residualiser: context.policy.residualiser.clone(),
        empty: trials.clone(),
        are_frequencies: data
            .executor
            .log
            .weighting
            .is_some_and(|weighting| weighting.are_frequencies),
    };
    let executor = data.executor.on_host();
    let sums = executor.fold(
        "checking the forbidden features",
        &search,
        &executor.all_rows(),
    )?;
    trials
        .iter_mut()
        .flat_map(Trial::values)
        .zip(sums)
        .for_each(|(value, sum)| *value = sum);
    let time = dependence.time.max(dependence.residual_time);
    let ln_level = (FALSE_ALARMS / (3 * trials.len()) as f64).ln();
    let least = 2.0 * data.steps() * MATTERING_SHARE * min_effect;
    let is_evident = |statistic: f64, df: usize, tries: usize| {
        let critical = ChiSquare::PLAIN.critical(df, ln_level - (tries as f64).ln());
        statistic > time * critical && statistic - df as f64 > least
    };
    let names = &data.encoding.terms;
    let misfit = |trial: &Trial| {
        let name = names.name(trial.term);
        let [bins, spread] = [&trial.bins, &trial.spread]
            .map(|sums| is_evident(sums.among_bins(), sums.0[0].len(), 1));
        let products = trial.products.z_squared();
        let (other, strongest) = products.column_sum().argmax();
        let product = is_evident(strongest, products.ncols(), products.nrows());
        let partner = match names.shared().contains(&trial.term) {
            true => "the action",
            false => names.name(other),
        };
        let follows =
            |shape: String| format!("the actions follow {shape}, which this policy cannot express");
        let (check, cause) = match (bins, product, spread) {
            (true, ..) => (Check::Nonlinearity, follows(format!("a curve in {name}"))),
            (_, true, _) => (
                Check::Nonlinearity,
                follows(format!("the product of {name} and {partner}")),
            ),
            (.., true) => (
                Check::Heteroskedasticity,
                format!("the noise in the actions depends on {name}"),
            ),
            _ => return None,
        };
        Some(Finding {
            remedy: Remedy::Network,
            ..Finding::failed(check, cause, super::nonlinearity::ADVICE, units.to_vec())
        })
    };
    Ok(trials.iter().find_map(misfit))
}

impl Trial {
    fn new(data: &Dataset, term: usize) -> Self {
        let mut values: Vec<f64> = match data.hypotheses.among_shared(&[term])[..] {
            [shared] => data.sample.per_action.values[shared..]
                .iter()
                .step_by(data.encoding.terms.shared().len())
                .copied()
                .collect(),
            _ => data.sample.features.column(term).collect(),
        };
        values.sort_unstable_by(f64::total_cmp);
        let mut edges: Vec<f64> = (1..BINS)
            .map(|bin| values[bin * values.len() / BINS])
            .collect();
        edges.push(values[0]);
        edges.sort_unstable_by(f64::total_cmp);
        edges.dedup();
        let outputs = data.hypotheses.outputs;
        let is_shared = data.encoding.terms.shared().contains(&term);
        let bins = Sums::new(edges.len() + 1, if is_shared { 1 } else { outputs });
        Self {
            term,
            edges,
            spread: bins.clone(),
            bins,
            products: match is_shared {
                true => Sums::new(
                    data.sample.per_action.width / data.encoding.terms.shared().len(),
                    1,
                ),
                false => Sums::new(data.terms(), outputs),
            },
        }
    }

    fn values(&mut self) -> impl Iterator<Item = &mut f64> {
        let all = [&mut self.bins, &mut self.spread, &mut self.products];
        all.into_iter()
            .flat_map(|sums| &mut sums.0)
            .flat_map(|matrix| matrix.as_mut_slice())
    }

    fn bin_of(&self, value: f64) -> usize {
        self.edges.partition_point(|&edge| edge < value)
    }

    /// Each bin is treated as a per-action feature, and so is the term for each action alone.
    fn add_shared(&mut self, search: &Search, offers: &Offers, block: &Block) {
        let (shared, are_frequencies) = (search.encoding.terms.shared(), search.are_frequencies);
        // These are each bin's residual and probability.
        let mut totals = vec![[0.0; 2]; self.edges.len() + 1];
        let actions = block.per_action.width / shared.len();
        let median = self.edges[self.edges.len() / 2];
        let scale = search.shared_scale[self.term - shared.start];
        for (row, choice_set) in offers.decisions.iter().enumerate() {
            totals.fill([0.0; 2]);
            for offer in choice_set.clone() {
                let value = block.per_action.values
                    [offers.cells[offer] * shared.len() + self.term - shared.start];
                let [residual, probability] = &mut totals[self.bin_of(value)];
                *residual += offers.residual[offer];
                *probability += offers.probability[offer];
                let (p, z) = (
                    offers.probability[offer],
                    ((value - median) / scale).clamp(-f64::from(CLIP), CLIP.into()),
                );
                let terms = row_terms(
                    are_frequencies,
                    block.weight(row),
                    z * offers.residual[offer],
                    z * z * p * (1.0 - p),
                );
                self.products.add_to(offers.cells[offer] % actions, terms);
            }
            for (bin, &[residual, p]) in totals.iter().enumerate() {
                let terms = row_terms(are_frequencies, block.weight(row), residual, p * (1.0 - p));
                self.bins.add_to(bin, terms);
            }
        }
    }
}

/// Returns what a row adds to each of the [`Sums`]. A frequency weight counts many draws, and any
/// other weight scales one.
fn row_terms(are_frequencies: bool, weight: f64, residual: f64, variance: f64) -> [f64; 3] {
    let spread = if are_frequencies {
        weight
    } else {
        weight * weight
    };
    [
        weight * residual,
        spread * residual * residual,
        spread * variance,
    ]
}

/// The pass over all the rows. Its value is the sums of all the trials, one after another.
#[derive(Serialize, Deserialize)]
struct Search {
    encoding: Arc<Encoding>,
    choices: Choices,
    /// These standardise the terms. `shared_scale` is the spread of the per-action terms among the
    /// actions.
    centre: Vec<f64>,
    scale: Vec<f64>,
    shared_scale: Vec<f64>,
    residualiser: Arc<dyn Residualiser>,
    empty: Vec<Trial>,
    are_frequencies: bool,
}

statistic!(Search);

impl Statistic for Search {
    type Value = Vec<f64>;

    fn zero(&self) -> Vec<f64> {
        flattened(self.empty.clone())
    }

    fn of(&self, block: Block, _: &Backend) -> Result<Vec<f64>> {
        let mut trials = self.empty.clone();
        if block.rows() > 0 {
            add(&mut trials, self, &self.encoding.encode(block)?);
        }
        Ok(flattened(trials))
    }

    fn merge(&self, total: &mut Vec<f64>, later: Vec<f64>) -> Result<()> {
        add_into(total, &later);
        Ok(())
    }

    fn size(&self) -> Option<usize> {
        Some(self.zero().len())
    }
}

fn flattened(mut trials: Vec<Trial>) -> Vec<f64> {
    trials
        .iter_mut()
        .flat_map(Trial::values)
        .map(|value| *value)
        .collect()
}

fn add(trials: &mut [Trial], search: &Search, block: &Block) {
    let (are_frequencies, residuals) = (search.are_frequencies, &search.residualiser.of(block));
    let Residuals { residual, variance } = residuals;
    let excess = residual.zip_map(variance, |residual, variance| {
        residual * residual - variance
    });
    let weighted = |residual: &Matrix, variance: &Matrix| {
        let terms = |kind: usize| {
            let values = residual.map_with_location(|output, row, value| {
                row_terms(
                    are_frequencies,
                    block.weight(row),
                    value,
                    variance[(output, row)],
                )[kind]
            });
            Table::of(block.rows(), values.nrows(), values.as_slice())
        };
        [0, 1, 2].map(terms)
    };
    let of_mean = weighted(residual, variance);
    // The square of a centred normal variable with variance v has variance 2v².
    let of_spread = weighted(&excess, &variance.map(|variance| 2.0 * variance * variance));
    let mut standardised = standardised(block, &search.centre, &search.scale);
    standardised.clamp(CLIP);
    for trial in trials {
        if search.encoding.terms.shared().contains(&trial.term) {
            let offers =
                Offers::among(&search.choices, search.shared_scale.len(), block, residuals);
            trial.add_shared(search, &offers, block);
            continue;
        }
        let mut bins = Table::zeros(block.rows(), trial.edges.len() + 1);
        for (row, value) in bins.rows_mut().zip(block.features.column(trial.term)) {
            row[trial.bin_of(value)] = 1.0;
        }
        trial.bins.add(&bins, &of_mean);
        if search.encoding.action_kind == ActionKind::Continuous {
            trial.spread.add(&bins, &of_spread);
        }
        let mut products = standardised.clone();
        for row in products.rows_mut() {
            let factor = row[trial.term];
            row.iter_mut().for_each(|value| *value *= factor);
        }
        trial.products.add(&products, &of_mean);
    }
}

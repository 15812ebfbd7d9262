//! Whether choices follow the menu in a way that a linear softmax cannot.

use super::curves::{CLIP, least_evident};
use super::offers::Offers;
use super::sample::Sample;
use crate::base::linalg::{Matrix, Vector, damped_inverse_factor, dot};
use crate::compute::Table;
use crate::design::mean_and_deviation;

/// Shared terms, and terms of the state, among which all products are tried.
const PAIRED_TERMS: usize = 16;
const FINALISTS: usize = 8;
/// As a share of the rows. It lets dependent terms be projected out.
const RIDGE: f64 = 1e-9;
/// A curve that the terms already span leaves only rounding.
const LEAST_UNSPANNED: f64 = 1e-6;

/// A softmax spreads a barred action's share over the others in proportion. An agent that has a
/// fallback does not, and whatever sets its mask would look used.
pub fn follows_mask(sample: &Sample, time: f64) -> bool {
    let offered = &sample.data.sample.offered;
    let mut flags = Table::of(sample.residual.rows, offered.width, &offered.values);
    flags.centre();
    // Less what the terms predict of them.
    let slopes = sample.whitened.products_with(&flags) / flags.rows as f64;
    let predicted = sample.whitened.times(&slopes);
    for (row, predicted) in flags.rows_mut().zip(predicted.rows()) {
        row.iter_mut()
            .zip(predicted)
            .for_each(|(own, predicted)| *own -= predicted);
    }
    let sums = flags.products_with(&sample.residual);
    let squares = flags.squared();
    let variances = squares
        .products_with(&sample.variance)
        .sup(&squares.products_with(&sample.residual.squared()));
    let z_squared = sums.zip_map(&variances, |sum, variance| sum * sum / variance.max(1.0));
    z_squared.max() > least_evident(z_squared.len(), flags.rows, time)
}

/// The most evident of the squares, cubes and products that involve a shared term. `terms` is
/// [`Offers::terms`], and `weights` are the fit's on those.
pub fn shared_curve(
    sample: &Sample,
    offers: &Offers,
    terms: &Matrix,
    weights: &Vector,
    time: f64,
) -> Option<String> {
    let columns = base_columns(sample, offers, terms, weights);
    let values = |factors: &[usize]| {
        let mut product = columns[factors[0]].1.clone();
        for &factor in &factors[1..] {
            product
                .iter_mut()
                .zip(&columns[factor].1)
                .for_each(|(own, other)| *own *= other);
        }
        offers.centre(&mut product);
        product
    };
    let candidates = candidates(weights, columns.len());
    let rough = |factors: &'_ Vec<usize>| {
        let values = values(factors);
        dot(&values, &offers.residual).powi(2) / offers.variance(&values).max(1.0)
    };
    let mut ranked: Vec<(f64, &Vec<usize>)> =
        candidates.iter().map(|own| (rough(own), own)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let linear = offers.centred(terms.clone());
    let weighted = linear
        .map_with_location(|offer, _, value| value * offers.probability[offer])
        .transpose();
    let rows = offers.decisions.len();
    let inverse = damped_inverse_factor(&(&weighted * &linear), RIDGE * rows as f64)?;
    let is_evident = |factors: &[usize]| {
        let whole = Vector::from_vec(values(factors));
        let left = &whole - &linear * inverse.tr_mul(&(&inverse * (&weighted * &whole)));
        let scores = offers
            .decisions
            .iter()
            .map(|own| dot(&left.as_slice()[own.clone()], &offers.residual[own.clone()]));
        let expected = offers.variance(left.as_slice());
        let variance = scores
            .clone()
            .map(|own| own * own)
            .sum::<f64>()
            .max(expected)
            .max(1.0);
        let is_new = expected > LEAST_UNSPANNED * offers.variance(whole.as_slice());
        is_new
            && scores.sum::<f64>().powi(2) / variance > least_evident(candidates.len(), rows, time)
    };
    let (_, factors) = ranked
        .into_iter()
        .take(FINALISTS)
        .find(|(_, own)| is_evident(own))?;
    Some(match factors[..] {
        [first, second] if first != second => format!(
            "the product of {} and {}",
            columns[first].0, columns[second].0
        ),
        _ => format!("a curve in {}", columns[factors[0]].0),
    })
}

/// Each with its name, and standardised: the shared terms, their score, and terms of the state.
fn base_columns<'a>(
    sample: &'a Sample,
    offers: &Offers,
    terms: &Matrix,
    weights: &Vector,
) -> Vec<(&'a str, Vec<f64>)> {
    let data = sample.data;
    let names = &data.encoding.terms;
    let shared = names
        .shared()
        .zip(terms.column_iter())
        .map(|(term, own)| (names.name(term), own.as_slice().to_vec()));
    let mut columns: Vec<(&str, Vec<f64>)> = shared.collect();
    columns.push(("the fitted score", (terms * weights).as_slice().to_vec()));
    for term in data
        .hypotheses
        .live_terms(&data.hypotheses.units.all())
        .into_iter()
        .take(PAIRED_TERMS)
    {
        let each = offers
            .decisions
            .iter()
            .zip(data.sample.features.column(term));
        columns.push((
            names.name(term),
            each.flat_map(|(own, value)| own.clone().map(move |_| value))
                .collect(),
        ));
    }
    for (_, values) in &mut columns {
        let (mean, deviation) = mean_and_deviation(values);
        let clip = f64::from(CLIP);
        values.iter_mut().for_each(|own| {
            *own = ((*own - mean) / deviation.max(f64::MIN_POSITIVE)).clamp(-clip, clip)
        });
    }
    columns
}

/// The factors of each, among so many base columns.
fn candidates(weights: &Vector, columns: usize) -> Vec<Vec<usize>> {
    let shared = weights.len();
    let mut all: Vec<Vec<usize>> = (0..=shared)
        .flat_map(|own| [vec![own; 2], vec![own; 3]])
        .collect();
    let mut strongest: Vec<usize> = (0..shared).collect();
    strongest.sort_by(|&a, &b| weights[b].abs().total_cmp(&weights[a].abs()));
    for (rank, &term) in strongest.iter().enumerate().take(PAIRED_TERMS) {
        let partners = strongest[rank + 1..]
            .iter()
            .copied()
            .take(PAIRED_TERMS)
            .chain(shared + 1..columns);
        all.extend(partners.map(|other| vec![term, other]));
    }
    all
}

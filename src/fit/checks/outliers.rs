//! Terms with a few values far beyond all the others, such as a logger's code for "no reading".

use crate::fit::{Steps, Survey};

/// Beyond this many spreads, one row outweighs the rest of an ordinary log.
const FAR: f64 = 1e3;
/// Beyond this many, the other rows' differences are lost to rounding.
const OVERWHELMING: f64 = 1e9;

pub struct Outlier {
    pub term: usize,
    pub value: f64,
    pub overwhelming: bool,
}

/// A long tail is not an outlier: there must be a wide gap between the bulk and the extreme.
pub fn outliers(steps: &Steps, survey: &Survey) -> Vec<Outlier> {
    let (terms, sample) = (steps.terms.len(), &steps.sample);
    let of_term = |term: usize| {
        let column = || sample.features.iter().skip(term).step_by(terms).copied();
        let mut some: Vec<f64> = column().step_by(sample.rows() / 64 + 1).collect();
        some.sort_by(f64::total_cmp);
        let (low, high) = (
            *some.get(some.len() / 8)?,
            some[some.len() - 1 - some.len() / 8],
        );
        let distance = |value: f64| (value - low.midpoint(high)).abs() / (high - low);
        let (least, most) = (survey.moments.least[term], survey.moments.most[term]);
        let value = if distance(least) > distance(most) {
            least
        } else {
            most
        };
        let in_gap = |other: f64| (FAR / 30.0..distance(value) / 3.0).contains(&distance(other));
        (high > low && distance(value) > FAR && !column().any(in_gap)).then(|| Outlier {
            term,
            value,
            overwhelming: distance(value) > OVERWHELMING,
        })
    };
    // A basis function may rightly be tiny almost everywhere.
    (0..terms)
        .filter(|&term| steps.terms.is_line(term))
        .filter_map(of_term)
        .collect()
}

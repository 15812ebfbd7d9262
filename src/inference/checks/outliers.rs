//! Terms with a few values far beyond all the others, such as a logger's code for "no reading".

use crate::design::Dataset;

/// Beyond this many spreads, one row outweighs the rest of an ordinary log.
const FAR: f64 = 1e3;
/// Beyond this many, the other rows' differences are lost to rounding.
const OVERWHELMING: f64 = 1e9;
/// A long tail is not an outlier: nothing may lie from this many spreads to a third of the extreme.
const GAP_START: f64 = FAR / 30.0;
/// Values that are enough to place the bulk, which runs from their first eighth to their last.
const BULK_VALUES: usize = 64;

pub struct Outlier {
    pub term: usize,
    pub value: f64,
    pub overwhelming: bool,
}

pub fn outliers(data: &Dataset) -> Vec<Outlier> {
    // A basis function may rightly be tiny almost everywhere.
    let lines = (0..data.terms()).filter(|&term| data.encoding.terms.is_line(term));
    lines.filter_map(|term| outlier(data, term)).collect()
}

fn outlier(data: &Dataset, term: usize) -> Option<Outlier> {
    let column = || data.sample.features.column(term);
    let mut some: Vec<f64> = column()
        .step_by(data.sample.rows() / BULK_VALUES + 1)
        .collect();
    some.sort_by(f64::total_cmp);
    let eighth = some.len() / 8;
    let low = *some.get(eighth)?;
    let high = some[some.len() - 1 - eighth];
    let spreads = |value: f64| (value - low.midpoint(high)).abs() / (high - low);
    let least = data.survey.moments.least[term];
    let most = data.survey.moments.most[term];
    let value = if spreads(least) > spreads(most) {
        least
    } else {
        most
    };
    let gap = GAP_START..spreads(value) / 3.0;
    let is_far = high > low && spreads(value) > FAR;
    let stands_alone = is_far && !column().any(|other| gap.contains(&spreads(other)));
    stands_alone.then(|| Outlier {
        term,
        value,
        overwhelming: spreads(value) > OVERWHELMING,
    })
}

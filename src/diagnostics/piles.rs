//! Finds point masses: continuous actions that sit at their least or greatest value far more often
//! than at any other, and are not modelled as censored there.

use crate::compute::Side;
use crate::design::Dataset;

/// A pile moves no test if it has fewer rows than this, or under one part in `MIN_SHARE_PARTS` of
/// the sample.
const MIN_PILE: usize = 5;
const MIN_SHARE_PARTS: usize = 200;

pub struct Pile {
    pub dimension: usize,
    /// The share of the sample that lies at either end.
    pub share: f64,
}

pub fn piles(data: &Dataset) -> Vec<Pile> {
    data.survey
        .varying
        .iter()
        .filter_map(|&dimension| pile(data, dimension))
        .collect()
}

fn pile(data: &Dataset, dimension: usize) -> Option<Pile> {
    let least = data.survey.moments.least[data.terms() + dimension];
    let most = data.survey.moments.most[data.terms() + dimension];
    let column = || data.sample.actions.column(dimension);
    let count = |value: f64| column().filter(|&action| action == value).count();
    let bounds = data.encoding.bounds.get(dimension);
    let is_free = |end: f64| bounds.is_none_or(|bounds| bounds.side(end) == Side::Inside);
    let [at_least, at_most] = [least, most].map(|end| if is_free(end) { count(end) } else { 0 });
    let larger = at_least.max(at_most);
    if larger < MIN_PILE || MIN_SHARE_PARTS * larger < data.sample.rows() {
        return None;
    }
    // Rounded actions repeat everywhere, so an end must stand out from the value next to it.
    let stands_out = |pile: usize, next: f64| pile >= MIN_PILE && pile > 2 * count(next) + 2;
    let above_least = column()
        .filter(|&action| action > least)
        .fold(most, f64::min);
    let below_most = column()
        .filter(|&action| action < most)
        .fold(least, f64::max);
    let share = (at_least + at_most) as f64 / data.sample.rows() as f64;
    (stands_out(at_least, above_least) || stands_out(at_most, below_most))
        .then_some(Pile { dimension, share })
}

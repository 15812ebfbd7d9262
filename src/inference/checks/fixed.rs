//! Terms that hardly change within an episode, such as a goal or a site.
//!
//! Any bias that an episode has, however small, looks like their effect. So their evidence is the
//! number of episodes, and not of rows.

use super::sample::in_order_taken;
use crate::design::Dataset;

/// Of a term's sum of squares, what its moves from each episode's first value may amount to.
const MOST_MOVED: f64 = 0.1;

pub struct Fixed {
    terms: Vec<bool>,
    /// For each feature, whether a term that reads it alone is fixed.
    features: Vec<bool>,
    /// In the sample.
    pub episodes: usize,
}

impl Fixed {
    pub fn new(data: &Dataset) -> Self {
        let order = in_order_taken(&data.sample);
        let episodes: Vec<&[(usize, usize)]> = order.chunk_by(|a, b| a.0 == b.0).collect();
        // Where most episodes are single steps, rows and episodes are the same thing.
        let are_long = episodes.len() > 1 && order.len() >= 2 * episodes.len();
        let is_fixed = |term: usize| are_long && is_fixed(data, &episodes, term);
        let terms: Vec<bool> = (0..data.terms()).map(is_fixed).collect();
        let mut features = vec![false; data.executor.log.features.len()];
        for term in (0..terms.len()).filter(|&term| terms[term]) {
            let read: Vec<usize> = data.encoding.terms.reads(term).collect();
            features[read[0]] |= read.iter().all(|&feature| feature == read[0]);
        }
        Self {
            terms,
            features,
            episodes: episodes.len(),
        }
    }

    pub fn holds_any(&self, terms: &[usize]) -> bool {
        terms.iter().any(|&term| self.terms[term])
    }

    /// Whether all that the unit adds comes from features that are fixed.
    pub fn holds_all(&self, data: &Dataset, unit: usize) -> bool {
        let terms = data.hypotheses.units.terms_of(unit);
        let is_idle_or_fixed = |&term: &usize| {
            let mut read = data.encoding.terms.reads(term);
            !data.hypotheses.design.is_live(term) || read.any(|feature| self.features[feature])
        };
        self.holds_any(terms) && terms.iter().all(is_idle_or_fixed)
    }
}

fn is_fixed(data: &Dataset, episodes: &[&[(usize, usize)]], term: usize) -> bool {
    let scale = data.hypotheses.design.scale[term];
    let value = |row: usize| data.sample.features.row(row)[term] / scale;
    let rows = data.sample.rows() as f64;
    let mut moved = 0.0;
    for steps in episodes {
        let first = value(steps[0].1);
        moved += steps
            .iter()
            .map(|&(_, row)| (value(row) - first).powi(2))
            .sum::<f64>();
        if scale == 0.0 || moved > MOST_MOVED * rows {
            return false;
        }
    }
    // A rare flag may have no spread in the sample.
    let values = || (0..data.sample.rows()).map(value);
    let mean = values().sum::<f64>() / rows;
    let squares: f64 = values().map(|value| (value - mean).powi(2)).sum();
    moved < MOST_MOVED * squares && values().any(|other| other != value(0))
}

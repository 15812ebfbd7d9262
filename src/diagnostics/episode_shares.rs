//! Measures each term's intraclass correlation: the share of its variance that lies between the
//! episodes.

use super::sample::in_order_taken;
use crate::design::Dataset;

/// A term is fixed if this share of its variance lies between the episodes.
const FIXED: f64 = 0.95;
/// Beyond this share, it is constant in each episode.
const CONSTANT: f64 = 0.9999;
/// Up to this many episodes, a term lies mostly between them if half of its variance does. Among
/// more, a bias is likelier to be seen, and the odds must be higher in proportion.
const FEW_EPISODES: usize = 10;

pub struct Clustering {
    /// Of each term's variance, the share that lies between the episodes.
    pub shares: Vec<f64>,
    /// For each feature, whether a term that reads it alone is fixed.
    features: Vec<bool>,
    /// The number of episodes in the sample.
    pub episodes: usize,
}

impl Clustering {
    pub fn new(data: &Dataset) -> Self {
        let order = in_order_taken(&data.sample);
        let episodes: Vec<&[(usize, usize)]> = order.chunk_by(|a, b| a.0 == b.0).collect();
        // Where most episodes are single steps, rows and episodes are the same thing.
        let shares = if episodes.len() > 1 && order.len() >= 2 * episodes.len() {
            shares_between(data, &episodes)
        } else {
            vec![0.0; data.terms()]
        };
        let mut features = vec![false; data.executor.log.features.len()];
        for term in (0..shares.len()).filter(|&term| shares[term] > FIXED) {
            let read: Vec<usize> = data.encoding.terms.reads(term).collect();
            features[read[0]] |= read.iter().all(|&feature| feature == read[0]);
        }
        Self {
            shares,
            features,
            episodes: episodes.len(),
        }
    }

    /// Whether so much of a term lies between episodes that only its evidence from within them is
    /// trusted.
    pub fn is_mostly_between(&self, term: usize) -> bool {
        let odds = self.episodes.max(FEW_EPISODES) as f64 / FEW_EPISODES as f64;
        self.shares[term] > FIXED.min(odds / (1.0 + odds))
    }

    /// Whether any of the terms is fixed within episodes.
    pub fn holds_any(&self, terms: &[usize]) -> bool {
        terms.iter().any(|&term| self.shares[term] > FIXED)
    }

    /// Whether the term never moves in an episode. A state that soon settles is fixed, but not constant.
    pub fn is_constant(&self, term: usize) -> bool {
        self.shares[term] > CONSTANT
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

/// Returns, for each term, one less the ratio of its mean square within episodes to that of the
/// whole sample.
fn shares_between(data: &Dataset, episodes: &[&[(usize, usize)]]) -> Vec<f64> {
    let features = &data.sample.features;
    // About the first row, a term with no spread in the sample has sums of exactly zero.
    let origin = &features.row(0)[..data.terms()];
    let [mut sums, mut squares, mut between, mut of_episode] =
        [0; 4].map(|_| vec![0.0; origin.len()]);
    for steps in episodes {
        of_episode.fill(0.0);
        for &(_, row) in *steps {
            let values = features.row(row).iter().zip(origin);
            for ((sum, square), (value, origin)) in
                of_episode.iter_mut().zip(&mut squares).zip(values)
            {
                *sum += value - origin;
                *square += (value - origin).powi(2);
            }
        }
        for (term, sum) in of_episode.iter().enumerate() {
            sums[term] += sum;
            between[term] += sum * sum / steps.len() as f64;
        }
    }
    let rows = data.sample.rows() as f64;
    let share = |term: usize| {
        let within = (squares[term] - between[term]) / (rows - episodes.len() as f64);
        let total = (squares[term] - sums[term].powi(2) / rows) / (rows - 1.0);
        if total > 0.0 {
            (1.0 - within / total).clamp(0.0, 1.0)
        } else {
            0.0
        }
    };
    (0..origin.len()).map(share).collect()
}

//! The fitted policy and the sample, in the forms that the diagnostics read.

use std::borrow::Cow;
use std::sync::Arc;

use super::cases::{Cases, in_time_order};
use super::dependence::Dependence;
use super::episode_shares::Clustering;
use super::offers::{Offers, SharedScores};
use super::sample::Sample;
use crate::base::linalg::{Matrix, Vector};
use crate::base::triangular::times;
use crate::data::{Block, Timing};
use crate::design::Dataset;
use crate::families::{Fitted, Residualiser, Residuals};

/// A regression on the actions on offer holds at most this many values.
const MAX_OFFER_VALUES: usize = 1 << 21;

pub struct Context<'a> {
    pub(super) data: &'a Dataset<'a>,
    pub(super) policy: Policy,
    pub(super) sample: Sample<'a>,
    pub(super) dependence: Dependence,
    pub(super) clustering: Clustering,
    /// This is set if the log has per-action features.
    pub(super) shared: Option<SharedScores>,
    /// The first view's cases are the sample's steps. With per-action features, a second has the
    /// actions on offer.
    pub(super) views: Vec<View<'a>>,
    pub(super) ignores_shared_noise: bool,
}

/// The policy that was fitted on all the units.
pub struct Policy {
    pub residualiser: Arc<dyn Residualiser>,
    /// A linear policy has weights on the whitened terms and on the shared ones. A network has
    /// None.
    pub weights: Option<(Matrix, Vector)>,
    /// The terms that vary, from the largest weight to the smallest.
    pub ranked: Vec<usize>,
}

/// Some cases, with the policy's residuals on them and their variances, as cases × outputs.
pub struct View<'a> {
    pub cases: Cases<'a>,
    pub residual: Matrix,
    pub variance: Matrix,
}

impl<'a> Context<'a> {
    pub fn new(
        data: &'a Dataset,
        fitted: &dyn Fitted,
        residualiser: Arc<dyn Residualiser>,
    ) -> Self {
        let scored = fitted.scored();
        let weights = scored.map(|scored| (scored.whitened_weights(), scored.shared_weights()));
        let policy = Policy {
            residualiser,
            ranked: ranked(data, fitted, weights.as_ref()),
            weights,
        };
        let of_scores = || {
            let residuals = policy.residualiser.of(&data.sample);
            let shared = (!data.encoding.terms.shared().is_empty()).then(|| {
                let offers = Offers::new(data, &data.sample, &residuals);
                let terms = offers.terms(&data.hypotheses.shared.scale, &data.sample);
                offers.shared_scores(data, &offers.centred(terms))
            });
            let sample = Sample::new(data, residuals);
            let dependence = Dependence::new(&sample, shared.as_ref());
            (sample, dependence, shared)
        };
        let of_cases = || {
            let views = policy.views(data, in_time_order(data, &data.sample));
            (views, Clustering::new(data))
        };
        let ((sample, dependence, shared), (views, clustering)) = rayon::join(of_scores, of_cases);
        Self {
            data,
            policy,
            sample,
            dependence,
            clustering,
            shared,
            views,
            ignores_shared_noise: scored.is_some_and(|scored| scored.ignores_shared_noise()),
        }
    }

    pub fn is_linear(&self) -> bool {
        self.policy.weights.is_some()
    }
}

impl<'a> View<'a> {
    fn new(cases: Cases<'a>, residuals: &Residuals) -> Self {
        let [residual, variance] = cases.arranged(residuals);
        Self {
            cases,
            residual,
            variance,
        }
    }
}

impl Policy {
    /// `block` is in time order.
    pub fn views<'a>(&self, data: &'a Dataset, block: Cow<'a, Block>) -> Vec<View<'a>> {
        let shared = data.encoding.terms.shared().len();
        let of_offers = (shared > 0).then(|| {
            let most_steps = MAX_OFFER_VALUES / block.per_action.width.max(1);
            let block = match block.rows() > most_steps {
                true => Cow::Owned(block.picked(0..most_steps.max(1))),
                false => block.clone(),
            };
            let residuals = self.residualiser.of(&block);
            View::new(
                Cases::of_offers(data, block, &self.ranked, &residuals),
                &residuals,
            )
        });
        [self.of_steps(data, block)]
            .into_iter()
            .chain(of_offers)
            .collect()
    }

    /// Returns the first of the [`Self::views`].
    pub fn of_steps<'a>(&self, data: &'a Dataset, block: Cow<'a, Block>) -> View<'a> {
        let residuals = self.residualiser.of(&block);
        View::new(Cases::of_steps(data, block, &self.ranked), &residuals)
    }

    /// Returns a linear policy's weights on some of the cases' variables, as variables × outputs.
    pub fn slopes(
        &self,
        cases: &Cases,
        variables: &[usize],
        whitened: &Matrix,
        shared: &Vector,
    ) -> Matrix {
        let hypotheses = &cases.data.hypotheses;
        let terms: Vec<usize> = variables
            .iter()
            .map(|&variable| cases.terms[variable])
            .collect();
        if cases.offers.is_none() {
            return hypotheses.design.whitening.select_rows(&terms) * whitened;
        }
        Matrix::from_fn(terms.len(), 1, |variable, _| {
            let columns = hypotheses.among_shared(&terms[variable..=variable]);
            columns.first().map_or(0.0, |&column| shared[column])
        })
    }

    /// Returns a linear policy's score for each case and output.
    pub fn scores(&self, cases: &Cases) -> Option<Matrix> {
        let (whitened, shared) = self.weights.as_ref()?;
        let all: Vec<usize> = (0..cases.terms.len()).collect();
        Some(times(
            &cases.values,
            &self.slopes(cases, &all, whitened, shared),
        ))
    }
}

/// Ranks the terms by their weights. Earlier actions come first, since every claim must be judged
/// beyond them.
fn ranked(data: &Dataset, fitted: &dyn Fitted, weights: Option<&(Matrix, Vector)>) -> Vec<usize> {
    let hypotheses = &data.hypotheses;
    let mut sizes: Vec<f64> = match weights {
        Some((whitened, _)) => {
            let slopes = &hypotheses.design.whitening * whitened;
            slopes.row_iter().map(|row| row.norm()).collect()
        }
        None => {
            let size = |term| fitted.summary().weights.column(term).norm() * hypotheses.scale(term);
            (0..data.terms()).map(size).collect()
        }
    };
    if let Some((_, shared)) = weights {
        sizes.splice(
            data.encoding.terms.shared(),
            shared.iter().map(|weight| weight.abs()),
        );
    }
    let mut terms: Vec<usize> = (0..data.terms()).collect();
    terms.retain(|&term| hypotheses.scale(term) > 0.0);
    terms.sort_by(|&a, &b| sizes[b].total_cmp(&sizes[a]));
    terms.sort_by_key(|&term| data.timing(term) != Timing::Action(1));
    terms
}

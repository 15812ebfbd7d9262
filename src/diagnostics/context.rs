//! What the checks know of a fitted policy.

use std::borrow::Cow;
use std::sync::Arc;

use super::cases::{Cases, in_time_order};
use super::dependence::Dependence;
use super::episode_shares::Clustering;
use super::offers::{Offers, SharedScores};
use super::sample::Sample;
use crate::base::linalg::{Matrix, Vector};
use crate::base::triangular::times;
use crate::compute::Table;
use crate::data::{Block, Timing};
use crate::design::Dataset;
use crate::families::{Fitted, Residualiser};

/// Offers × variables that a regression may hold.
const MOST_OFFER_VALUES: usize = 1 << 21;

pub struct Context<'a> {
    pub(super) data: &'a Dataset<'a>,
    pub(super) policy: Policy,
    pub(super) sample: Sample<'a>,
    /// See [`Sample::isolated`].
    pub(super) isolated: Table,
    pub(super) dependence: Dependence,
    pub(super) clustering: Clustering,
    /// If the log has per-action features.
    pub(super) shared: Option<SharedScores>,
    /// The sample's steps, and then any offers.
    pub(super) views: Vec<View<'a>>,
    pub(super) ignores_shared_noise: bool,
}

/// The full fit.
pub struct Policy {
    pub residualiser: Arc<dyn Residualiser>,
    /// If it is linear, its weights on the whitened terms and on the shared ones.
    pub weights: Option<(Matrix, Vector)>,
    /// The terms that vary, by how much it leans on them.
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
        let weights = scored.map(|own| (own.whitened_weights(), own.shared_weights()));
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
            let isolated = sample.isolated();
            let dependence = Dependence::new(&sample, &isolated, shared.as_ref());
            (sample, isolated, dependence, shared)
        };
        let of_cases = || {
            let views = policy.views(data, in_time_order(data, &data.sample));
            (views, Clustering::new(data))
        };
        let ((sample, isolated, dependence, shared), (views, clustering)) =
            rayon::join(of_scores, of_cases);
        Self {
            data,
            policy,
            sample,
            isolated,
            dependence,
            clustering,
            shared,
            views,
            ignores_shared_noise: scored.is_some_and(|own| own.ignores_shared_noise()),
        }
    }

    pub fn is_linear(&self) -> bool {
        self.policy.weights.is_some()
    }

    pub(super) fn all_units(&self) -> Vec<usize> {
        (0..self.data.hypotheses.units.len()).collect()
    }
}

impl Policy {
    /// `block` is in time order.
    pub fn views<'a>(&self, data: &'a Dataset, block: Cow<'a, Block>) -> Vec<View<'a>> {
        let shared = data.encoding.terms.shared().len();
        let of_offers = (shared > 0).then(|| {
            let most_steps = MOST_OFFER_VALUES / block.per_action.width.max(1);
            let block = match block.rows() > most_steps {
                true => Cow::Owned(block.picked(0..most_steps.max(1))),
                false => block.clone(),
            };
            let residuals = self.residualiser.of(&block);
            self.view(Cases::of_offers(data, block, &self.ranked, &residuals))
        });
        let of_steps = self.view(Cases::of_steps(data, block, &self.ranked));
        [of_steps].into_iter().chain(of_offers).collect()
    }

    pub fn view<'a>(&self, cases: Cases<'a>) -> View<'a> {
        let [residual, variance] = cases.arranged(&self.residualiser.of(&cases.block));
        View {
            cases,
            residual,
            variance,
        }
    }

    /// A linear policy's weights on some of the cases' variables, as variables × outputs.
    pub fn slopes(
        &self,
        cases: &Cases,
        variables: &[usize],
        whitened: &Matrix,
        shared: &Vector,
    ) -> Matrix {
        let hypotheses = &cases.data.hypotheses;
        let terms: Vec<usize> = variables.iter().map(|&own| cases.terms[own]).collect();
        if cases.offers.is_none() {
            return hypotheses.design.whitening.select_rows(&terms) * whitened;
        }
        Matrix::from_fn(terms.len(), 1, |variable, _| {
            let own = hypotheses.among_shared(&terms[variable..=variable]);
            own.first().map_or(0.0, |&own| shared[own])
        })
    }

    /// A linear policy's score for each case and output.
    pub fn scores(&self, cases: &Cases) -> Option<Matrix> {
        let (whitened, shared) = self.weights.as_ref()?;
        let all: Vec<usize> = (0..cases.terms.len()).collect();
        Some(times(
            &cases.values,
            &self.slopes(cases, &all, whitened, shared),
        ))
    }
}

/// Earlier actions come first, since every claim must be judged beyond them.
fn ranked(data: &Dataset, fitted: &dyn Fitted, weights: Option<&(Matrix, Vector)>) -> Vec<usize> {
    let hypotheses = &data.hypotheses;
    let mut sizes: Vec<f64> = match weights {
        Some((whitened, _)) => {
            let slopes = &hypotheses.design.whitening * whitened;
            slopes.row_iter().map(|own| own.norm()).collect()
        }
        None => {
            let size = |term| fitted.summary().weights.column(term).norm() * hypotheses.scale(term);
            (0..data.terms()).map(size).collect()
        }
    };
    if let Some((_, shared)) = weights {
        sizes.splice(
            data.encoding.terms.shared(),
            shared.iter().map(|own| own.abs()),
        );
    }
    let mut terms: Vec<usize> = (0..data.terms()).collect();
    terms.retain(|&term| hypotheses.scale(term) > 0.0);
    terms.sort_by(|&a, &b| sizes[b].total_cmp(&sizes[a]));
    terms.sort_by_key(|&term| data.timing(term) != Timing::Action(1));
    terms
}

//! What the checks say of one unit: whether χ² holds for it, and how badly it may fail.

use super::dependence::Excess;
use super::residuals::Checks;
use crate::design::{ActionKind, Dataset};

/// From this z on, an excess of variance is allowed for by dividing λ by it. From the next, it is
/// a flaw that the likelihood ratio cannot be trusted with.
const SUGGESTIVE: f64 = 2.0;
const CLEAR: f64 = 4.0;
/// An estimate of a clear excess may be this many times too small.
const UNDERESTIMATE: f64 = 3.0;
/// A rare cell lifts the mean of λ by about a sixth of its rarity. A unit is sparse when its cells
/// together could move λ by a twentieth of its deviation, which is this many times √df of rarity.
const SPARSE: f64 = 0.4;
/// No choice, however rare, lifts λ by more. An amount's outlier can lift it without limit.
const MOST_FROM_RARE_CHOICES: f64 = 3.0;
/// In place of an inflation that has no bound.
const MOST_ASSUMED: f64 = 10.0;
/// Among this many episodes, the check of dependence sees any bias that they have.
const MANY_EPISODES: usize = 500;
/// With this share of its variance between episodes, a term meets the residuals' own persistence.
const EXPOSED: f64 = 0.15;

#[derive(Debug, Clone)]
pub struct Strain {
    /// If χ² cannot be trusted, the most by which that may lift λ.
    pub worst_inflation: Option<f64>,
    /// Otherwise, what λ is divided by for a slight excess of variance.
    pub discount: f64,
    /// The steps over which its scores persist. It is infinite if they do so for whole episodes.
    pub time: f64,
    /// Whether all its evidence comes from differences between episodes.
    pub is_fixed: bool,
}

impl Strain {
    pub fn new(data: &Dataset, checks: &Checks, unit: usize) -> Self {
        let hypotheses = &data.hypotheses;
        let own = hypotheses.units.terms_of(unit).iter().copied();
        let terms: Vec<usize> = own.filter(|&term| hypotheses.scale(term) > 0.0).collect();
        let Checks {
            dependence, fixed, ..
        } = checks;
        let excess = |&term: &usize| {
            let own = dependence.excess[term].or(checks.uneven[term]);
            if fixed.shares[term] > EXPOSED {
                own.or(dependence.residual_excess)
            } else {
                own
            }
        };
        let excesses: Vec<Excess> = terms.iter().map(excess).collect();
        let discount = |own: &Excess| if own.z > SUGGESTIVE { own.ratio } else { 1.0 };
        let clear = excesses.iter().filter(|own| own.z > CLEAR);

        let rarity: f64 = terms.iter().map(|&term| checks.rarity[term]).sum();
        let weights = |term: &usize| {
            if hypotheses.design.is_live(*term) {
                hypotheses.outputs
            } else {
                1
            }
        };
        let is_sparse = rarity > SPARSE * (terms.iter().map(weights).sum::<usize>() as f64).sqrt();
        let if_sparse = match data.encoding.action_kind {
            ActionKind::Choices => MOST_FROM_RARE_CHOICES,
            ActionKind::Amounts => f64::INFINITY,
        };
        let leans = |&term: &usize| fixed.leans(term);
        let leaning = terms
            .iter()
            .filter(|&term| leans(term) && fixed.episodes < MANY_EPISODES);
        let if_leaning = |&term: &usize| {
            if fixed.holds_any(&terms) {
                f64::INFINITY
            } else {
                (1.0 - fixed.shares[term]).recip()
            }
        };
        let inflations = clear
            .map(|own| UNDERESTIMATE * own.ratio)
            .chain(is_sparse.then_some(if_sparse))
            .chain(leaning.map(if_leaning));
        let is_fixed = fixed.holds_all(data, unit);
        let is_tied = is_fixed || (!terms.is_empty() && terms.iter().all(leans));
        let times = terms.iter().map(|&term| dependence.times[term]);
        let mut strain = Self {
            worst_inflation: inflations.reduce(f64::max),
            discount: (excesses.iter().map(discount).sum::<f64>() / terms.len() as f64).max(1.0),
            time: if is_tied {
                f64::INFINITY
            } else {
                times.fold(1.0, f64::max)
            },
            is_fixed,
        };
        if !data.executor.log.has_order() {
            // There is nothing to flip, so the worst is assumed.
            let worst = strain.worst_inflation.take().unwrap_or(1.0);
            strain.discount = strain.discount.max(worst.min(MOST_ASSUMED));
        }
        strain
    }

    pub fn is_flawed(&self) -> bool {
        self.worst_inflation.is_some()
    }

    /// Whether there is any sign against it, however slight.
    pub fn is_suspect(&self) -> bool {
        self.is_flawed() || self.discount > 1.0
    }

    /// Whether its evidence is the number of episodes, and not of rows.
    pub fn is_tied_to_episodes(&self) -> bool {
        self.time.is_infinite()
    }
}

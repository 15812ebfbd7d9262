//! Propensity scores: the probability of a flag's events, given the other variables.
//!
//! A flag often marks a region of them, such as a goal, a band or a far side. It is then a proxy
//! for whatever the agent does there, on a scale that may be too fine for splines or a network. All
//! of those regions are bounded by quadrics, so the model is a logistic regression on squares and
//! products.

use super::basis::{CLIP, is_continuous, matrix, product, sorted_sample, winsorised};
use super::cases::Cases;
use super::regression::RIDGE;
use super::thresholds::SUSPECTED;
use super::tree::{Sorted, splits};
use crate::base::chi_square::ChiSquare;
use crate::base::linalg::{Matrix, Vector, damped_inverse_factor, logistic};
use crate::base::triangular::{cross, times};

/// A model reads at most this many variables, and each needs `RUNS_PER_VARIABLE` runs of events.
const MAX_VARIABLES: usize = 6;
const RUNS_PER_VARIABLE: usize = 4;
/// Even three visits can show that they were to one place in a plane.
const MIN_VARIABLES: usize = 2;
/// This is added to a standardised variable's variance among the events, which is zero in one cell
/// of a grid.
const MIN_VARIANCE: f64 = 1e-8;
/// The events are cut in two up to this many times over, in case they lie in several regions.
const MAX_CUTS: usize = 3;
/// Gaps are counted in a sample's values, so a range of only a few gets this many more.
const COARSENESS: f64 = 4.0;
const MAX_STEPS: usize = 24;
const MAX_HALVINGS: i32 = 12;
/// Newton's method stops when it gains fewer nats than this. Where the events are separable, the
/// loss falls toward zero.
const MIN_GAIN: f64 = 0.05;

pub struct Propensities<'a> {
    cases: &'a Cases<'a>,
    /// The leading variables that have more than two values, and their covariance.
    multivalued: Vec<usize>,
    covariance: Matrix,
}

/// Returns the cases in which a variable is not at its usual value. For a continuous variable,
/// those are far out.
pub fn events(values: &[f64]) -> Vec<usize> {
    let cases = 0..values.len();
    if is_continuous(values) {
        let scaled = winsorised(values);
        return cases.filter(|&case| scaled[case].abs() >= CLIP).collect();
    }
    let sorted = sorted_sample(values);
    let usual = sorted[sorted.len() / 2];
    cases.filter(|&case| values[case] != usual).collect()
}

impl<'a> Propensities<'a> {
    pub fn new(cases: &'a Cases) -> Self {
        let is_graded = |&variable: &usize| {
            let sorted = sorted_sample(cases.variable(variable));
            sorted.chunk_by(|a, b| a == b).count() > 2
        };
        let multivalued = Vec::from_iter((0..cases.leading()).filter(is_graded));
        Self {
            covariance: moments(cases.values.select_columns(&multivalued)).1,
            cases,
            multivalued,
        }
    }

    /// Returns columns that predict some `events` from the variables that are not `claimed`. Each
    /// region gets its probability, and the leaves of a tree in case it has corners. Most flags
    /// need none.
    pub fn columns(&self, events: &[usize], claimed: &[usize]) -> Vec<Vec<f64>> {
        let mut regions = vec![events.to_vec()];
        for _ in 0..MAX_CUTS {
            regions = Vec::from_iter(
                regions
                    .into_iter()
                    .flat_map(|region| self.cut(region, claimed)),
            );
        }
        let each = regions
            .iter()
            .flat_map(|region| self.of_region(region, claimed));
        each.collect()
    }

    /// Splits the events at the widest gap along any variable, if chance would not leave such a
    /// gap.
    fn cut(&self, events: Vec<usize>, claimed: &[usize]) -> Vec<Vec<usize>> {
        let widest_gap = |&variable: &usize| {
            let values = self.cases.variable(variable);
            let sample = sorted_sample(values);
            let mut among = Vec::from_iter(events.iter().map(|&case| values[case]));
            among.sort_unstable_by(f64::total_cmp);
            let between = |low: f64, high: f64| {
                let first = sample.partition_point(|&value| value <= low);
                sample[first..].partition_point(|&value| value < high) as f64
            };
            let range = between(*among.first()?, *among.last()?) + COARSENESS;
            let gap = |ends: &[f64]| (between(ends[0], ends[1]) / range, values, ends[1]);
            among.windows(2).map(gap).max_by(|a, b| a.0.total_cmp(&b.0))
        };
        let others = self
            .multivalued
            .iter()
            .filter(|variable| !claimed.contains(variable));
        let widest = others
            .filter_map(widest_gap)
            .max_by(|a, b| a.0.total_cmp(&b.0));
        // Among r independent runs, a gap takes this share of their range with a chance of about
        // r·(1 − share)^(r − 2).
        let runs = runs(&events) as f64;
        let level = SUSPECTED / (runs * self.multivalued.len() as f64);
        let needed = 1.0 - level.powf((runs - 2.0).max(0.0).recip());
        match widest.filter(|gap| gap.0 > needed) {
            Some((_, values, end)) => {
                let (below, above) = events.iter().partition(|&&case| values[case] < end);
                vec![below, above]
            }
            None => vec![events],
        }
    }

    fn of_region(&self, events: &[usize], claimed: &[usize]) -> Vec<Vec<f64>> {
        let cases = self.cases;
        let read = self.discriminating(events, claimed);
        if read.is_empty() {
            return Vec::new();
        }
        let scores = logits(&cases.values.select_columns(&read), events);
        let variables = read.iter().map(|&variable| cases.variable(variable));
        let sorted = Vec::from_iter(variables.chain([scores.as_slice()]).map(Sorted::new));
        let mut target = Matrix::zeros(cases.len(), 1);
        events.iter().for_each(|&case| target[case] = 1.0);
        let mut columns = splits(&Vec::from_iter(&sorted), &target);
        columns.push(scores.iter().map(|&logit| logistic(logit)).collect());
        columns
    }

    /// Selects the variables that are distributed differently among the events, by forward
    /// selection. They are added in ones or twos, since a narrow difference between two shows in
    /// neither alone.
    fn discriminating(&self, events: &[usize], claimed: &[usize]) -> Vec<usize> {
        let runs = runs(events);
        let most = (runs / RUNS_PER_VARIABLE).clamp(MIN_VARIABLES.min(runs - 1), MAX_VARIABLES);
        let among = self.cases.values.select_rows(events);
        let (mean, covariance) = moments(among.select_columns(&self.multivalued));
        // The likelihood ratio of two normal laws is twice the runs times their divergence.
        let ratio = |set: &[usize]| {
            let [inside, overall] = [&covariance, &self.covariance]
                .map(|covariance| covariance.select_rows(set).select_columns(set).cholesky());
            let (inside, overall, mean) = (inside?, overall?, mean.select_rows(set));
            let spread = overall.solve(&(inside.l() * inside.l().transpose()));
            let shape = spread.trace() - set.len() as f64 + overall.ln_determinant();
            Some(runs as f64 * (shape - inside.ln_determinant() + overall.solve(&mean).dot(&mean)))
        };
        let df = |size: usize| size * (size + 3) / 2;
        let mut open = Vec::from_iter(0..self.multivalued.len());
        open.retain(|&at| !claimed.contains(&self.multivalued[at]));
        let (mut chosen, mut reached) = (Vec::new(), 0.0);
        loop {
            let ones = open.iter().map(|&one| vec![one]);
            let with_later = |(at, &one): (usize, &usize)| {
                open[at + 1..].iter().map(move |&other| vec![one, other])
            };
            let best = |added: Vec<Vec<usize>>| {
                let size = chosen.len() + added.first()?.len();
                let ln_level = (SUSPECTED / added.len() as f64).ln();
                let needed = ChiSquare::PLAIN.critical(df(size) - df(chosen.len()), ln_level);
                let sets = added.iter().filter(|_| size <= most);
                let sets = sets.map(|addition| [&chosen[..], addition].concat());
                let each = sets.filter_map(|set| Some((ratio(&set)?, set)));
                each.filter(|&(ratio, _)| ratio > reached + needed)
                    .max_by(|a, b| a.0.total_cmp(&b.0))
            };
            let twos = || open.iter().enumerate().flat_map(with_later).collect();
            let Some(next) = best(ones.collect()).or_else(|| best(twos())) else {
                return chosen.into_iter().map(|at| self.multivalued[at]).collect();
            };
            (reached, chosen) = next;
            open.retain(|at| !chosen.contains(at));
        }
    }
}

/// Events in neighbouring steps are one visit to a region.
fn runs(events: &[usize]) -> usize {
    events.chunk_by(|a, b| a + 1 == *b).count()
}

/// Returns the mean and the covariance of some columns.
fn moments(mut columns: Matrix) -> (Vector, Matrix) {
    let mean = columns.row_mean_tr();
    for (mut column, mean) in columns.column_iter_mut().zip(&mean) {
        column.add_scalar_mut(-mean);
    }
    let floor = Matrix::from_diagonal_element(mean.len(), mean.len(), MIN_VARIANCE);
    (
        mean,
        cross(&columns, &columns) / columns.nrows().max(1) as f64 + floor,
    )
}

/// Fits each case's log-odds of being an event, by Newton's method from a Gaussian centred on the
/// events.
fn logits(variables: &Matrix, events: &[usize]) -> Vector {
    let (cases, width) = variables.shape();
    let (mean, covariance) = moments(variables.select_rows(events));
    let whitening = damped_inverse_factor(&covariance, 0.0);
    let centred = variables.map_with_location(|_, column, value| value - mean[column]);
    let whitened = times(
        &centred,
        &whitening.map_or(Matrix::identity(width, width), |factor| factor.transpose()),
    );
    let mut terms = vec![vec![1.0; cases]];
    terms.extend(whitened.as_slice().chunks(cases).map(<[f64]>::to_vec));
    for one in 1..=width {
        for other in one..=width {
            terms.push(product(&terms[one], &terms[other]));
        }
    }
    let terms = matrix(cases, &terms);
    let mut taken = Vector::zeros(cases);
    events.iter().for_each(|&case| taken[case] = 1.0);
    let loss = |logits: &Vector| {
        let each =
            |logit: f64, taken: f64| logit.max(0.0) + (-logit.abs()).exp().ln_1p() - taken * logit;
        logits.zip_map(&taken, each).sum()
    };
    let mut logits = whitened.map(|value| -0.5 * value * value).column_sum();
    let mut least = loss(&logits);
    for _ in 0..MAX_STEPS {
        let chances = logits.map(logistic);
        let weighted =
            terms.map_with_location(|case, _, value| value * chances[case] * (1.0 - chances[case]));
        let Some(factor) = damped_inverse_factor(&cross(&weighted, &terms), RIDGE) else {
            break;
        };
        let step = &terms * factor.tr_mul(&(&factor * terms.tr_mul(&(&taken - chances))));
        let tries = (0..MAX_HALVINGS).map(|halvings| &logits + &step * 0.5f64.powi(halvings));
        let mut tries = tries.map(|tried| (loss(&tried), tried));
        match tries.find(|&(loss, _)| loss < least + MIN_GAIN) {
            Some(better) if better.0 < least - MIN_GAIN => (least, logits) = better,
            _ => break,
        }
    }
    logits
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::random::{normal, stream};

    #[test]
    fn a_band_a_disc_and_a_far_side_are_predicted_exactly() {
        let regions: [fn(f64, f64) -> bool; 3] = [
            |x, y| (x - y - 1.0).abs() < 0.04,
            |x, y| (x - 0.5).hypot(y) < 0.2,
            |x, y| x + 2.0 * y > 4.0,
        ];
        for (seed, is_inside) in (0..12).zip(regions.iter().cycle()) {
            let mut random = stream(seed, &[]);
            let x = Matrix::from_fn(4000, 3, |_, _| normal(&mut random));
            let events = Vec::from_iter((0..4000).filter(|&at| is_inside(x[(at, 0)], x[(at, 1)])));
            let logits = logits(&x, &events);
            assert_eq!(
                Vec::from_iter((0..4000).filter(|&at| logits[at] > 0.0)),
                events
            );
        }
    }
}

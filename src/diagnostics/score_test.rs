//! The score test that the checks share: whether a residual follows a direction, beyond some
//! columns.
//!
//! Both are first regressed on those columns. The test then holds if the columns describe either of
//! them well, as in Shah and Peters' generalised covariance measure (2020).

use nalgebra::DVectorView;

use super::cases::Cases;
use super::regression::Regression;
use super::thresholds::{FAILED, MIN_EXPLAINED, SUSPECTED, by_chance};
use crate::base::linalg::{Matrix, beside, dot, sum};
use crate::base::triangular::cross;
use crate::design::ActionKind;

/// Steps may depend on each other within each of this many stretches of the sample.
const STRETCHES: usize = 32;
/// A direction that the columns span leaves only rounding, which is below this share of it.
const MIN_UNSPANNED: f64 = 1e-6;
/// This many of the screened candidates are tested in full.
const FINALISTS: usize = 8;
/// Weights matter if their effective sample size is below this share of the cases.
const UNEVEN_WEIGHTS: f64 = 0.5;
/// Candidates are tried on this many outputs.
pub const MAX_OUTPUTS: usize = 16;

/// Returns the z of Σ direction·residual. Its variance is the largest of `expected`, the sandwich
/// estimate over steps, and the scatter between stretches. So a few steps or one stretch cannot
/// decide it.
pub fn z_score(cases: &Cases, direction: &[f64], residual: &[f64], expected: f64) -> f64 {
    let steps = cases.steps();
    let (mut scores, mut sizes) = (vec![0.0; steps], [0.0; STRETCHES]);
    let outputs = direction
        .chunks(cases.len())
        .zip(residual.chunks(cases.len()));
    for (direction, residual) in outputs {
        for ((along, error), &step) in direction.iter().zip(residual).zip(&cases.step_of) {
            scores[step] += along * error;
        }
        for (size, stretch) in sizes
            .iter_mut()
            .zip(direction.chunks(cases.len().div_ceil(STRETCHES).max(1)))
        {
            *size += dot(stretch, stretch);
        }
    }
    let stretches = scores.chunks(steps.div_ceil(STRETCHES).max(1)).map(sum);
    let stretches: Vec<f64> = stretches.collect();
    let score = sum(&stretches);
    let slope = score / sum(&sizes).max(f64::MIN_POSITIVE);
    let unexplained = |(total, size): (&f64, f64)| (total - slope * size).powi(2);
    let between: f64 = stretches.iter().zip(sizes).map(unexplained).sum();
    let sandwich = dot(&scores, &scores);
    score
        / expected
            .max(sandwich)
            .max(between)
            .max(f64::MIN_POSITIVE)
            .sqrt()
}

/// A column that the residuals should not follow.
pub struct Candidate<'c, T> {
    pub label: T,
    pub values: Vec<f64>,
    /// A linear term that the policy already has, and that the candidate resembles. Screening
    /// projects it out.
    pub like: Option<&'c [f64]>,
}

/// The candidate that the residuals follow most evidently.
pub struct Strongest<T> {
    pub label: T,
    pub z_squared: f64,
    /// Its share of the residuals' variance.
    pub explained: f64,
    /// The number of tests that it was the best of.
    pub tries: usize,
}

impl<T> Strongest<T> {
    /// Returns the z² from which it fails a check, if it must also explain this share.
    pub fn threshold(&self, least_explained: f64) -> f64 {
        let by_size = self.z_squared * least_explained / self.explained.max(f64::MIN_POSITIVE);
        by_chance(FAILED, self.tries).max(by_size)
    }

    pub fn has_failed(&self) -> bool {
        self.z_squared > self.threshold(MIN_EXPLAINED)
    }

    pub fn is_suspected(&self) -> bool {
        self.z_squared > by_chance(SUSPECTED, self.tries)
    }
}

/// Tests candidates against each output's residual, beyond the columns of any regression.
pub fn strongest<'c, T>(
    cases: &Cases,
    beyond: Option<&Regression>,
    [residual, variance]: [&Matrix; 2],
    candidates: impl Iterator<Item = Candidate<'c, T>>,
) -> Option<Strongest<T>> {
    let residual = residual
        .columns(0, residual.ncols().min(MAX_OUTPUTS))
        .into_owned();
    let (mut finalists, tries) = screen(cases, &residual, candidates);
    if finalists.is_empty() {
        return None;
    }
    let whole = beside(
        &finalists
            .iter()
            .map(|finalist| &finalist.column)
            .collect::<Vec<_>>(),
    );
    let left = beyond.map_or_else(
        || whole.clone(),
        |regression| regression.residuals(&whole, &[]),
    );
    let test = |index: usize, along: &[f64]| {
        let along = DVectorView::from_slice(along, along.len());
        let output = finalists[index].output;
        let errors = residual.column(output);
        let is_new = along.norm_squared() > MIN_UNSPANNED * whole.column(index).norm_squared();
        let expected = along.component_mul(&along).dot(&variance.column(output));
        let z = z_score(cases, along.as_slice(), errors.as_slice(), expected);
        // Errors that are smaller than a policy's least noise are its own misfit.
        let sizes = along.norm_squared() * errors.norm_squared().max(variance.column(output).sum());
        let explained = along.dot(&errors).powi(2) / sizes.max(f64::MIN_POSITIVE);
        (
            if is_new && z.is_finite() { z * z } else { 0.0 },
            explained,
            index,
        )
    };
    let mut tests = Vec::from_iter(
        (0..finalists.len()).map(|index| test(index, left.column(index).as_slice())),
    );
    // Weights give Rao's test, which is far stronger where most discrete actions are nearly
    // certain.
    let output = finalists[0].output;
    let weights = variance.column(output);
    let effective_cases = weights.sum().powi(2) / weights.norm_squared();
    let are_uneven = cases.offers.is_none()
        && cases.data.encoding.action_kind == ActionKind::Discrete
        && effective_cases < UNEVEN_WEIGHTS * cases.len() as f64;
    if let Some(regression) = beyond.filter(|_| are_uneven) {
        let efficient = regression.weighted_residuals(left, weights.as_slice());
        for index in (0..finalists.len()).filter(|&index| finalists[index].output == output) {
            let (z_squared, ..) = test(index, efficient.column(index).as_slice());
            tests.push((z_squared, z_squared / cases.len() as f64, index));
        }
    }
    let (z_squared, explained, best) = tests.into_iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(Strongest {
        z_squared,
        explained,
        label: finalists.swap_remove(best).label,
        tries,
    })
}

struct Finalist<T> {
    label: T,
    column: Matrix,
    output: usize,
    /// The share of that output's variance that the column explains.
    share: f64,
}

/// Returns the few candidates that correlate best with some output, and the number of pairs that
/// were tried.
fn screen<'c, T>(
    cases: &Cases,
    residual: &Matrix,
    candidates: impl Iterator<Item = Candidate<'c, T>>,
) -> (Vec<Finalist<T>>, usize) {
    let sizes: Vec<f64> = residual
        .column_iter()
        .map(|column| column.norm_squared())
        .collect();
    let (mut best, mut tries) = (Vec::<Finalist<T>>::new(), 0);
    for Candidate {
        label,
        values,
        like,
    } in candidates
    {
        let mut column = cases.centred(Matrix::from_vec(values.len(), 1, values));
        let whole = column.norm_squared();
        if let Some(like) = like {
            let like = DVectorView::from_slice(like, like.len());
            let shared = column.dot(&like) / like.norm_squared().max(f64::MIN_POSITIVE);
            column.column_mut(0).axpy(-shared, &like, 1.0);
        }
        let size = column.norm_squared();
        if size <= MIN_UNSPANNED * whole {
            continue;
        }
        let shares = cross(residual, &column).map_with_location(|output, _, sum| {
            sum * sum / (size * sizes[output]).max(f64::MIN_POSITIVE)
        });
        let (output, share) = shares.column(0).argmax();
        tries += sizes.len();
        let rank = best.partition_point(|finalist| finalist.share >= share);
        best.insert(
            rank,
            Finalist {
                label,
                column,
                output,
                share,
            },
        );
        best.truncate(FINALISTS);
    }
    (best, tries)
}

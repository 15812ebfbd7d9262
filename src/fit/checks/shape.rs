//! Whether the residuals follow a curve that the policy family cannot make.
//!
//! The candidates are products of two terms, and powers of single terms and of the fitted scores.
//! The most promising have the linear terms projected out, and get a score test.

use super::Sample;
use crate::fit::Space;
use crate::linalg::{Matrix, dot};

/// Terms among which all products are tried.
const PAIRED_TERMS: usize = 48;
const OUTPUTS: usize = 4;
const FINALISTS: usize = 8;
/// In standard deviations, so that a few outliers do not make a shape.
const CLIP: f64 = 4.0;

pub struct Shape {
    pub name: String,
    z_squared: f64,
    rows: usize,
    candidates: usize,
}

impl Shape {
    /// Beyond chance at 1e-5 over all candidates, even with residuals that persist for `time` steps,
    /// and explaining enough of them to matter.
    pub fn is_evident(&self, time: f64) -> bool {
        self.z_squared / time > 2.0 * (self.candidates as f64 / 6e-5).ln() && self.z_squared > 0.002 * self.rows as f64
    }
}

/// The product of up to three base columns.
type Factors = Vec<usize>;

pub fn strongest(sample: &Sample, space: &Space, weights: &Matrix) -> Option<Shape> {
    let (terms, residuals, rows) = (sample.steps.terms.len(), &sample.residuals.residual, sample.whitened.ncols());
    let outputs = space.outputs.min(OUTPUTS * 4);
    let mut scores = sample.whitened.transpose() * weights.columns(0, outputs);
    scores.column_iter_mut().for_each(|mut score| score *= (rows as f64).sqrt() / score.norm().max(f64::MIN_POSITIVE));
    // Rows × (terms, scores).
    let mut base = sample.standardised.transpose().resize_horizontally(terms + outputs, 0.0);
    base.columns_mut(terms, outputs).copy_from(&scores);
    base.as_mut_slice().iter_mut().for_each(|value| *value = value.clamp(-CLIP, CLIP));
    let column = |index: usize| &base.as_slice()[index * rows..][..rows];

    // Products are tried among the terms that the policy leans on most, or all if they are few.
    let leaning: Vec<f64> = (&space.design.whitening * weights).row_iter().map(|row| row.norm()).collect();
    let mut paired: Vec<usize> = (0..terms).collect();
    paired.sort_by(|&a, &b| leaning[b].total_cmp(&leaning[a]));
    paired.truncate(PAIRED_TERMS);
    let mut among = nalgebra::DMatrix::<f32>::zeros(rows, paired.len());
    for (out, &term) in among.as_mut_slice().chunks_exact_mut(rows.max(1)).zip(&paired) {
        out.iter_mut().zip(column(term)).for_each(|(out, &value)| *out = value as f32);
    }
    let transposed = among.transpose();

    let mut ranked: Vec<(f64, usize, Factors)> = Vec::new();
    for output in 0..outputs {
        let residual: Vec<f64> = residuals.row(output).iter().copied().collect();
        let norm = dot(&residual, &residual).sqrt().max(f64::MIN_POSITIVE);
        for index in (0..terms).chain([terms + output]) {
            let [second, third] = power_sums(column(index), &residual);
            // The Hermite polynomials of degree 2 and 3 have variances 2 and 6.
            ranked.push((second.abs() / (norm * 2f64.sqrt()), output, vec![index; 2]));
            ranked.push((third.abs() / (norm * 6f64.sqrt()), output, vec![index; 3]));
        }
        if output < OUTPUTS {
            let mut weighted = among.clone();
            for values in weighted.as_mut_slice().chunks_exact_mut(rows.max(1)) {
                values.iter_mut().zip(&residual).for_each(|(value, &residual)| *value *= residual as f32);
            }
            let products = &transposed * weighted;
            let pairs = (0..paired.len()).flat_map(|i| (0..i).map(move |j| (i, j)));
            let mut best: Vec<(f64, usize, usize)> =
                pairs.map(|(i, j)| (f64::from(products[(i, j)].abs()) / norm, paired[i], paired[j])).collect();
            best.sort_by(|a, b| b.0.total_cmp(&a.0));
            ranked
                .extend(best.into_iter().take(FINALISTS).map(|(size, i, j)| (size, output, vec![i.min(j), i.max(j)])));
        }
    }
    let candidates = outputs * (2 * terms + 2) + outputs.min(OUTPUTS) * paired.len() * paired.len() / 2;
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.truncate(FINALISTS);
    let mut shapes = Matrix::repeat(rows, ranked.len(), 1.0);
    for (shape, (.., factors)) in shapes.as_mut_slice().chunks_exact_mut(rows.max(1)).zip(&ranked) {
        factors
            .iter()
            .for_each(|&index| shape.iter_mut().zip(column(index)).for_each(|(shape, value)| *shape *= value));
        let mean = if space.design.intercept { shape.iter().sum::<f64>() / rows as f64 } else { 0.0 };
        shape.iter_mut().for_each(|shape| *shape -= mean);
    }
    let linear = (&sample.whitened * &shapes / rows as f64).transpose() * &sample.whitened;
    let test = |(index, (_, output, factors)): (usize, &(f64, usize, Factors))| {
        let [mut sum, mut observed, mut expected, mut left] = [0.0; 4];
        for row in 0..rows {
            let value = shapes[(row, index)] - linear[(index, row)];
            let term = value * residuals[(*output, row)];
            (sum, observed, left) = (sum + term, observed + term * term, left + value * value);
            expected += value * value * sample.residuals.variance[(*output, row)];
        }
        // A shape that the terms already span, such as the square of an indicator, leaves only rounding.
        let is_new = left > 1e-6 * shapes.column(index).norm_squared();
        let z_squared = if is_new { sum * sum / f64::max(observed, expected).max(1.0) } else { 0.0 };
        Shape { name: describe(sample, factors), z_squared, rows, candidates }
    };
    ranked.iter().enumerate().map(test).max_by(|a, b| a.z_squared.total_cmp(&b.z_squared))
}

/// Σ r·x² and Σ r·x³, in separate lanes so that the sums vectorise. They only rank, and skip the last few rows.
fn power_sums(values: &[f64], residuals: &[f64]) -> [f64; 2] {
    let mut sums = [[0.0; 8]; 2];
    for (values, residuals) in values.as_chunks::<8>().0.iter().zip(residuals.as_chunks::<8>().0) {
        for (lane, (x, r)) in values.iter().zip(residuals).enumerate() {
            sums[0][lane] += r * x * x;
            sums[1][lane] += r * x * x * x;
        }
    }
    sums.map(|lanes| lanes.iter().sum())
}

fn describe(sample: &Sample, factors: &[usize]) -> String {
    let terms = &sample.steps.terms;
    match *factors {
        [first, ..] if first >= terms.len() => "a curve in the fitted score".into(),
        [first, second] if first != second => {
            format!("the product of {} and {}", terms.name(first), terms.name(second))
        }
        _ => format!("a curve in {}", terms.name(factors[0])),
    }
}

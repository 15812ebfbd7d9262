//! The entropy of a policy's actions, as a regulariser for its clone.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::base::linalg::{dot, softmax};
use crate::base::ordered::add_into;
use crate::compute::{Backend, Statistic, statistic};
use crate::data::Block;
use crate::families::cloning::FreeTerms;
use crate::options::Method;

/// This replaces a probability that has underflowed, whose logarithm is then multiplied by zero.
const MIN_PROBABILITY: f64 = 1e-300;

/// Its value is the entropy summed over the rows, and then that sum's gradient.
#[derive(Serialize, Deserialize)]
pub struct Entropy {
    pub free: Arc<FreeTerms>,
    pub method: Method,
    /// Every action has weights, the reference included.
    pub weights: Vec<f64>,
}

statistic!(Entropy);

impl Statistic for Entropy {
    type Value = Vec<f64>;

    fn zero(&self) -> Vec<f64> {
        vec![0.0; 1 + self.weights.len()]
    }

    fn of(&self, block: Block, _: &Backend) -> Result<Vec<f64>> {
        let block = self.free.encoding.encode(block)?;
        let rows = self.free.values(&block.features);
        let counts = (0..block.rows()).map(|row| block.weight(row));
        Ok(entropy_sums(
            self.method,
            &self.weights,
            rows.chunks_exact(self.free.width()).zip(counts),
            self.free.width(),
        ))
    }

    fn merge(&self, total: &mut Vec<f64>, later: Vec<f64>) -> Result<()> {
        add_into(total, &later);
        Ok(())
    }

    fn size(&self) -> Option<usize> {
        Some(1 + self.weights.len())
    }
}

/// An entropy is the mean of a surprisal h(p). Its slope in action k's score is pₖ(gₖ − E(g)), with
/// g = ∂(p·h)/∂p.
fn entropy_sums<'a>(
    method: Method,
    weights: &[f64],
    rows: impl Iterator<Item = (&'a [f64], f64)>,
    width: usize,
) -> Vec<f64> {
    let is_shannon = method == Method::Shannon;
    let surprisal = |p: f64| {
        if is_shannon {
            -p.max(MIN_PROBABILITY).ln()
        } else {
            1.0 - p
        }
    };
    let steepness = if is_shannon { 1.0 } else { 2.0 };
    let mut sums = vec![0.0; 1 + weights.len()];
    let mut probabilities = vec![0.0; weights.len() / width];
    for (row, count) in rows {
        for (score, slopes) in probabilities.iter_mut().zip(weights.chunks_exact(width)) {
            *score = dot(slopes, row);
        }
        softmax(&mut probabilities);
        let entropy: f64 = probabilities.iter().map(|&p| p * surprisal(p)).sum();
        sums[0] += count * entropy;
        for (gradient, &p) in sums[1..].chunks_exact_mut(width).zip(&probabilities) {
            let slope = count * steepness * p * (surprisal(p) - entropy);
            for (sum, value) in gradient.iter_mut().zip(row) {
                *sum += slope * value;
            }
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::assert_gradient;

    #[test]
    fn entropy_gradients_match_finite_differences() {
        let weights = [0.3, -1.0, 0.8, 0.1, -0.4, 2.0];
        let rows = [1.0, 0.5, -2.0, 1.0, 0.2, -0.7];
        for method in [Method::Shannon, Method::Tsallis] {
            let sums = |weights: &[f64]| {
                entropy_sums(method, weights, rows.chunks(2).zip([1.0, 3.0, 0.5]), 2)
            };
            assert_gradient(&weights, &sums(&weights)[1..], |weights| sums(weights)[0]);
        }
    }
}

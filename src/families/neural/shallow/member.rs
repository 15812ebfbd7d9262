//! Where a network's training starts.

use crate::base::linalg::{Matrix, damped_inverse_factor};
use crate::base::random::{normal, stream};
use crate::compute::Network;

/// Lets dependent inputs be regressed on.
const RIDGE: f64 = 1e-4;

pub struct Member {
    pub weights: Vec<f32>,
    /// 1 for a weight that may move, and 0 for one that may not.
    pub free: Vec<f32>,
}

impl Member {
    pub fn random(network: Network, seed: u64, restart: usize) -> Self {
        let mut random = stream(seed, &[1, restart as u64]);
        let spread = |index: usize| match index {
            _ if index < network.first_layer() => (network.inputs as f64).sqrt().recip(),
            _ if index < network.log_sigmas() => 0.5 / (network.hidden as f64).sqrt(),
            _ => 0.0,
        };
        let draw = |index: usize| (normal(&mut random) * spread(index)) as f32;
        Self {
            weights: (0..network.parameters()).map(draw).collect(),
            free: vec![1.0; network.parameters()],
        }
    }

    /// A parent without some inputs. Their weights pass to the inputs that best predict them.
    pub fn child(network: Network, parent: &[f32], zeroed: &[usize], correlation: &Matrix) -> Self {
        let hidden = network.hidden;
        let from_input = |input: usize| input * hidden..(input + 1) * hidden;
        let kept: Vec<usize> = (0..correlation.nrows())
            .filter(|term| !zeroed.contains(term))
            .collect();
        let across = correlation.select_rows(&kept);
        let mut weights = parent.to_vec();
        if let Some(inverse) = damped_inverse_factor(&across.select_columns(&kept), RIDGE) {
            let lost = Matrix::from_fn(zeroed.len(), hidden, |row, unit| {
                parent[zeroed[row] * hidden + unit].into()
            });
            let passed = inverse.transpose() * (&inverse * (across.select_columns(zeroed) * lost));
            for (&input, passed) in kept.iter().zip(passed.row_iter()) {
                for (weight, &added) in weights[from_input(input)].iter_mut().zip(passed.iter()) {
                    *weight += added as f32;
                }
            }
        }
        let mut free = vec![1.0; weights.len()];
        for &input in zeroed {
            weights[from_input(input)].fill(0.0);
            free[from_input(input)].fill(0.0);
        }
        Self { weights, free }
    }
}

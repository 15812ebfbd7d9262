//! Features that never change within an episode, such as a goal, beside states that the actions move.
//!
//! Such features act as intercepts for the episodes. Where the agent's own noise walks the state about,
//! those bias the other weights, as in any short dynamic panel, and the bias leaks back into their own
//! tests. With k of them in N episodes it moves √λ by up to about k/√N.

use crate::fit::{Space, Steps};
use crate::model::Family;

/// How much of √λ may be that bias.
/// `order` holds each sampled step's episode and row, one episode after another.
pub fn margin(steps: &Steps, space: &Space, order: &[(usize, usize)]) -> f64 {
    let Some(episodes) = steps
        .log
        .episodes()
        .filter(|_| steps.family == Family::Gaussian)
    else {
        return 0.0;
    };
    let (terms, values) = (steps.terms.len(), &steps.sample.features);
    let changes = |term: usize| {
        let differs = |a: usize, b: usize| values[a * terms + term] != values[b * terms + term];
        order
            .windows(2)
            .any(|pair| pair[0].0 == pair[1].0 && differs(pair[0].1, pair[1].1))
    };
    let (moving, fixed): (Vec<usize>, Vec<usize>) = (0..terms)
        .filter(|&term| space.design.is_live(term))
        .partition(|&term| changes(term));
    if moving.is_empty() {
        0.0
    } else {
        fixed.len().min(episodes - 1) as f64 / (episodes as f64).sqrt()
    }
}

//! A simulated agent's policy over the features that it can see: linear, or one tanh hidden layer.

use super::{Actions, Random};
use crate::base::linalg::{dot, softmax};
use crate::base::random::choose;

/// Standard deviations of a network's first weights. A small second layer starts the agent near the
/// zero action, where noise explores both ways.
const FIRST_LAYER_SPREAD: f64 = 0.5;
const SECOND_LAYER_SPREAD: f64 = 0.1;

/// Each layer is laid out as `[input][output]`, with the bias as its last input.
#[derive(Debug, Clone)]
pub struct Controller {
    pub visible: Vec<usize>,
    pub weights: Vec<f64>,
    actions: Actions,
    /// The visible features, and then 1, or 0 for an agent without a constant.
    inputs: Vec<f64>,
    /// The hidden units, and then 1. Empty for a linear policy.
    hidden: Vec<f64>,
    outputs: Vec<f64>,
}

/// Writes `inputs`ᵀ·`weights`. Training spends its time here, so the usual widths are unrolled.
#[inline(always)]
fn layer(inputs: &[f64], weights: &[f64], out: &mut [f64]) {
    #[inline(always)]
    fn fixed<const N: usize>(inputs: &[f64], weights: &[f64], out: &mut [f64]) {
        let mut sums = [0.0; N];
        for (input, weights) in inputs.iter().zip(weights.as_chunks::<N>().0) {
            sums = std::array::from_fn(|o| sums[o] + input * weights[o]);
        }
        out.copy_from_slice(&sums);
    }
    match out.len() {
        2 => fixed::<2>(inputs, weights, out),
        4 => fixed::<4>(inputs, weights, out),
        width => out.iter_mut().enumerate().for_each(|(o, out)| {
            *out = inputs
                .iter()
                .enumerate()
                .map(|(i, input)| input * weights[i * width + o])
                .sum()
        }),
    }
}

#[inline(always)]
fn add_outer(inputs: &[f64], slopes: &[f64], score: &mut [f64]) {
    #[inline(always)]
    fn fixed<const N: usize>(inputs: &[f64], slopes: [f64; N], score: &mut [f64]) {
        for (input, score) in inputs.iter().zip(score.as_chunks_mut::<N>().0) {
            *score = std::array::from_fn(|o| score[o] + input * slopes[o]);
        }
    }
    match *slopes {
        [a] => fixed(inputs, [a], score),
        [a, b] => fixed(inputs, [a, b], score),
        [a, b, c, d] => fixed(inputs, [a, b, c, d], score),
        _ => inputs
            .iter()
            .flat_map(|input| slopes.iter().map(move |slope| input * slope))
            .zip(score)
            .for_each(|(term, score)| *score += term),
    }
}

/// Takes eˣ as the 256th power of a short Taylor series, which stays in one SIMD register where
/// four calls to `exp` cannot.
#[inline(always)]
fn softmax_of_four(scores: [f64; 4]) -> [f64; 4] {
    const SQUARINGS: u32 = 8;
    const POWER: f64 = (1 << SQUARINGS) as f64;
    // Keeps the series within its range, and the probabilities clear of the subnormal numbers.
    const MIN_EXPONENT: f64 = -60.0;
    let most = scores[0].max(scores[1]).max(scores[2].max(scores[3]));
    let mut powers = scores;
    for power in &mut powers {
        let x = (*power - most).max(MIN_EXPONENT) / POWER;
        let lower = 1.0 / 2.0 + x * (1.0 / 6.0);
        let higher = 1.0 / 24.0 + x * (1.0 / 120.0);
        *power = (1.0 + x) + x * x * (lower + x * x * higher);
    }
    for _ in 0..SQUARINGS {
        powers.iter_mut().for_each(|power| *power *= *power);
    }
    let inverse = 1.0 / ((powers[0] + powers[1]) + (powers[2] + powers[3]));
    powers.iter_mut().for_each(|power| *power *= inverse);
    powers
}

impl Controller {
    /// A linear policy starts at zero but for its `constant`, and a network at random.
    pub fn new(
        visible: Vec<usize>,
        actions: Actions,
        constant: Option<f64>,
        hidden: usize,
        random: &mut Random,
    ) -> Self {
        let inputs = visible.len() + 1;
        let outputs = actions.outputs();
        let mut weights = Vec::new();
        if hidden == 0 {
            weights.resize(visible.len() * outputs, 0.0);
            weights.resize(inputs * outputs, constant.unwrap_or(0.0));
        } else {
            let first_layer = inputs * hidden;
            let second_layer = (hidden + 1) * outputs;
            weights.extend((0..first_layer).map(|_| random.normal() * FIRST_LAYER_SPREAD));
            weights.extend((0..second_layer).map(|_| random.normal() * SECOND_LAYER_SPREAD));
        }
        Self {
            visible,
            weights,
            actions,
            inputs: vec![f64::from(constant.is_some()); inputs],
            hidden: vec![1.0; hidden + usize::from(hidden > 0)],
            outputs: vec![0.0; outputs],
        }
    }

    /// Returns each action's probability, or the mean action.
    #[inline(always)]
    pub fn predict(&mut self, features: &[f64]) -> &[f64] {
        self.inputs
            .iter_mut()
            .zip(&self.visible)
            .for_each(|(input, &feature)| *input = features[feature]);
        if let Some((_, units)) = self.hidden.split_last_mut() {
            let (first, second) = self.weights.split_at(self.inputs.len() * units.len());
            layer(&self.inputs, first, units);
            units.iter_mut().for_each(|unit| *unit = unit.tanh());
            layer(&self.hidden, second, &mut self.outputs);
        } else {
            layer(&self.inputs, &self.weights, &mut self.outputs);
        }
        if let Actions::Discrete(_) = self.actions {
            match &mut self.outputs[..] {
                [a, b, c, d] => [*a, *b, *c, *d] = softmax_of_four([*a, *b, *c, *d]),
                scores => softmax(scores),
            }
        }
        &self.outputs
    }

    #[inline(always)]
    pub fn act(&mut self, features: &[f64], action: &mut [f64], random: &mut Random) {
        self.predict(features);
        match self.actions {
            Actions::Discrete(_) => action[0] = choose(&self.outputs, &mut random.0) as f64,
            Actions::Continuous(_, sigma) => {
                let sigma = sigma.unwrap_or(1.0);
                action
                    .iter_mut()
                    .zip(&self.outputs)
                    .for_each(|(action, mean)| *action = mean + sigma * random.normal());
            }
        }
    }

    /// Adds ∇ ln π(action), for the features that were last given to `predict` or `act`.
    #[inline(always)]
    pub fn add_score(&mut self, action: &[f64], score: &mut [f64]) {
        output_slopes(self.actions, action, &mut self.outputs);
        let Some(count) = self.hidden.len().checked_sub(1) else {
            return add_outer(&self.inputs, &self.outputs, score);
        };
        let split = self.inputs.len() * count;
        add_outer(&self.hidden, &self.outputs, &mut score[split..]);
        let second_layer = self.weights[split..].chunks_exact(self.outputs.len());
        for (unit, weights) in self.hidden[..count].iter_mut().zip(second_layer) {
            *unit = (1.0 - *unit * *unit) * dot(weights, &self.outputs);
        }
        add_outer(&self.inputs, &self.hidden[..count], &mut score[..split]);
    }
}

/// Turns probabilities or means into ∂ ln π(action)/∂output.
#[inline(always)]
pub fn output_slopes(actions: Actions, action: &[f64], outputs: &mut [f64]) {
    for (index, output) in outputs.iter_mut().enumerate() {
        *output = match actions {
            Actions::Discrete(_) => f64::from(index as f64 == action[0]) - *output,
            Actions::Continuous(_, sigma) => {
                (action[index] - *output) / sigma.unwrap_or(1.0).powi(2)
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_match_finite_differences() {
        let mut random = Random::new(1);
        for (actions, action) in [
            (Actions::Discrete(3), vec![2.0]),
            (Actions::Discrete(4), vec![2.0]),
            (Actions::Continuous(2, Some(0.3)), vec![0.4, -0.2]),
        ] {
            for hidden in [0, 4] {
                let mut controller =
                    Controller::new(vec![0, 2], actions, Some(0.1), hidden, &mut random);
                controller
                    .weights
                    .iter_mut()
                    .for_each(|weight| *weight = random.normal());
                let features = [0.7, 9.0, -1.2];
                let mut score = vec![0.0; controller.weights.len()];
                controller.predict(&features);
                controller.add_score(&action, &mut score);
                crate::base::testing::assert_gradient(
                    &controller.weights.clone(),
                    &score,
                    |weights| {
                        controller.weights = weights.to_vec();
                        let outputs = controller.predict(&features);
                        match actions {
                            Actions::Discrete(_) => outputs[2].ln(),
                            _ => outputs
                                .iter()
                                .zip(&action)
                                .map(|(mean, action)| -0.5 * ((action - mean) / 0.3).powi(2))
                                .sum(),
                        }
                    },
                );
            }
        }
    }
}

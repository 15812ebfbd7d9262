//! Tests the training kernels.

use std::sync::Arc;

use proptest::prelude::*;

use super::support::{FAST, assert_close, backends, config, hardware_with, has_matrices, widened};
use crate::Monitor;
use crate::base::linalg::log_sum_exp;
use crate::base::random::{Random, stream};
use crate::base::testing::assert_gradient;
use crate::compute::gpu::{Fault, Gpu};
use crate::compute::rates::{Rates, Spreading};
use crate::compute::synthetic::{network_rows, random_state};
use crate::compute::training::{MIN_BATCH, Trained};
use crate::compute::{
    Activation, Arena, Backend, Likelihood, MIN_SCALE, Pace, Perceptron, Resident, Trainee,
    Training, TrainingConfig,
};

const UNSEEN: std::ops::Range<usize> = 50..90;
const BATCH: usize = 2 * MIN_BATCH;
const ROWS: usize = BATCH + 40;

fn rectified(x: f64) -> f64 {
    let t = (x / 2.0).clamp(-1.0, 1.0);
    x * (0.5 + 0.75 * t - 0.25 * t.powi(3))
}

/// `weights` holds each layer's rows in turn.
fn row_likelihood(perceptron: Perceptron, weights: &[f64], row: &[f32]) -> f64 {
    let row = widened(row);
    let (inputs, action) = row.split_at(perceptron.inputs + 1);
    let mut weights = weights;
    let activation = match perceptron.activation {
        Activation::Rectifier => rectified,
        Activation::Tanh => f64::tanh,
    };
    let mut shapes = perceptron.weight_shapes();
    let mut next_layer = |inputs: &[f64]| {
        let (rows, columns) = shapes.next().unwrap();
        let layer;
        (layer, weights) = weights.split_at(rows * columns);
        let sum = |unit: usize| {
            (0..rows)
                .map(|at| inputs[at] * layer[at * columns + unit])
                .sum()
        };
        Vec::<f64>::from_iter((0..columns).map(sum))
    };
    let (mut hidden, mut outputs) = (inputs.to_vec(), vec![0.0; perceptron.outputs()]);
    for _ in 0..perceptron.depth() {
        outputs = next_layer(&hidden);
        hidden = outputs
            .iter()
            .copied()
            .map(activation)
            .chain([1.0])
            .collect();
    }
    if perceptron.has_linear_path {
        outputs = Vec::from_iter(next_layer(inputs).iter().zip(outputs).map(|(a, b)| a + b));
    }
    let continuous = |(output, target): (&[f64], &[f64])| {
        let scale = MIN_SCALE + (output[1] - 1.0).exp();
        let below = 1.0 / (1.0 + ((output[0] - target[0]) / scale).exp());
        let above = 1.0 / (1.0 + ((target[0] - output[0]) / scale).exp());
        let heavy = |log: f64| log.max(-5.0) - 2.0 * (0.5 * (-log - 5.0).max(0.0)).ln_1p();
        match target[1] as i32 {
            -1 => heavy(below.ln()),
            1 => heavy(above.ln()),
            _ => heavy((below * above).ln()) - scale.ln(),
        }
    };
    match perceptron.likelihood {
        Likelihood::Continuous(_) => outputs
            .chunks(2)
            .zip(action.chunks(2))
            .map(continuous)
            .sum(),
        Likelihood::Discrete(actions) | Likelihood::Offered(actions) => {
            let offered = (0..actions).filter(|index| action.get(1 + index) != Some(&0.0));
            let total = log_sum_exp(offered.clone().map(|index| outputs[index]));
            let softmax = (outputs[action[0] as usize] - total).exp();
            let odds = (outputs[actions] - 3.0).exp() + 1e-3;
            ((softmax + odds / offered.count() as f64) / (1.0 + odds)).ln()
        }
    }
}

struct Case {
    arena: Arena,
    rows: Vec<f32>,
    state: Vec<f32>,
}

impl Case {
    fn new(perceptron: Perceptron, random: &mut Random) -> Self {
        let arena = Arena::new(perceptron, BATCH);
        let rows = network_rows(perceptron, ROWS, random);
        let state = random_state(&arena, random);
        Self { arena, rows, state }
    }

    fn weights(&self, state: &[f32]) -> Vec<f64> {
        let views = (0..self.arena.perceptron.weight_shapes().count())
            .map(|layer| self.arena.weights(layer));
        let rows = views.flat_map(|view| (0..view.rows).map(move |row| view.row(row)));
        rows.flat_map(|row| &state[row])
            .map(|&weight| weight.into())
            .collect()
    }

    fn likelihoods(&self, weights: &[f64]) -> Vec<f64> {
        let perceptron = self.arena.perceptron;
        let rows = self.rows.chunks(perceptron.row_width());
        rows.map(|row| row_likelihood(perceptron, weights, row))
            .collect()
    }

    /// Returns the second of two trainees, which differ in their batches.
    fn train(
        &self,
        backend: &Backend,
        steps_before: usize,
        paces: Vec<Pace>,
        ridge: f32,
    ) -> Trained {
        let trainee = |shuffle| Trainee {
            state: self.state.clone(),
            unseen: UNSEEN,
            scored: 0..ROWS,
            shuffle,
        };
        let training = Training {
            config: TrainingConfig {
                perceptron: self.arena.perceptron,
                batch: BATCH,
                steps_before,
                paces,
                ridge,
            },
            trainees: vec![trainee(3), trainee(77)],
        };
        let resident = Resident::new(backend, self.rows.clone()).unwrap();
        resident.run(training).unwrap().remove(1)
    }
}

prop_compose! {
    fn perceptrons()(
        inputs in 1..20usize,
        hidden in prop_oneof![1..20usize, Just(16)],
        layers in 0..4usize,
        has_linear_path: bool,
        activation in prop_oneof![Just(Activation::Rectifier), Just(Activation::Tanh)],
        outputs in 2..10usize,
        head in 0..3usize,
    ) -> Perceptron {
        let likelihood = [Likelihood::Discrete, Likelihood::Offered, Likelihood::Continuous][head];
        let has_linear_path = has_linear_path || layers == 0;
        Perceptron { inputs, hidden, layers, has_linear_path, activation, likelihood: likelihood(outputs) }
    }
}

proptest! {
    #![proptest_config(config(12))]

    #[test]
    fn scores_and_gradients_match_plain_loops(seed: u64, perceptron in perceptrons()) {
        let case = Case::new(perceptron, &mut stream(seed, &[]));
        let weights = case.weights(&case.state);
        // Step 33 does not update the eigenbases, so its first moment is a tenth of the gradient.
        // The batch is all the training rows.
        let trained = case.train(&Backend::default(), 32, vec![Pace::default()], 0.0);
        assert_close(&widened(&trained.scores), &case.likelihoods(&weights), 1e-5);
        let mut gradient = Vec::new();
        for layer in 0..perceptron.weight_shapes().count() {
            let view = case.arena.weights(layer);
            let moment = &trained.state[view.span().len()..];
            let entries = (0..view.rows).flat_map(|row| &moment[view.row(row)]);
            gradient.extend(entries.map(|&entry| 10.0 * f64::from(entry)));
        }
        let mean = |weights: &[f64]| {
            let mut each = case.likelihoods(weights);
            each.drain(UNSEEN);
            each.iter().sum::<f64>() / BATCH as f64
        };
        assert_gradient(&weights, &gradient, mean);
    }
}

#[test]
fn the_longest_side_with_an_eigenbasis_trains_on_every_device() {
    let perceptron = Perceptron {
        inputs: 511,
        hidden: 16,
        layers: 1,
        has_linear_path: false,
        activation: Activation::Rectifier,
        likelihood: Likelihood::Continuous(1),
    };
    let case = Case::new(perceptron, &mut stream(0, &[]));
    for backend in backends() {
        let trained = case.train(&backend, 31, vec![Pace::USUAL], 0.01);
        let wanted = case.likelihoods(&case.weights(&trained.state));
        assert_close(&widened(&trained.scores), &wanted, 1e-5);
    }
}

proptest! {
    // Each shape compiles a shader.
    #![proptest_config(config(4))]

    #[test]
    fn every_device_trains_alike_and_leaves_a_dropped_input_alone(
        seed: u64,
        perceptron in perceptrons(),
    ) {
        let mut case = Case::new(perceptron, &mut stream(seed, &[]));
        let paces = |steps| vec![Pace::USUAL; steps];
        // At first Adam follows each gradient's sign, which rounding can flip.
        case.state = case.train(&Backend::default(), 0, paces(92), 0.01).state;
        case.arena.drop_input(&mut case.state, 0);
        if perceptron.layers > 0 {
            case.arena.disconnect(&mut case.state, 0);
        }
        let before = case.likelihoods(&case.weights(&case.state));
        let wanted = case.train(&Backend::default(), 92, paces(6), 0.01);
        let after = case.likelihoods(&case.weights(&wanted.state));
        assert!(before.iter().zip(&after).any(|(before, after)| (before - after).abs() > 1e-2));
        for backend in backends() {
            let trained = case.train(&backend, 92, paces(6), 0.01);
            let weights = case.weights(&trained.state);
            assert_close(&widened(&trained.scores), &case.likelihoods(&weights), 1e-5);
            assert_close(&weights, &case.weights(&wanted.state), 2e-4);
            let of_input = perceptron.input_layers().flat_map(|layer| case.arena.weights(layer).row(0));
            let last = case.arena.weights(perceptron.layers);
            let of_output = (0..last.rows - 1).map(|row| last.row(row).start);
            let mut frozen = of_input.chain(of_output.filter(|_| perceptron.layers > 0));
            assert!(frozen.all(|at| trained.state[at] == 0.0));
        }
    }
}

/// No side is a whole number of any tiles.
const WIDE: Perceptron = Perceptron {
    inputs: 41,
    hidden: 70,
    layers: 2,
    has_linear_path: true,
    activation: Activation::Rectifier,
    likelihood: Likelihood::Continuous(17),
};

fn assert_trains_as_the_cpu(backend: &Backend, perceptron: Perceptron) {
    let mut case = Case::new(perceptron, &mut stream(0, &[]));
    case.state = case
        .train(&Backend::default(), 0, vec![Pace::USUAL; 94], 0.01)
        .state;
    let [wanted, got] = [&Backend::default(), backend]
        .map(|backend| case.train(backend, 94, vec![Pace::USUAL; 3], 0.01));
    let weights = case.weights(&got.state);
    assert_close(&widened(&got.scores), &case.likelihoods(&weights), 1e-5);
    assert_close(&weights, &case.weights(&wanted.state), 2e-4);
}

fn spreading_everything(takes_matrices: bool) -> Option<(Backend, Arc<Gpu>)> {
    let spreading = Spreading {
        least_saving: 1,
        takes_matrices,
    };
    let (_, gpu) = hardware_with(Rates { spreading, ..FAST })?;
    Some((Backend::on(Some(gpu.clone()), &Monitor::default()), gpu))
}

#[test]
fn a_network_that_is_spread_over_workgroups_trains_alike() {
    let Some((backend, gpu)) = spreading_everything(false) else {
        return;
    };
    let arena = Arena::new(WIDE, BATCH);
    assert!(gpu.training_speedup(&arena, 2) > 1.0 && gpu.training_speedup(&arena, 1000) == 1.0);
    assert_trains_as_the_cpu(&backend, WIDE);
}

#[test]
fn cooperative_matrices_train_alike_or_are_left_out() {
    let Some((backend, gpu)) = spreading_everything(true).filter(|(_, gpu)| has_matrices(gpu))
    else {
        return;
    };
    assert_trains_as_the_cpu(&backend, WIDE);
    assert!(backend.refused_matrices().is_none());
    gpu.inject(
        Fault::Miscompiled("(left_high, right_high,", "(left_high, right_low,"),
        0,
    );
    assert_trains_as_the_cpu(&backend, Perceptron { hidden: 64, ..WIDE });
    assert!(backend.refused_matrices().is_some());
}

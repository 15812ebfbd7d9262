//! Initialises networks, and takes them through rounds of training.

use std::sync::Arc;

use rand::Rng;

use super::rows::{Chunk, Rows, Stratum};
use super::schedule::Schedule;
use crate::Result;
use crate::base::linalg::{Matrix, damped_inverse_factor};
use crate::base::random::{normal, stream};
use crate::compute::{
    Activation, Arena, Assessment, AssessmentJob, MIN_BATCH, Perceptron, Trainee, Training,
    TrainingConfig,
};
use crate::policy::Network;

/// This lets dependent inputs be regressed on.
const RIDGE: f64 = 1e-3;
/// The last layer starts this much smaller, so that the first predictions are cautious.
const LAST_LAYER_SPREAD: f64 = 0.1;

/// One policy: a network for each fold.
#[derive(Clone)]
pub struct Ensemble {
    pub states: Vec<Vec<f32>>,
    /// Ensembles of the same run get the same batches.
    pub run: u64,
}

/// A visitor gets a chunk, and each of its rows' log-likelihood under each ensemble.
pub type Visitor<'v> = &'v mut dyn FnMut(&Chunk, &[Vec<f32>]);

pub struct Trainer<'a> {
    pub rows: Arc<Rows<'a>>,
    pub arena: Arena,
    /// The inverse of the inputs' second moments.
    precision: Arc<Matrix>,
    seed: u64,
    /// For each fold, the linear policy's weights, from which the linear path starts.
    pub linear: Vec<Vec<f32>>,
    /// The outputs that are left to that path.
    pub disconnected: Vec<usize>,
}

impl<'a> Trainer<'a> {
    pub fn new(rows: Rows<'a>, seed: u64) -> Self {
        Self {
            arena: Arena::new(rows.perceptron, MIN_BATCH),
            precision: Arc::new(inverse(&rows.second_moments, RIDGE)),
            rows: Arc::new(rows),
            seed,
            linear: Vec::new(),
            disconnected: Vec::new(),
        }
    }

    /// Returns a trainer for networks with so many hidden layers, and a linear path.
    pub fn with_linear_path(&self, layers: usize) -> Self {
        let shape = Perceptron {
            layers,
            has_linear_path: true,
            ..self.arena.perceptron
        };
        Self {
            arena: Arena::new(shape, MIN_BATCH),
            precision: self.precision.clone(),
            rows: self.rows.clone(),
            seed: self.seed,
            linear: Vec::new(),
            disconnected: Vec::new(),
        }
    }

    /// The paper's network has no lasso and a constant noise, and is the best of several starts.
    pub fn is_papers(&self) -> bool {
        self.arena.perceptron.activation == Activation::Tanh
    }

    fn schedule(&self) -> Schedule {
        let rows = &self.rows;
        let unseen = usize::from(rows.is_cross_fitted()) * rows.len() / rows.folds.len();
        Schedule::new(
            self.arena.perceptron,
            self.is_papers(),
            rows.len(),
            rows.len() - unseen,
        )
    }

    /// Initialises networks for the first few folds. Each number of a `start` gives other weights.
    pub fn untrained(&self, folds: usize, dropped: &[usize], start: u64) -> Ensemble {
        let Perceptron { layers, .. } = self.arena.perceptron;
        let depth = self.arena.perceptron.depth();
        let mut lassos = self.rows.inputs.lassos();
        // Between two events, Adam would follow the lasso all the way to zero.
        for input in self
            .rows
            .rare_inputs()
            .filter(|_| self.arena.perceptron.has_linear_path)
        {
            lassos[input] = 0.0;
        }
        let spread = |layer: usize| {
            let factor = match layer {
                _ if layer == depth => 0.0,
                _ if layer == layers => LAST_LAYER_SPREAD,
                _ => 1.0,
            };
            factor / (self.arena.weights(layer).rows as f64).sqrt()
        };
        let of_fold = |fold: usize| {
            let mut random = stream(self.seed.wrapping_add(start), &[1, fold as u64]);
            let weight = |layer: usize| (spread(layer) * normal(&mut random)) as f32;
            let mut state = self.arena.start(&lassos, weight);
            if let Some(linear) = self.linear.get(fold) {
                state[self.arena.weights(depth).span()].copy_from_slice(linear);
                self.transfer_weights(&mut state, depth, dropped);
            }
            for &input in dropped {
                self.arena.drop_input(&mut state, input);
            }
            for &output in &self.disconnected {
                self.arena.disconnect(&mut state, output);
            }
            state
        };
        Ensemble {
            states: (0..folds).map(of_fold).collect(),
            run: 0,
        }
    }

    /// Returns an ensemble that reads, in place of some inputs, their linear prediction from the
    /// others.
    pub fn without(&self, parent: &Ensemble, dropped: &[usize]) -> Ensemble {
        let mut child = parent.clone();
        for state in &mut child.states {
            for layer in self.arena.perceptron.input_layers() {
                self.transfer_weights(state, layer, dropped);
            }
            for &input in dropped {
                self.arena.drop_input(state, input);
            }
        }
        child
    }

    /// This is the squared distance by which [`Self::without`] moves the layers that read some
    /// inputs, as in Optimal Brain Surgeon.
    pub fn saliency(&self, ensemble: &Ensemble, inputs: &[usize]) -> f64 {
        let of_input = |&input: &usize| {
            let layers = self.arena.perceptron.input_layers();
            let places =
                Vec::from_iter(layers.flat_map(|layer| self.arena.weights(layer).row(input)));
            let weights = ensemble
                .states
                .iter()
                .flat_map(|state| places.iter().map(|&at| state[at]));
            weights.map(|weight| f64::from(weight).powi(2)).sum::<f64>()
                / self.precision[(input, input)]
        };
        inputs.iter().map(of_input).sum()
    }

    /// Moves the dropped inputs' weights onto the others. With precision P, the prediction of the
    /// inputs D is −(P_DD)⁻¹·P_DK times the others.
    fn transfer_weights(&self, state: &mut [f32], layer: usize, dropped: &[usize]) {
        let across = self.precision.select_columns(dropped);
        let grid = self.arena.weights(layer);
        let weight = |at: usize, unit: usize| state[grid.row(dropped[at])][unit].into();
        let weights = Matrix::from_fn(dropped.len(), grid.columns, weight);
        let Some(within) = across.select_rows(dropped).cholesky() else {
            return;
        };
        for (input, passed) in (&across * within.solve(&weights)).row_iter().enumerate() {
            for (weight, &passed) in state[grid.row(input)].iter_mut().zip(&passed) {
                *weight -= passed as f32;
            }
        }
    }

    /// Copies a trained state into a network that needs no log.
    pub fn network(&self, state: &[f32]) -> Network {
        let shape = self.arena.perceptron;
        let layer = |layer: usize| {
            let grid = self.arena.weights(layer);
            (0..grid.rows)
                .map(|row| state[grid.row(row)].to_vec())
                .collect()
        };
        Network {
            inputs: self.rows.inputs.sources.clone(),
            rotations: self.rows.inputs.rotations(),
            layers: (0..shape.depth()).map(layer).collect(),
            linear_path: shape.has_linear_path.then(|| layer(shape.depth())),
        }
    }

    /// The ridge penalty that an ensemble's networks pay, in nats per step.
    pub fn penalty(&self, ensemble: &Ensemble) -> f64 {
        let layers = 0..self.arena.perceptron.weight_shapes().count();
        let weights = layers.flat_map(|layer| {
            let span = self.arena.weights(layer).span();
            ensemble
                .states
                .iter()
                .flat_map(move |state| &state[span.clone()])
        });
        let squares: f64 = weights.map(|&weight| f64::from(weight).powi(2)).sum();
        0.5 * self.schedule().ridge() * squares / ensemble.states.len() as f64
    }

    /// Sums over the first chunk, for each fold and each part of the action.
    pub fn assess(&self, ensemble: &Ensemble) -> Result<Vec<Vec<Assessment>>> {
        let chunk = self.rows.chunk(0)?;
        let of_fold = |(fold, state): (usize, &Vec<f32>)| {
            chunk.resident.run(AssessmentJob {
                perceptron: self.arena.perceptron,
                state: state.clone(),
                rows: chunk.rows_of(self.rows.folds.clusters_of(fold)),
            })
        };
        ensemble.states.iter().enumerate().map(of_fold).collect()
    }

    /// Trains through a round, or only scores if there is none. It returns each cluster's
    /// log-likelihood under each ensemble, on that one's stratum.
    pub fn sums(
        &self,
        ensembles: &mut [Ensemble],
        round: Option<usize>,
        what: &str,
        strata: &[Stratum],
    ) -> Result<Vec<Vec<f64>>> {
        let mut all = vec![vec![0.0; self.rows.folds.clusters()]; ensembles.len()];
        let mut add = |chunk: &Chunk, scores: &[Vec<f32>]| {
            for ((sums, scores), &stratum) in all.iter_mut().zip(scores).zip(strata) {
                // A lone network has scores for its own fold alone.
                chunk.add(sums, stratum, |row| {
                    scores.get(row).map_or(0.0, |&score| score.into())
                });
            }
        };
        match round {
            Some(round) => self.train(ensembles, round, what, Some(&mut add))?,
            None => self.score(ensembles, what, &mut add)?,
        }
        Ok(all)
    }

    /// Takes some ensembles through a round, and then shows any `visitor` their scores.
    pub fn train(
        &self,
        ensembles: &mut [Ensemble],
        round: usize,
        what: &str,
        visitor: Option<Visitor>,
    ) -> Result<()> {
        let stage = format!("training {what}, round {}, step", round + 1);
        self.take(ensembles, self.schedule().config(round), &stage, visitor)
    }

    pub fn score(&self, ensembles: &mut [Ensemble], what: &str, visitor: Visitor) -> Result<()> {
        let config = self.schedule().config(0).part(0..0);
        self.take(
            ensembles,
            config,
            &format!("scoring {what}, batch"),
            Some(visitor),
        )
    }

    /// Each chunk gets an equal part of the course. The last is scored while it is still resident.
    fn take(
        &self,
        ensembles: &mut [Ensemble],
        config: TrainingConfig,
        stage: &str,
        mut visitor: Option<Visitor>,
    ) -> Result<()> {
        let (chunks, steps) = (self.rows.chunks(), config.paces.len());
        let networks: usize = ensembles.iter().map(|ensemble| ensemble.states.len()).sum();
        let scored = usize::from(visitor.is_some()) * self.rows.len() / self.rows.folds.len();
        let total = networks * (steps + scored.div_ceil(config.batch));
        if total == 0 {
            return Ok(());
        }
        self.rows
            .data
            .executor
            .monitor()
            .begin(stage, Some(total as u64));
        let part = |at: usize| at * steps / chunks..(at + 1) * steps / chunks;
        let learning = (0..chunks).map(|at| (at, part(at), at + 1 == chunks));
        for (chunk, steps, is_final) in learning.chain((0..chunks - 1).map(|at| (at, 0..0, true))) {
            let visitor = visitor.as_mut().filter(|_| is_final);
            if steps.is_empty() && visitor.is_none() {
                continue;
            }
            let chunk = self.rows.chunk(chunk)?;
            let scores = self.run(&chunk, ensembles, config.part(steps), visitor.is_some())?;
            visitor.into_iter().for_each(|visit| visit(&chunk, &scores));
        }
        Ok(())
    }

    fn run(
        &self,
        chunk: &Chunk,
        ensembles: &mut [Ensemble],
        config: TrainingConfig,
        scores: bool,
    ) -> Result<Vec<Vec<f32>>> {
        let folds = &self.rows.folds;
        let fold_rows = |fold: usize, is_wanted: bool| match is_wanted {
            true => chunk.rows_of(folds.clusters_of(fold)),
            false => 0..0,
        };
        let unseen = |fold: usize| fold_rows(fold, self.rows.is_cross_fitted());
        // Gaps may leave a chunk with nothing for some network to train on.
        if (0..folds.len()).any(|fold| unseen(fold).len() == chunk.len())
            && !config.paces.is_empty()
        {
            return self.run(chunk, ensembles, config.part(0..0), scores);
        }
        if chunk.len() == 0 {
            return Ok(vec![Vec::new(); ensembles.len()]);
        }
        let sizes = Vec::from_iter(ensembles.iter().map(|ensemble| ensemble.states.len()));
        let mut trainees = Vec::new();
        for Ensemble { states, run } in ensembles.iter_mut() {
            trainees.extend(states.drain(..).enumerate().map(|(fold, state)| Trainee {
                state,
                unseen: if config.paces.is_empty() {
                    0..0
                } else {
                    unseen(fold)
                },
                scored: fold_rows(fold, scores),
                shuffle: stream(self.seed, &[2, *run, fold as u64]).next_u64(),
            }));
        }
        let mut trained = chunk
            .resident
            .run(Training { config, trainees })?
            .into_iter();
        let of_ensemble = |(ensemble, size): (&mut Ensemble, usize)| {
            let mut scores = Vec::new();
            for network in trained.by_ref().take(size) {
                ensemble.states.push(network.state);
                scores.extend(network.scores);
            }
            scores
        };
        Ok(ensembles.iter_mut().zip(sizes).map(of_ensemble).collect())
    }
}

fn inverse(matrix: &Matrix, ridge: f64) -> Matrix {
    match damped_inverse_factor(matrix, ridge) {
        Some(factor) => factor.transpose() * factor,
        None => Matrix::identity(matrix.nrows(), matrix.ncols()),
    }
}

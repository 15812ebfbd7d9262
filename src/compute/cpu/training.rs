//! Interprets the operations of training. A network trains on one core, so its result does not
//! depend on how many there are. Its twin is shaders/training.wgsl.

use super::lanes::{Aligned, Buffer};
use super::product::{Size, Strided, product};
use super::{heads, layers, optimiser};
use crate::base::ranges::ranges;
use crate::compute::training::{
    Arena, Assessment, Likelihood, MatrixView, Operation, Pace, Program, Programs, Trained,
    Trainee, TrainingConfig,
};
use crate::{Monitor, Result};

/// Trains one network, and then scores its rows.
pub fn train(
    config: &TrainingConfig,
    trainee: &Trainee,
    rows: &[f32],
    monitor: &Monitor,
) -> Result<Trained> {
    let arena = config.arena();
    let programs = Programs::new(&arena);
    let mut interpreter = Interpreter::new(&arena, &trainee.state, rows);
    interpreter.ridge = config.ridge;
    let draws = config.draws(trainee, rows.len() / config.perceptron.row_width());
    let unseen = &trainee.unseen;
    let mut drawn = draws.start;
    for (program, pace) in config.steps() {
        monitor.check()?;
        for row in &mut interpreter.batch {
            *row = drawn
                + if drawn < unseen.start {
                    0
                } else {
                    unseen.len()
                };
            drawn = (drawn + draws.stride) % draws.rows;
        }
        interpreter.pace = pace;
        interpreter.run(programs.get(program));
        monitor.advance(1);
    }
    let mut scores = Vec::with_capacity(trainee.scored.len());
    for batch in ranges(trainee.scored.len(), arena.batch) {
        monitor.check()?;
        interpreter.choose_rows(trainee.scored.start + batch.start, batch.len());
        interpreter.run(programs.get(Program::Scoring));
        scores.extend(&interpreter.scores[..batch.len()]);
        monitor.advance(1);
    }
    Ok(Trained {
        state: interpreter.memory[..arena.state_size].to_vec(),
        scores,
    })
}

/// Measures how well a network predicts each part of the action, summed over `rows`.
pub fn assess(arena: &Arena, state: &[f32], rows: &[f32]) -> Vec<Assessment> {
    let programs = Programs::new(arena);
    let scoring = programs.get(Program::Scoring);
    let mut interpreter = Interpreter::new(arena, state, rows);
    let likelihood = arena.perceptron.likelihood;
    let mut all = vec![Assessment::default(); likelihood.parts()];
    for batch in ranges(rows.len() / arena.perceptron.row_width(), arena.batch) {
        interpreter.choose_rows(batch.start, batch.len());
        // The last operation would score all the parts together.
        interpreter.run(&scoring[..scoring.len() - 1]);
        interpreter.copy_to_columns();
        let (outputs, targets) = interpreter
            .columns
            .split_at_mut(arena.outputs.columns * arena.batch);
        let [output_size, target_size] =
            [outputs.len(), targets.len()].map(|size| size / all.len());
        let parts = outputs
            .chunks_mut(output_size)
            .zip(targets.chunks(target_size));
        for (assessment, (outputs, targets)) in all.iter_mut().zip(parts) {
            let scales = outputs[arena.batch..][..batch.len()].iter();
            assessment.scale += scales
                .map(|&output| heads::logistic_scale(output.into()))
                .sum::<f64>();
            head(likelihood, outputs, targets, &mut interpreter.scores);
            let scores = interpreter.scores[..batch.len()].iter();
            assessment.log_likelihood += scores.copied().map(f64::from).sum::<f64>();
        }
    }
    all
}

fn head(likelihood: Likelihood, outputs: &mut [f32], targets: &[f32], scores: &mut [f32]) {
    match likelihood {
        Likelihood::Discrete(_) | Likelihood::Offered(_) => {
            heads::discrete(outputs, targets, scores)
        }
        Likelihood::Continuous(_) => heads::continuous(outputs, targets, scores),
    }
}

struct Interpreter<'a> {
    arena: &'a Arena,
    rows: &'a [f32],
    memory: Aligned<f32>,
    /// The rows to gather next, and the ℓ of those gathered last.
    batch: Vec<usize>,
    scores: Vec<f32>,
    /// The outputs and the targets as columns, since the heads run across rows.
    columns: Aligned<f32>,
    pace: Pace,
    ridge: f32,
}

impl<'a> Interpreter<'a> {
    fn new(arena: &'a Arena, state: &[f32], rows: &'a [f32]) -> Self {
        let mut memory = Aligned::zeros(arena.size);
        memory[..arena.state_size].copy_from_slice(state);
        let columns = arena.perceptron.outputs() + arena.perceptron.targets();
        Self {
            arena,
            rows,
            memory,
            batch: vec![0; arena.batch],
            scores: vec![0.0; arena.batch],
            columns: Aligned::zeros(columns * arena.batch),
            pace: Pace::default(),
            ridge: 0.0,
        }
    }

    /// A short batch repeats its last row.
    fn choose_rows(&mut self, first: usize, count: usize) {
        for (place, row) in self.batch.iter_mut().zip(0..) {
            *place = first + row.min(count - 1);
        }
    }

    fn run(&mut self, operations: &[Operation]) {
        for &operation in operations {
            self.apply(operation);
        }
    }

    fn parts<const N: usize>(&mut self, views: [MatrixView; N]) -> [&mut [f32]; N] {
        let parts = self.memory.get_disjoint_mut(views.map(MatrixView::span));
        parts.expect("an operation's matrices lie apart")
    }

    fn apply(&mut self, operation: Operation) {
        let Self { pace, ridge, .. } = *self;
        let penalties = self.arena.penalties;
        match operation {
            Operation::Gather { .. } => self.gather(),
            Operation::Product {
                left,
                right,
                out,
                transposed,
                adding,
            } => self.product([left, right, out], transposed, adding),
            Operation::Transpose { from, to } => {
                layers::transpose(self.parts([from, to]), from, to)
            }
            Operation::Activate { values, slopes } => {
                let activation = self.arena.perceptron.activation;
                layers::activate(activation, self.parts([values, slopes]), values, slopes);
            }
            Operation::Chain { deltas, slopes } => layers::chain(self.parts([deltas, slopes])),
            Operation::Score { .. } => self.score(),
            Operation::Ridge { gradient, weights } => {
                optimiser::ridge(self.parts([gradient, weights]), ridge);
            }
            Operation::Lasso {
                gradient,
                weights,
                deltas,
            } => {
                let parts = self.parts([gradient, weights, deltas, penalties]);
                optimiser::lasso(parts, weights.step, pace.lasso);
            }
            Operation::Adam {
                gradient,
                first,
                second,
            } => optimiser::adam(self.parts([gradient, first, second])),
            Operation::UpdateWeights {
                weights,
                direction,
                is_first,
            } => {
                let [values, direction, penalties] = self.parts([weights, direction, penalties]);
                let penalties = is_first.then_some(&*penalties);
                optimiser::advance([values, direction], weights.step, penalties, pace.rate);
            }
            Operation::UpdateBasis {
                axes,
                scatter,
                product,
            } => optimiser::update_basis(self.parts([axes, scatter, product]), axes.step),
        }
    }

    fn gather(&mut self) {
        let view = self.arena.inputs[0];
        let width = self.arena.perceptron.row_width();
        let places = self.memory[view.span()].chunks_exact_mut(view.step);
        for (place, row) in places.zip(&self.batch) {
            place[..width].copy_from_slice(&self.rows[row * width..][..width]);
        }
    }

    fn product(&mut self, [left, right, out]: [MatrixView; 3], transposed: bool, adding: bool) {
        let (before, rest) = self.memory.split_at_mut(out.at);
        let (result, after) = rest.split_at_mut(out.span().len());
        // The two factors may be one matrix.
        let read = |view: MatrixView| match view.at.checked_sub(out.span().end) {
            Some(at) => &after[at..],
            None => &before[view.at..],
        };
        let factor = if transposed {
            Strided::transposed(read(left), left.step)
        } else {
            Strided::rows(read(left), left.step)
        };
        let size = Size {
            rows: out.rows,
            columns: out.padded_columns(),
            depth: right.rows,
            right_step: right.step,
            step: out.step,
            accumulate: adding,
        };
        product(factor, read(right), result, size);
    }

    fn copy_to_columns(&mut self) {
        let (batch, view) = (self.arena.inputs[0], self.arena.outputs);
        let (outputs, targets) = self.columns.split_at_mut(view.columns * view.rows);
        let actions = &self.memory[batch.at + batch.columns..];
        layers::copy_columns(actions, batch.step, targets, view.rows, view.rows);
        layers::copy_columns(
            &self.memory[view.span()],
            view.step,
            outputs,
            view.rows,
            view.rows,
        );
    }

    fn score(&mut self) {
        self.copy_to_columns();
        let view = self.arena.outputs;
        let (outputs, targets) = self.columns.split_at_mut(view.columns * view.rows);
        head(
            self.arena.perceptron.likelihood,
            outputs,
            targets,
            &mut self.scores,
        );
        let by_row = &mut self.memory[view.span()];
        layers::copy_columns(outputs, view.rows, by_row, view.step, view.columns);
    }
}

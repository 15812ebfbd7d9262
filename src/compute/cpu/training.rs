//! Interprets the operations of training. A network trains on one core, so its result does not
//! depend on how many there are. Its twin is shaders/training.wgsl.

use super::aligned::Aligned;
use super::product::{Size, Strided, product};
use super::{heads, layers, optimiser};
use crate::base::ranges::ranges;
use crate::compute::training::{
    Arena, Assessment, Course, Grid, Likelihood, Operation, Pace, Program, Programs, Trained,
    Trainee,
};
use crate::{Monitor, Result};

/// Takes one network through a course.
pub fn train(
    course: &Course,
    trainee: &Trainee,
    rows: &[f32],
    monitor: &Monitor,
) -> Result<Trained> {
    let arena = course.arena();
    let programs = Programs::new(&arena);
    let mut machine = Machine::new(&arena, &trainee.state, rows);
    machine.ridge = course.ridge;
    let draws = course.draws(trainee, rows.len() / course.perceptron.row_width());
    let unseen = &trainee.unseen;
    let mut drawn = draws.start;
    for (program, pace) in course.steps() {
        monitor.check()?;
        for row in &mut machine.batch {
            *row = drawn
                + if drawn < unseen.start {
                    0
                } else {
                    unseen.len()
                };
            drawn = (drawn + draws.stride) % draws.rows;
        }
        machine.pace = pace;
        machine.run(programs.get(program));
        monitor.advance(1);
    }
    let mut scores = Vec::with_capacity(trainee.scored.len());
    for batch in ranges(trainee.scored.len(), arena.batch) {
        monitor.check()?;
        machine.choose_rows(trainee.scored.start + batch.start, batch.len());
        machine.run(programs.get(Program::Scoring));
        scores.extend(&machine.scores[..batch.len()]);
        monitor.advance(1);
    }
    Ok(Trained {
        state: machine.memory[..arena.state_size].to_vec(),
        scores,
    })
}

/// How well a network predicts each part of the action, summed over `rows`.
pub fn assess(arena: &Arena, state: &[f32], rows: &[f32]) -> Vec<Assessment> {
    let programs = Programs::new(arena);
    let scoring = programs.get(Program::Scoring);
    let mut machine = Machine::new(arena, state, rows);
    let likelihood = arena.perceptron.likelihood;
    let mut all = vec![Assessment::default(); likelihood.parts()];
    for batch in ranges(rows.len() / arena.perceptron.row_width(), arena.batch) {
        machine.choose_rows(batch.start, batch.len());
        // The last operation would score all the parts together.
        machine.run(&scoring[..scoring.len() - 1]);
        machine.copy_to_columns();
        let (outputs, targets) = machine
            .columns
            .split_at_mut(arena.outputs.columns * arena.batch);
        let [output_size, target_size] = [outputs.len(), targets.len()].map(|own| own / all.len());
        let parts = outputs
            .chunks_mut(output_size)
            .zip(targets.chunks(target_size));
        for (own, (outputs, targets)) in all.iter_mut().zip(parts) {
            let scales = outputs[arena.batch..][..batch.len()].iter();
            own.scale += scales
                .map(|&own| heads::logistic_scale(own.into()))
                .sum::<f64>();
            head(likelihood, outputs, targets, &mut machine.scores);
            let scores = machine.scores[..batch.len()].iter();
            own.log_likelihood += scores.copied().map(f64::from).sum::<f64>();
        }
    }
    all
}

fn head(likelihood: Likelihood, outputs: &mut [f32], targets: &[f32], scores: &mut [f32]) {
    match likelihood {
        Likelihood::Choices(_) | Likelihood::Offered(_) => heads::choices(outputs, targets, scores),
        Likelihood::Continuous(_) => heads::amounts(outputs, targets, scores),
    }
}

struct Machine<'a> {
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

impl<'a> Machine<'a> {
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

    fn parts<const N: usize>(&mut self, grids: [Grid; N]) -> [&mut [f32]; N] {
        let parts = self.memory.get_disjoint_mut(grids.map(Grid::span));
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
            Operation::Move {
                weights,
                direction,
                is_first,
            } => {
                let [own, direction, penalties] = self.parts([weights, direction, penalties]);
                let penalties = is_first.then_some(&*penalties);
                optimiser::advance([own, direction], weights.step, penalties, pace.rate);
            }
            Operation::Turn {
                axes,
                scatter,
                product,
            } => optimiser::turn(self.parts([axes, scatter, product]), axes.step),
        }
    }

    fn gather(&mut self) {
        let grid = self.arena.inputs[0];
        let width = self.arena.perceptron.row_width();
        let places = self.memory[grid.span()].chunks_exact_mut(grid.step);
        for (place, row) in places.zip(&self.batch) {
            place[..width].copy_from_slice(&self.rows[row * width..][..width]);
        }
    }

    fn product(&mut self, [left, right, out]: [Grid; 3], transposed: bool, adding: bool) {
        let (before, rest) = self.memory.split_at_mut(out.at);
        let (own, after) = rest.split_at_mut(out.span().len());
        // The two factors may be one matrix.
        let read = |grid: Grid| match grid.at.checked_sub(out.span().end) {
            Some(at) => &after[at..],
            None => &before[grid.at..],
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
        product(factor, read(right), own, size);
    }

    fn copy_to_columns(&mut self) {
        let (batch, grid) = (self.arena.inputs[0], self.arena.outputs);
        let (outputs, targets) = self.columns.split_at_mut(grid.columns * grid.rows);
        let actions = &self.memory[batch.at + batch.columns..];
        layers::copy_columns(actions, batch.step, targets, grid.rows, grid.rows);
        layers::copy_columns(
            &self.memory[grid.span()],
            grid.step,
            outputs,
            grid.rows,
            grid.rows,
        );
    }

    fn score(&mut self) {
        self.copy_to_columns();
        let grid = self.arena.outputs;
        let (outputs, targets) = self.columns.split_at_mut(grid.columns * grid.rows);
        head(
            self.arena.perceptron.likelihood,
            outputs,
            targets,
            &mut self.scores,
        );
        let by_row = &mut self.memory[grid.span()];
        layers::copy_columns(outputs, grid.rows, by_row, grid.step, grid.columns);
    }
}

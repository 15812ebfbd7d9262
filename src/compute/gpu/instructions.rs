//! Encodes the operations of training for shaders/training.wgsl, and estimates their cost.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::base::ranges::ranges;
use crate::compute::training::{Activation, Arena, MatrixView, Operation};

/// Entries in a `vec4f`.
const VECTOR: usize = 4;
/// A thread computes this many rows of a product, and its loops then take `TILE_OVERHEAD`
/// iterations to finish and store them.
const TILE_ROWS: usize = 8;
const TILE_OVERHEAD: usize = 20;
/// lavapipe passes once through every loop of the shader for each instruction, whichever it is.
const OVERHEAD: usize = 64;
/// With this many axes to an instruction, the longest side stays within lavapipe's limit on loops.
const AXES_AT_ONCE: usize = 32;

/// These match the shader's constants of the same names.
#[derive(Clone, Copy)]
enum Code {
    Gather,
    Product,
    Transpose,
    Activate,
    Chain,
    Score,
    Ridge,
    Lasso,
    Adam,
    UpdateWeights,
    UpdateBasis,
}

/// Its twin is in shaders/arena.wgsl.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Instruction {
    code: u32,
    switches: [u32; 2],
    views: [[u32; 4]; 3],
}

/// Returns an operation's instructions, each with its cost in loop iterations. An update of an
/// eigenbasis takes one instruction for each run of its axes.
pub fn instructions(
    arena: &Arena,
    operation: Operation,
    threads: usize,
) -> Vec<(Instruction, usize)> {
    let whole = encode(arena, operation);
    let cost = OVERHEAD + iterations(arena, operation, threads);
    let Operation::UpdateBasis { axes, .. } = operation else {
        return vec![(whole, cost)];
    };
    let part = |run: Range<usize>| {
        let switches = [run.start, run.end].map(|axis| axis as u32);
        (Instruction { switches, ..whole }, cost)
    };
    ranges(axes.rows, AXES_AT_ONCE).map(part).collect()
}

fn instruction(code: Code, switches: &[bool], views: &[MatrixView]) -> Instruction {
    let mut instruction = Instruction::zeroed();
    instruction.code = code as u32;
    for (place, &switch) in instruction.switches.iter_mut().zip(switches) {
        *place = switch.into();
    }
    for (place, view) in instruction.views.iter_mut().zip(views) {
        *place = [view.at, view.rows, view.columns, view.step].map(|size| size as u32);
    }
    instruction
}

fn encode(arena: &Arena, operation: Operation) -> Instruction {
    let batch = arena.inputs[0];
    match operation {
        Operation::Gather { training } => instruction(Code::Gather, &[training], &[batch]),
        Operation::Product {
            left,
            right,
            out,
            transposed,
            adding,
        } => instruction(Code::Product, &[transposed, adding], &[left, right, out]),
        Operation::Transpose { from, to } => instruction(Code::Transpose, &[], &[from, to]),
        Operation::Activate { values, slopes } => instruction(
            Code::Activate,
            &[arena.perceptron.activation == Activation::Tanh],
            &[values, slopes],
        ),
        Operation::Chain { deltas, slopes } => instruction(Code::Chain, &[], &[deltas, slopes]),
        Operation::Score { training } => {
            instruction(Code::Score, &[training], &[arena.outputs, batch])
        }
        Operation::Ridge { gradient, weights } => {
            instruction(Code::Ridge, &[], &[gradient, weights])
        }
        Operation::Lasso {
            gradient,
            weights,
            deltas,
        } => instruction(Code::Lasso, &[], &[gradient, weights, deltas]),
        Operation::Adam {
            gradient,
            first,
            second,
        } => instruction(Code::Adam, &[], &[gradient, first, second]),
        Operation::UpdateWeights {
            weights,
            direction,
            is_first,
        } => instruction(Code::UpdateWeights, &[is_first], &[weights, direction]),
        Operation::UpdateBasis {
            axes,
            scatter,
            product,
        } => instruction(Code::UpdateBasis, &[], &[axes, scatter, product]),
    }
}

/// Returns the number of items that an operation's threads share, and the iterations within each.
/// It is `None` if the threads synchronise, and so must be one workgroup.
pub fn independent_items(arena: &Arena, operation: Operation) -> Option<(usize, usize)> {
    let vectors = |view: MatrixView| Some((view.span().len() / VECTOR, 0));
    match operation {
        Operation::Gather { .. } => vectors(arena.inputs[0]),
        Operation::Product { right, out, .. } => {
            let tiles = out.rows.div_ceil(TILE_ROWS) * out.padded_columns() / VECTOR;
            Some((tiles, right.rows / VECTOR + TILE_OVERHEAD))
        }
        Operation::Transpose { to: view, .. }
        | Operation::Activate { values: view, .. }
        | Operation::Chain { deltas: view, .. }
        | Operation::Ridge { weights: view, .. }
        | Operation::Adam { gradient: view, .. }
        | Operation::UpdateWeights { weights: view, .. } => vectors(view),
        Operation::Score { .. } | Operation::Lasso { .. } | Operation::UpdateBasis { .. } => None,
    }
}

/// An upper bound on one thread's loop iterations in one instruction. Leaving a loop counts as one.
pub fn iterations(arena: &Arena, operation: Operation, threads: usize) -> usize {
    let shared = |items: usize, each: usize| (items.div_ceil(threads) + 1) * (each + 2);
    let by_vector = |view: MatrixView| shared(view.span().len() / VECTOR, 0);
    let along_row = |view: MatrixView| view.step / VECTOR + 1;
    match operation {
        Operation::Score { .. } => shared(arena.batch, 4 * (arena.outputs.columns + 2)),
        Operation::Lasso { weights, .. } => {
            arena.batch
                + shared(arena.batch, along_row(weights))
                + shared(weights.rows, 2 * along_row(weights))
        }
        Operation::UpdateBasis { axes, .. } => {
            let sweep = 2 + shared(axes.rows, 2 * along_row(axes));
            axes.rows + by_vector(axes) + (axes.rows.min(AXES_AT_ONCE) + 1) * sweep
        }
        _ => independent_items(arena, operation).map_or(0, |(items, each)| shared(items, each)),
    }
}

#[cfg(test)]
mod tests {
    use super::super::twins::{assert_twins, training};
    use super::*;

    #[test]
    fn the_shader_lays_out_instructions_as_rust_does() {
        assert_twins!(training(true), Instruction: code, switches, views);
    }
}

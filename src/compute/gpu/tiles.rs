//! Divides the likelihood kernels' work into tiles. Each size must match the shader that it names.

use std::f64::consts::LOG2_E;
use std::ops::Range;

use crate::compute::{Layout, triangle};

/// See shaders/rows.wgsl.
const TILE_SERIES: usize = 8;
const MAX_BLOCK_PAIRS: usize = 7;
/// See shaders/forward.wgsl.
const WEIGHT_RUN: usize = 8;
/// See shaders/gradient.wgsl.
const MAX_SLICE_COLUMNS: usize = 9;
/// See shaders/information.wgsl.
const SIDE: usize = 4;
/// See shaders/narrow.wgsl. Compilers would not unroll a longer loop over its columns.
const MAX_NARROW_SUMS: usize = 112;
const MAX_NARROW_WIDTH: usize = 32;
const MAX_NARROW_OUTPUTS: usize = 8;
/// Entries in a `vec4f`.
const VECTOR: usize = 4;
pub const NARROW_GROUP: usize = 64;
/// The narrow kernel pads its members to whole workgroups, which may add this share.
const MAX_PADDING: f64 = 0.5;

/// A series is one output of one member. This says where each lies among the tiles.
#[derive(Clone, Copy)]
pub struct Series {
    layout: Layout,
    /// This includes any padding.
    pub members: usize,
    pub tiles: usize,
    /// Whether each tile is one member, for the narrow kernel.
    pub is_narrow: bool,
}

impl Series {
    pub fn new(layout: Layout, members: usize) -> Self {
        Self {
            layout,
            members,
            tiles: (members * layout.outputs).div_ceil(TILE_SERIES),
            is_narrow: false,
        }
    }

    /// Returns `None` unless the narrow kernel suits this many members.
    pub fn narrow(layout: Layout, members: usize) -> Option<Self> {
        let padded = members.next_multiple_of(NARROW_GROUP);
        let is_full = (padded - members) as f64 <= MAX_PADDING * members as f64;
        let is_narrow = layout.width <= MAX_NARROW_WIDTH
            && layout.outputs <= MAX_NARROW_OUTPUTS
            && layout.parameters() <= MAX_NARROW_SUMS
            && layout.shared == 0;
        (is_full && is_narrow).then_some(Self {
            layout,
            members: padded,
            tiles: padded,
            is_narrow: true,
        })
    }

    /// Counts the series, including any padding.
    pub fn count(&self) -> usize {
        if self.is_narrow {
            self.members * self.layout.outputs
        } else {
            self.tiles * TILE_SERIES
        }
    }

    pub fn index(&self, member: usize, output: usize) -> usize {
        output * self.members + member
    }

    /// Arranges the members' weights as shaders/forward.wgsl or narrow.wgsl reads them.
    pub fn arrange(&self, weights: &[f64]) -> Vec<f32> {
        if self.is_narrow {
            return self.arrange_narrow(weights);
        }
        let Layout { width, outputs, .. } = self.layout;
        let column_step = WEIGHT_RUN * TILE_SERIES;
        let mut arranged = vec![0.0; self.tiles.div_ceil(WEIGHT_RUN) * width.max(1) * column_step];
        let members = weights.chunks_exact(self.layout.parameters());
        let by_output =
            members.flat_map(|member| member[..width * outputs].chunks_exact(width.max(1)));
        for (series, weights) in by_output.enumerate() {
            let index = self.index(series / outputs, series % outputs);
            let tile = index % self.tiles;
            let run_start = tile / WEIGHT_RUN * width * column_step;
            let start = run_start + tile % WEIGHT_RUN * TILE_SERIES + index / self.tiles;
            let cells = arranged[start..].iter_mut().step_by(column_step);
            for (cell, &weight) in cells.zip(weights) {
                *cell = weight as f32;
            }
        }
        arranged
    }

    fn arrange_narrow(&self, weights: &[f64]) -> Vec<f32> {
        let Layout { width, outputs, .. } = self.layout;
        let vectors = self.layout.parameters().div_ceil(VECTOR);
        let mut arranged = vec![0.0; self.members * vectors * VECTOR];
        for (member, weights) in weights.chunks_exact(width * outputs).enumerate() {
            for (index, weight) in weights.iter().enumerate() {
                let place = index % width * outputs + index / width;
                let line = member / NARROW_GROUP * vectors + place / VECTOR;
                let vector = line * NARROW_GROUP + member % NARROW_GROUP;
                arranged[vector * VECTOR + place % VECTOR] = (weight * LOG2_E) as f32;
            }
        }
        arranged
    }

    /// Arranges the members' shared weights as shaders/shared_scores.wgsl reads them.
    pub fn arrange_shared(&self, weights: &[f64]) -> Vec<f32> {
        let parameters = self.layout.parameters();
        let across = |weight: usize| weights[weight..].iter().step_by(parameters);
        let shared = (self.layout.per_output_weights()..parameters).flat_map(across);
        shared.map(|&weight| weight as f32).collect()
    }

    /// Counts the gradient kernel's threads for one chunk of rows.
    pub fn gradient_threads(&self) -> usize {
        self.tiles * self.layout.width.div_ceil(MAX_SLICE_COLUMNS)
    }
}

/// The tasks of the information kernel. Each is a member, a tile of columns and a block of pairs of
/// outputs.
#[derive(Clone, Copy)]
pub struct Tasks {
    layout: Layout,
    tiles: usize,
    blocks: usize,
    block_pairs: usize,
}

impl Tasks {
    pub fn new(layout: Layout) -> Self {
        let pairs = triangle(layout.outputs);
        let blocks = pairs.div_ceil(MAX_BLOCK_PAIRS);
        Self {
            layout,
            tiles: triangle(layout.width.div_ceil(SIDE)),
            blocks,
            block_pairs: pairs.div_ceil(blocks),
        }
    }

    pub fn per_member(&self) -> usize {
        self.tiles * self.blocks
    }

    pub fn words_each(&self) -> usize {
        SIDE * SIDE * self.block_pairs
    }

    pub fn padded_pairs(&self) -> usize {
        self.blocks * self.block_pairs
    }

    /// Passes each sum of these tasks to `take`, with its member and its index in the packed
    /// information.
    pub fn unpack(
        &self,
        tasks: Range<usize>,
        sums: &[f32],
        mut take: impl FnMut(usize, usize, f32),
    ) {
        let pairs = triangle(self.layout.outputs);
        for (task, sums) in tasks.zip(sums.chunks_exact(self.words_each())) {
            let member = task / self.per_member();
            let tile = task / self.blocks % self.tiles;
            let tile_row = ((8 * tile + 1).isqrt() - 1) / 2;
            let tile_column = tile - triangle(tile_row);
            let first_pair = task % self.blocks * self.block_pairs;
            for cell in 0..SIDE * SIDE {
                let i = SIDE * tile_row + cell / SIDE;
                let j = SIDE * tile_column + cell % SIDE;
                if j <= i && i < self.layout.width {
                    let of_cell = sums[cell..].iter().step_by(SIDE * SIDE);
                    for (pair, &sum) in (first_pair..pairs).zip(of_cell) {
                        take(member, (triangle(i) + j) * pairs + pair, sum);
                    }
                }
            }
        }
    }
}

//! Runs a gradient or information pass over rows, with its weights arranged for SIMD.

use rayon::prelude::*;

use super::gradient::Group;
use super::information;
use super::lanes::Real;
use super::predict::Prediction;
use crate::base::ranges::ranges;
use crate::compute::{Layout, Pass, Rows};

/// Sums in the kernel's own precision never run over more rows than this.
const CHUNK_ROWS: usize = 1024;

const LINE_WORDS: usize = 16;

pub struct Kernel<'a, T: Real> {
    layout: Layout,
    pass: Pass<'a>,
    groups: Vec<Group<T>>,
}

impl<'a, T: Real> Kernel<'a, T> {
    pub fn new(layout: Layout, pass: Pass<'a>) -> Self {
        let groups = match pass {
            Pass::Gradient { steps, .. } => Group::arrange(layout, steps),
            Pass::Information { .. } => Vec::new(),
        };
        Self {
            layout,
            pass,
            groups,
        }
    }

    /// Adds to each member's results. With `parallel`, the work is shared among the cores.
    pub fn add(&self, rows: &Rows<T>, sums: &mut [f64], parallel: bool) {
        let layout = self.layout;
        let stride = self.pass.stride(layout);
        let together = if parallel { 1 } else { usize::MAX };
        for chunk in ranges(rows.len(), CHUNK_ROWS) {
            let chunk = rows.slice(chunk);
            prefetch(chunk.values);
            match self.pass {
                // A single zero step would leave all lanes but one idle, so the lanes run across
                // rows instead.
                Pass::Gradient { anchor, steps } if is_one_zero_step(anchor, steps) => {
                    let mut anchored = Prediction::new(layout, chunk, anchor);
                    information::add_gradient(layout, chunk, &mut anchored, &mut sums[1..]);
                }
                Pass::Gradient { anchor, .. } => {
                    let anchored = Prediction::new(layout, chunk, anchor);
                    sums.par_chunks_mut(Group::<T>::size(layout) * stride)
                        .zip(&self.groups)
                        .with_min_len(together)
                        .for_each(|(sums, group)| group.add(layout, chunk, &anchored, sums));
                }
                Pass::Information { points } => {
                    sums.par_chunks_mut(stride)
                        .zip(points.par_chunks(layout.parameters()))
                        .with_min_len(together)
                        .for_each(|(sums, point)| {
                            information::add(layout, chunk, point, sums, parallel)
                        });
                }
            }
        }
    }
}

/// A product reads several rows in turn, and would wait for each to come from memory. One read from
/// each cache line, in order, brings them several times as fast.
fn prefetch<T: Real>(values: &[T]) {
    let lines = bytemuck::cast_slice::<T, u32>(values)
        .iter()
        .step_by(LINE_WORDS);
    std::hint::black_box(lines.fold(0, |all, word| all | word));
}

fn is_one_zero_step(anchor: &[f64], steps: &[f64]) -> bool {
    steps.len() == anchor.len() && steps.iter().all(|&step| step == 0.0)
}

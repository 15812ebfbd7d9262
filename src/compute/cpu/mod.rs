//! The kernels on the CPU, in either precision, with SIMD chosen at run time.

mod affine;
mod gradient;
mod information;
mod lagged;
mod lanes;
mod moments;
mod network;
mod predict;
mod product;
mod special;
mod sweep;
mod table;

pub use affine::{Affine, narrow};
pub use lagged::{FADES, LaggedProducts, Series};
pub use lanes::Real;
pub use moments::{extents, moments};
pub use network::network;
pub use predict::Prediction;
use rayon::prelude::*;
pub use sweep::sweep;
pub use table::{STRIP, Strip, Table};

use super::{Layout, Pass, Rows};
use crate::base::ranges::ranges;

/// Sums in the kernel's own precision never run over more rows than this.
const RUN_ROWS: usize = 1024;

pub fn description() -> String {
    let vectors = match lanes::count::<f32>() {
        16 => "AVX-512",
        8 => "AVX2",
        1 => "no SIMD",
        _ => "128-bit SIMD",
    };
    format!(
        "{}, {vectors}",
        crate::base::words::count(rayon::current_num_threads(), "thread")
    )
}

/// A pass with its weights arranged for the vector units.
pub struct Kernel<'a, T: Real> {
    layout: Layout,
    pass: Pass<'a>,
    groups: Vec<gradient::Group<T>>,
}

impl<'a, T: Real> Kernel<'a, T> {
    pub fn new(layout: Layout, pass: Pass<'a>) -> Self {
        let groups = match pass {
            Pass::Gradient { steps, .. } => gradient::Group::arrange(layout, steps),
            Pass::Information { .. } => Vec::new(),
        };
        Self {
            layout,
            pass,
            groups,
        }
    }

    /// With `spread`, the batch is shared among the cores.
    pub fn reduce(&self, rows: &Rows<T>, spread: bool) -> Vec<f64> {
        let (layout, stride) = (self.layout, self.pass.stride(self.layout));
        let mut sums = vec![0.0; self.pass.members(layout) * stride];
        let together = if spread { 1 } else { usize::MAX };
        for run in ranges(rows.len(), RUN_ROWS).map(|run| rows.slice(run)) {
            match self.pass {
                // The anchor's own gradient would leave all lanes but one idle, so it runs across rows.
                Pass::Gradient { anchor, steps }
                    if steps.len() == anchor.len() && steps.iter().all(|&step| step == 0.0) =>
                {
                    information::add_gradient(
                        layout,
                        run,
                        &mut Prediction::new(layout, run, anchor),
                        &mut sums[1..],
                    );
                }
                Pass::Gradient { anchor, .. } => {
                    let anchored = Prediction::new(layout, run, anchor);
                    let groups = sums
                        .par_chunks_mut(gradient::Group::<T>::size(layout) * stride)
                        .zip(&self.groups);
                    groups
                        .with_min_len(together)
                        .for_each(|(sums, group)| group.add(layout, run, &anchored, sums));
                }
                Pass::Information { points } => {
                    let members = sums
                        .par_chunks_mut(stride)
                        .zip(points.par_chunks(layout.parameters()));
                    members
                        .with_min_len(together)
                        .for_each(|(sums, point)| information::add(layout, run, point, sums));
                }
            }
        }
        sums
    }
}

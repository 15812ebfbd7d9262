//! Gradient and information passes over rows that live on the device.

use std::collections::VecDeque;
use std::ops::Range;

use wgpu::Buffer;

use super::device::Gpu;
use super::dispatch::{Dispatch, Pending};
use super::kernel::{Kernel, Portion, RowConstants};
use super::scratch::Slot;
use super::slab::{QUAD, QUADS_TOGETHER, Slab};
use crate::base::ranges::ranges;
use crate::compute::{Counters, Layout, Pass, triangle};
use crate::{Monitor, Result};

/// Submissions left on the device, so that it has work while a result is being read.
const IN_FLIGHT: usize = 2;
/// Chunks are not cut shorter than this to make more threads, since each writes a whole result.
const SHORT_CHUNK_QUADS: usize = 8;
/// A thread of the information kernel sums a square tile of this many columns.
const TILE_COLUMNS: usize = 4;

/// How a slab is cut up, in quads.
struct Tiling {
    per_chunk: usize,
    per_submission: usize,
}

/// A pass under way.
pub struct Reduction<'a> {
    gpu: &'a Gpu,
    monitor: &'a Monitor,
    counters: &'a Counters,
    layout: Layout,
    pass: Pass<'a>,
    /// The weights that `predict` reads, and any steps from them.
    points: Buffer,
    steps: Option<Buffer>,
    in_flight: VecDeque<(Pending, usize)>,
    total: Vec<f64>,
}

impl Gpu {
    pub fn reduction<'a>(
        &'a self,
        layout: Layout,
        pass: Pass<'a>,
        monitor: &'a Monitor,
        counters: &'a Counters,
    ) -> Result<Reduction<'a>> {
        let parameters = layout.parameters();
        let (points, steps) = match pass {
            Pass::Information { points } => (points, None),
            Pass::Gradient { anchor, steps } => {
                let by_parameter =
                    (0..parameters).flat_map(|p| steps[p..].iter().step_by(parameters));
                (anchor, Some(self.upload_narrowed(by_parameter)?))
            }
        };
        let total = vec![0.0; pass.members(layout) * pass.stride(layout)];
        Ok(Reduction {
            gpu: self,
            monitor,
            counters,
            layout,
            pass,
            points: self.upload_narrowed(points.iter())?,
            steps,
            in_flight: VecDeque::new(),
            total,
        })
    }

    fn upload_narrowed<'a>(&self, values: impl Iterator<Item = &'a f64>) -> Result<Buffer> {
        let narrowed: Vec<f32> = values.map(|&value| value as f32).collect();
        self.upload(&[&narrowed])
    }
}

impl Reduction<'_> {
    fn members(&self) -> usize {
        self.pass.members(self.layout)
    }

    fn is_gradient(&self) -> bool {
        self.steps.is_some()
    }

    /// A gradient pass predicts only at its anchor.
    fn predicted_members(&self) -> usize {
        if self.is_gradient() {
            1
        } else {
            self.members()
        }
    }

    fn predicted_words_per_quad(&self) -> usize {
        // `SLOTS` in shaders/rows.wgsl.
        let slots = 3 + 4 * self.layout.outputs;
        self.predicted_members() * QUAD * slots
    }

    /// Each member's sums, and its count of the quads visited.
    fn words_per_chunk(&self) -> usize {
        self.total.len() + self.members()
    }

    fn threads_per_chunk(&self) -> usize {
        if self.is_gradient() {
            return self.members();
        }
        let pairs = triangle(self.layout.outputs);
        let group = self.gpu.tuning.group as usize;
        let padded_pairs = if pairs >= group {
            pairs.next_multiple_of(group)
        } else {
            pairs
        };
        let tiles = triangle(self.layout.width.div_ceil(TILE_COLUMNS));
        self.members() * tiles * padded_pairs
    }

    /// Loop iterations that a thread spends on the quads that it takes together.
    fn iterations(&self) -> usize {
        let Layout { width, outputs, .. } = self.layout;
        if self.is_gradient() {
            2 * width * (outputs + 2) + 12 * outputs
        } else {
            QUADS_TOGETHER
        }
    }

    fn tiling(&self, quads: usize) -> Tiling {
        let gpu = self.gpu;
        // Limits on the quads in a submission.
        let fitting = gpu.scratch_words() / self.predicted_words_per_quad();
        let flops_per_quad = (QUAD * self.members()) as f64 * self.pass.flops(self.layout);
        let affordable = (gpu.flops_per_submission() / flops_per_quad) as usize;

        // Limits on the quads in a chunk.
        let accurate = gpu.tuning.chunk_rows / QUAD;
        let steps = gpu.steps_per_thread(self.iterations());
        let uninterrupted = steps.saturating_mul(QUADS_TOGETHER);
        let busy = (quads * self.threads_per_chunk() / gpu.enough_threads()).max(SHORT_CHUNK_QUADS);
        let longest = accurate.min(uninterrupted).min(fitting).min(busy);
        let per_chunk = (longest / QUADS_TOGETHER).max(1) * QUADS_TOGETHER;

        let fitting_chunks = gpu.scratch_words() / self.words_per_chunk();
        let chunks = fitting_chunks.min(fitting.min(affordable) / per_chunk);
        Tiling {
            per_chunk,
            per_submission: chunks.max(1) * per_chunk,
        }
    }

    pub fn add(&mut self, slab: &Slab) -> Result<()> {
        let tiling = self.tiling(slab.quads);
        for quads in ranges(slab.quads, tiling.per_submission) {
            self.monitor.check()?;
            let pending = self.submit(slab, quads.clone(), tiling.per_chunk)?;
            self.in_flight.push_back((pending, quads.len()));
            self.collect(IN_FLIGHT)?;
        }
        Ok(())
    }

    fn submit(&self, slab: &Slab, quads: Range<usize>, per_chunk: usize) -> Result<Pending> {
        let gpu = self.gpu;
        let chunks = quads.len().div_ceil(per_chunk);
        let predicted_words = quads.len() * self.predicted_words_per_quad();
        let predicted = gpu.scratch(Slot::Predictions, predicted_words);
        let partial = gpu.scratch(Slot::Results, chunks * self.words_per_chunk());
        let constants = RowConstants::from(self.layout);
        let predict = Dispatch {
            kernel: Kernel::Predict(constants),
            portion: Portion::new(quads.clone(), self.predicted_members(), 1),
            buffers: vec![slab.buffer.clone(), self.points.clone(), predicted.clone()],
            threads: quads.len() * self.predicted_members(),
        };
        let rows = slab.buffer.clone();
        let (kernel, buffers) = match &self.steps {
            Some(steps) => (
                Kernel::Gradient(constants),
                vec![rows, steps.clone(), predicted, partial.clone()],
            ),
            None => (
                Kernel::Information(constants),
                vec![rows, predicted, partial.clone()],
            ),
        };
        let reduce = Dispatch {
            kernel,
            portion: Portion::new(quads, self.members(), per_chunk),
            buffers,
            threads: chunks * self.threads_per_chunk(),
        };
        let mut dispatches = vec![predict, reduce];
        let output = gpu.add_chunks(&mut dispatches, partial, chunks, self.words_per_chunk());
        gpu.submit(&dispatches, &[output])
    }

    /// Adds the oldest results, until only `leave` submissions are in flight.
    fn collect(&mut self, leave: usize) -> Result<()> {
        let stride = self.pass.stride(self.layout);
        let members = self.members();
        // Each kernel writes in the order in which its threads are neighbours.
        let (member_step, entry_step) = if self.is_gradient() {
            (1, members)
        } else {
            (stride + 1, 1)
        };
        let oldest = self.in_flight.len().saturating_sub(leave);
        for (pending, _) in self.in_flight.drain(..oldest) {
            let sums: Vec<f32> = self
                .gpu
                .wait(pending, self.counters, self.pass.phase())?
                .swap_remove(0);
            let sum = |member: usize, entry: usize| {
                f64::from(sums[member * member_step + entry * entry_step])
            };
            for (member, totals) in self.total.chunks_exact_mut(stride).enumerate() {
                for (entry, total) in totals.iter_mut().enumerate() {
                    *total += sum(member, entry);
                }
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<f64>> {
        self.collect(0)?;
        Ok(self.total)
    }
}

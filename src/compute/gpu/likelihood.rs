//! Gradient and information passes over rows that live on the device.

use std::collections::VecDeque;
use std::ops::Range;

use wgpu::Buffer;

use super::Gpu;
use super::dispatch::{Dispatch, Job, Pending};
use super::kernel::Kernel;
use crate::base::ranges::ranges;
use crate::compute::{Counters, Layout, Pass, Rows, triangle};
use crate::{Monitor, Result};

/// Rows in one buffer, as shaders/rows.wgsl reads them.
pub struct Slab {
    buffer: Buffer,
    quads: usize,
}

impl Slab {
    /// Pads to a multiple of eight rows with rows that count for nothing.
    pub fn pack(rows: &Rows<f64>, width: usize) -> Vec<f32> {
        let mut packed = vec![0.0; rows.len().next_multiple_of(8) * (width + 2)];
        for (row, values) in rows.values.chunks_exact(width).enumerate() {
            let columns = packed[row / 4 * 4 * (width + 2) + row % 4..]
                .iter_mut()
                .step_by(4);
            let extra = [f64::from(rows.labels[row]), rows.counts[row]];
            columns
                .zip(values.iter().chain(&extra))
                .for_each(|(out, &value)| *out = value as f32);
        }
        packed
    }

    pub fn bytes(&self) -> usize {
        self.buffer.size() as usize
    }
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
    pub fn upload_slab(&self, packed: &[Vec<f32>], width: usize) -> Result<Slab> {
        let buffer = self.upload(&packed.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
        Ok(Slab {
            buffer,
            quads: packed.iter().map(Vec::len).sum::<usize>() / (4 * (width + 2)),
        })
    }

    pub fn reduction<'a>(
        &'a self,
        layout: Layout,
        pass: Pass<'a>,
        monitor: &'a Monitor,
        counters: &'a Counters,
    ) -> Result<Reduction<'a>> {
        let narrow = |values: &mut dyn Iterator<Item = &f64>| {
            self.upload(&[&values.map(|&value| value as f32).collect::<Vec<_>>()])
        };
        let parameters = layout.parameters();
        let (points, steps) = match pass {
            Pass::Information { points } => (points, None),
            Pass::Gradient { anchor, steps } => (
                anchor,
                Some(narrow(
                    &mut (0..parameters).flat_map(|p| steps[p..].iter().step_by(parameters)),
                )?),
            ),
        };
        let total = vec![0.0; pass.members(layout) * pass.stride(layout)];
        Ok(Reduction {
            gpu: self,
            monitor,
            counters,
            layout,
            pass,
            points: narrow(&mut points.iter())?,
            steps,
            in_flight: VecDeque::new(),
            total,
        })
    }
}

impl Reduction<'_> {
    fn members(&self) -> usize {
        self.pass.members(self.layout)
    }

    fn predicted_members(&self) -> usize {
        if self.steps.is_some() {
            1
        } else {
            self.members()
        }
    }

    fn predicted_words_per_quad(&self) -> usize {
        self.predicted_members() * 4 * (3 + 4 * self.layout.outputs)
    }

    fn words_per_chunk(&self) -> usize {
        self.total.len() + self.members()
    }

    fn threads_per_chunk(&self) -> usize {
        let (pairs, group) = (
            triangle(self.layout.outputs),
            self.gpu.tuning.group as usize,
        );
        let padded = if pairs >= group {
            pairs.next_multiple_of(group)
        } else {
            pairs
        };
        self.members()
            * if self.steps.is_some() {
                1
            } else {
                triangle(self.layout.width.div_ceil(4)) * padded
            }
    }

    /// Quads per thread, and per submission.
    fn tiling(&self, quads: usize) -> (usize, usize) {
        let (gpu, Layout { width, outputs, .. }) = (self.gpu, self.layout);
        let iterations = if self.steps.is_some() {
            2 * width * (outputs + 2) + 12 * outputs
        } else {
            2
        };
        let fitting = gpu.scratch_bytes() / 4 / self.predicted_words_per_quad();
        let affordable = (gpu.flops_per_submission()
            / (4.0 * self.members() as f64 * self.pass.flops(self.layout)))
            as usize;
        let busy = (quads * self.threads_per_chunk() / gpu.enough_threads()).max(8);
        let per_chunk = (gpu.tuning.chunk_rows / 4)
            .min(gpu.steps_per_thread(iterations).saturating_mul(2))
            .min(fitting)
            .min(busy)
            .max(2)
            / 2
            * 2;
        let chunks = (gpu.scratch_bytes() / 4 / self.words_per_chunk())
            .min(fitting.min(affordable) / per_chunk)
            .max(1);
        (per_chunk, chunks * per_chunk)
    }

    pub fn add(&mut self, slab: &Slab) -> Result<()> {
        let (per_chunk, per_submission) = self.tiling(slab.quads);
        for quads in ranges(slab.quads, per_submission) {
            self.monitor.check()?;
            let pending = self.submit(slab, quads.clone(), per_chunk)?;
            self.in_flight.push_back((pending, quads.len()));
            self.collect(2)?;
        }
        Ok(())
    }

    fn submit(&self, slab: &Slab, quads: Range<usize>, per_chunk: usize) -> Result<Pending> {
        let (gpu, chunks) = (self.gpu, quads.len().div_ceil(per_chunk));
        let predicted = gpu.scratch(2, quads.len() * self.predicted_words_per_quad());
        let partial = gpu.scratch(0, chunks * self.words_per_chunk());
        let buffers = [
            Some(&slab.buffer),
            self.steps.as_ref(),
            Some(&predicted),
            Some(&partial),
        ];
        let mut dispatches = vec![
            Dispatch {
                kernel: Kernel::over_rows("predict", self.layout),
                job: Job::new(quads.clone(), self.predicted_members(), 1),
                buffers: vec![slab.buffer.clone(), self.points.clone(), predicted.clone()],
                threads: quads.len() * self.predicted_members(),
            },
            Dispatch {
                kernel: Kernel::over_rows(
                    if self.steps.is_some() {
                        "gradient"
                    } else {
                        "information"
                    },
                    self.layout,
                ),
                job: Job::new(quads, self.members(), per_chunk),
                buffers: buffers.into_iter().flatten().cloned().collect(),
                threads: chunks * self.threads_per_chunk(),
            },
        ];
        let output = gpu.add_chunks(&mut dispatches, partial, chunks, self.words_per_chunk());
        gpu.submit(&dispatches, &output)
    }

    /// Adds the oldest results, until only `leave` submissions are in flight.
    fn collect(&mut self, leave: usize) -> Result<()> {
        let (stride, members) = (self.pass.stride(self.layout), self.members());
        // Each kernel writes in the order in which its threads are neighbours.
        let (member_step, entry_step) = if self.steps.is_some() {
            (1, members)
        } else {
            (stride + 1, 1)
        };
        for (pending, quads) in self
            .in_flight
            .drain(..self.in_flight.len().saturating_sub(leave))
        {
            let sums: Vec<f32> = self.gpu.wait(pending, self.counters, self.pass.phase())?;
            let sum = |member: usize, entry: usize| {
                f64::from(sums[member * member_step + entry * entry_step])
            };
            self.gpu
                .check_visited((0..members).map(|member| sum(member, stride)), quads)?;
            for (member, total) in self.total.chunks_exact_mut(stride).enumerate() {
                total
                    .iter_mut()
                    .enumerate()
                    .for_each(|(entry, total)| *total += sum(member, entry));
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<f64>> {
        self.collect(0)?;
        Ok(self.total)
    }
}

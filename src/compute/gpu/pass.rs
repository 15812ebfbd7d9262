//! Uploads the weights of a gradient or information pass, and unpacks its totals.

use std::ops::Range;

use wgpu::{Buffer, BufferUsages as Usage};

use super::device::{Gpu, WORD_BYTES};
use super::dispatch::Output;
use super::matrices::Matrices;
use super::slab::{QUAD, QUADS_TOGETHER};
use super::tiles::{Series, Tasks};
use crate::Result;
use crate::base::ranges::ranges;
use crate::compute::{Layout, Pass};

/// The most loop iterations that any kernel spends on a quad of its chunk, besides those over weights.
const ITERATIONS_PER_QUAD: usize = 128;

/// A pass, with its weights and totals on the device.
pub struct DevicePass<'a> {
    pub(super) gpu: &'a Gpu,
    pub(super) layout: Layout,
    pass: Pass<'a>,
    /// The points of an information pass, or the steps of a gradient pass.
    pub(super) members: Weights,
    pub(super) anchor: Option<Weights>,
    pub(super) matrices: Option<Matrices>,
    pub(super) tasks: Tasks,
    /// The information may not fit one buffer, so each range of tasks has a separate total.
    pub(super) task_ranges: Vec<Range<usize>>,
    /// An information pass has one of these members for each point and shared weight.
    pub(super) deviations: Series,
    /// Each member's ℓ or change, the gradients as `[column][series]`, and then any information.
    /// With shared weights, their gradients as `[column][member]` follow, and then the same two
    /// kinds of gradient of the `deviations`.
    pub totals: Vec<Output>,
}

pub(super) struct Weights {
    pub(super) series: Series,
    pub(super) buffer: Buffer,
    pub(super) shared: Option<Buffer>,
}

impl Weights {
    fn new(gpu: &Gpu, series: Series, weights: &[f64]) -> Result<Self> {
        let buffer = gpu.upload(&[&series.arrange(weights)])?;
        let shared = series.arrange_shared(weights);
        let shared = (!shared.is_empty()).then(|| gpu.upload(&[&shared]));
        Ok(Self {
            series,
            buffer,
            shared: shared.transpose()?,
        })
    }
}

impl<'a> DevicePass<'a> {
    pub fn new(
        gpu: &'a Gpu,
        layout: Layout,
        pass: Pass<'a>,
        matrices: Option<Matrices>,
    ) -> Result<Self> {
        let count = pass.members(layout);
        let plain = Series::new(layout, count);
        let tasks = Tasks::new(layout);
        let (members, anchor, task_count) = match pass {
            Pass::Information { points } => {
                let points = Weights::new(gpu, plain, points)?;
                (points, None, count * tasks.per_member())
            }
            Pass::Gradient { anchor, steps } => {
                let series = Series::narrow(layout, count).unwrap_or(plain);
                let anchor = Weights::new(gpu, Series::new(layout, 1), anchor)?;
                (Weights::new(gpu, series, steps)?, Some(anchor), 0)
            }
        };
        let task_ranges: Vec<_> =
            ranges(task_count, gpu.scratch_words() / tasks.words_each()).collect();
        let of_tasks = task_ranges
            .iter()
            .map(|range| range.len() * tasks.words_each());
        let series = members.series;
        let sizes = [series.members, layout.width * series.count()];
        let deviating = if anchor.is_none() {
            count * layout.shared
        } else {
            0
        };
        let deviations = Series::new(layout, deviating);
        let of_shared = [
            layout.shared * count,
            layout.width * deviations.count(),
            layout.shared * deviating,
        ];
        let of_shared = of_shared.into_iter().filter(|_| layout.shared > 0);
        // A buffer cannot be empty.
        let sizes = sizes
            .into_iter()
            .chain(of_tasks)
            .chain(of_shared)
            .map(|words| words.max(1));
        let total = |words: usize| {
            let usage = Usage::STORAGE | Usage::COPY_SRC;
            Output::new(gpu.buffer(WORD_BYTES * words, usage), words)
        };
        Ok(Self {
            totals: sizes.map(total).collect(),
            deviations,
            gpu,
            layout,
            pass,
            members,
            anchor,
            matrices,
            tasks,
            task_ranges,
        })
    }

    /// Returns as many quads as one submission has the time and the memory for.
    pub fn most_quads(&self) -> usize {
        let series = self.members.series;
        let vectors_per_quad = match self.anchor {
            Some(_) if series.is_narrow => self.slots().max(Series::new(self.layout, 1).count()),
            Some(_) => self.slots().max(series.count()),
            None => {
                let pairs = self.tasks.padded_pairs() * self.layout.width.min(1);
                series.members * self.slots().max(pairs)
                    + series.count().max(self.deviations.count())
            }
        };
        let fitting = self.gpu.scratch_words() / (QUAD * vectors_per_quad);
        let summable = self.totals.iter().map(|total| self.most_chunks(total));
        let summable = summable.min().unwrap_or(1) * self.longest_chunk();
        let flops_per_quad = (QUAD * series.members) as f64 * self.pass.flops(self.layout);
        let affordable = (self.gpu.flops_per_submission() / flops_per_quad) as usize;
        let most = fitting.min(summable).min(affordable);
        (most / QUADS_TOGETHER).max(1) * QUADS_TOGETHER
    }

    /// This must equal `SLOTS` in shaders/rows.wgsl.
    pub(super) fn slots(&self) -> usize {
        3 + 4 * self.layout.outputs
    }

    pub(super) fn most_chunks(&self, total: &Output) -> usize {
        (self.gpu.scratch_words() / total.words).max(1)
    }

    pub(super) fn longest_chunk(&self) -> usize {
        let accurate = self.gpu.tuning.chunk_rows / QUAD;
        let over_shared = self.layout.outputs * self.layout.shared.min(1);
        let over_weights =
            3 * self.layout.parameters() * usize::from(self.members.series.is_narrow);
        let iterations = ITERATIONS_PER_QUAD + over_shared + over_weights;
        let longest = accurate.min(self.gpu.steps_per_thread(iterations));
        longest / QUADS_TOGETHER * QUADS_TOGETHER
    }

    /// Adds the totals, as they were read back, to results that lie member after member.
    pub fn add_to(&self, results: &mut [f64], totals: &[Vec<f32>]) {
        let stride = self.pass.stride(self.layout);
        let series = self.members.series;
        for (member, results) in results.chunks_exact_mut(stride).enumerate() {
            results[0] += f64::from(totals[0][member]);
            let gradients = results[1..][..self.layout.per_output_weights()]
                .chunks_exact_mut(self.layout.width.max(1));
            for (output, gradient) in gradients.enumerate() {
                let sums = totals[1][series.index(member, output)..].iter();
                for (result, &sum) in gradient.iter_mut().zip(sums.step_by(series.count())) {
                    *result += f64::from(sum);
                }
            }
        }
        let information_at = 1 + self.layout.parameters();
        for (tasks, sums) in self.task_ranges.iter().zip(&totals[2..]) {
            self.tasks
                .unpack(tasks.clone(), sums, |member, place, sum| {
                    results[member * stride + information_at + place] += f64::from(sum);
                });
        }
        if let [gradients, across, among] = &totals[self.first_shared_total()..] {
            self.add_shared(results, [gradients, across, among]);
        }
    }

    pub(super) fn first_shared_total(&self) -> usize {
        2 + self.task_ranges.len()
    }

    fn add_shared(&self, results: &mut [f64], [gradients, across, among]: [&[f32]; 3]) {
        let layout = self.layout;
        let Self { deviations, .. } = self;
        for (member, results) in results
            .chunks_exact_mut(self.pass.stride(layout))
            .enumerate()
        {
            let (gradient, information) = results[1..].split_at_mut(layout.parameters());
            for (j, result) in gradient[layout.per_output_weights()..]
                .iter_mut()
                .enumerate()
            {
                *result += f64::from(gradients[j * self.members.series.members + member]);
            }
            let rows = information
                .rchunks_exact_mut(layout.parameters())
                .take(layout.shared);
            for (row, j) in rows.zip((0..layout.shared).rev()) {
                let deviation = member * layout.shared + j;
                let (per_output, shared) = row.split_at_mut(layout.per_output_weights());
                for (weight, result) in per_output.iter_mut().enumerate() {
                    let series = deviations.index(deviation, weight / layout.width);
                    *result +=
                        f64::from(across[weight % layout.width * deviations.count() + series]);
                }
                for (column, result) in shared.iter_mut().enumerate() {
                    *result += f64::from(among[column * deviations.members + deviation]);
                }
            }
        }
    }
}

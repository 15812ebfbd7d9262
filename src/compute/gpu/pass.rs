//! The dispatches that make up a gradient or information pass, and the totals that they add to.

use std::ops::Range;

use wgpu::{Buffer, BufferUsages as Usage};

use super::device::Gpu;
use super::dispatch::{Dispatch, Output};
use super::kernel::{Kernel, Portion, Product, RowKernel};
use super::matrices::Matrices;
use super::scratch::{Slot, WORD_BYTES};
use super::slab::{QUAD, QUADS_TOGETHER, Slab};
use super::tiles::{Series, Tasks};
use crate::Result;
use crate::base::ranges::ranges;
use crate::compute::{Layout, Pass};

/// Chunks are not cut shorter than this to make more threads, since each writes a whole result.
const SHORT_CHUNK_QUADS: usize = 8;
/// The most loop iterations that any kernel spends on a quad of its chunk.
const ITERATIONS_PER_QUAD: usize = 128;

/// A pass, with its weights and totals on the device.
pub struct DevicePass<'a> {
    gpu: &'a Gpu,
    layout: Layout,
    pass: Pass<'a>,
    /// The points of an information pass, or the steps of a gradient pass.
    members: Weights,
    anchor: Option<Weights>,
    matrices: Option<Matrices>,
    tasks: Tasks,
    /// The tasks behind each total of the information, which may not fit one buffer.
    task_ranges: Vec<Range<usize>>,
    /// Each member's ℓ or change, the gradients as `[column][series]`, and then any information.
    pub totals: Vec<Output>,
}

struct Weights {
    series: Series,
    buffer: Buffer,
}

impl Weights {
    fn new(gpu: &Gpu, series: Series, weights: &[f64]) -> Result<Self> {
        let buffer = gpu.upload(&[&series.arrange(weights)])?;
        Ok(Self { series, buffer })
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
        let of_tasks = task_ranges.iter().map(|own| own.len() * tasks.words_each());
        let series = members.series;
        let sizes = [series.members, layout.width * series.count()];
        let total = |words: usize| Output {
            buffer: gpu.buffer(WORD_BYTES * words, Usage::STORAGE | Usage::COPY_SRC),
            words,
            cleared_first: false,
        };
        Ok(Self {
            totals: sizes.into_iter().chain(of_tasks).map(total).collect(),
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

    /// As many as a submission has the time and the memory for.
    pub fn most_quads(&self) -> usize {
        let series = self.members.series;
        let vectors_per_quad = match self.anchor {
            Some(_) if series.is_narrow => self.slots().max(Series::new(self.layout, 1).count()),
            Some(_) => self.slots().max(series.count()),
            None => series.members * self.slots().max(self.tasks.padded_pairs()) + series.count(),
        };
        let fitting = self.gpu.scratch_words() / (QUAD * vectors_per_quad);
        let summable = self.totals.iter().map(|total| self.most_chunks(total));
        let summable = summable.min().unwrap_or(1) * self.longest_chunk();
        let flops_per_quad = (QUAD * series.members) as f64 * self.pass.flops(self.layout);
        let affordable = (self.gpu.flops_per_submission() / flops_per_quad) as usize;
        let most = fitting.min(summable).min(affordable);
        (most / QUADS_TOGETHER).max(1) * QUADS_TOGETHER
    }

    /// `SLOTS` in shaders/rows.wgsl.
    fn slots(&self) -> usize {
        3 + 3 * self.layout.outputs
    }

    fn most_chunks(&self, total: &Output) -> usize {
        (self.gpu.scratch_words() / total.words).max(1)
    }

    fn longest_chunk(&self) -> usize {
        let accurate = self.gpu.tuning.chunk_rows / QUAD;
        let longest = accurate.min(self.gpu.steps_per_thread(ITERATIONS_PER_QUAD));
        longest / QUADS_TOGETHER * QUADS_TOGETHER
    }

    /// With `adding`, the totals keep what they hold.
    pub fn dispatches(&self, slab: &Slab, quads: Range<usize>, adding: bool) -> Vec<Dispatch> {
        let mut list = List {
            pass: self,
            rows: &slab.buffer,
            matrices: self.matrices.filter(|_| slab.fits_halves()),
            quads,
            adding,
            dispatches: Vec::new(),
        };
        match &self.anchor {
            Some(anchor) => list.gradient_pass(anchor),
            None => list.information_pass(),
        }
        list.dispatches
    }

    /// Adds the totals, as they were read back, to results that lie member after member.
    pub fn add_to(&self, results: &mut [f64], totals: &[Vec<f32>]) {
        let stride = self.pass.stride(self.layout);
        let series = self.members.series;
        for (member, results) in results.chunks_exact_mut(stride).enumerate() {
            results[0] += f64::from(totals[0][member]);
            let gradients = results[1..].chunks_exact_mut(self.layout.width);
            for (output, gradient) in gradients.take(self.layout.outputs).enumerate() {
                let own = totals[1][series.index(member, output)..].iter();
                for (result, &sum) in gradient.iter_mut().zip(own.step_by(series.count())) {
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
    }
}

/// The dispatches for some quads.
struct List<'a> {
    pass: &'a DevicePass<'a>,
    rows: &'a Buffer,
    matrices: Option<Matrices>,
    quads: Range<usize>,
    adding: bool,
    dispatches: Vec<Dispatch>,
}

impl List<'_> {
    fn gradient_pass(&mut self, anchor: &Weights) {
        let members = &self.pass.members;
        let anchor_scores = self.scores(anchor, None);
        let (predicted, _) = self.predict(anchor.series, &anchor_scores);
        if members.series.is_narrow {
            return self.narrow(&predicted);
        }
        let scores = self.scores(members, self.matrices);
        let count = members.series.members;
        let changes = self.scratch(Slot::Results, count);
        let buffers = [&predicted, &scores, &changes];
        self.for_each_quad(RowKernel::Changes, count, count, &buffers);
        self.add(changes, self.quads.len(), 0);
        self.gradient(&scores);
    }

    fn information_pass(&mut self) {
        let DevicePass { members, tasks, .. } = self.pass;
        let count = members.series.members;
        let scores = self.scores(members, self.matrices);
        let (predicted, log_likelihoods) = self.predict(members.series, &scores);
        self.add(log_likelihoods, self.quads.len(), 0);
        self.gradient(&scores);

        let pairs = count * tasks.padded_pairs();
        let curvatures = self.scratch(Slot::Scores, QUAD * pairs);
        let buffers = [&predicted, &curvatures];
        self.for_each_quad(RowKernel::Curvatures, count, pairs, &buffers);
        for (some, total) in self.pass.task_ranges.iter().zip(2..) {
            let (portion, chunks, partial) = self.chunked(some.len(), total);
            let portion = portion.of_tasks(some.clone());
            let buffers = [&curvatures, &partial];
            let kernel = self.plain(RowKernel::Information);
            self.push(kernel, portion, chunks * some.len(), &buffers);
            self.add(partial, chunks, total);
        }
    }

    fn scores(&mut self, weights: &Weights, matrices: Option<Matrices>) -> Buffer {
        let Weights { series, buffer } = weights;
        let scores = self.scratch(Slot::Scores, QUAD * series.count());
        let portion = Portion::new(self.quads.clone(), series.members, 1);
        let (kernel, threads) = match matrices {
            Some(matrices) => (
                Kernel::Cooperative(Product::Scores, self.pass.layout, matrices),
                matrices.threads(QUAD * self.quads.len(), series.count()),
            ),
            None => (
                self.plain(RowKernel::Scores),
                self.quads.len() / QUADS_TOGETHER * series.tiles,
            ),
        };
        self.push(kernel, portion, threads, &[buffer, &scores]);
        scores
    }

    /// The predictions, and each quad's log-likelihoods.
    fn predict(&mut self, Series { members, .. }: Series, scores: &Buffer) -> (Buffer, Buffer) {
        let predicted = self.scratch(Slot::Predictions, QUAD * members * self.pass.slots());
        let log_likelihoods = self.scratch(Slot::Results, members);
        let buffers = [&predicted, scores, &log_likelihoods];
        self.for_each_quad(RowKernel::Predict, members, members, &buffers);
        (predicted, log_likelihoods)
    }

    fn gradient(&mut self, residuals: &Buffer) {
        let layout = self.pass.layout;
        let series = self.pass.members.series;
        let (kernel, threads) = match self.matrices {
            Some(matrices) => (
                Kernel::Cooperative(Product::Gradient, layout, matrices),
                matrices.threads(layout.width, series.count()),
            ),
            None => (self.plain(RowKernel::Gradient), series.gradient_threads()),
        };
        let (portion, chunks, partial) = self.chunked(threads, 1);
        let buffers = [residuals, &partial];
        self.push(kernel, portion, chunks * threads, &buffers);
        self.add(partial, chunks, 1);
    }

    fn narrow(&mut self, anchor: &Buffer) {
        let Weights { series, buffer } = &self.pass.members;
        let (portion, chunks, partial) = self.chunked(series.tiles, 1);
        let changes = self.pass.gpu.scratch(Slot::Scores, chunks * series.members);
        let buffers = [buffer, anchor, &changes, &partial];
        let kernel = self.plain(RowKernel::Narrow);
        self.push(kernel, portion, chunks * series.tiles, &buffers);
        self.add(changes, chunks, 0);
        self.add(partial, chunks, 1);
    }

    /// Cuts the quads into enough chunks to keep the device busy, with `threads` for each. Also
    /// gives their number, and room for their parts of a total.
    fn chunked(&self, threads: usize, total: usize) -> (Portion, usize, Buffer) {
        let DevicePass { gpu, totals, .. } = self.pass;
        let quads = self.quads.len();
        let busy = (quads * threads / gpu.enough_threads()).max(SHORT_CHUNK_QUADS);
        let shortest = quads.div_ceil(self.pass.most_chunks(&totals[total]));
        let per_chunk = busy.min(self.pass.longest_chunk()).max(shortest);
        let per_chunk = per_chunk.next_multiple_of(QUADS_TOGETHER);
        let chunks = quads.div_ceil(per_chunk);
        let members = self.pass.members.series.members;
        (
            Portion::new(self.quads.clone(), members, per_chunk),
            chunks,
            gpu.scratch(Slot::Results, chunks * totals[total].words),
        )
    }

    fn scratch(&self, slot: Slot, words_per_quad: usize) -> Buffer {
        let words = self.quads.len() * words_per_quad;
        self.pass.gpu.scratch(slot, words)
    }

    fn for_each_quad(
        &mut self,
        kernel: RowKernel,
        members: usize,
        threads: usize,
        buffers: &[&Buffer],
    ) {
        let portion = Portion::new(self.quads.clone(), members, 1);
        self.push(
            self.plain(kernel),
            portion,
            self.quads.len() * threads,
            buffers,
        );
    }

    fn plain(&self, kernel: RowKernel) -> Kernel {
        Kernel::OverRows(kernel, self.pass.layout)
    }

    /// The rows are bound before the other `buffers`.
    fn push(&mut self, kernel: Kernel, portion: Portion, threads: usize, buffers: &[&Buffer]) {
        self.dispatches.push(Dispatch {
            kernel,
            portion,
            buffers: [&[self.rows], buffers]
                .concat()
                .into_iter()
                .cloned()
                .collect(),
            threads,
        });
    }

    fn add(&mut self, partial: Buffer, chunks: usize, total: usize) {
        let DevicePass { gpu, totals, .. } = self.pass;
        let tree = gpu.add_chunks(partial, chunks, &totals[total], self.adding);
        self.dispatches.extend(tree);
    }
}

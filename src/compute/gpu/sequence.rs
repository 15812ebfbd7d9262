//! Lists the dispatches that make up a gradient or information pass.

use std::ops::Range;

use wgpu::Buffer;

use super::device::Slot;
use super::dispatch::Dispatch;
use super::kernel::{Kernel, Params, Product, RowKernel};
use super::matrices::Matrices;
use super::pass::{DevicePass, Weights};
use super::slab::{QUAD, QUADS_TOGETHER, Slab};
use super::tiles::Series;

/// Chunks are not cut shorter than this to make more threads, since each writes a whole result.
const SHORT_CHUNK_QUADS: usize = 8;

impl DevicePass<'_> {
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
        self.gradients(&scores);
    }

    fn information_pass(&mut self) {
        let DevicePass { members, tasks, .. } = self.pass;
        let count = members.series.members;
        let scores = self.scores(members, self.matrices);
        let (predicted, log_likelihoods) = self.predict(members.series, &scores);
        self.add(log_likelihoods, self.quads.len(), 0);
        self.gradients(&scores);
        if self.pass.layout.shared > 0 {
            self.shared_information(&predicted);
        }
        if self.pass.layout.width == 0 {
            return;
        }
        let pairs = count * tasks.padded_pairs();
        let curvatures = self.scratch(Slot::Scores, QUAD * pairs);
        let buffers = [&predicted, &curvatures];
        self.for_each_quad(RowKernel::Curvatures, count, pairs, &buffers);
        for (some, total) in self.pass.task_ranges.iter().zip(2..) {
            let (params, chunks, partial) = self.chunked(members.series, some.len(), total);
            let params = params.of_tasks(some.clone());
            let buffers = [&curvatures, &partial];
            let kernel = self.plain(RowKernel::Information);
            self.push(kernel, params, chunks * some.len(), &buffers);
            self.add(partial, chunks, total);
        }
    }

    fn scores(&mut self, weights: &Weights, matrices: Option<Matrices>) -> Buffer {
        let Weights {
            series,
            buffer,
            shared,
        } = weights;
        let scores = self.scratch(Slot::Scores, QUAD * series.count());
        let params = Params::new(self.quads.clone(), series.members, 1);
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
        let layout = self.pass.layout;
        if layout.width > 0 {
            self.push(kernel, params, threads, &[buffer, &scores]);
        }
        if let Some(shared) = shared {
            let threads = layout.outputs * series.members;
            self.for_each_quad(
                RowKernel::SharedScores,
                series.members,
                threads,
                &[shared, &scores],
            );
        }
        scores
    }

    /// Returns the predictions, and each quad's log-likelihoods.
    fn predict(&mut self, Series { members, .. }: Series, scores: &Buffer) -> (Buffer, Buffer) {
        let predicted = self.scratch(Slot::Predictions, QUAD * members * self.pass.slots());
        let log_likelihoods = self.scratch(Slot::Results, members);
        let buffers = [&predicted, scores, &log_likelihoods];
        self.for_each_quad(RowKernel::Predict, members, members, &buffers);
        (predicted, log_likelihoods)
    }

    fn gradients(&mut self, residuals: &Buffer) {
        let series = self.pass.members.series;
        self.gradient(residuals, series, 1);
        if self.pass.layout.shared > 0 {
            self.shared_gradient(residuals, series, self.pass.first_shared_total());
        }
    }

    fn shared_information(&mut self, predicted: &Buffer) {
        let series = self.pass.deviations;
        let residuals = self.scratch(Slot::Scores, QUAD * series.count());
        let buffers = [predicted, &residuals];
        self.for_each_quad(
            RowKernel::SharedDeviations,
            series.members,
            series.members,
            &buffers,
        );
        let first = self.pass.first_shared_total();
        self.gradient(&residuals, series, first + 1);
        self.shared_gradient(&residuals, series, first + 2);
    }

    fn shared_gradient(&mut self, residuals: &Buffer, series: Series, total: usize) {
        let threads = self.pass.layout.shared * series.members;
        let (params, chunks, partial) = self.chunked(series, threads, total);
        let kernel = self.plain(RowKernel::SharedGradient);
        self.push(kernel, params, chunks * threads, &[residuals, &partial]);
        self.add(partial, chunks, total);
    }

    fn gradient(&mut self, residuals: &Buffer, series: Series, total: usize) {
        let layout = self.pass.layout;
        if layout.width == 0 {
            return;
        }
        let (kernel, threads) = match self.matrices {
            Some(matrices) => (
                Kernel::Cooperative(Product::Gradient, layout, matrices),
                matrices.threads(layout.width, series.count()),
            ),
            None => (self.plain(RowKernel::Gradient), series.gradient_threads()),
        };
        let (params, chunks, partial) = self.chunked(series, threads, total);
        let buffers = [residuals, &partial];
        self.push(kernel, params, chunks * threads, &buffers);
        self.add(partial, chunks, total);
    }

    fn narrow(&mut self, anchor: &Buffer) {
        let Weights { series, buffer, .. } = &self.pass.members;
        let (params, chunks, partial) = self.chunked(*series, series.tiles, 1);
        let changes = self.pass.gpu.scratch(Slot::Scores, chunks * series.members);
        let buffers = [buffer, anchor, &changes, &partial];
        let kernel = self.plain(RowKernel::Narrow);
        self.push(kernel, params, chunks * series.tiles, &buffers);
        self.add(changes, chunks, 0);
        self.add(partial, chunks, 1);
    }

    /// Cuts the quads into enough chunks to keep the device busy, with `threads` threads for each.
    /// Returns the dispatch's parameters, the number of chunks, and a buffer for their partial
    /// sums.
    fn chunked(
        &self,
        Series { members, .. }: Series,
        threads: usize,
        total: usize,
    ) -> (Params, usize, Buffer) {
        let DevicePass { gpu, totals, .. } = self.pass;
        let quads = self.quads.len();
        let busy = (quads * threads / gpu.enough_threads()).max(SHORT_CHUNK_QUADS);
        let shortest = quads.div_ceil(self.pass.most_chunks(&totals[total]));
        let per_chunk = busy.min(self.pass.longest_chunk()).max(shortest);
        let per_chunk = per_chunk.next_multiple_of(QUADS_TOGETHER);
        let chunks = quads.div_ceil(per_chunk);

        (
            Params::new(self.quads.clone(), members, per_chunk),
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
        let params = Params::new(self.quads.clone(), members, 1);
        self.push(
            self.plain(kernel),
            params,
            self.quads.len() * threads,
            buffers,
        );
    }

    fn plain(&self, kernel: RowKernel) -> Kernel {
        Kernel::OverRows(kernel, self.pass.layout)
    }

    /// The rows are bound before the other `buffers`.
    fn push(&mut self, kernel: Kernel, params: Params, threads: usize, buffers: &[&Buffer]) {
        self.dispatches.push(Dispatch {
            kernel,
            params,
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

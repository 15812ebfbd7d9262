//! Computes the log-likelihood, its gradient and the Fisher information at one point.
//!
//! The information is Σ w_ab·x_i·x_j, where a and b are outputs. For a strip of columns i, each row
//! is expanded to w_ab·x_i, laid out as `[pair ab][i]`. The sum is then one matrix product with the
//! columns j up to that strip.

use std::ops::Range;

use rayon::prelude::*;

use super::choice_set;
use super::lanes::{self, Aligned, Buffer, Lanes, Real, vectorised};
use super::predict::Prediction;
use super::product::{Size, Strided, TILE_VECTORS, product};
use crate::base::ranges::ranges;
use crate::compute::rows::RowSlice;
use crate::compute::{Layout, triangle};

/// A row whose actions are all but certain adds nothing, and a greedy agent has mostly such rows.
const NEGLIGIBLE: f64 = 1e-15;

/// Weighted rows of this many bytes leave room in the L1 cache for the other factor.
const WEIGHTED_BYTES: usize = 12 << 10;

/// This many vectors of sums go into the result together, so that it is written in runs.
const BUNDLE: usize = 16 * TILE_VECTORS;

/// With `parallel`, the strips are shared among the cores.
pub fn add<T: Real>(
    layout: Layout,
    rows: RowSlice<T>,
    point: &[f64],
    sums: &mut [f64],
    parallel: bool,
) {
    let mut prediction = Prediction::new(layout, rows, point);
    let terms = prediction.log_likelihood.iter().zip(rows.counts);
    let terms = terms.map(|(&value, &count)| value.into() * count.into());
    sums[0] += terms.sum::<f64>();
    let (gradient, information) = sums[1..].split_at_mut(layout.parameters());
    let (mut information, of_shared) = information.split_at_mut(layout.per_output_information());
    add_gradient(layout, rows, &mut prediction, gradient);

    if layout.shared > 0 {
        choice_set::add_information(
            layout,
            rows,
            &prediction.probability,
            prediction.step,
            of_shared,
        );
    }
    if layout.width == 0 {
        return;
    }
    let curved = Curved::new(layout, rows, &prediction);
    let pairs = triangle(layout.outputs);
    // A lone pair fills a tile only with several vectors of columns.
    let strip_vectors = TILE_VECTORS.div_ceil(pairs);
    let mut strips = Vec::new();
    for vectors in ranges(curved.vectors(), strip_vectors) {
        let columns = curved.columns(vectors.clone());
        let entries = (triangle(columns.end) - triangle(columns.start)) * pairs;
        let (strip, later) = information.split_at_mut(entries);
        strips.push((vectors, strip));
        information = later;
    }
    let add_strip = |(vectors, sums): (Range<usize>, &mut [f64])| curved.add_strip(vectors, sums);
    if parallel {
        let strips = strips.into_par_iter().with_max_len(1);
        strips.for_each(add_strip);
    } else {
        strips.into_iter().for_each(add_strip);
    }
}

/// The rows that have any curvature.
struct Curved<T: Real> {
    layout: Layout,
    rows: usize,
    lanes: usize,
    /// The zeros go before the first column. They waste least there, since its strip is the
    /// shortest.
    padding: usize,
    /// `[vector of columns][row][lane]`.
    values: Aligned<T>,
    /// These are p, −count·p and count·curvature, each laid out as `[output][row]`.
    probability: Vec<T>,
    negated: Vec<T>,
    diagonal: Vec<T>,
}

impl<T: Real> Curved<T> {
    fn new(layout: Layout, rows: RowSlice<T>, prediction: &Prediction<T>) -> Self {
        let Layout { width, outputs, .. } = layout;
        let lanes = lanes::count::<T>();
        let step = prediction.step;
        let negligible = T::of(NEGLIGIBLE);
        let is_curved = |&row: &usize| {
            (0..outputs).any(|output| prediction.curvature[output * step + row] > negligible)
        };
        let kept: Vec<usize> = (0..rows.labels.len()).filter(is_curved).collect();
        let cells = outputs * kept.len();
        let mut curved = Self {
            layout,
            rows: kept.len(),
            lanes,
            padding: width.next_multiple_of(lanes) - width,
            values: Aligned::zeros(width.next_multiple_of(lanes) * kept.len()),
            probability: Vec::with_capacity(cells),
            negated: Vec::with_capacity(cells),
            diagonal: Vec::with_capacity(cells),
        };
        pack(&mut curved.values, rows.values, width, &kept);
        for output in 0..outputs {
            let probability = &prediction.probability[(output + 1) * step..];
            let curvature = &prediction.curvature[output * step..];
            // Products of two tiny probabilities would be subnormal, and slow.
            let p = |row: usize| {
                Some(probability[row])
                    .filter(|&p| p >= negligible)
                    .unwrap_or(T::of(0.0))
            };
            curved.probability.extend(kept.iter().map(|&row| p(row)));
            curved
                .negated
                .extend(kept.iter().map(|&row| -rows.counts[row] * p(row)));
            curved
                .diagonal
                .extend(kept.iter().map(|&row| rows.counts[row] * curvature[row]));
        }
        curved
    }

    fn vectors(&self) -> usize {
        self.layout.width.div_ceil(self.lanes)
    }

    fn columns(&self, vectors: Range<usize>) -> Range<usize> {
        let column = |vector: usize| (vector * self.lanes).saturating_sub(self.padding);
        column(vectors.start)..column(vectors.end)
    }

    /// Returns one vector of columns, from the given row on.
    fn values_of(&self, vector: usize, row: usize) -> &[T] {
        &self.values[(vector * self.rows + row) * self.lanes..]
    }

    /// `sums` is the strip's part of the packed information.
    fn add_strip(&self, vectors: Range<usize>, sums: &mut [f64]) {
        let lanes = self.lanes;
        let strip = self.columns(vectors.clone());
        let outputs = 0..self.layout.outputs;
        let pairs = outputs.flat_map(|a| (0..=a).map(move |b| (a, b)));
        let of_pair = |(a, b)| {
            vectors
                .clone()
                .map(move |vector| WeightedVector { vector, a, b })
        };
        let all: Vec<WeightedVector> = pairs.flat_map(of_pair).collect();
        let tile_rows = WEIGHTED_BYTES / (TILE_VECTORS * lanes * size_of::<T>());
        let mut weighted = Aligned::zeros(tile_rows * TILE_VECTORS * lanes);
        let block_size = strip.end * TILE_VECTORS * lanes;
        let most_panels = all.len().min(BUNDLE).div_ceil(TILE_VECTORS);
        let mut blocks = Aligned::<T>::zeros(most_panels * block_size);
        for bundle in all.chunks(BUNDLE) {
            blocks.fill(T::of(0.0));
            let panels = bundle.chunks(TILE_VECTORS);
            for (panel, block) in panels.zip(blocks.chunks_exact_mut(block_size)) {
                for tile in ranges(self.rows, tile_rows) {
                    weight_rows(self, panel, tile.clone(), &mut weighted);
                    self.add_tile(tile, vectors.end, &weighted, panel.len(), block);
                }
            }
            self.add_blocks(bundle, &blocks, strip.clone(), sums);
        }
    }

    /// Adds the product of the first `vectors` vectors of columns with a panel's weighted rows.
    fn add_tile(
        &self,
        tile: Range<usize>,
        vectors: usize,
        weighted: &[T],
        panel: usize,
        block: &mut [T],
    ) {
        let lanes = self.lanes;
        for vector in 0..vectors {
            let columns = self.columns(vector..vector + 1);
            let values = &self.values_of(vector, tile.start)[lanes - columns.len()..];
            let size = Size {
                step: TILE_VECTORS * lanes,
                ..Size::new(columns.len(), panel * lanes, tile.len()).adding()
            };
            let out = &mut block[columns.start * size.step..];
            product(Strided::transposed(values, lanes), weighted, out, size);
        }
    }

    /// `blocks` is `[panel][j][place in the panel][lane]`.
    fn add_blocks(
        &self,
        bundle: &[WeightedVector],
        blocks: &[T],
        strip: Range<usize>,
        sums: &mut [f64],
    ) {
        let pairs = triangle(self.layout.outputs);
        let step = TILE_VECTORS * self.lanes;
        for i in strip.clone() {
            let vector = (i + self.padding) / self.lanes;
            let lane = (i + self.padding) % self.lanes;
            let route = |(place, weighted): (usize, &WeightedVector)| {
                let block = place / TILE_VECTORS * strip.end * step;
                let term = block + place % TILE_VECTORS * self.lanes + lane;
                (weighted.vector == vector).then_some((triangle(weighted.a) + weighted.b, term))
            };
            let routes: Vec<_> = bundle.iter().enumerate().filter_map(route).collect();
            let cells = &mut sums[(triangle(i) - triangle(strip.start)) * pairs..];
            for (j, cell) in cells.chunks_exact_mut(pairs).take(i + 1).enumerate() {
                for &(pair, term) in &routes {
                    cell[pair] += blocks[term + j * step].into();
                }
            }
        }
    }
}

/// One vector of columns, times the weight of the outputs `a` and `b`.
#[derive(Clone, Copy)]
struct WeightedVector {
    vector: usize,
    a: usize,
    b: usize,
}

vectorised! {
    /// Copies the `kept` rows into the layout of [`Curved::values`].
    fn pack<T>[simd: S](out: &mut [T], values: &[T], width: usize, kept: &[usize]) {
        let lanes = Lanes::<T, S>::COUNT;
        let in_first = (width - 1) % lanes + 1;
        for (place, &row) in kept.iter().enumerate() {
            let (first, rest) = values[row * width..][..width].split_at(in_first);
            out[(place + 1) * lanes - in_first..][..in_first].copy_from_slice(first);
            for (vector, values) in (1..).zip(rest.chunks_exact(lanes)) {
                Lanes::load(simd, values).store(&mut out[(vector * kept.len() + place) * lanes..]);
            }
        }
    }
}

vectorised! {
    /// Writes `[row][panel][lane]`.
    fn weight_rows<T>[simd: S](
        curved: &Curved<T>,
        panel: &[WeightedVector],
        tile: Range<usize>,
        out: &mut Aligned<T>,
    ) {
        let of_output = |output: usize| output * curved.rows + tile.start..output * curved.rows + tile.end;
        for (place, &WeightedVector { vector, a, b }) in panel.iter().enumerate() {
            let values = &curved.values.vectors::<S>()[vector * curved.rows..][tile.clone()];
            let rows = out.vectors_mut::<S>().chunks_exact_mut(panel.len()).zip(values);
            if a == b {
                for ((out, &x), &weight) in rows.zip(&curved.diagonal[of_output(a)]) {
                    out[place] = (Lanes::new(simd, x) * Lanes::splat(simd, weight)).vector();
                }
            } else {
                let factors = curved.negated[of_output(a)].iter().zip(&curved.probability[of_output(b)]);
                for ((out, &x), (&first, &second)) in rows.zip(factors) {
                    let weight = Lanes::splat(simd, first) * Lanes::splat(simd, second);
                    out[place] = (Lanes::new(simd, x) * weight).vector();
                }
            }
        }
    }
}

/// Adds residualsᵀ·X. Whole vectors would read past the end of the last rows, so those are added
/// one by one.
pub fn add_gradient<T: Real>(
    layout: Layout,
    rows: RowSlice<T>,
    prediction: &mut Prediction<T>,
    gradient: &mut [f64],
) {
    for residuals in prediction.residual.chunks_exact_mut(prediction.step) {
        residuals
            .iter_mut()
            .zip(rows.counts)
            .for_each(|(residual, &count)| *residual = *residual * count);
    }
    let (gradient, of_shared) = gradient.split_at_mut(layout.per_output_weights());
    if layout.shared > 0 {
        choice_set::add_gradient(
            layout,
            rows,
            &prediction.residual,
            prediction.step,
            of_shared,
        );
    }
    if layout.width == 0 {
        return;
    }
    let Layout { width, outputs, .. } = layout;
    let columns = width.next_multiple_of(lanes::count::<T>());
    let whole = rows.labels.len().saturating_sub(columns.div_ceil(width));
    let mut sums = Aligned::zeros(outputs * columns);
    let residuals = Strided::rows(&prediction.residual, prediction.step);
    if whole > 0 {
        let size = Size {
            right_step: width,
            ..Size::new(outputs, columns, whole)
        };
        product(residuals, rows.values, &mut sums, size);
    }
    for ((gradient, sums), residuals) in gradient
        .chunks_exact_mut(width)
        .zip(sums.chunks_exact(columns))
        .zip(prediction.residual.chunks_exact(prediction.step))
    {
        gradient
            .iter_mut()
            .zip(sums)
            .for_each(|(total, &sum)| *total += sum.into());
        for (row, &residual) in rows.values.chunks_exact(width).zip(residuals).skip(whole) {
            gradient
                .iter_mut()
                .zip(row)
                .for_each(|(total, &value)| *total += (value * residual).into());
        }
    }
}

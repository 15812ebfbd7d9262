//! Log-likelihood, gradient and information at one point.
//!
//! The information is Σ w_ab·x_i·x_j. For a strip of columns i, spreading each row as
//! `[pair ab][i]` makes it one product with the columns j before them.

use std::ops::Range;

use rayon::prelude::*;

use super::aligned::Aligned;
use super::choice_set;
use super::lanes::{self, Lanes, Real, vectorised};
use super::predict::Prediction;
use super::product::{Size, Strided, TILE_VECTORS, product};
use crate::base::ranges::ranges;
use crate::compute::rows::RowSlice;
use crate::compute::{Layout, triangle};

/// A row whose actions are all but certain adds nothing, and a greedy agent has mostly such rows.
const NEGLIGIBLE: f64 = 1e-15;

/// Spread rows of this many bytes leave room in the first-level cache for the other factor.
const SPREAD_BYTES: usize = 12 << 10;

/// Vectors of sums that go into the result together, so that it is written in runs.
const BUNDLE: usize = 16 * TILE_VECTORS;

/// With `is_shared`, the strips are shared among the cores.
pub fn add<T: Real>(
    layout: Layout,
    rows: RowSlice<T>,
    point: &[f64],
    sums: &mut [f64],
    is_shared: bool,
) {
    let mut prediction = Prediction::new(layout, rows, point);
    let terms = prediction.log_likelihood.iter().zip(rows.counts);
    let terms = terms.map(|(&value, &count)| value.into() * count.into());
    sums[0] += terms.sum::<f64>();
    let (gradient, information) = sums[1..].split_at_mut(layout.parameters());
    let (mut information, of_shared) = information.split_at_mut(layout.own_information());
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
        let (own, later) = information.split_at_mut(entries);
        strips.push((vectors, own));
        information = later;
    }
    let add_strip = |(vectors, sums): (Range<usize>, &mut [f64])| curved.add_strip(vectors, sums);
    if is_shared {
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
    /// Zeros before the first column. There they waste least, since its strip is the shortest.
    padding: usize,
    /// `[vector of columns][row][lane]`.
    values: Aligned<T>,
    /// Each `[output][row]`: p, −count·p, and count·curvature.
    probability: Vec<T>,
    negated: Vec<T>,
    own: Vec<T>,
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
            own: Vec::with_capacity(cells),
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
                .own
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

    /// From the given row on.
    fn values_of(&self, vector: usize, row: usize) -> &[T] {
        &self.values[(vector * self.rows + row) * self.lanes..]
    }

    /// `sums` is the strip's part of the packed information.
    fn add_strip(&self, vectors: Range<usize>, sums: &mut [f64]) {
        let lanes = self.lanes;
        let strip = self.columns(vectors.clone());
        let outputs = 0..self.layout.outputs;
        let pairs = outputs.flat_map(|a| (0..=a).map(move |b| (a, b)));
        let of_pair = |(a, b)| vectors.clone().map(move |vector| Spread { vector, a, b });
        let all: Vec<Spread> = pairs.flat_map(of_pair).collect();
        let tile_rows = SPREAD_BYTES / (TILE_VECTORS * lanes * size_of::<T>());
        let mut spread = Aligned::zeros(tile_rows * TILE_VECTORS * lanes);
        let block_size = strip.end * TILE_VECTORS * lanes;
        let most_panels = all.len().min(BUNDLE).div_ceil(TILE_VECTORS);
        let mut blocks = Aligned::<T>::zeros(most_panels * block_size);
        for bundle in all.chunks(BUNDLE) {
            blocks.fill(T::of(0.0));
            let panels = bundle.chunks(TILE_VECTORS);
            for (panel, block) in panels.zip(blocks.chunks_exact_mut(block_size)) {
                for tile in ranges(self.rows, tile_rows) {
                    spread_rows(self, panel, tile.clone(), &mut spread);
                    self.add_tile(tile, vectors.end, &spread, panel.len(), block);
                }
            }
            self.add_blocks(bundle, &blocks, strip.clone(), sums);
        }
    }

    /// Adds the product of the first `vectors` of columns with a panel's spread rows.
    fn add_tile(
        &self,
        tile: Range<usize>,
        vectors: usize,
        spread: &[T],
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
            product(Strided::transposed(values, lanes), spread, out, size);
        }
    }

    /// `blocks` is `[panel][j][place in the panel][lane]`.
    fn add_blocks(&self, bundle: &[Spread], blocks: &[T], strip: Range<usize>, sums: &mut [f64]) {
        let pairs = triangle(self.layout.outputs);
        let step = TILE_VECTORS * self.lanes;
        for i in strip.clone() {
            let own_vector = (i + self.padding) / self.lanes;
            let lane = (i + self.padding) % self.lanes;
            let route = |(place, spread): (usize, &Spread)| {
                let block = place / TILE_VECTORS * strip.end * step;
                let term = block + place % TILE_VECTORS * self.lanes + lane;
                (spread.vector == own_vector).then_some((triangle(spread.a) + spread.b, term))
            };
            let routes: Vec<_> = bundle.iter().enumerate().filter_map(route).collect();
            let own = &mut sums[(triangle(i) - triangle(strip.start)) * pairs..];
            for (j, cell) in own.chunks_exact_mut(pairs).take(i + 1).enumerate() {
                for &(pair, term) in &routes {
                    cell[pair] += blocks[term + j * step].into();
                }
            }
        }
    }
}

/// One vector of columns, times the weight of the outputs `a` and `b`.
#[derive(Clone, Copy)]
struct Spread {
    vector: usize,
    a: usize,
    b: usize,
}

vectorised! {
    /// See [`Curved::values`].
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
    fn spread_rows<T>[simd: S](
        curved: &Curved<T>,
        panel: &[Spread],
        tile: Range<usize>,
        out: &mut Aligned<T>,
    ) {
        let of_output = |output: usize| output * curved.rows + tile.start..output * curved.rows + tile.end;
        for (place, &Spread { vector, a, b }) in panel.iter().enumerate() {
            let values = &curved.values.vectors::<S>()[vector * curved.rows..][tile.clone()];
            let rows = out.vectors_mut::<S>().chunks_exact_mut(panel.len()).zip(values);
            if a == b {
                for ((out, &x), &weight) in rows.zip(&curved.own[of_output(a)]) {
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

/// residualsᵀ·X. Reading whole vectors runs past the end of each row, so the last rows go singly.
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
    let (gradient, of_shared) = gradient.split_at_mut(layout.own_weights());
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

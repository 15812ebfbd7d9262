//! Forward and backward passes of many networks over the same rows. Lanes run across networks.

use rayon::prelude::*;

use super::aligned::Aligned;
use super::lanes::{self, Lanes, Real, Registers, vectorised};
use super::product::{Size, Strided, product};
use crate::base::ranges::ranges;
use crate::compute::{Network, Readout};

const TILE_ROWS: usize = 16;
/// Hidden units whose tanh is computed together.
const TOGETHER: usize = 4;

/// The log-likelihood, less its constant, and then the gradient if wanted. The network is the
/// fastest index of `weights` and of the result.
pub fn network<T: Real>(shape: Network, rows: &[T], weights: &[T], gradient: bool) -> Vec<T> {
    let lanes = lanes::count::<T>();
    let count = weights.len() / shape.parameters();
    let length = 1 + if gradient { shape.parameters() } else { 0 };
    let groups: Vec<_> = ranges(count, lanes).collect();
    let reduced: Vec<Aligned<T>> = (groups.par_iter())
        .map(|group| {
            let mut own = Aligned::zeros(shape.parameters() * lanes);
            for (to, from) in own.chunks_exact_mut(lanes).zip(weights.chunks_exact(count)) {
                to[..group.len()].copy_from_slice(&from[group.clone()]);
            }
            reduce(shape, rows, &own, gradient)
        })
        .collect();
    let mut out = Vec::with_capacity(length * count);
    for entry in 0..length {
        for (group, sums) in groups.iter().zip(&reduced) {
            out.extend_from_slice(&sums[entry * lanes..][..group.len()]);
        }
    }
    out
}

fn reduce<T: Real>(shape: Network, rows: &[T], weights: &Aligned<T>, gradient: bool) -> Aligned<T> {
    let lanes = lanes::count::<T>();
    let width = shape.row_width();
    let columns = shape.hidden * lanes;
    let mut work = Work {
        hidden: Aligned::zeros(TILE_ROWS * columns),
        outputs: Aligned::zeros(shape.outputs * lanes),
        sums: Aligned::zeros((1 + shape.parameters()) * lanes),
    };
    for tile in rows.chunks(TILE_ROWS * width) {
        let count = tile.len() / width;
        let size = Size::new(count, columns, shape.inputs);
        product(Strided::rows(tile, width), weights, &mut work.hidden, size);
        upper_layer(shape, tile, weights, &mut work, gradient);
        if gradient {
            let transposed = Strided::transposed(tile, width);
            let size = Size::new(shape.inputs, columns, count).adding();
            product(transposed, &work.hidden, &mut work.sums[lanes..], size);
        }
    }
    work.sums
}

struct Work<T: Real> {
    /// Each row's inputs to the hidden units on the way in, and ∂ℓ/∂ of them on the way out.
    hidden: Aligned<T>,
    outputs: Aligned<T>,
    sums: Aligned<T>,
}

vectorised! {
    fn upper_layer<T>[simd: S](
        shape: Network,
        tile: &[T],
        weights: &Aligned<T>,
        work: &mut Work<T>,
        gradient: bool,
    ) {
        let zero = Lanes::<T, S>::zero(simd);
        let unit_weights = shape.hidden * shape.outputs;
        let later = &weights.vectors::<S>()[shape.first_layer()..];
        let (upper, log_sigmas) = later.split_at(unit_weights + shape.outputs);
        let (total, sums) = work.sums.vectors_mut::<S>().split_at_mut(1);
        let (upper_sums, sigma_sums) = sums[shape.first_layer()..].split_at_mut(upper.len());
        let outputs = work.outputs.vectors_mut::<S>();
        let mut log_likelihood = zero;
        let rows = tile.len() / shape.row_width();
        let all_hidden = &mut work.hidden.vectors_mut::<S>()[..rows * shape.hidden];
        let (groups, rest) = all_hidden.as_chunks_mut::<TOGETHER>();
        for units in groups {
            *units = Registers::<T, S, TOGETHER>::of(simd, *units).tanh().vectors;
        }
        for unit in rest {
            *unit = Lanes::<T, S>::new(simd, *unit).tanh().vector();
        }
        let hidden_rows = all_hidden.chunks_exact_mut(shape.hidden);
        for (row, hidden) in tile.chunks_exact(shape.row_width()).zip(hidden_rows) {
            let action = &row[shape.inputs..];
            for (o, output) in outputs.iter_mut().enumerate() {
                let mut sum = Lanes::<T, S>::new(simd, upper[unit_weights + o]);
                for (h, &unit) in hidden.iter().enumerate() {
                    let weight = Lanes::new(simd, upper[h * shape.outputs + o]);
                    sum = Lanes::new(simd, unit).mul_add(weight, sum);
                }
                *output = sum.vector();
            }
            // From here on `outputs` holds ∂ℓ/∂output.
            if shape.readout == Readout::Normal {
                for (o, output) in outputs.iter_mut().enumerate() {
                    let log_sigma = Lanes::new(simd, log_sigmas[o]);
                    let precision = (-log_sigma).exp().0;
                    let z = (Lanes::splat(simd, action[o]) - Lanes::new(simd, *output)) * precision;
                    log_likelihood = log_likelihood - (z * z * 0.5 + log_sigma);
                    sigma_sums[o] = (Lanes::new(simd, sigma_sums[o]) + (z * z - 1.0)).vector();
                    *output = (z * precision).vector();
                }
            } else {
                let label = action[0].into() as usize;
                let chosen = Lanes::new(simd, outputs[label]);
                let mut total = zero;
                let mut most = chosen;
                for &output in outputs.iter() {
                    most = most.max(Lanes::new(simd, output));
                }
                for output in outputs.iter_mut() {
                    let power = (Lanes::new(simd, *output) - most).exp_negative();
                    *output = power.vector();
                    total = total + power;
                }
                log_likelihood = log_likelihood + (chosen - most - total.ln(total - 1.0));
                let factor = (zero - 1.0) / total;
                for (o, output) in outputs.iter_mut().enumerate() {
                    let indicator = zero + f64::from(o == label);
                    *output = Lanes::new(simd, *output)
                        .mul_add(factor, indicator)
                        .vector();
                }
            }
            if !gradient {
                continue;
            }
            let (unit_sums, bias_sums) = upper_sums.split_at_mut(unit_weights);
            for (sum, &residual) in bias_sums.iter_mut().zip(outputs.iter()) {
                *sum = (Lanes::<T, S>::new(simd, *sum) + Lanes::new(simd, residual)).vector();
            }
            for (h, unit) in hidden.iter_mut().enumerate() {
                let value = Lanes::new(simd, *unit);
                let mut back = zero;
                for (o, &residual) in outputs.iter().enumerate() {
                    let at = h * shape.outputs + o;
                    let residual = Lanes::new(simd, residual);
                    let sum = Lanes::new(simd, unit_sums[at]);
                    unit_sums[at] = value.mul_add(residual, sum).vector();
                    back = residual.mul_add(Lanes::new(simd, upper[at]), back);
                }
                *unit = (back - back * value * value).vector();
            }
        }
        total[0] = (Lanes::new(simd, total[0]) + log_likelihood).vector();
    }
}

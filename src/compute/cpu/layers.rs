//! Runs a network's forward and backward operations, apart from the products. Its twin is
//! shaders/layers.wgsl.

use super::lanes::{Lanes, vectorised};
use crate::base::simd;
use crate::compute::training::{Activation, MatrixView};

/// A rectifier's gate opens between minus and plus this.
const GATE_REACH: f64 = 2.0;

/// Row i of `to` starts with the first `length` entries of column i of `from`.
pub fn copy_columns(from: &[f32], from_step: usize, to: &mut [f32], to_step: usize, length: usize) {
    for (column, row) in to.chunks_exact_mut(to_step).enumerate() {
        let entries = from[column..].iter().step_by(from_step);
        for (place, &entry) in row[..length].iter_mut().zip(entries) {
            *place = entry;
        }
    }
}

pub fn transpose([source, out]: [&mut [f32]; 2], from: MatrixView, to: MatrixView) {
    copy_columns(source, from.step, out, to.step, to.columns);
    for row in out.chunks_exact_mut(to.step) {
        row[to.columns..].fill(0.0);
    }
}

pub fn activate(
    activation: Activation,
    [values, slopes]: [&mut [f32]; 2],
    view: MatrixView,
    slope_view: MatrixView,
) {
    match activation {
        Activation::Rectifier => gate(values, slopes, view.step, slope_view.step),
        Activation::Tanh => tanh(values, slopes, view.step, slope_view.step),
    }
    for row in values.chunks_exact_mut(view.step) {
        row[view.columns] = 1.0;
    }
}

vectorised! {
    fn tanh<T>[simd: S](values: &mut [T], slopes: &mut [T], step: usize, slope_step: usize) {
        let lanes = Lanes::<T, S>::COUNT;
        for (row, slopes) in values.chunks_exact_mut(step).zip(slopes.chunks_exact_mut(slope_step)) {
            for (value, slope) in row.chunks_exact_mut(lanes).zip(slopes.chunks_exact_mut(lanes)) {
                let y = Lanes::<T, S>::load(simd, value).tanh();
                y.store(value);
                (-(y * y) + 1.0).store(slope);
            }
        }
    }
}

vectorised! {
    /// x·g(x), where the gate g rises from 0 to 1 along a cubic. It has SiLU's shape, and no exp.
    fn gate<T>[simd: S](values: &mut [T], slopes: &mut [T], step: usize, slope_step: usize) {
        let lanes = Lanes::<T, S>::COUNT;
        let slope_rows = slopes.chunks_exact_mut(slope_step);
        for (row, slopes) in values.chunks_exact_mut(step).zip(slope_rows) {
            for (value, slope) in row.chunks_exact_mut(lanes).zip(slopes.chunks_exact_mut(lanes)) {
                let x = Lanes::<T, S>::load(simd, value);
                let t = (x * GATE_REACH.recip()).min(x.constant(1.0)).max(x.constant(-1.0));
                let square = t * t;
                let rise = square.mul_add(x.constant(-0.25), x.constant(0.75));
                let gate = rise.mul_add(t, x.constant(0.5));
                let gate_slope = square.mul_add(x.constant(-0.75), x.constant(0.75));
                (x * gate).store(value);
                gate_slope.mul_add(t, gate).store(slope);
            }
        }
    }
}

/// Applies the rectifier to one number.
pub fn rectified(x: f64) -> f64 {
    let t = (x / GATE_REACH).clamp(-1.0, 1.0);
    x * (0.5 + t * (0.75 - 0.25 * t * t))
}

pub fn chain([deltas, slopes]: [&mut [f32]; 2]) {
    simd::run(
        #[inline(always)]
        || {
            for (delta, slope) in deltas.iter_mut().zip(slopes) {
                *delta *= *slope;
            }
        },
    );
}

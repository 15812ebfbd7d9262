//! What a network reads: the terms that vary, with wide sensors turned to their principal axes.

use std::collections::BTreeMap;

use nalgebra::{DMatrixView, DMatrixViewMut};
use rayon::prelude::*;

use crate::base::linalg::{Matrix, eigen};
use crate::design::{Hypotheses, Subset};

/// More terms than this, if they are only ever dropped together, are turned. An embedding is
/// sparse along its principal axes and not along its own, so the lasso then keeps its signal.
const WIDEST_PLAIN: usize = 32;
/// An axis with less of the largest one's variance is rounding.
const LEAST_VARIANCE_SHARE: f64 = 1e-10;
/// In units of the gradient's noise. A sensor's weaker axes add up, so they are let in more easily.
const PLAIN_LASSO: f32 = 1.1;
const TURNED_LASSO: f32 = 0.8;
/// In standard deviations. Beyond it an input grows only by its logarithm, so that a rare reading
/// does not throw a network far from all that it has seen.
const LINEAR_REACH: f32 = 8.0;
/// Enough for a starting point.
const MOST_MEASURED_ROWS: usize = 1 << 15;
const ROWS_AT_ONCE: usize = 1024;

pub struct Inputs {
    /// Each input's term. A turned sensor's axes take the places of its terms.
    pub terms: Vec<usize>,
    sensors: Vec<Sensor>,
}

struct Sensor {
    inputs: Vec<usize>,
    /// Axes × standardised terms. Nothing is left out, so no other sensor gains by the change.
    turn: Matrix,
}

impl Inputs {
    pub fn new(hypotheses: &Hypotheses) -> Self {
        let Hypotheses { design, units, .. } = hypotheses;
        let terms = hypotheses.live_terms(&units.all());
        let mut holders = vec![Vec::new(); design.scale.len()];
        for unit in 0..units.len() {
            for &term in units.terms_of(unit) {
                holders[term].push(unit);
            }
        }
        let mut together: BTreeMap<&[usize], Vec<usize>> = BTreeMap::new();
        for (input, &term) in terms.iter().enumerate() {
            together.entry(&holders[term]).or_default().push(input);
        }
        together.retain(|_, inputs| inputs.len() > WIDEST_PLAIN);
        let sensor = |(_, inputs): (_, Vec<usize>)| {
            let own: Vec<usize> = inputs.iter().map(|&input| terms[input]).collect();
            let turn = principal_axes(design.correlation.select_rows(&own).select_columns(&own));
            Sensor { inputs, turn }
        };
        let sensors = together.into_par_iter().map(sensor).collect();
        Self { terms, sensors }
    }

    pub fn len(&self) -> usize {
        self.terms.len()
    }

    pub fn lassos(&self) -> Vec<f32> {
        let mut lassos = vec![PLAIN_LASSO; self.len()];
        for &input in self.sensors.iter().flat_map(|sensor| &sensor.inputs) {
            lassos[input] = TURNED_LASSO;
        }
        lassos
    }

    /// The inputs that a subset lacks.
    pub fn dropped(&self, hypotheses: &Hypotheses, subset: &Subset) -> Vec<usize> {
        let zeroed = hypotheses.units.zeroed(subset).swap_remove(0);
        let input_of = |term: &usize| self.terms.binary_search(term).ok();
        zeroed.iter().filter_map(input_of).collect()
    }

    /// Turns rows of standardised terms into rows of inputs.
    pub fn prepare(&self, values: &mut [f32]) {
        let width = self.len().max(1);
        for Sensor { inputs, turn } in &self.sensors {
            let turn = turn.map(|entry| entry as f32);
            values
                .par_chunks_mut(ROWS_AT_ONCE * width)
                .for_each(|some| {
                    let rows = some.len() / width;
                    let mut columns = DMatrixViewMut::from_slice(some, width, rows);
                    let turned = &turn * columns.select_rows(inputs);
                    for (axis, &input) in inputs.iter().enumerate() {
                        columns.set_row(input, &turned.row(axis));
                    }
                });
        }
        for value in values.iter_mut().filter(|value| value.abs() > LINEAR_REACH) {
            *value = (LINEAR_REACH + (value.abs() - LINEAR_REACH).ln_1p()).copysign(*value);
        }
    }

    /// E[xxᵀ] over prepared rows.
    pub fn second_moments(&self, values: &[f32]) -> Matrix {
        let width = self.len();
        let rows = values.len().checked_div(width).unwrap_or(0);
        let every = rows.div_ceil(MOST_MEASURED_ROWS).max(1);
        let measured = rows / every;
        let mut sums = Matrix::zeros(width, width);
        for first in (0..measured).step_by(ROWS_AT_ONCE) {
            let count = ROWS_AT_ONCE.min(measured - first);
            let some = &values[first * every * width..];
            let columns =
                DMatrixView::from_slice_with_strides(some, width, count, 1, every * width);
            sums += (columns * columns.transpose()).map(f64::from);
        }
        sums / measured.max(1) as f64
    }

    /// From weights on the inputs, as units × inputs, to weights on all the standardised terms.
    pub fn on_terms(&self, mut weights: Matrix, terms: usize) -> Matrix {
        for Sensor { inputs, turn } in &self.sensors {
            let unturned = weights.select_columns(inputs) * turn;
            for (column, &input) in inputs.iter().enumerate() {
                weights.set_column(input, &unturned.column(column));
            }
        }
        let mut all = Matrix::zeros(weights.nrows(), terms);
        for (input, &term) in self.terms.iter().enumerate() {
            all.set_column(term, &weights.column(input));
        }
        all
    }
}

/// The axis with a share s of the largest one's variance gets variance √s. Whitening fully would
/// make noise as cheap to read as signal.
fn principal_axes(correlation: Matrix) -> Matrix {
    let (variances, mut axes) = eigen(correlation);
    let largest = variances.max();
    for (mut axis, &variance) in axes.column_iter_mut().zip(&variances) {
        let is_real = variance > LEAST_VARIANCE_SHARE * largest;
        axis *= if is_real {
            (variance * largest).powf(-0.25)
        } else {
            0.0
        };
    }
    axes.transpose()
}

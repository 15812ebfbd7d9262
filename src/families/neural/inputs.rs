//! A network's inputs: the terms that vary, with wide sensors rotated to their principal axes, and
//! then the choice set.

use std::collections::BTreeMap;

use nalgebra::{DMatrixView, DMatrixViewMut};
use rayon::prelude::*;

use crate::base::linalg::{Matrix, eigen};
use crate::compute::{Affine, compressed};
use crate::design::{Dataset, Design, Hypotheses, Subset, mean_and_deviation};
use crate::policy::{Input, LINEAR_REACH, Rotation, Source};

/// More terms than this are rotated, if they are only ever dropped together. An embedding is sparse
/// along its principal axes and not along its own, so the lasso then keeps its signal.
const WIDEST_PLAIN: usize = 32;
/// An axis with less of the largest one's variance is rounding.
const MIN_VARIANCE_SHARE: f64 = 1e-10;
/// The lasso's strength is in units of the gradient's noise. A sensor's weaker axes add up, so they
/// are let in more easily.
const PLAIN_LASSO: f32 = 1.1;
const ROTATED_LASSO: f32 = 0.8;
/// The lasso is stronger among more inputs than this.
const FEW_INPUTS: f32 = 24.0;
/// A flag that is 0 in half the rows then has about unit variance.
const FLAG_FACTOR: f64 = 2.0;
/// The inputs' moments only give a starting point, so this many rows are enough.
const MAX_MEASURED_ROWS: usize = 1 << 15;
const ROWS_AT_ONCE: usize = 1024;

pub struct Inputs {
    /// A rotated sensor's axes take the places of its terms.
    pub sources: Vec<Input>,
    /// Each input has its term here, except the last ones, which say what is on offer and are never
    /// dropped.
    terms: Vec<usize>,
    sensors: Vec<Sensor>,
}

struct Sensor {
    inputs: Vec<usize>,
    /// It is axes × standardised terms. Nothing is left out, so no other sensor gains by the
    /// change.
    rotation: Matrix,
}

impl Inputs {
    pub fn new(data: &Dataset) -> Self {
        let hypotheses = &data.hypotheses;
        let Hypotheses { design, units, .. } = hypotheses;
        let mut terms = hypotheses.live_terms(&units.all());
        let mut holders = vec![Vec::new(); design.scale.len()];
        for unit in 0..units.len_with_spans() {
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
            let members: Vec<usize> = inputs.iter().map(|&input| terms[input]).collect();
            let rotation = principal_axes(
                design
                    .correlation
                    .select_rows(&members)
                    .select_columns(&members),
            );
            Sensor { inputs, rotation }
        };
        let sensors = together.into_par_iter().map(sensor).collect();
        let mut sources: Vec<Input> = terms
            .iter()
            .map(|&term| robustly_scaled(data, term))
            .collect();
        for term in data.encoding.terms.shared() {
            sources.extend(of_each_action(data, term));
            terms.resize(sources.len(), term);
        }
        // An agent need not spread a barred action's share as a softmax would.
        let flags = data
            .survey
            .choices
            .columns
            .iter()
            .filter(|_| data.is_masked());
        sources.extend(flags.map(|&action| Input {
            source: Source::Offered(action),
            centre: 1.0,
            factor: FLAG_FACTOR,
        }));
        Self {
            sources,
            terms,
            sensors,
        }
    }

    pub fn rotations(&self) -> Vec<Rotation> {
        let rotation = |Sensor { inputs, rotation }: &Sensor| Rotation {
            inputs: inputs.clone(),
            axes: rotation
                .row_iter()
                .map(|axis| axis.iter().copied().collect())
                .collect(),
        };
        self.sensors.iter().map(rotation).collect()
    }

    /// Whether any input is of this term.
    pub fn reads(&self, term: usize) -> bool {
        self.terms.binary_search(&term).is_ok()
    }

    pub fn len(&self) -> usize {
        self.sources.len()
    }

    pub fn lassos(&self) -> Vec<f32> {
        // The largest of d noisy gradients grows with √(ln d).
        let growth = (self.len() as f32).log(FEW_INPUTS).max(1.0).sqrt();
        let mut lassos = vec![PLAIN_LASSO * growth; self.len()];
        for &input in self.sensors.iter().flat_map(|sensor| &sensor.inputs) {
            lassos[input] = ROTATED_LASSO;
        }
        lassos
    }

    /// The inputs that a subset lacks.
    pub fn dropped(&self, hypotheses: &Hypotheses, subset: &Subset) -> Vec<usize> {
        let zeroed = hypotheses.units.zeroed(subset).swap_remove(0);
        let is_dropped = |&input: &usize| zeroed.binary_search(&self.terms[input]).is_ok();
        (0..self.terms.len()).filter(is_dropped).collect()
    }

    /// Turns rows of standardised terms into rows of inputs.
    pub fn prepare(&self, values: &mut [f32]) {
        let width = self.len().max(1);
        for Sensor { inputs, rotation } in &self.sensors {
            let rotation = rotation.map(|entry| entry as f32);
            values
                .par_chunks_mut(ROWS_AT_ONCE * width)
                .for_each(|some| {
                    let rows = some.len() / width;
                    let mut columns = DMatrixViewMut::from_slice(some, width, rows);
                    let rotated = &rotation * columns.select_rows(inputs);
                    for (axis, &input) in inputs.iter().enumerate() {
                        columns.set_row(input, &rotated.row(axis));
                    }
                });
        }
        values
            .iter_mut()
            .for_each(|value| *value = compressed(*value, LINEAR_REACH));
    }

    /// Maps a row of so many `columns`, which starts with the terms, to its inputs before they are
    /// compressed. The log must have no choice set.
    pub fn affine(&self, columns: usize) -> Affine {
        let mut centre = vec![0.0; columns];
        let mut matrix = Matrix::zeros(columns, self.len());
        for (input, (&term, source)) in self.terms.iter().zip(&self.sources).enumerate() {
            centre[term] = source.centre;
            matrix[(term, input)] = source.factor;
        }
        for Sensor { inputs, rotation } in &self.sensors {
            for (column, &input) in inputs.iter().enumerate() {
                for (&axis, entry) in inputs.iter().zip(&rotation.column(column)) {
                    matrix[(self.terms[input], axis)] = entry * self.sources[input].factor;
                }
            }
        }
        Affine::new(centre, &matrix, &vec![0.0; self.len()])
    }

    /// Estimates E(xxᵀ) over prepared rows.
    pub fn second_moments(&self, values: &[f32]) -> Matrix {
        let width = self.len();
        let rows = values.len().checked_div(width).unwrap_or(0);
        let every = rows.div_ceil(MAX_MEASURED_ROWS).max(1);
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

    /// Converts weights on the inputs, as units × inputs and then the bias, into weights on all the
    /// terms as logged.
    pub fn on_terms(&self, mut weights: Matrix, design: &Design) -> Matrix {
        for Sensor { inputs, rotation } in &self.sensors {
            let unrotated = weights.select_columns(inputs) * rotation;
            for (column, &input) in inputs.iter().enumerate() {
                weights.set_column(input, &unrotated.column(column));
            }
        }
        let terms = design.scale.len();
        let mut all = Matrix::zeros(weights.nrows(), terms + 1);
        all.set_column(terms, &weights.column(self.len()));
        for ((input, &term), source) in self.terms.iter().enumerate().zip(&self.sources) {
            let slopes = weights.column(input) * source.factor;
            if design.is_live(term) {
                all.set_column(term, &slopes);
                all.column_mut(terms).axpy(-source.centre, &slopes, 1.0);
            }
        }
        all
    }
}

/// One long tail would leave all the other values of a term nearly equal, so then its interquartile
/// range sets the scale. Two long tails mean a system that is mostly at rest, and they hold what
/// there is to learn.
fn robustly_scaled(data: &Dataset, term: usize) -> Input {
    /// This is a normal variable's interquartile range, in standard deviations.
    const NORMAL_IQR: f64 = 1.35;
    /// A tail is long if it makes the deviation this many times that of the bulk.
    const LONG_TAIL: f64 = 3.0;
    const QUANTILE_ROWS: usize = 512;
    let design = &data.hypotheses.design;
    let plain = Input {
        source: Source::Term(term),
        centre: design.centre[term],
        factor: design.scale[term].recip(),
    };
    let every = data.sample.rows().div_ceil(QUANTILE_ROWS).max(1);
    let mut values: Vec<f64> = data.sample.features.column(term).step_by(every).collect();
    values.sort_unstable_by(f64::total_cmp);
    let quartile = |index: usize| {
        *values
            .get(index * values.len().saturating_sub(1) / 4)
            .unwrap_or(&0.0)
    };
    let factor = NORMAL_IQR / (quartile(3) - quartile(1));
    let shorter_tail = (quartile(1) - quartile(0)).min(quartile(4) - quartile(3));
    match factor.is_finite()
        && factor > LONG_TAIL * plain.factor
        && shorter_tail * factor < NORMAL_IQR
    {
        true => Input {
            centre: quartile(2),
            factor,
            ..plain
        },
        false => plain,
    }
}

/// The axis with a share s of the largest one's variance gets variance √s. Whitening fully would
/// make noise as cheap to read as signal.
fn principal_axes(correlation: Matrix) -> Matrix {
    let (variances, mut axes) = eigen(correlation);
    let largest = variances.max();
    for (mut axis, &variance) in axes.column_iter_mut().zip(&variances) {
        let is_real = variance > MIN_VARIANCE_SHARE * largest;
        axis *= if is_real {
            (variance * largest).powf(-0.25)
        } else {
            0.0
        };
    }
    axes.transpose()
}

/// Returns no inputs if a shared term never varies. One that is the same for all of a row's actions
/// may still change what the others do.
fn of_each_action(data: &Dataset, term: usize) -> Vec<Input> {
    let shared = data.encoding.terms.shared();
    let place = |action: usize| action * shared.len() + term - shared.start;
    let actions = &data.survey.choices.columns;
    let sample = &data.sample;
    let of_row = |row: usize| {
        let offered = actions
            .iter()
            .filter(move |&&action| sample.offers(row, action));
        offered.map(move |&action| sample.per_action.row(row)[place(action)])
    };
    let values: Vec<f64> = (0..sample.rows()).flat_map(of_row).collect();
    let (centre, deviation) = mean_and_deviation(&values);
    let varies = values.iter().any(|&value| value != values[0]);
    let scale = data
        .hypotheses
        .scale(term)
        .max(if varies { deviation } else { 0.0 });
    let input = |&action: &usize| Input {
        source: Source::Shared {
            action,
            place: place(action),
        },
        centre,
        factor: scale.recip(),
    };
    actions.iter().filter(|_| scale > 0.0).map(input).collect()
}

//! The sample as the checks read it.

use crate::base::linalg::Matrix;
use crate::compute::{STRIP, Table};
use crate::data::Block;
use crate::design::{ActionKind, Dataset};
use crate::families::Residuals;

/// Products of smaller numbers would be subnormal, and slow.
const NEGLIGIBLE: f64 = 1e-7;

pub struct Sample<'a> {
    pub data: &'a Dataset<'a>,
    pub standardised: Table,
    pub whitened: Table,
    /// See [`Residuals`].
    pub residual: Table,
    pub variance: Table,
    /// Each step's episode and row, one episode after another.
    pub order: Vec<(usize, usize)>,
}

impl<'a> Sample<'a> {
    pub fn new(data: &'a Dataset, residuals: impl FnOnce(&Block) -> Residuals + Send) -> Self {
        let design = &data.hypotheses.design;
        let block = &data.sample;
        let standardised = design.standardised(block);
        let (whitened, Residuals { residual, variance }) = rayon::join(
            || standardised.times(&design.whitening),
            || residuals(block),
        );
        Self {
            data,
            standardised,
            whitened,
            residual: flushed(residual),
            variance: flushed(variance),
            order: in_order_taken(block),
        }
    }

    /// With the residuals of `targets` on the terms, at unit variance. Also gives the slopes on the
    /// whitened terms.
    pub fn of_least_squares(data: &'a Dataset, mut targets: Table) -> (Self, Matrix) {
        let mut sample = Self::new(data, |block| Residuals::zeros(0, block.rows()));
        targets.centre();
        let slopes = sample.whitened.products_with(&targets) / targets.rows as f64;
        let fitted = sample.whitened.times(&slopes);
        for (row, fitted) in targets.rows_mut().zip(fitted.rows()) {
            row.iter_mut()
                .zip(fitted)
                .for_each(|(own, fitted)| *own -= fitted);
        }
        let variances = targets.squared().means();
        sample.variance = targets.clone();
        for (row, ones) in targets.rows_mut().zip(sample.variance.rows_mut()) {
            for ((own, one), variance) in row.iter_mut().zip(ones).zip(&variances) {
                *own /= variance.sqrt().max(NEGLIGIBLE as f32);
                *one = f32::from(*variance > 0.0);
            }
        }
        sample.residual = targets;
        (sample, slopes)
    }

    /// Each term with the others projected out, which is what its test reads, and then a constant.
    pub fn isolated(&self) -> Table {
        let terms = self.data.terms();
        let mut directions = self.data.hypotheses.design.whitening.clone();
        for mut direction in directions.row_iter_mut() {
            direction /= direction.norm().max(f64::MIN_POSITIVE);
        }
        let directions = directions.transpose().resize_horizontally(terms + 1, 0.0);
        let mut columns = self.whitened.times(&directions);
        columns.rows_mut().for_each(|row| row[terms] = 1.0);
        columns
    }
}

/// See [`Sample::order`].
pub fn in_order_taken(block: &Block) -> Vec<(usize, usize)> {
    let mut order: Vec<(usize, usize)> = block.episodes.iter().copied().zip(0..).collect();
    order.sort_unstable();
    order
}

/// The first action's own values, from the first of them.
pub fn as_amounts(data: &Dataset) -> Table {
    let actions = &data.sample.actions;
    let values: Vec<f64> = actions
        .column(0)
        .map(|own| own - actions.values[0])
        .collect();
    Table::of(values.len(), 1, &values)
}

/// The first amounts, or the first choices' indicators.
pub fn targets(data: &Dataset) -> Table {
    let actions = &data.sample.actions;
    let mut targets = Table::zeros(data.sample.rows(), data.hypotheses.outputs.min(STRIP));
    let width = targets.width;
    match data.encoding.action_kind {
        ActionKind::Choices => {
            for (row, label) in targets.rows_mut().zip(data.survey.choices.labels(actions)) {
                row[..width]
                    .get_mut(label as usize)
                    .into_iter()
                    .for_each(|own| *own = 1.0);
            }
        }
        ActionKind::Amounts => {
            let moments = &data.survey.moments;
            for (row, action) in targets.rows_mut().zip(actions.rows()) {
                for (target, &dimension) in row[..width].iter_mut().zip(&data.survey.varying) {
                    let column = data.terms() + dimension;
                    let centred = action[dimension] - moments.mean[column];
                    *target = (centred / moments.deviation(column)) as f32;
                }
            }
        }
    }
    targets
}

/// From outputs × rows.
fn flushed(mut values: Matrix) -> Table {
    for value in values.as_mut_slice() {
        *value = if value.abs() < NEGLIGIBLE {
            0.0
        } else {
            *value
        };
    }
    Table::of(values.ncols(), values.nrows(), values.as_slice())
}

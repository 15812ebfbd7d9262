//! The sample in single precision, as the checks of each term's scores read it.

use crate::base::linalg::Matrix;
use crate::compute::Table;
use crate::data::Block;
use crate::design::{ActionKind, Dataset};
use crate::families::Residuals;

/// Products of smaller numbers would be subnormal, and slow.
const NEGLIGIBLE: f64 = 1e-7;

pub struct Sample<'a> {
    pub data: &'a Dataset<'a>,
    pub standardised: Table,
    /// Each term with the others projected out, which is what its test reads, and then a constant.
    pub isolated: Table,
    /// See [`Residuals`].
    pub residual: Table,
    pub variance: Table,
    /// Each step's episode and row, one episode after another.
    pub order: Vec<(usize, usize)>,
}

impl<'a> Sample<'a> {
    pub fn new(data: &'a Dataset, Residuals { residual, variance }: Residuals) -> Self {
        let design = &data.hypotheses.design;
        let standardised = design.standardised(&data.sample);
        Self {
            data,
            isolated: isolated(data, &standardised.times(&design.whitening)),
            standardised,
            residual: flushed(residual),
            variance: flushed(variance),
            order: in_order_taken(&data.sample),
        }
    }
}

fn isolated(data: &Dataset, whitened: &Table) -> Table {
    let terms = data.terms();
    let mut directions = data.hypotheses.design.whitening.clone();
    for mut direction in directions.row_iter_mut() {
        direction /= direction.norm().max(f64::MIN_POSITIVE);
    }
    let directions = directions.transpose().resize_horizontally(terms + 1, 0.0);
    let mut columns = whitened.times(&directions);
    columns.rows_mut().for_each(|row| row[terms] = 1.0);
    columns
}

/// See [`Sample::order`].
pub fn in_order_taken(block: &Block) -> Vec<(usize, usize)> {
    let mut order: Vec<(usize, usize)> = block.episodes.iter().copied().zip(0..).collect();
    order.sort_unstable();
    order
}

/// Whether each row follows the one before it in time. Rows with frequency weights do not, nor do
/// rows that were sorted by their action.
pub fn has_time_order(data: &Dataset) -> bool {
    let log = data.executor.log;
    let is_sorted = || match data.encoding.action_kind {
        ActionKind::Continuous => {
            is_monotone(|| data.sample.actions.column(data.survey.varying[0]))
        }
        // Text may be sorted in any order, so a sorted log is one in which each action makes one
        // run.
        ActionKind::Discrete => {
            let actions = data.sample.actions.rows();
            let mut changes = actions.clone().zip(actions.skip(1)).filter(|(a, b)| a != b);
            changes.nth(data.hypotheses.outputs).is_none()
        }
    };
    !log.weighting
        .is_some_and(|weighting| weighting.are_frequencies)
        && !is_sorted()
}

pub fn is_monotone<I: Iterator<Item = f64>>(values: impl Fn() -> I) -> bool {
    values().is_sorted() || values().is_sorted_by(|a, b| a >= b)
}

/// Takes outputs × rows, and flushes the negligible values to zero.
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

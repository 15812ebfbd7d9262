//! Regressions on the leading variables and the history.
//!
//! The history's weights change as it grows. So the cases are stratified by their episodes' elapsed
//! steps, and each stratum reaches at least twice as far as the one before.

use super::cases::{Cases, centred};
use super::history::History;
use super::regression::Regression;
use crate::base::linalg::{Matrix, beside};

/// A stratum needs this many cases for each column of its regression.
const CASES_PER_COLUMN: usize = 20;

pub struct Strata {
    /// Each stratum's cases, and their regression.
    all: Vec<(Vec<usize>, Regression)>,
    /// The term that each column reads, if any.
    reads: Vec<Option<usize>>,
}

impl Strata {
    pub fn new(cases: &Cases, history: History) -> Self {
        let History {
            columns,
            elapsed,
            reads,
        } = history;
        let least = CASES_PER_COLUMN * (cases.leading() + columns.ncols());
        let mut order = Vec::from_iter(0..cases.len());
        order.sort_by_key(|&case| elapsed[case]);
        let (mut rest, mut strata) = (&order[..], Vec::new());
        while let Some(&first) = rest.first() {
            let enough = elapsed[rest[least.min(rest.len()) - 1]];
            let end = (2 * elapsed[first]).max(enough + 1);
            let count = rest.partition_point(|&case| elapsed[case] < end);
            let count = if rest.len() - count < least {
                rest.len()
            } else {
                count
            };
            let members = rest.split_off(..count).unwrap_or_default();
            let leading = cases.values.columns(0, cases.leading());
            let clock = Matrix::from_fn(count, 1, |row, _| elapsed[members[row]] as f64);
            let all = beside(&[
                &leading.select_rows(members),
                &columns.select_rows(members),
                &clock,
            ]);
            strata.push((members.to_vec(), Regression::new(centred(all))));
        }
        let leading = cases.terms[..cases.leading()].iter().copied();
        Self {
            all: strata,
            reads: leading.map(Some).chain(reads).collect(),
        }
    }

    /// Returns the residuals of some columns on `more` columns, and on all that reads none of the
    /// `claimed` terms.
    pub fn left(&self, columns: &Matrix, claimed: &[usize], more: &Matrix) -> Matrix {
        let is_barred =
            |&column: &usize| self.reads[column].is_some_and(|term| claimed.contains(&term));
        let barred = Vec::from_iter((0..self.reads.len()).filter(is_barred));
        self.each(columns, |members, regression| {
            let [part, more] = [columns, more]
                .map(|all| regression.residuals(&centred(all.select_rows(members)), &barred));
            Regression::new(more).residuals(&part, &[])
        })
    }

    /// Divides each stratum's residuals by their variance.
    pub fn weighted(&self, residual: &Matrix) -> Matrix {
        self.each(residual, |members, _| {
            let mut part = residual.select_rows(members);
            for mut column in part.column_iter_mut() {
                column /= column.variance().max(f64::EPSILON);
            }
            part
        })
    }

    fn each(&self, columns: &Matrix, change: impl Fn(&[usize], &Regression) -> Matrix) -> Matrix {
        let mut all = columns.clone();
        for (members, regression) in &self.all {
            let part = change(members, regression);
            for (&case, row) in members.iter().zip(part.row_iter()) {
                all.set_row(case, &row);
            }
        }
        all
    }
}

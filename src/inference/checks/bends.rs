//! Flexible functions of a few terms: each term itself, hinges in it, its square, and products of
//! the first few.

use serde::{Deserialize, Serialize};

use crate::base::linalg::{Matrix, damped_inverse_factor};
use crate::compute::Table;

/// A term of which bends explain more is an exact square or product: a basis function, and not a
/// sensor.
pub const EXACT: f64 = 0.9998;
const KNOTS: usize = 5;
/// Enough to place the knots at quantiles.
const QUANTILE_ROWS: usize = 256;
const MULTIPLIED_TERMS: usize = 5;
/// Further terms that are bent for their squares, and the correlation that it takes.
const MOST_SQUARED: usize = 8;
const LEAST_CORRELATION: f64 = 0.15;
/// As a share of the rows. It lets hinges repeat each other, as those of an indicator do.
const RIDGE: f64 = 1e-5;

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Bend {
    One,
    Line(usize),
    Hinge(usize, f32),
    Product(usize, usize),
}

impl Bend {
    fn of(self, row: &[f32]) -> f32 {
        match self {
            Self::One => 1.0,
            Self::Line(term) => row[term],
            Self::Hinge(term, knot) => (row[term] - knot).max(0.0),
            Self::Product(term, other) => row[term] * row[other],
        }
    }

    fn reads_any(self, terms: &[usize]) -> bool {
        match self {
            Self::One => false,
            Self::Line(term) | Self::Hinge(term, _) => terms.contains(&term),
            Self::Product(term, other) => terms.contains(&term) || terms.contains(&other),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Bends(Vec<Bend>);

/// Least squares of some columns on the bends.
pub struct Regression {
    /// Bends × columns.
    pub slopes: Matrix,
    /// The share of each column's sum of squares that they explain.
    pub explained: Vec<f64>,
}

impl Bends {
    /// Of the given terms, and of those whose squares follow the `columns`: a symmetric curve gives
    /// its term no slope to be noticed by. `standardised` holds the same rows of all the terms.
    pub fn new(given: &[usize], standardised: &Table, columns: &Table) -> Self {
        let mut sources = followed_squares(standardised, columns);
        sources.retain(|term| !given.contains(term));
        sources.truncate(MOST_SQUARED);
        sources.splice(..0, given.iter().copied());
        let mut bends = vec![Bend::One];
        let every = standardised.rows.div_ceil(QUANTILE_ROWS);
        for (rank, &term) in sources.iter().enumerate() {
            let mut values: Vec<f32> = standardised
                .rows()
                .step_by(every)
                .map(|row| row[term])
                .collect();
            values.sort_unstable_by(f32::total_cmp);
            let quantile = |knot: usize| values[knot * values.len() / (KNOTS + 1)];
            bends.push(Bend::Line(term));
            bends.extend((1..=KNOTS).map(|knot| Bend::Hinge(term, quantile(knot))));
            let first_partner = if rank < MULTIPLIED_TERMS { 0 } else { rank };
            let partners = sources[first_partner..=rank].iter();
            bends.extend(partners.map(|&other| Bend::Product(term, other)));
        }
        Self(bends)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The share of a column that they may explain by chance.
    pub fn explain_by_chance(&self, rows: usize) -> f64 {
        const DEVIATIONS: f64 = 4.0;
        let df = self.len() as f64;
        (df + DEVIATIONS * (2.0 * df).sqrt()) / rows as f64
    }

    pub fn of(&self, standardised: &Table) -> Table {
        let mut values = Table::zeros(standardised.rows, self.len());
        for (out, row) in values.rows_mut().zip(standardised.rows()) {
            for (value, bend) in out.iter_mut().zip(&self.0) {
                *value = bend.of(row);
            }
        }
        values
    }

    /// Drops the curves in terms that are derived from others. Those of a product would predict its
    /// own factors. `entangled` marks the terms that others give linearly, which keep theirs.
    pub fn straighten_derived(&mut self, standardised: &Table, entangled: &[bool]) -> Option<()> {
        let source = |bend: &Bend| match *bend {
            Bend::Line(term) if !entangled[term] => Some(term),
            _ => None,
        };
        let sources: Vec<usize> = self.0.iter().filter_map(source).collect();
        let choice = |term: usize, at: usize| f64::from(sources[at] == term);
        let columns =
            standardised.times(&Matrix::from_fn(standardised.width, sources.len(), choice));
        let barred: Vec<&[usize]> = sources.chunks(1).collect();
        let explained = self.regress(standardised, &columns, &barred)?.explained;
        let exact = sources
            .iter()
            .zip(explained)
            .filter(|(_, share)| *share >= EXACT);
        let derived: Vec<usize> = exact.map(|(&term, _)| term).collect();
        self.0
            .retain(|bend| matches!(bend, Bend::Line(_)) || !bend.reads_any(&derived));
        Some(())
    }

    /// Each column may use only the bends that read none of its `barred` terms.
    pub fn regress(
        &self,
        standardised: &Table,
        columns: &Table,
        barred: &[&[usize]],
    ) -> Option<Regression> {
        let values = self.of(standardised);
        let factor =
            damped_inverse_factor(&values.products_with(&values), RIDGE * values.rows as f64)?;
        let precision = factor.transpose() * factor;
        let sums = values.products_with(columns);
        let mut slopes = &precision * &sums;
        for (mut slopes, barred) in slopes.column_iter_mut().zip(barred) {
            // Holding the slopes B at zero moves all of them by −P_·B (P_BB)⁻¹ β_B.
            let held: Vec<usize> = (0..self.len())
                .filter(|&bend| self.0[bend].reads_any(barred))
                .collect();
            let across = precision.select_columns(&held);
            let force = across
                .select_rows(&held)
                .cholesky()?
                .solve(&slopes.select_rows(&held));
            slopes -= across * force;
        }
        let mean_squares = columns.squared().means();
        let share = |column: usize| {
            let total = f64::from(mean_squares[column]) * columns.rows as f64;
            slopes.column(column).dot(&sums.column(column)) / total.max(f64::MIN_POSITIVE)
        };
        let explained = (0..columns.width).map(share).collect();
        Some(Regression { slopes, explained })
    }
}

/// The terms whose squares are correlated with some column, the closest first.
fn followed_squares(standardised: &Table, columns: &Table) -> Vec<usize> {
    let mut squares = standardised.squared();
    squares.centre();
    let [square_sizes, sizes] = [&squares, columns].map(|table| table.squared().means());
    let correlations = squares
        .products_with(columns)
        .map_with_location(|term, column, sum| {
            let size = f64::from(square_sizes[term]) * f64::from(sizes[column]);
            sum.abs() / columns.rows as f64 / size.sqrt().max(f64::MIN_POSITIVE)
        });
    let closest: Vec<f64> = correlations.row_iter().map(|row| row.max()).collect();
    let mut terms: Vec<usize> = (0..closest.len()).collect();
    terms.retain(|&term| closest[term] > LEAST_CORRELATION);
    terms.sort_by(|&a, &b| closest[b].total_cmp(&closest[a]));
    terms
}

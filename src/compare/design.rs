//! The columns that two agents are regressed on. Each holds the first agent's rows, and then the
//! second's.

use crate::base::linalg::{Matrix, Vector};

/// The knots of a linear spline, in standard deviations, are the quartiles of a normal variable.
const KNOTS: [f64; 3] = [-0.67, 0.0, 0.67];
/// This many of the strongest variables get a spline, and `MAX_IN_PRODUCTS` get products with each
/// other.
const MAX_SPLINES: usize = 24;
const MAX_IN_PRODUCTS: usize = 6;

/// A number, a level of a category, or a per-action feature's difference between two actions.
pub struct Variable {
    pub feature: usize,
    pub values: Vector,
    /// Whether either agent's actions depend on it.
    pub predicts: bool,
}

#[derive(Clone)]
pub struct Column {
    pub values: Vector,
    /// The features that it reads. A column that is not tested has none.
    pub features: Vec<usize>,
    pub is_linear: bool,
}

impl Column {
    /// Centres and scales the values. Returns None for a constant.
    pub fn new(values: Vector, features: Vec<usize>, is_linear: bool) -> Option<Self> {
        let centred = values.add_scalar(-values.mean());
        let deviation = centred.norm() / (values.len() as f64).sqrt();
        (deviation > 1e-12 * values.amax() && deviation.is_finite()).then(|| Self {
            values: centred / deviation,
            features,
            is_linear,
        })
    }

    /// Returns a curve without its linear part, which is then tested by itself.
    fn beyond(&self, curve: Vector) -> Option<Self> {
        let size = curve.norm();
        let rest = &curve - &self.values * (curve.dot(&self.values) / self.values.norm_squared());
        let is_curved = rest.add_scalar(-rest.mean()).norm() > 1e-6 * size;
        Self::new(rest, self.features.clone(), false).filter(|_| is_curved)
    }
}

pub struct Design {
    pub linear: Vec<Column>,
    /// Splines and products of the variables that predict.
    pub curves: Vec<Column>,
    /// The linear columns of the variables that predict.
    pub predictive: Vec<Column>,
}

impl Design {
    /// The `variables` come strongest first. The first `rows` of each are the first agent's.
    pub fn new(variables: Vec<Variable>, rows: usize) -> Self {
        let (mut linear, mut predictive) = (Vec::new(), Vec::new());
        for Variable {
            feature,
            values,
            predicts,
        } in variables
        {
            // A setting that is fixed for an agent tells it from the other, and no weights could
            // balance it.
            let (one, other) = values.as_slice().split_at(rows);
            let varies_in_both = [one, other]
                .iter()
                .all(|side| side.iter().any(|value| *value != side[0]));
            let column = Column::new(values, vec![feature], true);
            predictive.extend(column.clone().filter(|_| predicts && varies_in_both));
            linear.extend(column);
        }
        let mut curves = Vec::new();
        for (place, column) in predictive.iter().enumerate().take(MAX_SPLINES) {
            curves.extend(KNOTS.iter().filter_map(|knot| {
                column.beyond(column.values.map(|value| (value - knot).max(0.0)))
            }));
            let partners = predictive[..place]
                .iter()
                .filter(|other| place < MAX_IN_PRODUCTS && other.features != column.features);
            curves.extend(partners.filter_map(|other| {
                let features = vec![column.features[0], other.features[0]];
                Column::new(column.values.component_mul(&other.values), features, false)
            }));
        }
        Self {
            linear,
            curves,
            predictive,
        }
    }
}

/// Puts the columns side by side, followed by a constant.
pub fn matrix(columns: &[&Column], rows: usize) -> Matrix {
    Matrix::from_fn(rows, columns.len() + 1, |row, at| {
        columns.get(at).map_or(1.0, |column| column.values[row])
    })
}

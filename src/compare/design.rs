//! The columns that two agents are regressed on. Each holds the first agent's rows, and then the second's.

use crate::base::linalg::{Matrix, Vector};

/// The knots of a linear spline, in deviations: the quartiles of a normal.
const KNOTS: [f64; 3] = [-0.67, 0.0, 0.67];
/// So many of the strongest variables get a spline, and so many get products with each other.
const MOST_SPLINES: usize = 24;
const MOST_IN_PRODUCTS: usize = 6;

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
    /// Empty for a column that is not tested.
    pub features: Vec<usize>,
    pub is_linear: bool,
}

impl Column {
    /// Centred and scaled. None for a constant.
    pub fn new(values: Vector, features: Vec<usize>, is_linear: bool) -> Option<Self> {
        let centred = values.add_scalar(-values.mean());
        let deviation = centred.norm() / (values.len() as f64).sqrt();
        (deviation > 1e-12 * values.amax() && deviation.is_finite()).then(|| Self {
            values: centred / deviation,
            features,
            is_linear,
        })
    }

    /// A curve without its linear part, which is then tested by itself.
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
    /// The linear columns of those.
    pub predictive: Vec<Column>,
}

impl Design {
    /// The `variables` come strongest first. The first agent has so many `rows`.
    pub fn new(variables: Vec<Variable>, rows: usize) -> Self {
        let (mut linear, mut predictive) = (Vec::new(), Vec::new());
        for Variable {
            feature,
            values,
            predicts,
        } in variables
        {
            // A setting that is fixed for an agent tells it from the other, and no weights could balance it.
            let (one, other) = values.as_slice().split_at(rows);
            let varies_in_both = [one, other]
                .iter()
                .all(|own| own.iter().any(|value| *value != own[0]));
            let column = Column::new(values, vec![feature], true);
            predictive.extend(column.clone().filter(|_| predicts && varies_in_both));
            linear.extend(column);
        }
        let mut curves = Vec::new();
        for (place, column) in predictive.iter().enumerate().take(MOST_SPLINES) {
            curves.extend(
                KNOTS.iter().filter_map(|knot| {
                    column.beyond(column.values.map(|own| (own - knot).max(0.0)))
                }),
            );
            let partners = predictive[..place]
                .iter()
                .filter(|own| place < MOST_IN_PRODUCTS && own.features != column.features);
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

/// Side by side, and closed by a constant.
pub fn matrix(columns: &[&Column], rows: usize) -> Matrix {
    Matrix::from_fn(rows, columns.len() + 1, |row, at| {
        columns.get(at).map_or(1.0, |own| own.values[row])
    })
}

//! Each cluster's scores, from its moments.

use std::ops::Range;

use super::regression::Regression;
use crate::Result;
use crate::base::linalg::{Matrix, orthonormal};
use crate::design::{Clusters, Dataset};
use crate::families::scores::{At, Scores};

/// One unit's scores, as they are gathered.
struct Gathering {
    /// The outputs that it feeds.
    outputs: Range<usize>,
    /// What their residuals regain without it, over their spread.
    forgone: Matrix,
    scores: Scores,
}

pub fn of_units(
    data: &Dataset,
    regression: &Regression,
    units: Range<usize>,
    clusters: &Clusters,
    at: At,
) -> Result<Vec<Vec<Scores>>> {
    let width = data.hypotheses.design.width();
    let weights = regression.design_weights().resize_vertically(width, 0.0);
    let start = |unit: usize| Gathering::new(data, regression, &weights, unit, at);
    let mut units: Vec<Gathering> = units.map(start).collect();
    data.executor.fold_each(
        &regression.moments(data),
        &clusters.selections(),
        |moments| {
            let sums = moments.sums_of_products();
            for unit in &mut units {
                unit.add(&sums, data.rows() as f64);
            }
            Ok(())
        },
    )?;
    Ok(units.into_iter().map(|unit| vec![unit.scores]).collect())
}

impl Gathering {
    fn new(data: &Dataset, regression: &Regression, weights: &Matrix, unit: usize, at: At) -> Self {
        let hypotheses = &data.hypotheses;
        let mut lists = hypotheses.normals(&hypotheses.units.all_but(unit)).lists;
        let sharing = hypotheses.outputs / lists.len();
        let list = hypotheses.units.list_of(unit);
        let outputs = list * sharing..(list + 1) * sharing;
        let basis = orthonormal(lists.swap_remove(list)).resize_vertically(weights.nrows(), 0.0);
        let along_basis = basis.transpose() * weights.columns_range(outputs.clone());
        let forgone = along_basis.map_with_location(|_, column, value| match at {
            At::Restricted => value / regression.spread(outputs.start + column),
            At::Full => 0.0,
        });
        Self {
            outputs,
            forgone,
            scores: Scores::new(basis, sharing),
        }
    }

    /// `sums` is a cluster's Σ xxᵀ, over the whitened row and then the residuals. `rows` is the
    /// log's.
    fn add(&mut self, sums: &Matrix, rows: f64) {
        let basis = &self.scores.basis;
        let width = basis.nrows();
        let information = sums.view((0, 0), (width, width)) * basis / rows;
        let at_full = sums.view((0, width + self.outputs.start), (width, self.outputs.len()));
        let gradient = at_full / rows.sqrt() + &information * &self.forgone * rows.sqrt();
        let restricted_spread =
            |output: usize| (1.0 + self.forgone.column(output).norm_squared()).sqrt();
        let gradient =
            gradient.map_with_location(|_, output, value| value / restricted_spread(output));
        self.scores.add_cluster(&gradient, &information);
    }
}

//! Each cluster's scores, from its moments.

use std::ops::Range;

use rayon::prelude::*;

use super::regression::Regression;
use crate::Result;
use crate::base::linalg::{Matrix, beside, orthonormal};
use crate::design::{Clusters, Dataset, Subset};
use crate::families::scores::{At, Scores};

/// The scores of some outputs that lose the same directions, as they are gathered.
struct Gathering {
    outputs: Range<usize>,
    /// The probes, and whatever else spans the weights that the outputs give up.
    followed: Matrix,
    /// Those weights over the residuals' spread, as combinations of the `followed`.
    forgone: Matrix,
    /// Each output's spread without them, over its spread with them.
    spreads: Vec<f64>,
    scores: Scores,
}

pub fn of_subsets(
    data: &Dataset,
    regression: &Regression,
    subsets: &[Subset],
    clusters: &Clusters,
    at: At,
) -> Result<Vec<Vec<Scores>>> {
    let hypotheses = &data.hypotheses;
    let over_spread = |_, output: usize, weight: f64| match at {
        At::Restricted => weight / regression.spread(output),
        At::Full => 0.0,
    };
    let weights = regression.design_weights().map_with_location(over_spread);
    let weights = weights.resize_vertically(hypotheses.design.width(), 0.0);
    let start = |subset: &Subset| {
        let lists = hypotheses.normals(subset).lists;
        let sharing = hypotheses.outputs / lists.len();
        let losing = lists
            .into_iter()
            .enumerate()
            .filter(|(_, own)| own.ncols() > 0);
        let outputs = |list: usize| list * sharing..(list + 1) * sharing;
        losing
            .map(|(list, normals)| Gathering::new(normals, &weights, outputs(list)))
            .collect()
    };
    let mut all: Vec<Vec<Gathering>> = subsets.par_iter().map(start).collect();
    let monitor = data.executor.monitor();
    monitor.begin("summing scores, cluster", Some(clusters.len() as u64));
    let statistic = regression.moments(data);
    data.executor
        .fold_each(&statistic, &clusters.selections(), |moments| {
            let sums = moments.sums_of_products();
            let parts = all.par_iter_mut().flatten_iter();
            parts.for_each(|part| part.add(&sums, data.steps()));
            monitor.advance(1);
            Ok(())
        })?;
    let finish = |parts: Vec<Gathering>| parts.into_iter().map(|part| part.scores).collect();
    Ok(all.into_iter().map(finish).collect())
}

impl Gathering {
    fn new(normals: Matrix, weights: &Matrix, outputs: Range<usize>) -> Self {
        let basis = orthonormal(normals).resize_vertically(weights.nrows(), 0.0);
        let along_basis = basis.transpose() * weights.columns_range(outputs.clone());
        let spreads = along_basis.column_iter().map(|own| own.norm().hypot(1.0));
        let spreads = spreads.collect();
        let scores = Scores::new(basis, outputs.len());
        let probes = scores.probes.ncols();
        let (followed, forgone) = if probes == scores.basis.ncols() {
            (scores.probes.clone(), along_basis)
        } else {
            let followed = beside(&[&scores.probes, &(&scores.basis * along_basis)]);
            let own_column = |column: usize, output: usize| f64::from(column == probes + output);
            let forgone = Matrix::from_fn(followed.ncols(), outputs.len(), own_column);
            (followed, forgone)
        };
        Self {
            outputs,
            followed,
            forgone,
            spreads,
            scores,
        }
    }

    /// `sums` is a cluster's Σ xxᵀ, over the whitened row and then the residuals. `rows` is the
    /// log's.
    fn add(&mut self, sums: &Matrix, rows: f64) {
        let width = self.followed.nrows();
        let information = sums.view((0, 0), (width, width)) * &self.followed / rows;
        let at_full = sums.view((0, width + self.outputs.start), (width, self.outputs.len()));
        let gradient = at_full / rows.sqrt() + &information * &self.forgone * rows.sqrt();
        let gradient = gradient.map_with_location(|_, output, value| value / self.spreads[output]);
        let along_probes = information.columns(0, self.scores.probes.ncols());
        let share = self.scores.share(&gradient, &along_probes.into_owned());
        self.scores.add(share);
    }
}

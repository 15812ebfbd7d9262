//! Computes each cluster's efficient scores from its moments.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use super::regression::Regression;
use crate::Result;
use crate::base::linalg::{Matrix, beside, orthonormal};
use crate::base::triangular::times;
use crate::data::Selection;
use crate::design::{Clusters, Dataset, Subset};
use crate::families::scores::{At, Scores};

/// Accumulates the scores of some outputs that lose the same directions.
struct Accumulator {
    outputs: Range<usize>,
    /// The probes, and whatever else spans the weights that the outputs give up.
    directions: Matrix,
    /// These are those weights over the residuals' spread, as combinations of the `directions`.
    forgone: Matrix,
    /// Each output's spread without them, over its spread with them.
    spreads: Vec<f64>,
    scores: Scores,
}

/// Caches each cluster's Σ xxᵀ from the last pass, if the memory can hold them. Groups are tested
/// one at a time, and would otherwise each take a pass.
#[derive(Default)]
pub struct ClusterSums(Mutex<(Vec<Selection>, Arc<Vec<Matrix>>)>);

impl ClusterSums {
    fn visit(
        &self,
        data: &Dataset,
        regression: &Regression,
        clusters: Vec<Selection>,
        mut visit: impl FnMut(&Matrix) + Send,
    ) -> Result<()> {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = Some(lock())
            .filter(|cache| cache.0 == clusters)
            .map(|cache| cache.1.clone());
        if let Some(kept) = kept {
            kept.iter().for_each(visit);
            return data.executor.monitor().check();
        }
        let mut kept = Vec::new();
        // A GPU would need the rows again, for one short sum of each.
        data.executor
            .on_host()
            .fold_each(&regression.moments(data), &clusters, |moments| {
                let sums = moments.sums_of_products();
                visit(&sums);
                let fits = clusters.len() * sums.len() * size_of::<f64>() <= data.memory.scores;
                kept.extend(fits.then_some(sums));
                Ok(())
            })?;
        if !kept.is_empty() {
            *lock() = (clusters, Arc::new(kept));
        }
        Ok(())
    }
}

pub fn of_subsets(
    data: &Dataset,
    regression: &Regression,
    sums: &ClusterSums,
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
            .filter(|(_, normals)| normals.ncols() > 0);
        let outputs = |list: usize| list * sharing..(list + 1) * sharing;
        losing
            .map(|(list, normals)| Accumulator::new(normals, &weights, outputs(list)))
            .collect()
    };
    let mut all: Vec<Vec<Accumulator>> = subsets.par_iter().map(start).collect();
    let monitor = data.executor.monitor();
    monitor.begin("summing scores, cluster", Some(clusters.len() as u64));
    let mut parts = Vec::from_iter(all.iter_mut().flatten());
    let mut end = 0;
    let starts = Vec::from_iter(parts.iter().map(|part| {
        end += part.directions.ncols();
        end - part.directions.ncols()
    }));
    if parts.is_empty() {
        return Ok(vec![Vec::new(); subsets.len()]);
    }
    let directions = beside(&Vec::from_iter(parts.iter().map(|part| &part.directions)));
    let directions =
        directions.resize_vertically(hypotheses.design.width() + hypotheses.outputs, 0.0);
    sums.visit(data, regression, clusters.selections(), |sums| {
        let moved = times(sums, &directions);
        let each = parts.par_iter_mut().zip(&starts);
        each.for_each(|(part, &start)| part.add(sums, &moved, start, data.steps()));
        monitor.advance(1);
    })?;
    let finish = |parts: Vec<Accumulator>| parts.into_iter().map(|part| part.scores).collect();
    Ok(all.into_iter().map(finish).collect())
}

impl Accumulator {
    fn new(normals: Matrix, weights: &Matrix, outputs: Range<usize>) -> Self {
        let basis = orthonormal(normals).resize_vertically(weights.nrows(), 0.0);
        let along_basis = basis.transpose() * weights.columns_range(outputs.clone());
        let spreads = along_basis
            .column_iter()
            .map(|column| column.norm().hypot(1.0));
        let spreads = spreads.collect();
        let scores = Scores::new(basis, outputs.len());
        let probes = scores.probes.ncols();
        let (directions, forgone) = if probes == scores.basis.ncols() {
            (scores.probes.clone(), along_basis)
        } else {
            let directions = beside(&[&scores.probes, &(&scores.basis * along_basis)]);
            let is_its_column = |column: usize, output: usize| f64::from(column == probes + output);
            let forgone = Matrix::from_fn(directions.ncols(), outputs.len(), is_its_column);
            (directions, forgone)
        };
        Self {
            outputs,
            directions,
            forgone,
            spreads,
            scores,
        }
    }

    /// `sums` is a cluster's Σ xxᵀ, over the whitened row and then the residuals. `moved` is that
    /// times the `directions`, from the column `start` on. `rows` is the log's.
    fn add(&mut self, sums: &Matrix, moved: &Matrix, start: usize, rows: f64) {
        let width = self.directions.nrows();
        let information = moved.view((0, start), self.directions.shape()) / rows;
        let at_full = sums.view((0, width + self.outputs.start), (width, self.outputs.len()));
        let gradient = at_full / rows.sqrt() + &information * &self.forgone * rows.sqrt();
        let gradient = gradient.map_with_location(|_, output, value| value / self.spreads[output]);
        let along_probes = information.columns(0, self.scores.probes.ncols());
        let share = self.scores.share(&gradient, &along_probes.into_owned());
        self.scores.add(share);
    }
}

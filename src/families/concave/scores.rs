//! Each cluster's scores, from its gradient and information.
//!
//! A subset's gradient is always taken at its own fit. If the subset is right, the full fit's
//! information is nearly its own, so most subsets share that one.

use std::ops::Range;

use rayon::prelude::*;

use super::newton::Status;
use super::problem::Problem;
use crate::Result;
use crate::base::linalg::{Matrix, Vector, beside, damped_inverse_factor, orthonormal};
use crate::base::ordered::wave_size;
use crate::base::triangular::{lower_times, lower_times_each, upper_times};
use crate::compute::Precision;
use crate::data::Selection;
use crate::families::scores::{At, Scores, Share};

/// Both as shares of the largest curvature. Pinned directions are so stiff that they drop out.
const PINNED_STIFFNESS: f64 = 1e10;
const RIDGE: f64 = 1e-9;
/// Keeps the ridge positive where no row has any curvature.
const LEAST_CURVATURE: f64 = 1e-9;
/// A subset that drops more than one weight in this many may be far from the full fit by chance.
const WIDE_PARTS: usize = 8;

/// Subsets whose information is taken at one point.
struct Vantage {
    /// L⁻¹ of the whole log's information there.
    whitening: Matrix,
    /// Each one's scores, with no cluster in them, and its columns among the `probes`.
    members: Vec<(Scores, Range<usize>)>,
    /// As changes in the weights.
    probes: Matrix,
    /// From the full fit to each member's.
    steps: Matrix,
}

impl Vantage {
    fn new(whitening: Matrix, normals: &[&Matrix], steps: Matrix) -> Self {
        let mut whitened: Vec<Matrix> = normals.iter().copied().cloned().collect();
        lower_times_each(&whitening, &mut whitened);
        let empty = |normals: Matrix| Scores::new(orthonormal(normals), 1);
        let mut end = 0;
        let placed = |scores: Scores| {
            let start = end;
            end += scores.probes.ncols();
            (scores, start..end)
        };
        let scores: Vec<Scores> = whitened.into_par_iter().map(empty).collect();
        let probes: Vec<&Matrix> = scores.iter().map(|own| &own.probes).collect();
        Self {
            probes: upper_times(&whitening, &beside(&probes)),
            members: scores.into_iter().map(placed).collect(),
            whitening,
            steps,
        }
    }

    /// From one cluster's information, and its gradient for each member.
    fn shares(&self, information: &Matrix, gradients: Matrix) -> Vec<Share> {
        let moved = lower_times(&self.whitening, &(information * &self.probes));
        let gradients = lower_times(&self.whitening, &gradients);
        let share = |(member, (scores, columns)): (usize, &(Scores, Range<usize>))| {
            scores.share(
                &gradients.columns(member, 1).into_owned(),
                &moved.columns_range(columns.clone()).into_owned(),
            )
        };
        self.members.iter().enumerate().map(share).collect()
    }
}

impl Problem<'_> {
    /// For each subset's normals, its scores.
    pub fn scores(
        &self,
        normals: &[Matrix],
        clusters: &[Selection],
        at: At,
    ) -> Result<Vec<Scores>> {
        let full = &self.full.point;
        let points = match at {
            At::Full => vec![full.clone(); normals.len()],
            At::Restricted => {
                let of_subset = |subset: usize| normals[subset].clone();
                self.restricted(normals.len(), of_subset, Precision::Single, |fit| fit.point)?
            }
        };
        let vantage = |members: &[usize], information: Matrix| {
            let steps: Vec<Vector> = members.iter().map(|&own| &points[own] - full).collect();
            let normals: Vec<&Matrix> = members.iter().map(|&own| &normals[own]).collect();
            let whitening = self.whitening(information);
            Vantage::new(whitening, &normals, Matrix::from_columns(&steps))
        };
        let stands_apart = |&subset: &usize| {
            let is_wide = WIDE_PARTS * normals[subset].ncols() > full.len();
            at == At::Restricted && (is_wide || self.full.status != Status::Converged)
        };
        let (apart, near): (Vec<usize>, Vec<usize>) = (0..normals.len()).partition(stands_apart);
        let mut all = Vec::new();
        if !near.is_empty() {
            let shared = vantage(&near, self.full.local.information.clone());
            all = self.gather(vec![shared], std::slice::from_ref(full), clusters)?;
        }
        for some in apart.chunks(self.likelihood.newton_batch()) {
            let own: Vec<Vector> = some.iter().map(|&subset| points[subset].clone()).collect();
            let locals = self.likelihood.locals(&own, self.precision())?;
            let vantages = some.par_iter().zip(locals);
            let vantages = vantages.map(|(&subset, local)| vantage(&[subset], local.information));
            all.extend(self.gather(vantages.collect(), &own, clusters)?);
        }
        let mut numbered: Vec<(usize, Scores)> = near.into_iter().chain(apart).zip(all).collect();
        numbered.sort_by_key(|(subset, _)| *subset);
        Ok(numbered.into_iter().map(|(_, scores)| scores).collect())
    }

    fn precision(&self) -> Precision {
        match self.full.status {
            Status::Converged => Precision::Single,
            _ => Precision::Double,
        }
    }

    /// Each vantage has a point.
    fn gather(
        &self,
        vantages: Vec<Vantage>,
        points: &[Vector],
        clusters: &[Selection],
    ) -> Result<Vec<Scores>> {
        let precision = self.precision();
        let of_cluster = |rows: &Selection| {
            let likelihood = self.likelihood.within(rows)?;
            let locals = likelihood.locals(points, precision)?;
            let mut shares = Vec::new();
            for ((vantage, point), local) in vantages.iter().zip(points).zip(locals) {
                let is_there = *point != self.full.point || vantage.steps.norm() == 0.0;
                let gradients = if is_there {
                    Matrix::from_columns(&vec![local.gradient; vantage.members.len()])
                } else {
                    let changes = likelihood.changes(point, &vantage.steps, precision)?;
                    changes.remove_row(0)
                };
                shares.extend(vantage.shares(&local.information, gradients));
            }
            Ok(shares)
        };
        let members = vantages.iter().flat_map(|vantage| &vantage.members);
        let mut all: Vec<Scores> = members.map(|(empty, _)| empty.clone()).collect();
        let monitor = self.likelihood.store.executor.monitor();
        monitor.begin("summing scores, cluster", Some(clusters.len() as u64));
        let held = points.len() * self.full.local.information.len();
        let at_once = wave_size(held).min(rayon::current_num_threads());
        self.likelihood
            .store
            .executor
            .map_each(clusters, at_once, of_cluster, |shares| {
                monitor.advance(1);
                for (scores, share) in all.iter_mut().zip(shares) {
                    scores.add(share);
                }
                Ok(())
            })?;
        Ok(all)
    }

    /// L⁻¹.
    fn whitening(&self, mut information: Matrix) -> Matrix {
        let size = information.nrows();
        let largest = information.diagonal().max().max(LEAST_CURVATURE);
        information.gemm(
            PINNED_STIFFNESS * largest,
            &self.pinned,
            &self.pinned.transpose(),
            1.0,
        );
        damped_inverse_factor(&information, RIDGE * largest)
            .unwrap_or_else(|| Matrix::identity(size, size))
    }
}

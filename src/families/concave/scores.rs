//! Computes each cluster's efficient scores from its gradient and information.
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

/// This and the ridge are multiples of the largest curvature. Pinned directions get so much
/// curvature that they drop out.
const PINNED_CURVATURE: f64 = 1e10;
const RIDGE: f64 = 1e-9;
/// This keeps the ridge positive where no row has any curvature.
const MIN_CURVATURE: f64 = 1e-9;
/// A subset that drops more than one weight in this many may be far from the full fit by chance.
const WIDE_PARTS: usize = 8;

/// A group of subsets whose information is taken at one point.
struct ScoreGroup {
    /// This is L⁻¹, for the Cholesky factor L of the whole log's information there.
    whitening: Matrix,
    /// Each subset has its scores, with no cluster in them yet, and its columns among the `probes`.
    members: Vec<(Scores, Range<usize>)>,
    /// The probes are given as changes in the weights.
    probes: Matrix,
    /// Each column leads from the full fit to a member's.
    steps: Matrix,
}

impl ScoreGroup {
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
        let probes: Vec<&Matrix> = scores.iter().map(|member| &member.probes).collect();
        Self {
            probes: upper_times(&whitening, &beside(&probes)),
            members: scores.into_iter().map(placed).collect(),
            whitening,
            steps,
        }
    }

    /// Takes one cluster's information, and its gradient for each member.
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
    /// Returns the scores of each subset, given by its normals.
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
        let group = |members: &[usize], information: Matrix| {
            let steps: Vec<Vector> = members
                .iter()
                .map(|&subset| &points[subset] - full)
                .collect();
            let normals: Vec<&Matrix> = members.iter().map(|&subset| &normals[subset]).collect();
            let whitening = self.whitening(information);
            ScoreGroup::new(whitening, &normals, Matrix::from_columns(&steps))
        };
        let stands_apart = |&subset: &usize| {
            let is_wide = WIDE_PARTS * normals[subset].ncols() > full.len();
            at == At::Restricted && (is_wide || self.full.status != Status::Converged)
        };
        let (apart, near): (Vec<usize>, Vec<usize>) = (0..normals.len()).partition(stands_apart);
        let mut all = Vec::new();
        if !near.is_empty() {
            let shared = group(&near, self.full.local.information.clone());
            all = self.gather(vec![shared], std::slice::from_ref(full), clusters)?;
        }
        for some in apart.chunks(self.likelihood.newton_batch()) {
            let fits: Vec<Vector> = some.iter().map(|&subset| points[subset].clone()).collect();
            let derivatives = self.likelihood.derivatives(&fits, self.precision())?;
            let groups = some.par_iter().zip(derivatives);
            let groups = groups.map(|(&subset, local)| group(&[subset], local.information));
            all.extend(self.gather(groups.collect(), &fits, clusters)?);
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

    /// Each group's information is taken at its own one of the `points`.
    fn gather(
        &self,
        groups: Vec<ScoreGroup>,
        points: &[Vector],
        clusters: &[Selection],
    ) -> Result<Vec<Scores>> {
        let precision = self.precision();
        let of_cluster = |rows: &Selection| {
            let likelihood = self.likelihood.within(rows)?;
            let derivatives = likelihood.derivatives(points, precision)?;
            let mut shares = Vec::new();
            for ((group, point), local) in groups.iter().zip(points).zip(derivatives) {
                let is_there = *point != self.full.point || group.steps.norm() == 0.0;
                let gradients = if is_there {
                    Matrix::from_columns(&vec![local.gradient; group.members.len()])
                } else {
                    let changes = likelihood.changes(point, &group.steps, precision)?;
                    changes.remove_row(0)
                };
                shares.extend(group.shares(&local.information, gradients));
            }
            Ok(shares)
        };
        let members = groups.iter().flat_map(|group| &group.members);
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

    /// Returns L⁻¹, for the information's Cholesky factor L.
    fn whitening(&self, mut information: Matrix) -> Matrix {
        let size = information.nrows();
        let largest = information.diagonal().max().max(MIN_CURVATURE);
        information.gemm(
            PINNED_CURVATURE * largest,
            &self.pinned,
            &self.pinned.transpose(),
            1.0,
        );
        damped_inverse_factor(&information, RIDGE * largest)
            .unwrap_or_else(|| Matrix::identity(size, size))
    }
}

//! Each cluster's scores, from its gradient and information.

use super::likelihood::Local;
use super::newton::Status;
use super::problem::Problem;
use crate::Result;
use crate::base::linalg::{Matrix, Vector, damped_inverse_factor, orthonormal};
use crate::base::ordered::in_order;
use crate::compute::Precision;
use crate::data::Selection;
use crate::families::scores::{At, Scores};

/// Both as shares of the largest curvature. Pinned directions are so stiff that they drop out.
const PINNED_STIFFNESS: f64 = 1e10;
const RIDGE: f64 = 1e-9;
/// Keeps the ridge positive where no row has any curvature.
const LEAST_CURVATURE: f64 = 1e-9;

/// One unit's scores, as they are gathered.
struct Gathering<'a> {
    scores: Scores,
    /// L⁻¹ of the whole log's information.
    whitening: &'a Matrix,
    /// The basis of the scores, as changes in the weights.
    directions: Matrix,
}

impl<'a> Gathering<'a> {
    fn new(normals: &Matrix, whitening: &'a Matrix) -> Self {
        let basis = orthonormal(whitening * normals);
        Self {
            directions: whitening.transpose() * &basis,
            scores: Scores::new(basis, 1),
            whitening,
        }
    }

    fn add(&mut self, cluster: &Local) {
        let gradient = Matrix::from_columns(&[self.whitening * &cluster.gradient]);
        let information = self.whitening * (&cluster.information * &self.directions);
        self.scores.add_cluster(&gradient, &information);
    }
}

impl Problem<'_> {
    /// For each unit's normals, its scores.
    pub fn scores(
        &self,
        normals: &[Matrix],
        clusters: &[Selection],
        at: At,
    ) -> Result<Vec<Scores>> {
        if at == At::Full {
            return self.scores_at(std::slice::from_ref(&self.full.point), normals, clusters);
        }
        let mut all = Vec::new();
        for some in normals.chunks(self.likelihood.newton_batch()) {
            let of_unit = |unit: usize| some[unit].clone();
            let points =
                self.restricted(some.len(), of_unit, Precision::Single, |fit| fit.point)?;
            all.extend(self.scores_at(&points, some, clusters)?);
        }
        Ok(all)
    }

    /// There is a point for each unit, or one for all.
    fn scores_at(
        &self,
        points: &[Vector],
        normals: &[Matrix],
        clusters: &[Selection],
    ) -> Result<Vec<Scores>> {
        let precision = match self.full.status {
            Status::Converged => Precision::Single,
            _ => Precision::Double,
        };
        let whole = self.likelihood.locals(points, precision)?.into_iter();
        let whitenings: Vec<Matrix> = whole
            .map(|local| self.whitening(local.information))
            .collect();
        let paired = normals.iter().zip(whitenings.iter().cycle());
        let mut units: Vec<Gathering> = paired
            .map(|(normals, whitening)| Gathering::new(normals, whitening))
            .collect();
        let of_cluster = |rows: &Selection| self.likelihood.within(rows)?.locals(points, precision);
        in_order(
            clusters,
            rayon::current_num_threads(),
            of_cluster,
            |locals| {
                for (unit, local) in units.iter_mut().zip(locals.iter().cycle()) {
                    unit.add(local);
                }
                Ok(())
            },
        )?;
        Ok(units.into_iter().map(|unit| unit.scores).collect())
    }

    /// L⁻¹.
    fn whitening(&self, information: Matrix) -> Matrix {
        let size = information.nrows();
        let largest = information.diagonal().max().max(LEAST_CURVATURE);
        let pins = &self.pinned * self.pinned.transpose() * (PINNED_STIFFNESS * largest);
        damped_inverse_factor(&(information + pins), RIDGE * largest)
            .unwrap_or_else(|| Matrix::identity(size, size))
    }
}

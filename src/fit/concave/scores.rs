//! Each cluster's scores, from its gradient and information.

use super::{Objective, Problem, Sharpness, Source};
use crate::Result;
use crate::base::linalg::{Matrix, Vector, damped_inverse_factor, orthonormal};
use crate::base::ordered::in_order;
use crate::compute::Side;
use crate::compute::{Precision, Store};
use crate::fit::{At, Clusters, Scores};

impl Problem<'_> {
    /// For each unit's normals, its scores.
    pub fn scores(
        &self,
        source: &Source,
        normals: &[Matrix],
        clusters: &Clusters,
        at: At,
    ) -> Result<Vec<Scores>> {
        let precision = if self.full.status == super::Status::Converged {
            Precision::Single
        } else {
            Precision::Double
        };
        let mut all = Vec::new();
        for normals in normals.chunks(if at == At::Full {
            normals.len().max(1)
        } else {
            self.objective.newton_batch()
        }) {
            let points: Vec<Vector> = match at {
                At::Full => vec![self.full.point.clone()],
                At::Restricted => self.restricted(
                    normals.len(),
                    |unit| normals[unit].clone(),
                    Precision::Single,
                    |fit| fit.point,
                )?,
            };
            let whitenings: Vec<Matrix> = self
                .objective
                .locals(&points, precision)?
                .into_iter()
                .map(|local| self.whitening(local.information))
                .collect();
            let mut scores: Vec<(Scores, Matrix)> = (normals.iter().zip(whitenings.iter().cycle()))
                .map(|(normals, whitening)| {
                    let basis = orthonormal(whitening * normals);
                    let directions = whitening.transpose() * &basis;
                    (Scores::new(basis, 1), directions)
                })
                .collect();
            let reduce = |&cluster: &usize| {
                self.within(source, clusters, cluster)?
                    .locals(&points, precision)
            };
            in_order(
                &(0..clusters.len()).collect::<Vec<_>>(),
                rayon::current_num_threads(),
                reduce,
                |locals| {
                    for ((scores, directions), (local, whitening)) in scores
                        .iter_mut()
                        .zip(locals.iter().zip(&whitenings).cycle())
                    {
                        scores.add_cluster(
                            &Matrix::from_columns(&[whitening * &local.gradient]),
                            &(whitening * (&local.information * &*directions)),
                        );
                    }
                    Ok(())
                },
            )?;
            all.extend(scores.into_iter().map(|(scores, _)| scores));
        }
        Ok(all)
    }

    /// L⁻¹. Pinned directions are made so stiff that they drop out.
    fn whitening(&self, information: Matrix) -> Matrix {
        let (size, largest) = (information.nrows(), information.diagonal().max().max(1e-9));
        let stiff = information + &self.pinned * self.pinned.transpose() * (1e10 * largest);
        damped_inverse_factor(&stiff, 1e-9 * largest)
            .unwrap_or_else(|| Matrix::identity(size, size))
    }

    fn within<'b>(
        &self,
        source: &'b Source,
        clusters: &'b Clusters,
        cluster: usize,
    ) -> Result<Objective<'b>> {
        let parts = source.steps.parts_of(&clusters.spans[cluster]);
        let load = move |part| Ok(source.rows(&clusters.read(source.steps, cluster, part)?));
        let mut sharpness = self.objective.sharpness;
        if let Some(Sharpness { rows, .. }) = &mut sharpness {
            let inside = |part| {
                Ok(load(part)?
                    .labels
                    .iter()
                    .filter(|&&label| label == Side::Inside as u32)
                    .count() as f64)
            };
            *rows = parts.iter().cloned().map(inside).sum::<Result<f64>>()?;
        }
        Ok(Objective {
            store: Store::new(&source.steps.backend, source.layout, parts, 0, load),
            rows: self.objective.rows,
            sharpness,
        })
    }
}

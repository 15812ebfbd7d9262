//! Each cluster's scores, from its moments.

use std::ops::Range;

use super::Gaussian;
use crate::Result;
use crate::base::linalg::{Matrix, orthonormal};
use crate::base::ordered::in_order;
use crate::compute::Moments;
use crate::fit::{At, Clusters, Scores};

pub fn of_units(
    fit: &Gaussian,
    units: Range<usize>,
    clusters: &Clusters,
    at: At,
) -> Result<Vec<Vec<Scores>>> {
    let (steps, space, regression) = (fit.steps, fit.space, &fit.regression);
    let (width, rows) = (space.design.width(), fit.rows as f64);
    let affine = regression.affine(steps, &space.design, 0..space.outputs);
    let weights = regression.design_weights().resize_vertically(width, 0.0);

    // For each unit: the outputs that it feeds, and what their residuals regain without it.
    let mut tested: Vec<(Range<usize>, Matrix, Scores)> = Vec::new();
    for unit in units {
        let mut lists = space.normals(&space.units.all_but(unit)).lists;
        let (sharing, list) = (space.outputs / lists.len(), space.units.list_of(unit));
        let outputs = list * sharing..(list + 1) * sharing;
        let basis = orthonormal(lists.swap_remove(list)).resize_vertically(width, 0.0);
        let forgone = basis.transpose()
            * weights.columns_range(outputs.clone())
            * f64::from(at == At::Restricted);
        let forgone = forgone.map_with_location(|_, column, value| {
            value / regression.spread(outputs.start + column)
        });
        tested.push((outputs, forgone, Scores::new(basis, sharing)));
    }

    let reduce = |&cluster: &usize| {
        let mut total = Moments::empty(affine.width);
        for part in steps.parts_of(&clusters.spans[cluster]) {
            steps.backend.monitor.check()?;
            let block = clusters.read(steps, cluster, part)?;
            total.merge(&steps.backend.moments(
                block.rows(),
                &[(
                    &affine.apply(block.rows(), &steps.tables(&block)),
                    affine.width,
                )],
            )?);
        }
        Ok(total.sums_of_products())
    };
    in_order(
        &(0..clusters.len()).collect::<Vec<_>>(),
        rayon::current_num_threads(),
        reduce,
        |sums| {
            for (outputs, forgone, scores) in &mut tested {
                let information = sums.view((0, 0), (width, width)) * &scores.basis / rows;
                let gradient = sums.view((0, width + outputs.start), (width, outputs.len()))
                    / rows.sqrt()
                    + &information * &*forgone * rows.sqrt();
                let restricted = gradient.map_with_location(|_, output, value| {
                    value / (1.0 + forgone.column(output).norm_squared()).sqrt()
                });
                scores.add_cluster(&restricted, &information);
            }
            Ok(())
        },
    )?;
    Ok(tested
        .into_iter()
        .map(|(.., scores)| vec![scores])
        .collect())
}

//! A slow f64 reference that fits every subset from scratch, and shares nothing with the engine.

use nalgebra::DVector;

use crate::support::{Matrix, Steps};

/// An orthonormal basis of the intercept and some columns, by Gram–Schmidt.
fn basis(x: &Matrix, columns: &[usize], intercept: bool) -> Matrix {
    let ones = intercept.then(|| DVector::repeat(x.nrows(), 1.0));
    let mut found: Vec<DVector<f64>> = Vec::new();
    for mut column in ones
        .into_iter()
        .chain(columns.iter().map(|&j| x.column(j).into_owned()))
    {
        let length = column.norm();
        for earlier in found.iter().chain(&found) {
            column -= earlier * earlier.dot(&column);
        }
        if column.norm() > 1e-7 * length {
            found.push(column.normalize());
        }
    }
    Matrix::from_fn(x.nrows(), found.len(), |row, j| {
        found[j][row] * (x.nrows() as f64).sqrt()
    })
}

fn boltzmann(bases: &[Matrix], labels: &Matrix) -> f64 {
    let starts: Vec<usize> = (0..=bases.len())
        .map(|a| bases[..a].iter().map(Matrix::ncols).sum())
        .collect();
    let (rows, size) = (labels.nrows(), starts[bases.len()]);
    let evaluate = |theta: &DVector<f64>| {
        let scores: Vec<DVector<f64>> = bases
            .iter()
            .zip(&starts)
            .map(|(z, &start)| z * theta.rows(start, z.ncols()))
            .collect();
        let (mut p, mut value) = (Matrix::zeros(rows, bases.len()), 0.0);
        for row in 0..rows {
            let all: Vec<f64> = [0.0]
                .into_iter()
                .chain(scores.iter().map(|score| score[row]))
                .collect();
            let most = all.iter().copied().fold(0.0, f64::max);
            let total = most
                + all
                    .iter()
                    .map(|score| (score - most).exp())
                    .sum::<f64>()
                    .ln();
            value += all[labels[row] as usize] - total;
            (0..bases.len()).for_each(|a| p[(row, a)] = (all[a + 1] - total).exp());
        }
        (value, p)
    };
    let mut theta = DVector::zeros(size);
    let (mut value, mut p) = evaluate(&theta);
    for _ in (0..500).take_while(|_| size > 0) {
        let (mut gradient, mut information) = (
            DVector::zeros(size),
            Matrix::identity(size, size) * 1e-13 * rows as f64,
        );
        for (a, z) in bases.iter().enumerate() {
            gradient.rows_mut(starts[a], z.ncols()).copy_from(
                &z.tr_mul(&DVector::from_fn(rows, |row, _| {
                    f64::from(labels[row] as usize == a + 1) - p[(row, a)]
                })),
            );
            for (b, other) in bases.iter().enumerate() {
                let block = z.tr_mul(&other.map_with_location(|row, _, value| {
                    value * p[(row, a)] * (f64::from(a == b) - p[(row, b)])
                }));
                let mut view = information.view_mut((starts[a], starts[b]), block.shape());
                view += block;
            }
        }
        let step = information.lu().solve(&gradient).unwrap();
        let better = (0..40)
            .map(|halvings| &theta + &step * 0.5f64.powi(halvings))
            .find(|trial| evaluate(trial).0 > value);
        let Some(better) = better.filter(|_| gradient.dot(&step) > 1e-8) else {
            break;
        };
        (value, p) = evaluate(&better);
        theta = better;
    }
    value
}

/// ℓ and the number of free weights, when each output reads only the given columns.
pub fn fit(steps: &Steps, columns: &[Vec<usize>], intercept: bool) -> (f64, usize) {
    let bases: Vec<Matrix> = columns
        .iter()
        .map(|columns| basis(&steps.x, columns, intercept))
        .collect();
    let rows = steps.x.nrows() as f64;
    let gaussian = |(z, action): (&Matrix, usize)| {
        let residual =
            steps.actions.column(action) - z * z.tr_mul(&steps.actions.column(action)) / rows;
        -0.5 * rows * ((std::f64::consts::TAU * residual.norm_squared() / rows).ln() + 1.0)
    };
    (
        if steps.discrete {
            boltzmann(&bases, &steps.actions)
        } else {
            bases.iter().zip(0..).map(gaussian).sum()
        },
        bases.iter().map(Matrix::ncols).sum(),
    )
}

pub fn outputs(steps: &Steps) -> usize {
    if steps.discrete {
        steps.actions.max() as usize
    } else {
        steps.actions.ncols()
    }
}

/// λ and df when only the weights (feature, output) that pass are free.
pub fn test(steps: &Steps, intercept: bool, free: impl Fn(usize, usize) -> bool) -> (f64, usize) {
    let columns = |free: &dyn Fn(usize, usize) -> bool| {
        (0..outputs(steps))
            .map(|a| (0..steps.x.ncols()).filter(|&j| free(j, a)).collect())
            .collect::<Vec<_>>()
    };
    let (full, restricted) = (
        fit(steps, &columns(&|_, _| true), intercept),
        fit(steps, &columns(&free), intercept),
    );
    (
        2.0 * (full.0 - restricted.0).max(0.0),
        full.1 - restricted.1,
    )
}

pub fn drop_one(steps: &Steps) -> Vec<f64> {
    (0..steps.x.ncols())
        .map(|dropped| test(steps, true, |j, _| j != dropped).0)
        .collect()
}

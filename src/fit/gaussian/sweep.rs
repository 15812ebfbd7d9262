//! All 2^d subsets of a Gaussian policy, without keeping them.
//!
//! Up to sixteen plain units go to a kernel, below every setting of the others. The kernel computes
//! each subset's added residual Δ, in units of the noise. That is λ for a known noise, and gives λ
//! exactly for one action dimension; for m of them, n·ln(1 + Δ/n) ≤ λ ≤ n·m·ln(1 + Δ/(n·m)).

use rayon::prelude::*;

use super::{FLOOR, Gaussian, Noise};
use crate::Result;
use crate::backend::{Prefix, SWEPT_UNITS};
use crate::error::refuse;
use crate::fit::tolerance;
use crate::linalg::{Matrix, beside, inverse_factor, outside};
use crate::model::Subset;

/// Settings of the unswept units, each of which is a least-squares fit on the host.
const MAX_PREFIX_UNITS: usize = 22;
const MAX_CANDIDATES: usize = 1 << 22;
/// The GPU kernel keeps a prefix's coefficients in private memory.
const MAX_DEVICE_OUTPUTS: usize = 32;

struct Plan<'a> {
    fit: &'a Gaussian<'a>,
    critical: &'a [f64],
    swept: Vec<usize>,
    others: Vec<usize>,
    /// The swept units' normals, and the weights scaled so that Δ is a squared length.
    normals: Matrix,
    weights: Matrix,
    /// The kernel's relative error in Δ.
    margin: f64,
}

pub fn candidates(fit: &Gaussian, critical: &[f64]) -> Result<Option<Vec<Subset>>> {
    let (space, regression) = (fit.space, &fit.regression);
    let (units, overlapping) = (&space.units, space.units.overlapping());
    let plain = |&unit: &usize| {
        matches!(units.terms_of(unit), &[term] if space.design.is_live(term) && !space.design.entangled[term])
            && !overlapping[unit]
    };
    let swept: Vec<usize> =
        (0..units.len()).filter(plain).take(SWEPT_UNITS.min(units.len().saturating_sub(5).max(1))).collect();
    let unmixing = match fit.noise {
        Noise::Full => regression.unmixing(),
        _ => Some(Matrix::from_fn(space.outputs, space.outputs, |a, b| {
            f64::from(a == b) / fit.noise.variance(regression, a).sqrt()
        })),
    };
    let shared = units.zeroed(&units.all()).0.len() == 1;
    let Some(unmixing) =
        unmixing.filter(|_| shared && !swept.is_empty() && units.len() - swept.len() <= MAX_PREFIX_UNITS)
    else {
        return Ok(None);
    };
    let normals: Vec<Matrix> = swept
        .iter()
        .map(|&unit| regression.corrected(space.design.normals(units.terms_of(unit))).normalize())
        .collect();
    let mut plan = Plan {
        fit,
        critical,
        others: (0..units.len()).filter(|unit| !swept.contains(unit)).collect(),
        swept,
        normals: beside(&normals.iter().collect::<Vec<_>>()),
        weights: &regression.weights * unmixing.transpose() * (fit.rows as f64).sqrt(),
        margin: 0.0,
    };
    // The covariance is at its worst with every other unit dropped.
    let worst = plan.remaining(&plan.subset((1 << plan.others.len()) - 1, 0)).0;
    let condition =
        inverse_factor(&(worst.transpose() * worst)).map_or(f64::INFINITY, |inverse| inverse.norm_squared());
    let on_device = fit.steps.backend.is_gpu() && condition < 1e4 && space.outputs <= MAX_DEVICE_OUTPUTS;
    let backend = if on_device { fit.steps.backend.clone() } else { fit.steps.backend.host() };
    plan.margin = if on_device { 1e-4 + 2e-6 * condition } else { (1e-14 * condition).min(0.5) };

    let mut found = Vec::new();
    backend.monitor.begin("visiting subsets", Some(1 << units.len()));
    for batch in crate::data::ranges(1 << plan.others.len(), 2048) {
        let prefixes: Vec<Prefix> = batch.clone().into_par_iter().map(|dropped| plan.prefix(dropped)).collect();
        found.extend(backend.sweep(&prefixes)?.into_iter().map(|(prefix, mask)| (batch.start + prefix, mask)));
        backend.monitor.advance(batch.len() << plan.swept.len());
        if found.len() > MAX_CANDIDATES {
            refuse!(
                Limit,
                "over {MAX_CANDIDATES} sets lie close to the threshold, too many to check. Use --search pruned, or fewer --features"
            );
        }
    }
    Ok(Some(found.into_iter().map(|(dropped, mask)| plan.subset(dropped, mask)).collect()))
}

impl Plan<'_> {
    fn subset(&self, others_dropped: usize, mask: u32) -> Subset {
        let mut subset = self.fit.space.units.all();
        self.others.iter().enumerate().for_each(|(bit, &unit)| subset.set(unit, others_dropped >> bit & 1 == 0));
        self.swept.iter().rev().enumerate().for_each(|(bit, &unit)| subset.set(unit, mask >> bit & 1 == 0));
        subset
    }

    /// What is left of the swept units' normals in a subset, and the basis that it forbids.
    fn remaining(&self, subset: &Subset) -> (Matrix, Matrix) {
        let basis = self.fit.regression.basis(self.fit.space.normals(subset).lists.swap_remove(0));
        (outside(&basis, &self.normals), basis)
    }

    fn prefix(&self, others_dropped: usize) -> Prefix {
        let (remaining, basis) = self.remaining(&self.subset(others_dropped, 0));
        let lost = (basis.transpose() * &self.weights).norm_squared();
        let limits = (0..=self.swept.len()).map(|dropped| {
            let (maybe, surely) = self.limits((basis.ncols() + dropped) * self.fit.space.outputs);
            (maybe * (1.0 + self.margin) - lost, surely * (1.0 - self.margin) - lost)
        });
        let (maybe, surely) = limits.unzip();
        let transposed = remaining.transpose();
        Prefix { covariance: &transposed * remaining, coefficients: transposed * &self.weights, maybe, surely }
    }

    /// The values of Δ above which a subset is rejected, and below which it is accepted.
    fn limits(&self, df: usize) -> (f64, f64) {
        if df == 0 {
            return (f64::MAX, f64::MAX / 4.0);
        }
        let (rows, outputs, critical) = (self.fit.rows as f64, self.fit.space.outputs as f64, self.critical[df]);
        let (high, low) = (critical + tolerance(critical), critical - tolerance(critical));
        // Up to the floor, added residual costs in proportion.
        let floored = self.fit.regression.residual.diagonal().min() < FLOOR;
        match self.fit.noise {
            Noise::Known(_) => (high, low),
            _ if floored => (rows * (high / rows).exp_m1(), low),
            _ => (rows * (high / rows).exp_m1(), rows * outputs * (low / (rows * outputs)).exp_m1()),
        }
    }
}

//! All 2^d subsets of a Gaussian policy, without keeping them.
//!
//! Up to sixteen plain units go to a kernel, below every setting of the others. The kernel computes
//! each subset's added residual Δ; see [`Drops`].

use rayon::prelude::*;

use super::drops::{Drops, Form};
use super::{FLOOR, Gaussian, Noise};
use crate::Result;
use crate::base::error::refuse;
use crate::base::linalg::inverse_factor;
use crate::base::ranges::ranges;
use crate::compute::{Prefix, SWEPT_UNITS};
use crate::fit::tolerance;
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
    drops: Drops<'a>,
    /// The kernel's relative error in Δ.
    margin: f64,
}

pub fn candidates(fit: &Gaussian, critical: &[f64]) -> Result<Option<Vec<Subset>>> {
    let (space, units, plain) = (fit.space, &fit.space.units, fit.plain_units());
    let most = SWEPT_UNITS.min(units.len().saturating_sub(5).max(1));
    let swept: Vec<usize> = (0..units.len())
        .filter(|&unit| plain[unit])
        .take(most)
        .collect();
    let Some(drops) =
        Drops::new(fit, &swept).filter(|_| units.len() - swept.len() <= MAX_PREFIX_UNITS)
    else {
        return Ok(None);
    };
    let others = (0..units.len())
        .filter(|unit| !swept.contains(unit))
        .collect();
    let mut plan = Plan {
        fit,
        critical,
        others,
        swept,
        drops,
        margin: 0.0,
    };
    // The covariance is at its worst with every other unit dropped.
    let worst = plan
        .drops
        .below(&plan.subset((1 << plan.others.len()) - 1, 0))
        .covariance;
    let condition = inverse_factor(&worst).map_or(f64::INFINITY, |inverse| inverse.norm_squared());
    let on_device =
        fit.steps.backend.is_gpu() && condition < 1e4 && space.outputs <= MAX_DEVICE_OUTPUTS;
    let backend = if on_device {
        fit.steps.backend.clone()
    } else {
        fit.steps.backend.host()
    };
    plan.margin = if on_device {
        1e-4 + 2e-6 * condition
    } else {
        (1e-14 * condition).min(0.5)
    };

    let mut found = Vec::new();
    backend
        .monitor
        .begin("visiting subsets", Some(1 << units.len()));
    for batch in ranges(1 << plan.others.len(), 2048) {
        let prefixes: Vec<Prefix> = batch
            .clone()
            .into_par_iter()
            .map(|dropped| plan.prefix(dropped))
            .collect();
        found.extend(
            backend
                .sweep(&prefixes)?
                .into_iter()
                .map(|(prefix, mask)| (batch.start + prefix, mask)),
        );
        backend.monitor.advance(batch.len() << plan.swept.len());
        if found.len() > MAX_CANDIDATES {
            refuse!(
                Limit,
                "over {MAX_CANDIDATES} sets lie close to the threshold, too many to check. Use --search pruned, or fewer --features"
            );
        }
    }
    Ok(Some(
        found
            .into_iter()
            .map(|(dropped, mask)| plan.subset(dropped, mask))
            .collect(),
    ))
}

impl Plan<'_> {
    fn subset(&self, others_dropped: usize, mask: u32) -> Subset {
        let mut subset = self.fit.space.units.all();
        self.others
            .iter()
            .enumerate()
            .for_each(|(bit, &unit)| subset.set(unit, others_dropped >> bit & 1 == 0));
        self.swept
            .iter()
            .rev()
            .enumerate()
            .for_each(|(bit, &unit)| subset.set(unit, mask >> bit & 1 == 0));
        subset
    }

    fn prefix(&self, others_dropped: usize) -> Prefix {
        let Form {
            lost,
            rank_lost,
            covariance,
            coefficients,
        } = self.drops.below(&self.subset(others_dropped, 0));
        let limits = (0..=self.swept.len()).map(|dropped| {
            let (maybe, surely) = self.limits((rank_lost + dropped) * self.fit.space.outputs);
            (
                maybe * (1.0 + self.margin) - lost,
                surely * (1.0 - self.margin) - lost,
            )
        });
        let (maybe, surely) = limits.unzip();
        Prefix {
            covariance,
            coefficients,
            maybe,
            surely,
        }
    }

    /// The values of Δ above which a subset is rejected, and below which it is accepted.
    fn limits(&self, df: usize) -> (f64, f64) {
        if df == 0 {
            return (f64::MAX, f64::MAX / 4.0);
        }
        let (rows, outputs, critical) = (
            self.fit.rows as f64,
            self.fit.space.outputs as f64,
            self.critical[df],
        );
        let (high, low) = (
            critical + tolerance(critical),
            critical - tolerance(critical),
        );
        // Up to the floor, added residual costs in proportion.
        let floored = self.fit.regression.residual.diagonal().min() < FLOOR;
        match self.fit.noise {
            Noise::Known(_) => (high, low),
            _ if floored => (rows * (high / rows).exp_m1(), low),
            _ => (
                rows * (high / rows).exp_m1(),
                rows * outputs * (low / (rows * outputs)).exp_m1(),
            ),
        }
    }
}

//! Visits all 2^d subsets of a Gaussian policy by the sweep operator, without keeping them.
//!
//! Up to sixteen plain units go to a kernel, below every setting of the others. The kernel computes
//! each subset's added residual Δ; see [`Drops`].

use rayon::prelude::*;

use super::drops::{Drops, Form, plain_units};
use super::noise::{Noise, VARIANCE_FLOOR};
use super::regression::LeastSquares;
use crate::Result;
use crate::base::linalg::inverse_factor;
use crate::base::ranges::ranges;
use crate::compute::{Prefix, SWEPT_UNITS};
use crate::design::{Hypotheses, Subset};
use crate::families::family::UnitLimit;
use crate::families::fitted::tolerance;

pub const LIMIT: UnitLimit = UnitLimit {
    most: 32,
    instead: "[--search pruned] gives the same answer",
};
/// Each setting of the unswept units is a least-squares fit on the host.
const MAX_PREFIX_UNITS: usize = 22;
/// The 32 settings of this many units give a kernel's lanes a prefix each.
const MIN_PREFIX_UNITS: usize = 5;
const PREFIXES_PER_BATCH: usize = 2048;
/// With more sets close to the threshold, checking them costs more than another search.
const MAX_CANDIDATES: usize = 1 << 22;

struct Sweep<'a> {
    fit: LeastSquares<'a>,
    critical: &'a [f64],
    swept: Vec<usize>,
    others: Vec<usize>,
    drops: Drops<'a>,
}

/// The units that go to the kernel, if they leave few enough others.
pub fn swept_units(hypotheses: &Hypotheses) -> Option<Vec<usize>> {
    let units = hypotheses.units.len();
    let plain = plain_units(hypotheses);
    let most = units.saturating_sub(MIN_PREFIX_UNITS).clamp(1, SWEPT_UNITS);
    let swept: Vec<usize> = (0..units).filter(|&unit| plain[unit]).take(most).collect();
    (!swept.is_empty() && units - swept.len() <= MAX_PREFIX_UNITS).then_some(swept)
}

/// See [`Fitted::sweep`](crate::families::Fitted::sweep).
pub fn candidates(fit: LeastSquares, critical: &[f64]) -> Result<Option<Vec<Subset>>> {
    Sweep::new(fit, critical).map_or(Ok(None), |sweep| sweep.run())
}

impl<'a> Sweep<'a> {
    fn new(fit: LeastSquares<'a>, critical: &'a [f64]) -> Option<Self> {
        let hypotheses = &fit.data.hypotheses;
        let swept = swept_units(hypotheses)?;
        let others = (0..hypotheses.units.len())
            .filter(|unit| !swept.contains(unit))
            .collect();
        Some(Self {
            fit,
            critical,
            drops: Drops::new(fit, &swept)?,
            swept,
            others,
        })
    }

    fn run(&self) -> Result<Option<Vec<Subset>>> {
        let data = self.fit.data;
        let monitor = data.executor.monitor();
        let prefixes = 1 << self.others.len();
        // The covariance is at its worst with every other unit dropped.
        let worst = self.drops.below(&self.subset(prefixes - 1, 0)).covariance;
        let condition =
            inverse_factor(&worst).map_or(f64::INFINITY, |inverse| inverse.norm_squared());
        let sweeper = data
            .executor
            .backend
            .sweeper(data.hypotheses.outputs, condition);

        let mut found = Vec::new();
        monitor.begin("visiting subsets", Some(1 << data.hypotheses.units.len()));
        for batch in ranges(prefixes, PREFIXES_PER_BATCH) {
            let prefix = |dropped: usize| self.prefix(dropped, sweeper.relative_error);
            let prefixes: Vec<Prefix> = batch.clone().into_par_iter().map(prefix).collect();
            for (index, mask) in sweeper.sweep(&prefixes)? {
                found.push((batch.start + index, mask));
            }
            monitor.advance(batch.len() << self.swept.len());
            if found.len() > MAX_CANDIDATES {
                return Ok(None);
            }
        }
        let subsets = found
            .into_iter()
            .map(|(dropped, mask)| self.subset(dropped, mask));
        Ok(Some(subsets.collect()))
    }

    fn subset(&self, others_dropped: usize, mask: u32) -> Subset {
        let mut subset = self.fit.data.hypotheses.units.all();
        for (bit, &unit) in self.others.iter().enumerate() {
            subset.set(unit, others_dropped >> bit & 1 == 0);
        }
        for (bit, &unit) in self.swept.iter().rev().enumerate() {
            subset.set(unit, mask >> bit & 1 == 0);
        }
        subset
    }

    /// `margin` is the kernel's relative error in Δ.
    fn prefix(&self, others_dropped: usize, margin: f64) -> Prefix {
        let Form {
            lost,
            rank_lost,
            covariance,
            coefficients,
        } = self.drops.below(&self.subset(others_dropped, 0));
        let limits = |dropped: usize| {
            let (maybe, surely) = self.limits((rank_lost + dropped) * coefficients.ncols());
            (
                maybe * (1.0 + margin) - lost,
                surely * (1.0 - margin) - lost,
            )
        };
        let (maybe, surely) = (0..=self.swept.len()).map(limits).unzip();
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
        let LeastSquares {
            data,
            regression,
            noise,
        } = self.fit;
        let critical = self.critical[df];
        let high = critical + tolerance(critical);
        let low = critical - tolerance(critical);
        // This inverts λ = n·ln(1 + Δ/n).
        let added = |statistic: f64, n: usize| n as f64 * (statistic / n as f64).exp_m1();
        // Up to the floor, added residual costs in proportion.
        let floored = regression.residual.diagonal().min() < VARIANCE_FLOOR;
        match noise {
            Noise::Known(_) => (high, low),
            _ if floored => (added(high, data.rows()), low),
            _ => (
                added(high, data.rows()),
                added(low, data.rows() * data.hypotheses.outputs),
            ),
        }
    }
}

//! The checks that read a fit's residuals.

use super::dependence::{self, Dependence};
use super::sample::Sample;
use super::{curves, panel};
use crate::design::Dataset;
use crate::families::Scored;

pub struct Checks {
    pub dependence: Dependence,
    /// A nonlinear function of the terms that the residuals follow, in words.
    pub missed_curve: Option<String>,
    /// See [`panel::margin`].
    pub panel_margin: f64,
}

impl Checks {
    pub fn new(data: &Dataset, fit: &dyn Scored) -> Self {
        let sample = Sample::new(data, fit);
        let (dependence, curve) = rayon::join(
            || dependence::measure(&sample),
            || curves::strongest(&sample, &fit.whitened_weights()),
        );
        let evident = curve.filter(|curve| curve.is_evident(dependence.residual_time));
        Self {
            missed_curve: evident.map(|curve| curve.name),
            panel_margin: panel::margin(&sample),
            dependence,
        }
    }
}

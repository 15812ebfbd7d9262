//! The checks that read a fit's residuals.

use super::dependence::{self, Dependence};
use super::misfit::Misfit;
use super::sample::Sample;
use super::{curves, panel, spread};
use crate::design::Dataset;
use crate::families::Scored;

pub struct Checks {
    pub dependence: Dependence,
    pub misfit: Option<Misfit>,
    /// See [`panel::margin`].
    pub panel_margin: f64,
}

impl Checks {
    pub fn new(data: &Dataset, fit: &dyn Scored) -> Self {
        let sample = Sample::new(data, fit);
        let (dependence, curves) = rayon::join(
            || dependence::measure(&sample),
            || curves::finalists(&sample, &fit.whitened_weights()),
        );
        let evident = curves
            .into_iter()
            .find(|curve| curve.is_evident(&dependence));
        let uneven_noise = || {
            let term = spread::source(&sample, dependence.residual_time)?;
            Some(Misfit::Spread(data.encoding.terms.name(term).to_string()))
        };
        Self {
            misfit: evident
                .map(|curve| Misfit::Curve(curve.name))
                .or_else(uneven_noise),
            panel_margin: panel::margin(&sample),
            dependence,
        }
    }
}

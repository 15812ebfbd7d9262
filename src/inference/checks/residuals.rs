//! The checks that read a fit's residuals.

use super::change::{Change, change};
use super::dependence::{self, Dependence, Excess};
use super::fixed::Fixed;
use super::misfit::Misfit;
use super::offers::Offers;
use super::sample::{Sample, as_amounts, targets};
use super::{curves, menu_curves, noise, panel, spread};
use crate::design::{ActionKind, Dataset};
use crate::families::Scored;

pub struct Checks {
    pub dependence: Dependence,
    pub misfit: Option<Misfit>,
    pub change: Option<Change>,
    /// See [`panel::margin`].
    pub panel_margin: f64,
    /// See [`noise::spectrum`].
    pub noise_spectrum: Vec<f64>,
    /// See [`noise::unevenness`] and [`noise::rarity`].
    pub(super) uneven: Vec<Excess>,
    pub(super) rarity: Vec<f64>,
    pub(super) fixed: Fixed,
}

impl Checks {
    pub fn new(data: &Dataset, fit: &dyn Scored) -> Self {
        let sample = Sample::new(data, |block| fit.residuals(block));
        let of_each_score = || {
            let isolated = sample.isolated();
            let dependence = dependence::measure(&sample, &isolated);
            (dependence, noise::unevenness(&sample, &isolated))
        };
        let of_shapes = || {
            let curves = curves::finalists(&sample, &fit.whitened_weights());
            (curves, noise::rarity(&sample))
        };
        let ((mut dependence, mut uneven), (curves, mut rarity)) =
            rayon::join(of_each_score, of_shapes);
        let shared = data.encoding.terms.shared();
        let mut shared_scores = None;
        let mut shared_curve = None;
        if !shared.is_empty() {
            let offers = Offers::new(data, &data.sample, &fit.residuals(&data.sample));
            let terms = offers.terms(&data.hypotheses.shared.scale, &data.sample);
            let found = offers.shared_scores(data, &offers.centred(terms.clone()));
            dependence.add_shared(&sample, &found.scores);
            uneven.splice(shared.clone(), found.uneven);
            rarity.splice(shared, found.rarity);
            shared_scores = Some(found.scores);
            shared_curve = menu_curves::shared_curve(
                &sample,
                &offers,
                &terms,
                &fit.shared_weights(),
                dependence.time,
            );
        }
        let follows_mask = || {
            let has_own_weights = data.hypotheses.design.width() > 0;
            let follows = data.is_masked()
                && has_own_weights
                && menu_curves::follows_mask(&sample, dependence.residual_time);
            follows.then(|| "which other actions are on offer".into())
        };
        let misfit = || {
            let evident = curves.into_iter().find(|own| own.is_evident(&dependence));
            let curve = evident
                .map(|own| own.name)
                .or(shared_curve)
                .or_else(follows_mask);
            curve.map(Misfit::Curve).or_else(|| {
                let has_spread = data.encoding.action_kind == ActionKind::Amounts;
                let term =
                    has_spread.then(|| spread::source(&sample, dependence.residual_time))??;
                Some(Misfit::Spread(data.encoding.terms.name(term).to_string()))
            })
        };
        let (misfit, change) = rayon::join(misfit, || {
            change(&sample, shared_scores.as_ref(), dependence.time)
        });
        let shares_noise = fit.ignores_shared_noise();
        Self {
            misfit,
            change,
            panel_margin: panel::margin(&sample),
            noise_spectrum: if shares_noise {
                noise::spectrum(&sample)
            } else {
                Vec::new()
            },
            dependence,
            uneven,
            rarity,
            fixed: Fixed::new(data),
        }
    }

    /// Whether the noise is evidently not what the policy takes it for. A unit's own check could
    /// then pass by chance, so none is given the benefit of the doubt.
    pub fn fail_throughout(&self) -> bool {
        self.dependence.terms.is_some() || matches!(self.misfit, Some(Misfit::Spread(_)))
    }
}

/// For a policy that has no scores, from those of least squares.
pub fn change_in_least_squares(data: &Dataset) -> Option<Change> {
    let (sample, _) = Sample::of_least_squares(data, targets(data));
    let dependence = dependence::measure(&sample, &sample.isolated());
    change(&sample, None, dependence.time)
}

/// Whether a linear Gaussian policy would suit choices that are read as amounts.
pub fn is_linear_in_amounts(data: &Dataset) -> bool {
    let (sample, slopes) = Sample::of_least_squares(data, as_amounts(data));
    let dependence = dependence::measure(&sample, &sample.isolated());
    let curves = curves::finalists(&sample, &slopes);
    !curves.iter().any(|own| own.is_evident(&dependence))
        && spread::source(&sample, dependence.residual_time).is_none()
}

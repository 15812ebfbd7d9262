//! Compares each subset with the full policy on clusters that neither has seen.
//!
//! χ² is not calibrated for a policy that is trained and not solved. Here the statistic is a z,
//! whose standard error takes in both the scatter between clusters and the seed of training.
//! Only the loss beyond what the networks' own misfit could cause counts toward it.

use std::f64::consts::LN_2;

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use super::evidence::{
    Caveat, ClusterUse, Evidence, Procedure, Request, TestDescription, WIDER_INTERVAL_CHANCE,
};
use super::intervals::student_critical;
use crate::base::chi_square::normal_critical;
use crate::base::error::refuse;
use crate::base::tails::ln_normal_tail;
use crate::compute::Precision;
use crate::design::{Dataset, Subset};
use crate::diagnostics::{Clustering, Finding};
use crate::families::{Comparison, Fit, Fitted, HeldOut, StoppingDecision};
use crate::{Result, Test};

const MIN_TAIL: f64 = 1e-300;

/// A subset whose loss beyond the least allowance has a smaller t needs no more training, which
/// would only reduce that loss.
const HOPELESS_T: f64 = 1.5;
/// A subset needs no more training once its z exceeds this and passes the square of a unit's level,
/// since no rule asks for more.
const MIN_DECISIVE_Z: f64 = 5.5;

pub struct HeldOutTest(pub Request);

impl Procedure for HeldOutTest {
    fn holds_out(&self) -> bool {
        true
    }

    fn examine<'a>(
        &self,
        data: &'a Dataset,
        fitted: &'a dyn Fitted,
        _: &[Finding],
    ) -> Result<Box<dyn Evidence + 'a>> {
        let Some(held_out) = fitted.held_out() else {
            refuse!(
                Usage,
                "this policy cannot be compared on held-out rows; use [--test lr]"
            );
        };
        let units = &data.hypotheses.units;
        let mut untestable = units.none();
        if held_out.episodes_needed().is_some() {
            let fixed = Clustering::new(data);
            untestable.extend((0..units.len()).filter(|&unit| fixed.holds_all(data, unit)));
        }
        Ok(Box::new(Comparisons {
            fitted,
            untestable,
            episodes: data.executor.log.episodes().unwrap_or(1),
            held_out,
            cluster_rows: held_out.cluster_rows(),
            min_effect: self.0.min_effect,
            decisive_z: normal_critical(2.0 * self.0.unit_level.ln()).max(MIN_DECISIVE_Z),
            asked: self.0.test,
        }))
    }
}

struct Comparisons<'a> {
    fitted: &'a dyn Fitted,
    /// These units are fixed within episodes that the folds had to split. A network could learn an
    /// episode's own bias from them, so they are never dropped.
    untestable: Subset,
    episodes: usize,
    held_out: &'a dyn HeldOut,
    cluster_rows: &'a [f64],
    min_effect: f64,
    decisive_z: f64,
    asked: Test,
}

impl Comparisons<'_> {
    /// Returns the mean loss per held-out step, and its cluster-robust standard error.
    fn estimate(
        &self,
        Comparison {
            losses,
            seed_deviation,
            ..
        }: &Comparison,
    ) -> (f64, f64) {
        let clusters = losses.len() as f64;
        let rows: f64 = self.cluster_rows.iter().sum();
        let effect = losses.iter().sum::<f64>() / rows;
        let squared_deviation = |(loss, size): (&f64, &f64)| (loss - effect * size).powi(2);
        let scatter: f64 = losses
            .iter()
            .zip(self.cluster_rows)
            .map(squared_deviation)
            .sum();
        let variance =
            scatter * clusters / (clusters - 1.0) / (rows * rows) + seed_deviation.powi(2);
        // A difference of less than a nat over the whole log is no evidence, however steady.
        (effect, variance.sqrt().max(1.0 / rows))
    }

    /// Computes the z of the loss against the least effect of interest.
    fn judge(&self, comparison: &Comparison) -> Fit {
        let Comparison {
            allowance,
            df,
            converged,
            ..
        } = *comparison;
        if df == 0 || !converged {
            return Fit {
                df,
                converged,
                ..Fit::NOTHING_DROPPED
            };
        }
        let (effect, error) = self.estimate(comparison);
        let proven = effect - allowance.min(effect.max(0.0));
        let t = (proven - self.min_effect) / error;
        // The variance comes from a few clusters, so t is moved to the z with the same tail.
        let student = StudentsT::new(0.0, 1.0, self.cluster_rows.len() as f64 - 1.0);
        let tail = student.map_or(0.5, |student| student.sf(t.abs()));
        let size = Normal::standard()
            .inverse_cdf(tail.clamp(MIN_TAIL, 0.5))
            .abs();
        Fit {
            statistic: if t < 0.0 { -size } else { size },
            effect,
            df,
            converged,
            error,
            // A subset that was set aside before any training has only the least allowance.
            allowance: if allowance.is_finite() {
                allowance
            } else {
                comparison.least_allowance
            },
            unmeasured: comparison.unmeasured,
        }
    }

    /// The full network may miss an effect that does not repay its weights, at half a nat each.
    fn undetectable_effect(&self, fit: &Fit) -> f64 {
        0.5 * fit.df as f64 / self.cluster_rows.iter().sum::<f64>()
    }

    fn standing(&self, comparison: &Comparison) -> StoppingDecision {
        let (effect, error) = self.estimate(comparison);
        if effect - self.min_effect - comparison.least_allowance < HOPELESS_T * error {
            StoppingDecision::Futile
        } else if self.judge(comparison).statistic > self.decisive_z {
            StoppingDecision::Decisive
        } else {
            StoppingDecision::Open
        }
    }
}

impl Evidence for Comparisons<'_> {
    fn measure(&self, subsets: &[Subset], _: Precision) -> Result<Vec<Fit>> {
        let tested: Vec<Subset> = subsets
            .iter()
            .map(|subset| subset | &self.untestable)
            .collect();
        let comparisons = self
            .held_out
            .compare(&tested, &|comparison| self.standing(comparison))?;
        let fit = |(comparison, subset): (&Comparison, &Subset)| Fit {
            df: self.fitted.df(subset),
            ..self.judge(comparison)
        };
        Ok(comparisons.iter().zip(subsets).map(fit).collect())
    }

    fn subset_ln_p(&self, _: &Subset, fit: &Fit, _: f64) -> Result<f64> {
        Ok(ln_normal_tail(fit.statistic))
    }

    fn unit_ln_p(&self, _unit: usize, fit: &Fit) -> f64 {
        ln_normal_tail(fit.statistic)
    }

    /// The lower end allows for loss that the networks' misfit may have added, and the upper end
    /// for an effect that the full network may have missed.
    fn interval(&self, unit: usize, fit: &Fit, ln_level: f64) -> [f64; 2] {
        if fit.df == 0 {
            return [0.0; 2];
        }
        if self.untestable.contains(unit) || !fit.converged {
            return [0.0, f64::INFINITY];
        }
        let margin =
            |ln_level: f64| fit.error * student_critical(self.cluster_rows.len(), ln_level);
        let low = (fit.effect - fit.allowance - margin(ln_level)).max(0.0);
        let high = fit.effect.max(0.0) + margin(ln_level - LN_2);
        [
            low,
            (1.0 + fit.unmeasured) * high + self.undetectable_effect(fit),
        ]
    }

    /// The standard error falls as 1/√steps, and the undetectable effect as 1/steps.
    fn likely_high(&self, unit: usize, fit: &Fit, ln_level: f64, growth: f64) -> f64 {
        let error = fit.error / growth.sqrt();
        let effect = error * normal_critical(WIDER_INTERVAL_CHANCE.ln());
        let high = self.interval(
            unit,
            &Fit {
                effect,
                error,
                ..*fit
            },
            ln_level,
        )[1];
        high - self.undetectable_effect(fit) * (1.0 - growth.recip())
    }

    fn unit_critical(&self, df: usize, ln_level: f64) -> f64 {
        if df == 0 {
            f64::INFINITY
        } else {
            normal_critical(ln_level)
        }
    }

    fn describe(&self) -> TestDescription {
        let in_place = (self.asked != Test::Auto).then_some(Caveat::InPlaceOf(self.asked));
        let untestable = (!self.untestable.is_clear()).then(|| Caveat::Untestable {
            units: self.untestable.ones().collect(),
            clusters: ClusterUse {
                count: self.episodes,
                needed: self.held_out.episodes_needed().unwrap_or(0),
                block_steps: None,
            },
        });
        TestDescription {
            name: "held_out",
            phrase: "held-out comparison",
            symbol: "z",
            has_df: false,
            clusters: None,
            flipped: Vec::new(),
            caveats: in_place.into_iter().chain(untestable).collect(),
        }
    }
}

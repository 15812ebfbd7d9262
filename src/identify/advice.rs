//! Warnings: what was noticed, which columns it concerns, and what to do.

use super::robust::Robust;
use crate::base::error::refuse;
use crate::base::words::{count, list};
use crate::fit::checks::{Checks, Outlier, outliers, piled_up};
use crate::fit::{Space, Steps, Summary, Survey};
use crate::model::Family;
use crate::report::{UnitResult, Verdict, Warning};
use crate::rules::{Answer, Ledger, Stop, Threshold};
use crate::{Policy, Result, Rule};

/// χ² is a large-sample law. Below this many rows per weight, it rejects too often.
const ROWS_PER_WEIGHT: usize = 10;

pub struct Findings<'a> {
    pub steps: &'a Steps<'a>,
    pub survey: &'a Survey,
    pub space: &'a Space,
    pub checks: Option<Checks>,
    pub robust: Option<Robust>,
    pub rows_used: usize,
    outliers: Vec<Outlier>,
}

pub fn rows_dropped(dropped: usize, of: usize) -> Option<Warning> {
    let message = format!(
        "{} of {} had gaps, and were left out of every fit. If the gaps depend on the action, this biases the answer; --exclude the column instead.",
        indicatif::HumanCount(dropped as u64),
        count(of, "row")
    );
    (dropped > 0).then(|| Warning::new("rows_dropped", message))
}

/// Without the digits that widening a single adds.
fn number(value: f64) -> String {
    if f64::from(value as f32) == value {
        (value as f32).to_string()
    } else {
        value.to_string()
    }
}

fn bounds_flags(bounds: &[(f64, f64)]) -> String {
    let distinct = if bounds.iter().all(|pair| *pair == bounds[0]) {
        &bounds[..1]
    } else {
        bounds
    };
    let flags = distinct
        .iter()
        .map(|&(low, high)| format!("--bounds={},{}", number(low), number(high)));
    flags.collect::<Vec<_>>().join(" ")
}

impl<'a> Findings<'a> {
    pub fn new(steps: &'a Steps, survey: &'a Survey, space: &'a Space) -> Result<Self> {
        let outliers = outliers(steps, survey);
        if let Some(Outlier { term, value, .. }) =
            outliers.iter().find(|outlier| outlier.overwhelming)
        {
            let name = steps.terms.name(*term);
            refuse!(
                Input,
                "{name} reaches {value:e}, so far beyond its other values that rounding would hide them. If that stands for a missing reading, make it NaN and use --drop-missing"
            );
        }
        Ok(Self {
            steps,
            survey,
            space,
            checks: None,
            robust: None,
            rows_used: survey.rows(),
            outliers,
        })
    }

    pub fn warnings(&self, ledger: &Ledger, units: &[UnitResult], answer: &Answer) -> Vec<Warning> {
        let summary = ledger.fitter.summary();
        let messages = [
            ("rows_dropped", self.thinned()),
            ("few_rows", self.few_rows()),
            ("few_rows", self.few_clusters()),
            ("few_rows", self.few_episodes(units)),
            ("outlier", self.outlying()),
            ("collinear", self.collinear(units)),
            ("separation", self.separation(summary)),
            ("deterministic", self.deterministic(summary)),
            ("clipped_actions", self.beyond_bounds()),
            ("clipped_actions", self.clipped()),
            ("poor_fit", self.poor_fit()),
            ("dependent_steps", self.dependent()),
            ("not_converged", self.not_converged(ledger)),
            ("incomplete", self.incomplete(ledger, answer)),
        ];
        let dropped = rows_dropped(
            self.steps.log.rows() - self.survey.rows(),
            self.steps.log.rows(),
        );
        dropped
            .into_iter()
            .chain(
                messages
                    .into_iter()
                    .filter_map(|(code, message)| Some(Warning::new(code, message?))),
            )
            .collect()
    }

    fn is_neural(&self) -> bool {
        self.steps.settings.policy == Policy::Neural
    }

    /// The features that some terms read.
    fn features(&self, terms: impl IntoIterator<Item = usize>) -> String {
        let features: std::collections::BTreeSet<usize> = terms
            .into_iter()
            .flat_map(|term| self.steps.terms.reads(term))
            .collect();
        list(
            features
                .into_iter()
                .map(|feature| &self.steps.log.features[feature].name),
        )
    }

    fn actions(&self, dimensions: impl IntoIterator<Item = usize>) -> String {
        list(
            dimensions
                .into_iter()
                .map(|dimension| &self.steps.log.actions[dimension].name),
        )
    }

    fn thinned(&self) -> Option<String> {
        (self.rows_used < self.survey.rows())
            .then(|| format!("The networks saw an evenly spaced {} of the log, which is what they can hold in memory. Weak effects may be missed.", count(self.rows_used, "row")))
    }

    fn few_rows(&self) -> Option<String> {
        let weights = self.space.design.width()
            * if self.steps.family == Family::Boltzmann {
                self.space.outputs
            } else {
                1
            };
        (self.survey.rows() < ROWS_PER_WEIGHT * weights).then(|| {
            format!("Only {} for {}: p-values are too small at this size, so a unit may be called used by chance. Log more steps, or test fewer --features.", count(self.survey.rows(), "row"), count(weights, "weight"))
        })
    }

    fn few_clusters(&self) -> Option<String> {
        let robust = self.robust.as_ref().filter(|robust| !robust.reachable)?;
        Some(format!(
            "The log holds only {} independent stretches, too few for the robust test to call any unit used at this level. Log more episodes, or raise --significance.",
            robust.clusters.len()
        ))
    }

    fn few_episodes(&self, units: &[UnitResult]) -> Option<String> {
        let margin = self
            .checks
            .as_ref()
            .map(|checks| checks.panel_margin)
            .filter(|&margin| margin >= 1.0)?;
        let raised = Threshold::ChiSquare {
            design_effect: 1.0,
            margin,
        };
        let is_doubtful = |unit: &&UnitResult| {
            unit.verdict == Verdict::Used
                && unit.statistic < raised.critical(unit.df.unwrap_or(0), unit.level.ln())
        };
        let doubtful: Vec<&String> = units
            .iter()
            .filter(is_doubtful)
            .map(|unit| &unit.name)
            .collect();
        (!doubtful.is_empty()).then(|| {
            format!("Many features never change within an episode, and there are only {}. If the actions move the other features, that alone could give the evidence for {}. Log more episodes.", count(self.steps.log.episodes().unwrap_or(0), "episode"), list(doubtful))
        })
    }

    fn outlying(&self) -> Option<String> {
        let first = self.outliers.first()?;
        let names = self.features(self.outliers.iter().map(|outlier| outlier.term));
        Some(format!(
            "A few values of {names} lie far beyond all the others, such as {:e}, and may decide the test by themselves. If they stand for missing readings, make them NaN and use --drop-missing.",
            first.value
        ))
    }

    fn collinear(&self, units: &[UnitResult]) -> Option<String> {
        let redundant: Vec<&str> = units
            .iter()
            .filter(|unit| unit.verdict == Verdict::Redundant)
            .map(|unit| unit.name.as_str())
            .collect();
        let entangled: Vec<usize> = (0..self.steps.terms.len())
            .filter(|&term| self.space.design.entangled[term])
            .collect();
        // A basis repeats itself harmlessly, as in the square of an indicator.
        if redundant.is_empty() && (entangled.is_empty() || self.steps.settings.basis.is_some()) {
            return None;
        }
        let advice = match self.steps.settings.rule {
            _ if redundant.is_empty() => "Degrees of freedom count only what each unit adds.".into(),
            Rule::Simplified => format!(
                "Dropping one at a time cannot tell whether {} are used: try --rule combinatorial, or test them together with --group.",
                list(redundant)
            ),
            _ => "They can stand in for each other, so several sets may explain the log equally well.".into(),
        };
        Some(format!(
            "These features are linearly dependent: {}. {advice}",
            self.features(entangled)
        ))
    }

    fn separation(&self, summary: &Summary) -> Option<String> {
        let terms = summary.separation.as_ref()?;
        let along = if terms.is_empty() {
            String::new()
        } else {
            format!(" along {}", self.features(terms.iter().copied()))
        };
        Some(format!(
            "Some actions are perfectly predictable{along}, as with a greedy agent or a level where an action never occurs. The statistics are their limits, but p-values near the threshold are rough, and the weights' sizes mean nothing. Logging some exploration avoids this."
        ))
    }

    fn deterministic(&self, summary: &Summary) -> Option<String> {
        (!summary.deterministic.is_empty()).then(|| {
            let names = self.actions(summary.deterministic.iter().map(|&output| self.survey.varying[output]));
            let advice = if self.is_neural() { "" } else { " If the noise is known, give --sigma." };
            format!("The features give {names} almost exactly, so the noise was held at a floor. The verdicts stand, but the statistics' sizes reflect that floor.{advice}")
        })
    }

    fn beyond_bounds(&self) -> Option<String> {
        let counts = &self.survey.beyond;
        let beyond: Vec<usize> = (0..counts.len())
            .filter(|&dimension| counts[dimension] > 0)
            .collect();
        (!beyond.is_empty()).then(|| {
            format!("{} of {} lay outside --bounds and counted as clipped there. If actions were logged before clipping, leave --bounds out.", count(counts.iter().sum(), "value"), self.actions(beyond))
        })
    }

    fn clipped(&self) -> Option<String> {
        let (
            Steps {
                log, bounds, terms, ..
            },
            moments,
        ) = (self.steps, &self.survey.moments);
        let piled = piled_up(self.steps, self.survey);
        let share = piled
            .iter()
            .map(|(_, share)| *share)
            .reduce(f64::max)
            .filter(|_| !self.is_neural())?;
        let first = piled[0].0;
        let [least, most] = [&moments.least, &moments.most].map(|ends| ends[terms.len() + first]);
        let advice = match (bounds.get(first), &log.declared_bounds) {
            (Some(given), _) => format!(
                "That is inside --bounds, so they do not count as clipped: {} runs from {} to {}",
                log.actions[first].name,
                number(given.logged(least)),
                number(given.logged(most))
            ),
            (None, Some(declared)) => {
                format!(
                    "The log's metadata declares {}: rerun with that",
                    bounds_flags(declared)
                )
            }
            (None, None) => {
                format!(
                    "If they were clipped, give the limits, such as {}",
                    bounds_flags(&[(least, most)])
                )
            }
        };
        let names = self.actions(piled.iter().map(|(dimension, _)| *dimension));
        Some(format!(
            "Up to {:.0}% of the values of {names} sit at an extreme, which can make unused features look used. {advice}. If they are choices, use --policy boltzmann.",
            (100.0 * share).ceil()
        ))
    }

    fn poor_fit(&self) -> Option<String> {
        let shape = self.checks.as_ref()?.missed_shape.as_ref()?;
        let remedy = if self.steps.settings.basis.is_some() {
            "a larger --basis"
        } else {
            "--basis poly:2"
        };
        Some(format!(
            "The actions follow {shape}, which this policy cannot express. A feature that tracks the missing shape may look used, and one that acts only through it unused. Try {remedy}, or --policy neural."
        ))
    }

    fn dependent(&self) -> Option<String> {
        let dependence = &self.checks.as_ref()?.dependence;
        let cause = dependence.terms.as_ref().map(|terms| {
            let along = if terms.is_empty() {
                String::new()
            } else {
                format!(" along {}", self.features(terms.iter().copied()))
            };
            format!("The policy's errors persist from step to step{along}. ")
        });
        match (&self.robust, cause) {
            (None, cause) => cause.map(|cause| format!("{cause}These p-values are too small, and unused features may be called used. Use --test robust.")),
            (Some(Robust { clusters, .. }), cause) if !clusters.are_episodes() => {
                let (why, advice) = match self.steps.log.episodes() {
                    Some(episodes) => (format!("only {}", count(episodes, "episode")), "More episodes would be safer"),
                    None => ("no episodes marked".into(), "If the log has episodes, name them with --episodes"),
                };
                Some(format!("{}With {why}, the robust test took {} blocks of {} as independent. {advice}.", cause.unwrap_or_default(), clusters.len(), count(clusters.spans[0].len(), "step")))
            }
            (Some(_), cause) => cause.map(|cause| format!("{cause}The robust test, which compares whole episodes, allows for that. Read the p-values, and not λ against χ².")),
        }
    }

    fn not_converged(&self, ledger: &Ledger) -> Option<String> {
        let remedy = if self.is_neural() {
            "Try another --seed, or a different --hidden."
        } else {
            "Try --exclude on rare or extreme features."
        };
        if !ledger.fitter.summary().converged {
            return Some(format!(
                "The full policy did not converge, so used units may be missed. {remedy}"
            ));
        }
        let failed = ledger.fits().values().filter(|fit| !fit.converged).count();
        let units = &self.space.units;
        let affected: Vec<&String> = (0..units.len())
            .filter(|&unit| {
                ledger
                    .get(&units.all_but(unit))
                    .is_some_and(|fit| !fit.converged)
            })
            .map(|unit| &units.names[unit])
            .collect();
        let among = if affected.is_empty() {
            String::new()
        } else {
            format!(", among them those without {}", list(affected))
        };
        (failed > 0).then(|| {
            format!(
                "{} did not converge{among}. They count as no evidence, so used units may be missed. {remedy}",
                count(failed, "fit")
            )
        })
    }

    fn incomplete(&self, ledger: &Ledger, answer: &Answer) -> Option<String> {
        let (how, remedy) = match answer.cut_short? {
            Stop::MaxFits => (
                "reached its limit",
                "Raise --max-fits, or test fewer units with --keep or --group.",
            ),
            Stop::Interrupted => ("was interrupted", "Run it again to finish."),
        };
        let state = if self.steps.settings.rule == Rule::Bayesian {
            "The probabilities are among the sets that were fitted"
        } else {
            "Each set shown is proven, but there may be others"
        };
        Some(format!(
            "The search {how} after {}. {state}. {remedy}",
            count(ledger.fits().len(), "fit")
        ))
    }
}

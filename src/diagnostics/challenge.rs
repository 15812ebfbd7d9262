//! Retests each claim against its rivals, the other ways in which its unit could predict the
//! action.
//!
//! A unit that absorbs a curve, a drift or the agent's memory leaves no trace in the residuals. So
//! every claim is tested again beyond those, whether or not a check has failed. A strong claim is
//! settled on a few steps, and only a weak one needs more.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::BTreeSet;

use super::beyond_history::fallen_to_history;
use super::cases::in_time_order;
use super::context::{Context, View};
use super::contribution::Contribution;
use super::disturbances::Autoregression;
use super::finding::{Check, Finding};
use super::influence::Influential;
use super::persistent_noise::PersistentNoise;
use super::retest::{Claim, Extent, MIN_UNIQUE_SHARE, Outcome, Retest};
use super::rivals::Rivals;
use super::sample::{has_time_order, is_monotone};
use super::transitions::Transitions;
use super::{drift, memory, nonlinearity};
use crate::base::linalg::{Matrix, damped_inverse_factor};
use crate::base::words::names;
use crate::data::{Block, Timing};
use crate::design::{ActionKind, sample_of};
use crate::{Error, Result};

const RIVALS: [Check; 4] = [
    Check::Nonlinearity,
    Check::Memory,
    Check::Drift,
    Check::Clustering,
];
/// The first retest takes this many steps, in windows of `WINDOW` consecutive ones.
const FIRST_STEPS: usize = 2048;
const WINDOW: usize = 256;
/// A sample of this many steps is always read whole, whatever the memory.
const FEW_STEPS: usize = 3072;
/// The last retest takes up to this many steps, and up to `MAX_VALUES` numbers in all.
const MAX_STEPS: usize = 1 << 17;
const MAX_VALUES: usize = 1 << 22;
/// A step takes this many bytes in the regression, beside its terms.
const BYTES_PER_STEP: usize = 4096;
/// A variable has no noise of its own if a linear regression on the others leaves less than this
/// share of it.
const NOISELESS: f64 = 1e-3;
/// A unit, or a span, with more numeric terms than these can follow too many curves to be retested.
/// It falls if the other claims predict `PREDICTED_SHARE` of its variance.
const WIDEST: [usize; 2] = [16, 256];
const PREDICTED_SHARE: f64 = 0.25;
/// Under [`Standard::Strict`], curves in the other variables must leave this share of a unit.
const STRICT_SHARE: f64 = 0.9;

struct Challenge<'a> {
    context: &'a Context<'a>,
    findings: &'a [Finding],
    ln_significance: f64,
    tries_curves: bool,
    standard: Standard,
}

/// How strictly a linear policy's claims are retested against curves.
#[derive(Clone, Copy, PartialEq)]
pub enum Standard {
    /// The user has named the policy, so curves are tried only if the residuals follow one.
    Trusting,
    /// Curves are always tried.
    Usual,
    /// A network predicts better, so a claim falls if curves in the others predict even a little of
    /// its unit.
    Strict,
}

/// Returns a finding for each rival to which any claims fall.
pub fn challenge(
    context: &Context,
    findings: &[Finding],
    claims: &[Claim],
    significance: f64,
    standard: Standard,
) -> Result<Vec<Finding>> {
    let has_misfit = findings
        .iter()
        .any(|finding| finding.check == Check::Nonlinearity && finding.stands());
    let challenge = Challenge {
        context,
        findings,
        standard,
        ln_significance: significance.ln(),
        tries_curves: has_misfit || standard != Standard::Trusting || !context.is_linear(),
    };
    let mut outcomes: Vec<Outcome> = claims
        .iter()
        .map(|claim| challenge.before_retest(claim, claims))
        .collect();
    let data = context.data;
    let sample = &context.views[0].cases.block;
    let is_whole = |block: &Block| 4 * block.rows() >= 3 * data.records().min(data.rows());
    let thinned = |steps: usize| {
        let every = sample.rows().div_ceil(steps);
        sample.filtered(|row| (row / WINDOW).is_multiple_of(every))
    };
    if sample.rows() > FEW_STEPS && outcomes.contains(&Outcome::Open) {
        let views = context.policy.views(data, Cow::Owned(thinned(FIRST_STEPS)));
        challenge.retest(&views, Extent::First, claims, &mut outcomes);
    }
    let width = data.terms() + data.executor.log.choice_set_width();
    let affordable = (data.memory.resident_rows / (BYTES_PER_STEP + 32 * width)).max(FEW_STEPS);
    if sample.rows() > affordable {
        let views = context.policy.views(data, Cow::Owned(thinned(affordable)));
        challenge.retest(&views, Extent::Largest, claims, &mut outcomes);
    }
    let wanted = MAX_STEPS.min(MAX_VALUES / width).min(affordable);
    let extent = if is_whole(sample) {
        Extent::Whole
    } else if 3 * wanted <= 4 * sample.rows() {
        Extent::Largest
    } else {
        Extent::Sample
    };
    challenge.retest(&context.views, extent, claims, &mut outcomes);
    if outcomes.contains(&Outcome::Open) {
        let larger = match sample_of(&data.executor.on_host(), wanted) {
            // An interrupted search still reports what it has proven.
            Err(Error::Interrupted) => data.sample.clone(),
            outcome => data.encoding.encode(outcome?)?,
        };
        let extent = if is_whole(&larger) {
            Extent::Whole
        } else {
            Extent::Largest
        };
        let views = context.policy.views(data, in_time_order(data, &larger));
        challenge.retest(&views, extent, claims, &mut outcomes);
    }
    let open = challenge.facing_history(claims, &outcomes)?;
    for index in fallen_to_history(context, claims, open, challenge.has_memory(), wanted)? {
        outcomes[index] = Outcome::Falls(Check::Memory);
    }
    let mut fallen: Vec<(Check, Vec<&Claim>)> = Vec::new();
    for (claim, outcome) in claims.iter().zip(outcomes) {
        let Outcome::Falls(rival) = outcome else {
            continue;
        };
        match fallen.iter_mut().find(|(check, _)| *check == rival) {
            Some((_, others)) => others.push(claim),
            None => fallen.push((rival, vec![claim])),
        }
    }
    Ok(fallen
        .iter()
        .map(|(rival, claims)| challenge.finding(claims, *rival))
        .collect())
}

impl Challenge<'_> {
    fn is_suspected(&self, check: Check) -> bool {
        self.findings
            .iter()
            .any(|finding| finding.check == check && finding.is_suspected)
    }

    fn has_memory(&self) -> bool {
        self.context.data.executor.log.lags.actions > 0 || self.is_suspected(Check::Memory)
    }

    /// Whether a rival gets more columns. A decoy can absorb what a remedy has left of one.
    fn is_likely(&self, rival: Check) -> bool {
        let is_continuous = self.context.data.encoding.action_kind == ActionKind::Continuous;
        match rival {
            // A network would read its changing weights off a clock, and pass the check.
            Check::Drift if !self.context.is_linear() => true,
            // For a network with continuous actions, the last state and action make up for
            // persistent noise.
            Check::Memory if is_continuous && !self.context.is_linear() => {
                self.findings.iter().any(|finding| {
                    finding.check == rival && finding.is_suspected && !finding.is_remedied
                })
            }
            _ => self.is_suspected(rival),
        }
    }

    fn terms(&self, claim: &Claim) -> Vec<usize> {
        let units = &self.context.data.hypotheses.units;
        claim
            .units
            .iter()
            .flat_map(|&unit| units.terms_of(unit))
            .copied()
            .collect()
    }

    fn is_span(&self, claim: &Claim) -> bool {
        claim.units[0] >= self.context.data.hypotheses.units.len()
    }

    fn is_history(&self, claim: &Claim) -> bool {
        let is_action = |&term: &usize| matches!(self.context.data.timing(term), Timing::Action(_));
        self.is_span(claim) || self.terms(claim).iter().any(is_action)
    }

    fn is_fixed(&self, claim: &Claim) -> bool {
        let Context {
            data, clustering, ..
        } = self.context;
        let mut units = claim.units.iter();
        units.all(|&unit| clustering.holds_all(data, unit))
    }

    /// Lists the surviving claims on fixed features and on disturbances.
    fn facing_history(&self, claims: &[Claim], outcomes: &[Outcome]) -> Result<Vec<usize>> {
        let (data, cases) = (self.context.data, &self.context.views[0].cases);
        let autoregression = LazyCell::new(|| Autoregression::new(cases));
        let may_learn = self.has_memory() || data.executor.log.has_rewards();
        let (mut open, mut persistent) = (Vec::new(), Vec::new());
        for (index, claim) in claims.iter().enumerate() {
            if outcomes[index] != Outcome::Survives
                || self.is_history(claim)
                || !has_time_order(data)
            {
                continue;
            }
            let terms = self.terms(claim);
            if self.is_fixed(claim) {
                open.push(index);
            } else if autoregression.is_exogenous(&terms) {
                if autoregression.moves_the_state(&terms) {
                    open.push(index);
                } else if may_learn && autoregression.persists(&terms) {
                    persistent.push((index, terms));
                }
            }
        }
        // A drifting payoff or goal moves only a reward or a sensor, and in no straight line.
        if !persistent.is_empty() {
            let transitions = Transitions::new(cases)?;
            persistent.retain(|(_, terms)| terms.iter().any(|&term| transitions.reveal(term)));
            open.extend(persistent.iter().map(|(index, _)| index));
        }
        Ok(open)
    }

    /// Applies the objections that need no retest.
    fn before_retest(&self, claim: &Claim, all: &[Claim]) -> Outcome {
        let panel = self
            .findings
            .iter()
            .find(|finding| finding.check == Check::PanelBias && finding.stands());
        if panel.is_some_and(|finding| {
            claim.statistic.sqrt() < claim.critical_z(claim.ln_level) + finding.statistic
        }) {
            return Outcome::Falls(Check::PanelBias);
        }
        if self.tries_curves && self.context.is_linear() && self.is_wide_proxy(claim, all) {
            return Outcome::Falls(Check::Nonlinearity);
        }
        Outcome::Open
    }

    fn is_wide_proxy(&self, claim: &Claim, all: &[Claim]) -> bool {
        let data = self.context.data;
        let units = &data.hypotheses.units;
        // A category's indicators are no curves, however many they are.
        let is_number = |term: &&usize| {
            data.encoding
                .terms
                .reads(**term)
                .all(|feature| data.executor.log.features[feature].levels.is_none())
        };
        let width = |&unit: &usize| units.terms_of(unit).iter().filter(is_number).count();
        if claim
            .units
            .iter()
            .map(width)
            .all(|count| count <= WIDEST[usize::from(self.is_span(claim))])
        {
            return false;
        }
        let claimed = self.terms(claim);
        let mut others: Vec<usize> = all.iter().flat_map(|other| self.terms(other)).collect();
        others.retain(|term| !claimed.contains(term));
        let across = data.hypotheses.design.correlation.select_rows(&others);
        let by_chance = others.len() as f64 / data.steps();
        damped_inverse_factor(&across.select_columns(&others), 1e-6).is_some_and(|factor| {
            (factor * across.select_columns(&claimed)).norm_squared() / claimed.len() as f64
                > PREDICTED_SHARE + by_chance
        })
    }

    /// Overlapping basis functions, such as radial ones, are all curves in each other. That is no
    /// objection to a linear policy whose residuals follow no curve.
    fn is_in_exact_basis(&self, View { cases, .. }: &View, variables: &[usize]) -> bool {
        let is_noiseless =
            |&variable: &usize| cases.linear().share_left(variable, variables) < NOISELESS;
        self.context.is_linear()
            && !self.is_suspected(Check::Nonlinearity)
            && variables.iter().all(|&variable| variable < cases.leading())
            && variables.iter().all(is_noiseless)
    }

    /// Returns the rivals that could make this claim false.
    fn rivals_of(&self, claim: &Claim, is_basis: bool) -> Vec<Check> {
        let data = self.context.data;
        let terms = self.terms(claim);
        let applies = |rival: &Check| match rival {
            Check::Nonlinearity => self.tries_curves && !is_basis,
            // A constant feature faces its episode's whole history instead.
            Check::Memory => {
                let moves = |&term: &usize| {
                    data.hypotheses.design.is_live(term)
                        && !self.context.clustering.is_constant(term)
                };
                !self.is_history(claim)
                    && (!self.is_fixed(claim) || self.has_memory() && terms.iter().any(moves))
            }
            // Intercepts would leave nothing of a fixed feature.
            Check::Clustering => !self.is_fixed(claim),
            // If the rows are sorted by a feature, then to follow their order is to use it.
            _ => !terms.iter().any(|&term| {
                data.hypotheses.design.is_live(term)
                    && is_monotone(|| data.sample.features.column(term))
            }),
        };
        RIVALS.into_iter().filter(applies).collect()
    }

    /// Retests the claims that are still open. One that has variables in both views stands if it
    /// survives in either.
    fn retest(&self, views: &[View], extent: Extent, claims: &[Claim], outcomes: &mut [Outcome]) {
        let data = self.context.data;
        let lags = data.executor.log.lags;
        let has_memory = self.has_memory();
        let mut found: Vec<Vec<Outcome>> = vec![Vec::new(); claims.len()];
        for view in views.iter().filter(|_| outcomes.contains(&Outcome::Open)) {
            let is_linear = self.context.is_linear();
            let is_continuous = data.encoding.action_kind == ActionKind::Continuous;
            let fits_noise = (is_linear && is_continuous || lags.actions > 0)
                && view.cases.offers.is_none()
                && has_time_order(data);
            let rivals = LazyCell::new(|| {
                // A long past would rebuild the state of a plant that has no shocks of its own.
                Rivals::new(
                    &view.cases,
                    &|rival| self.is_likely(rival),
                    !(fits_noise && is_continuous) || lags.states > 0,
                )
            });
            let influential = LazyCell::new(|| Influential::new(view));
            let noise_of = |actions: Matrix| {
                let has_curves = !is_linear || self.is_suspected(Check::Nonlinearity);
                PersistentNoise::new(&view.cases, &actions, &rivals, has_curves, has_memory)
            };
            let noise = LazyCell::new(|| noise_of(view.cases.actions()));
            for (index, claim) in claims
                .iter()
                .enumerate()
                .filter(|&(index, _)| outcomes[index] == Outcome::Open)
            {
                let Some(contribution) = Contribution::new(self.context, &view.cases, &claim.kept)
                else {
                    continue;
                };
                if matches!(extent, Extent::First | Extent::Sample)
                    && self.tries_curves
                    && rivals.are_scarce(&contribution.variables)
                {
                    found[index].push(Outcome::Open);
                    continue;
                }
                let is_basis = rivals.are_derived(&contribution.variables)
                    || self.is_in_exact_basis(view, &contribution.variables);
                let active = self.rivals_of(claim, is_basis);
                let is_suspected = !influential.is_empty()
                    || active
                        .iter()
                        .any(|&rival| rival != Check::Clustering && self.is_suspected(rival));
                let is_curve_suspected =
                    active.contains(&Check::Nonlinearity) && self.is_suspected(Check::Nonlinearity);
                let least_beyond_curves = match self.standard {
                    Standard::Strict => {
                        Some(STRICT_SHARE - rivals.by_chance(&contribution.isolated))
                    }
                    _ => is_curve_suspected.then_some(MIN_UNIQUE_SHARE),
                };
                let retest = Retest {
                    context: self.context,
                    ln_significance: self.ln_significance,
                    claim,
                    contribution,
                    active,
                    extent,
                    is_suspected,
                    least_beyond_curves,
                };
                if retest.is_out_of_reach(&rivals) {
                    found[index].push(Outcome::Survives);
                    continue;
                }
                let contribution = &retest.contribution;
                let restricted = contribution.residuals_without(
                    self.context,
                    &view.cases,
                    &contribution.isolated,
                );
                let mut outcome = retest.by_score(view, &restricted, &rivals, &influential);
                if outcome == Outcome::Survives
                    && fits_noise
                    && retest.active.contains(&Check::Memory)
                {
                    let of_variate = (!is_continuous && view.residual.ncols() > 1).then(|| {
                        let weights = contribution.canonical_weights(view, &restricted);
                        noise_of(view.cases.actions() * weights)
                    });
                    let noise = of_variate.as_ref().unwrap_or_else(|| &noise);
                    outcome = retest.by_persistent_noise(view, noise, has_memory);
                }
                found[index].push(outcome);
            }
        }
        for (outcome, found) in outcomes
            .iter_mut()
            .zip(found)
            .filter(|(outcome, _)| **outcome == Outcome::Open)
        {
            let best = [Outcome::Survives, Outcome::Open]
                .into_iter()
                .find(|wanted| found.contains(wanted));
            *outcome = best.or(found.first().copied()).unwrap_or(Outcome::Survives);
        }
    }

    fn finding(&self, claims: &[&Claim], rival: Check) -> Finding {
        let units = &self.context.data.hypotheses.units;
        let fallen =
            BTreeSet::from_iter(claims.iter().flat_map(|claim| claim.units.iter().copied()));
        let name = names(fallen.iter().map(|&unit| units.name(unit)));
        let drift = self
            .findings
            .iter()
            .find(|finding| finding.check == Check::Drift && finding.stands());
        let stretch = drift.map_or(drift::advice(self.context.data, None), |finding| {
            finding.advice.clone()
        });
        let (cause, advice) = match rival {
            Check::Nonlinearity => (
                format!("{name} may only stand in for a curve in the other features"),
                nonlinearity::ADVICE.into(),
            ),
            Check::Memory => (
                format!("{name} may only record the agent's own earlier actions or noise"),
                memory::ADVICE.into(),
            ),
            Check::Drift => (
                format!(
                    "the policy may be changing along the log, with {name} only drifting beside it"
                ),
                stretch,
            ),
            Check::Influence => (
                format!("the evidence on {name} rests on a few unusual rows"),
                message!(
                    "Make any code for a missing reading NaN and use [--drop-missing], and mark any episodes"
                ),
            ),
            _ => (
                format!("{name} may only track what sets the episodes apart"),
                message!("Test each policy apart with [--by] if several ran, or log more episodes"),
            ),
        };
        Finding {
            is_suspected: claims.iter().any(|claim| claim.is_strong()) || self.is_suspected(rival),
            ..Finding::failed(rival, cause, advice, fallen.into_iter().collect())
        }
    }
}

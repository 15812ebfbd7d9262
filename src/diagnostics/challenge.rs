//! Whether each claim survives its rivals.
//!
//! A unit that absorbs a curve, a drift or the agent's memory leaves no trace in the residuals. So
//! every claim is tested again beyond those, whether or not a check has failed. A strong claim is
//! settled on a few steps, and only a weak one needs more.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::f64::consts::LN_2;

use super::cases::in_time_order;
use super::context::{Context, View};
use super::contribution::{Contribution, Target};
use super::finding::{Check, Finding};
use super::influence::Influential;
use super::persistent_noise::PersistentNoise;
use super::rivals::Rivals;
use super::sample::{has_time_order, is_monotone};
use super::{drift, memory, nonlinearity};
use crate::base::chi_square::ChiSquare;
use crate::base::linalg::damped_inverse_factor;
use crate::base::words::list;
use crate::data::{Block, Timing};
use crate::design::{ActionKind, Subset, sample_of};
use crate::{Error, Result};

const RIVALS: [Check; 4] = [
    Check::Nonlinearity,
    Check::Memory,
    Check::Drift,
    Check::Clustering,
];
/// The first look takes this many steps, in windows of so many.
const FIRST_STEPS: usize = 2048;
const WINDOW: usize = 256;
/// So few are read at once, whatever the memory.
const FEW_STEPS: usize = 3072;
/// The last takes up to this many steps, and numbers in their rows.
const MOST_STEPS: usize = 1 << 17;
const MOST_VALUES: usize = 1 << 22;
/// What a step takes in the regression, beside its terms.
const BYTES_PER_STEP: usize = 4096;
/// A claim that reaches this many times its critical value on a part of the log needs no more.
const SAFE_MULTIPLE: f64 = 2.0;
/// A claim whose z falls by less was at its threshold anyway.
const LEAST_FALL: f64 = 0.5;
/// The rivals' columns are approximate, so this share of the z that they remove is taken to remain.
const RESIDUAL_BIAS: f64 = 0.08;
/// No rival that its check has missed has a larger z.
const UNNOTICED_Z: f64 = 6.0;
/// A unit of which the rivals leave less is their copy, however a network seems to use it.
const LEAST_OF_ITS_OWN: f64 = 0.03;
/// A short log rewards shortcuts more, so that share is at least this over the rows.
const SHORTCUT_ROWS: f64 = 150.0;
/// A variable of which the others' lines leave less has no noise of its own.
const NOISELESS: f64 = 1e-3;
/// A unit or a span of more numbers can follow too many curves to be retested. It falls if the other
/// claims predict this share of its variance.
const WIDEST: [usize; 2] = [16, 256];
const PREDICTED_SHARE: f64 = 0.25;

/// That a unit, one of a group, or a span of lags is used.
pub struct Claim {
    /// Spans are numbered after the units.
    pub units: Vec<usize>,
    /// The policy without them.
    pub kept: Subset,
    /// On the scale of χ², with its degrees of freedom and its level.
    pub statistic: f64,
    pub df: usize,
    pub ln_level: f64,
}

impl Claim {
    fn critical_z(&self, ln_level: f64) -> f64 {
        ChiSquare::PLAIN.critical(self.df, ln_level).sqrt()
    }

    /// A claim near its threshold may have come by chance, so its fall is no sign of a rival.
    fn is_strong(&self) -> bool {
        self.statistic > SAFE_MULTIPLE * self.critical_z(self.ln_level).powi(2)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Survives,
    Open,
    Falls(Check),
}

/// How much of the log a retest reads.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    /// More can follow.
    First,
    Sample,
    /// No more can follow, though there is more.
    Largest,
    Whole,
}

/// One claim against the rivals that could make it false.
struct Trial<'c> {
    claim: &'c Claim,
    contribution: Contribution,
    active: Vec<Check>,
    extent: Extent,
    /// Whether there is a sign of any of them.
    is_suspected: bool,
}

struct Challenge<'a> {
    context: &'a Context<'a>,
    findings: &'a [Finding],
    ln_significance: f64,
    tries_curves: bool,
}

/// A finding for each claim that falls. A user who has named a linear policy `trusts_family`,
/// and its claims face curves only if the residuals follow one.
pub fn challenge(
    context: &Context,
    findings: &[Finding],
    claims: &[Claim],
    significance: f64,
    trusts_family: bool,
) -> Result<Vec<Finding>> {
    let has_misfit = findings
        .iter()
        .any(|own| own.check == Check::Nonlinearity && own.stands());
    let challenge = Challenge {
        context,
        findings,
        ln_significance: significance.ln(),
        tries_curves: has_misfit || !trusts_family,
    };
    let mut outcomes: Vec<Outcome> = claims
        .iter()
        .map(|own| challenge.at_sight(own, claims))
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
    let width = data.terms() + data.executor.log.menu_width();
    let affordable = (data.memory.resident_rows / (BYTES_PER_STEP + 32 * width)).max(FEW_STEPS);
    if sample.rows() > affordable {
        let views = context.policy.views(data, Cow::Owned(thinned(affordable)));
        challenge.retest(&views, Extent::Largest, claims, &mut outcomes);
    }
    let extent = if is_whole(sample) {
        Extent::Whole
    } else {
        Extent::Sample
    };
    challenge.retest(&context.views, extent, claims, &mut outcomes);
    if outcomes.contains(&Outcome::Open) {
        let wanted = MOST_STEPS
            .min(MOST_VALUES / width)
            .min(affordable)
            .max(sample.rows());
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
    let finding = |(claim, outcome): (&Claim, Outcome)| match outcome {
        Outcome::Falls(rival) => Some(challenge.finding(claim, rival)),
        _ => None,
    };
    Ok(claims.iter().zip(outcomes).filter_map(finding).collect())
}

impl Challenge<'_> {
    fn is_suspected(&self, check: Check) -> bool {
        self.findings
            .iter()
            .any(|own| own.check == check && own.is_suspected)
    }

    /// Whether a rival gets more columns. A decoy can absorb what a remedy has left of one.
    fn is_likely(&self, rival: Check) -> bool {
        let has_choices = self.context.data.encoding.action_kind == ActionKind::Choices;
        match rival {
            // A network would read its changing weights off a clock, and pass the check.
            Check::Drift if !self.context.is_linear() => true,
            // The last state and action make up for the persistent noise of a network's amounts.
            Check::Memory if !has_choices && !self.context.is_linear() => self
                .findings
                .iter()
                .any(|own| own.check == rival && own.is_suspected && !own.is_remedied),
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

    /// The rivals that need no retest.
    fn at_sight(&self, claim: &Claim, all: &[Claim]) -> Outcome {
        let panel = self
            .findings
            .iter()
            .find(|own| own.check == Check::PanelBias && own.stands());
        if panel.is_some_and(|own| {
            claim.statistic.sqrt() < claim.critical_z(claim.ln_level) + own.statistic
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
                .all(|own| data.executor.log.features[own].levels.is_none())
        };
        let width = |&unit: &usize| units.terms_of(unit).iter().filter(is_number).count();
        if claim
            .units
            .iter()
            .map(width)
            .all(|own| own <= WIDEST[usize::from(self.is_span(claim))])
        {
            return false;
        }
        let own = self.terms(claim);
        let mut others: Vec<usize> = all.iter().flat_map(|other| self.terms(other)).collect();
        others.retain(|term| !own.contains(term));
        let across = data.hypotheses.design.correlation.select_rows(&others);
        let by_chance = others.len() as f64 / data.steps();
        damped_inverse_factor(&across.select_columns(&others), 1e-6).is_some_and(|factor| {
            (factor * across.select_columns(&own)).norm_squared() / own.len() as f64
                > PREDICTED_SHARE + by_chance
        })
    }

    /// Overlapping basis functions, such as radial ones, are all curves in each other. That is no
    /// objection to a linear policy whose residuals follow no curve.
    fn is_in_exact_basis(&self, View { cases, .. }: &View, variables: &[usize]) -> bool {
        let is_noiseless = |&own: &usize| cases.linear().share_left(own, variables) < NOISELESS;
        self.context.is_linear()
            && !self.is_suspected(Check::Nonlinearity)
            && variables.iter().all(|&own| own < cases.leading())
            && variables.iter().all(is_noiseless)
    }

    /// The rivals that could make this claim false.
    fn rivals_of(&self, claim: &Claim, is_basis: bool) -> Vec<Check> {
        let Context {
            data, clustering, ..
        } = self.context;
        let terms = self.terms(claim);
        // No action moves a feature that is fixed, and sign flips have judged it on whole episodes.
        let is_fixed = claim
            .units
            .iter()
            .all(|&unit| clustering.holds_all(data, unit));
        let is_history = self.is_span(claim)
            || terms
                .iter()
                .any(|&own| matches!(data.timing(own), Timing::Action(_)));
        let applies = |rival: &Check| match rival {
            Check::Nonlinearity => self.tries_curves && !is_basis,
            Check::Memory => !is_fixed && !is_history,
            Check::Clustering => !is_fixed,
            // If the rows are sorted by a feature, then to follow their order is to use it.
            _ => !terms.iter().any(|&own| {
                data.hypotheses.design.is_live(own)
                    && is_monotone(|| data.sample.features.column(own))
            }),
        };
        RIVALS.into_iter().filter(applies).collect()
    }

    /// A claim that has variables in both views stands if it survives in either.
    fn retest(&self, views: &[View], extent: Extent, claims: &[Claim], outcomes: &mut [Outcome]) {
        let mut found: Vec<Vec<Outcome>> = vec![Vec::new(); claims.len()];
        for view in views.iter().filter(|_| outcomes.contains(&Outcome::Open)) {
            let fits_noise = self.may_have_persistent_noise(view);
            let rivals = LazyCell::new(|| {
                // A long past would rebuild the state of a plant that has no shocks of its own.
                Rivals::new(&view.cases, &|own| self.is_likely(own), !fits_noise)
            });
            let influential = LazyCell::new(|| Influential::new(view));
            let noise = LazyCell::new(|| {
                PersistentNoise::new(&view.cases, &rivals, self.is_suspected(Check::Nonlinearity))
            });
            for (index, claim) in claims
                .iter()
                .enumerate()
                .filter(|own| outcomes[own.0] == Outcome::Open)
            {
                let Some(contribution) = Contribution::new(self.context, &view.cases, &claim.kept)
                else {
                    continue;
                };
                let is_basis = rivals.are_derived(&contribution.own)
                    || self.is_in_exact_basis(view, &contribution.own);
                let active = self.rivals_of(claim, is_basis);
                let is_suspected = !influential.is_empty()
                    || active
                        .iter()
                        .any(|&own| own != Check::Clustering && self.is_suspected(own));
                let trial = Trial {
                    claim,
                    contribution,
                    active,
                    extent,
                    is_suspected,
                };
                if self.is_out_of_reach(&rivals, &trial) {
                    found[index].push(Outcome::Survives);
                    continue;
                }
                let mut outcome = self.by_score(view, &rivals, &influential, &trial);
                if outcome == Outcome::Survives
                    && fits_noise
                    && trial.active.contains(&Check::Memory)
                {
                    outcome = self.by_persistent_noise(&noise, &trial);
                }
                found[index].push(outcome);
            }
        }
        for (outcome, found) in outcomes
            .iter_mut()
            .zip(found)
            .filter(|own| *own.0 == Outcome::Open)
        {
            let best = [Outcome::Survives, Outcome::Open]
                .into_iter()
                .find(|own| found.contains(own));
            *outcome = best.or(found.first().copied()).unwrap_or(Outcome::Survives);
        }
    }

    /// A rival with a z of its own, which predicts a share R² of the claim's direction, leaves the
    /// claim its z times √(1 − R²), less R times the rival's.
    fn is_out_of_reach(&self, rivals: &Rivals, trial: &Trial) -> bool {
        let Trial {
            claim,
            contribution,
            active,
            ..
        } = trial;
        let data = self.context.data;
        let is_plain = !trial.is_suspected && data.executor.log.lags.actions == 0;
        contribution
            .scores
            .as_ref()
            .filter(|_| is_plain)
            .is_some_and(|direction| {
                let left = rivals.share_left(direction, &contribution.own, active);
                let sampled = (data.sample.rows() as f64 / data.steps()).min(1.0);
                (claim.statistic * sampled * left).sqrt()
                    - UNNOTICED_Z * (1.0 - left).max(0.0).sqrt()
                    > claim.critical_z(claim.ln_level)
            })
    }

    /// With no sign of any rival, a claim need not share its level with the other units again.
    fn ln_level(&self, claim: &Claim, is_suspected: bool) -> f64 {
        match is_suspected {
            true => claim.ln_level,
            false => claim.ln_level.max(self.ln_significance),
        }
    }

    fn by_score(
        &self,
        view: &View,
        rivals: &Rivals,
        influential: &Influential,
        trial: &Trial,
    ) -> Outcome {
        let &Trial {
            claim,
            ref contribution,
            ref active,
            extent,
            is_suspected,
        } = trial;
        let cases = &view.cases;
        let critical = claim.critical_z(claim.ln_level);
        let target = Target::new(self.context, view, contribution);
        let retest = |own: &Target, active: &[Check]| {
            let plain = rivals.retest(own, None, active);
            if self.context.is_linear() {
                return plain;
            }
            // A network reads the part of a unit that the rivals predict in ways that their columns
            // lack. That column holds some of the unit's noise too, so it may only weaken a claim.
            let isolated = cases.centred(contribution.isolated.clone());
            let left = rivals.left(&isolated, &contribution.own, active);
            let read =
                contribution.residuals_without(self.context, cases, &left) - &target.residual;
            let further = rivals.retest(own, Some(&read), active);
            std::cmp::min_by(plain, further, |a, b| a.0.total_cmp(&b.0))
        };
        let (z, predicted) = retest(&target, active);
        let trimmed = influential.others(&target).map_or(f64::INFINITY, |stays| {
            let beyond_rivals = retest(&target.only_at(&stays), active).0;
            target.z_at(cases, &stays).min(beyond_rivals)
        });
        let before = target.z(cases);
        let after = (z - RESIDUAL_BIAS * (before - z).max(0.0)).min(trimmed);
        let is_predicted = trimmed < z || predicted > rivals.by_chance(&target.direction);
        // The retest is one-sided, and a suspected rival keeps the other side as a margin.
        let sides = if is_suspected { 0.0 } else { LN_2 };
        let needed = claim.critical_z(self.ln_level(claim, is_suspected) + sides);
        // A network may use a unit in a way that no score shows, as when it sets only the spread.
        let is_blind = !self.context.is_linear() && before < needed;
        // It may also use one as a shortcut to what the others hold, in ways that no rival spans.
        let left_by =
            |active: &[Check]| rivals.share_left(&contribution.isolated, &contribution.own, active);
        let least = LEAST_OF_ITS_OWN.max(SHORTCUT_ROWS / self.context.data.steps());
        if !self.context.is_linear() && left_by(active) < least {
            // A few windows of a smooth feature are easily fitted by chance.
            if matches!(extent, Extent::First | Extent::Sample) {
                return Outcome::Open;
            }
            let nearest = active
                .iter()
                .min_by(|&&a, &&b| left_by(&[a]).total_cmp(&left_by(&[b])));
            return nearest.map_or(Outcome::Survives, |&rival| Outcome::Falls(rival));
        }
        let falls = match extent {
            _ if after > SAFE_MULTIPLE.sqrt() * critical => false,
            Extent::First => return Outcome::Open,
            Extent::Sample if is_predicted || is_suspected => return Outcome::Open,
            Extent::Sample | Extent::Largest => after < needed && is_predicted && !is_blind,
            Extent::Whole => after < needed && before - after > LEAST_FALL && !is_blind,
        };
        // A few rows can make λ large while the sandwich z is small, and so has no room to fall.
        let rests_on_few = extent == Extent::Whole && trimmed < needed && claim.is_strong();
        if !falls {
            return match rests_on_few && self.context.is_linear() {
                true => Outcome::Falls(Check::Influence),
                false => Outcome::Survives,
            };
        }
        let alone = active
            .iter()
            .map(|&rival| (retest(&target, &[rival]).0, rival));
        let strongest = alone
            .chain([(trimmed, Check::Influence)])
            .min_by(|a, b| a.0.total_cmp(&b.0));
        Outcome::Falls(strongest.map_or(Check::Influence, |own| own.1))
    }

    /// Earlier states in the policy already allow for it.
    fn may_have_persistent_noise(&self, view: &View) -> bool {
        let data = self.context.data;
        let has_amounts =
            data.encoding.action_kind == ActionKind::Amounts && view.cases.offers.is_none();
        self.context.is_linear()
            && has_amounts
            && data.executor.log.lags.states == 0
            && has_time_order(data)
    }

    fn by_persistent_noise(&self, noise: &PersistentNoise, trial: &Trial) -> Outcome {
        let &Trial { claim, extent, .. } = trial;
        let [ratio, against_lags] = noise.ratios_without(&trial.contribution.own);
        let has_memory =
            self.context.data.executor.log.lags.actions > 0 || self.is_suspected(Check::Memory);
        let critical = |df: usize| ChiSquare::PLAIN.critical(df, self.ln_level(claim, has_memory));
        let has_fallen = claim.statistic.sqrt() - ratio.max(0.0).sqrt() > LEAST_FALL;
        // Finite lags leave some bias, so a weak claim must be needed even if this model fits worse.
        let is_weak = has_memory && !claim.is_strong();
        let fits_as_well = ratio < critical(claim.df)
            && (is_weak || against_lags < critical(claim.df + noise.further_weights));
        match extent {
            _ if !(fits_as_well && has_fallen) => Outcome::Survives,
            Extent::First | Extent::Sample => Outcome::Open,
            _ => Outcome::Falls(Check::Memory),
        }
    }

    fn finding(&self, claim: &Claim, rival: Check) -> Finding {
        let units = &self.context.data.hypotheses.units;
        let name = list(claim.units.iter().map(|&unit| units.name(unit)));
        let (cause, advice) = match rival {
            Check::Nonlinearity => (
                format!("{name} may only stand in for a curve in the other features"),
                match self.context.is_linear() {
                    true => nonlinearity::ADVICE,
                    false => "Log more steps",
                },
            ),
            Check::Memory => (
                format!("{name} may only record the agent's own earlier actions or noise"),
                memory::ADVICE,
            ),
            Check::Drift => (
                format!(
                    "the policy may be changing along the log, with {name} only drifting beside it"
                ),
                drift::ADVICE,
            ),
            Check::Influence => (
                format!("the evidence on {name} rests on a few unusual rows"),
                "Make any code for a missing reading NaN and use --drop-missing, and mark any episodes",
            ),
            _ => (
                format!("{name} may only track what sets the episodes apart"),
                "Test each policy apart with --by if several ran, or log more episodes",
            ),
        };
        Finding {
            is_suspected: claim.is_strong() || self.is_suspected(rival),
            ..Finding::failed(rival, cause, advice, claim.units.clone())
        }
    }
}

//! Judges one claim on some rows: it survives its rivals, falls to one, or needs more rows.

use std::f64::consts::LN_2;

use super::context::{Context, View};
use super::contribution::{Contribution, Target};
use super::finding::Check;
use super::influence::Influential;
use super::persistent_noise::{Loss, PersistentNoise};
use super::rivals::Rivals;
use super::score_test::MAX_OUTPUTS;
use crate::base::chi_square::ChiSquare;
use crate::base::linalg::Matrix;
use crate::design::{ActionKind, Subset};

/// A claim that reaches this many times its critical value on a part of the log needs no more.
const SAFE_MULTIPLE: f64 = 2.0;
/// A claim whose z falls by less was at its threshold anyway.
const MIN_FALL: f64 = 0.5;
/// The rivals' columns are approximate, so this share of the z that they remove is taken to remain.
const RESIDUAL_BIAS: f64 = 0.08;
/// This share remains if the noise reaches further back than its model. A moving average does, and
/// so does any persistent noise behind a discrete action, which shows only its sign.
const TRUNCATION_BIAS: f64 = 0.5;
/// A rival with a larger z than this would have been noticed by its check.
const UNNOTICED_Z: f64 = 6.0;
/// A unit of which the rivals leave a smaller share is their copy, however a rough policy seems to
/// use it.
pub const MIN_UNIQUE_SHARE: f64 = 0.03;
/// The other terms nearly determine a variable if a linear regression on them leaves less than this
/// share.
const NEARLY_DETERMINED: f64 = 0.2;
/// A short log rewards shortcuts more, so a network's unit must keep a share of at least this over
/// the rows.
const SHORTCUT_ROWS: f64 = 150.0;

/// The claim that a unit, one of a group, or a span of lags is used.
#[derive(Clone)]
pub struct Claim {
    /// Spans are numbered after the units.
    pub units: Vec<usize>,
    /// The subset without those units.
    pub kept: Subset,
    /// The statistic is on the scale of χ² with `df` degrees of freedom.
    pub statistic: f64,
    pub df: usize,
    pub ln_level: f64,
}

impl Claim {
    pub(super) fn critical_z(&self, ln_level: f64) -> f64 {
        ChiSquare::PLAIN.critical(self.df, ln_level).sqrt()
    }

    /// A claim near its threshold may have come by chance, so its fall is no sign of a rival.
    pub(super) fn is_strong(&self) -> bool {
        self.statistic > SAFE_MULTIPLE * self.critical_z(self.ln_level).powi(2)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Survives,
    Open,
    Falls(Check),
}

/// How much of the log a retest reads.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// The first few windows of the sample, after which more can follow.
    First,
    /// The sample, after which a larger one can follow.
    Sample,
    /// The most that can be read, though the log has more.
    Largest,
    Whole,
}

/// One claim against the rivals that could make it false.
pub struct Retest<'a> {
    pub context: &'a Context<'a>,
    pub claim: &'a Claim,
    pub contribution: Contribution,
    /// The rivals that apply to this claim.
    pub active: Vec<Check>,
    pub extent: Extent,
    /// Whether there is a sign of any of them.
    pub is_suspected: bool,
    /// A linear policy's unit is a copy of the others if their curves leave less than this share of
    /// it.
    pub least_beyond_curves: Option<f64>,
    pub ln_significance: f64,
}

/// Returns a z that has fallen from `before`, less the share of that fall that is taken to remain
/// as bias.
fn less_bias(before: f64, after: f64, share: f64) -> f64 {
    after - share * (before - after).max(0.0)
}

fn bias(is_truncated: bool) -> f64 {
    match is_truncated {
        true => TRUNCATION_BIAS,
        false => RESIDUAL_BIAS,
    }
}

impl Retest<'_> {
    fn is_discrete(&self) -> bool {
        self.context.data.encoding.action_kind == ActionKind::Discrete
    }

    /// Whether no unnoticed rival could overturn the claim. A rival that predicts a share R² of the
    /// claim's direction leaves the claim its z times √(1 − R²), less R times the rival's own z.
    pub fn is_out_of_reach(&self, rivals: &Rivals) -> bool {
        let Self {
            claim,
            contribution,
            active,
            ..
        } = self;
        let data = self.context.data;
        let is_plain = !self.is_suspected && data.executor.log.lags.actions == 0;
        contribution
            .scores
            .as_ref()
            .filter(|_| is_plain && !rivals.has_misfit(&contribution.variables, active))
            .is_some_and(|direction| {
                let left = rivals.share_left(direction, &contribution.variables, active);
                let sampled = (data.sample.rows() as f64 / data.steps()).min(1.0);
                (claim.statistic * sampled * left).sqrt()
                    - UNNOTICED_Z * (1.0 - left).max(0.0).sqrt()
                    > claim.critical_z(claim.ln_level)
            })
    }

    /// With no sign of any rival, a claim need not share its level with the other units again.
    fn ln_level(&self, is_suspected: bool) -> f64 {
        let claim = self.claim;
        match is_suspected {
            true => claim.ln_level,
            false => claim.ln_level.max(self.ln_significance),
        }
    }

    /// Applies the score test beyond the rivals' columns. `restricted` holds the residuals without
    /// the claim.
    pub fn by_score(
        &self,
        view: &View,
        restricted: &Matrix,
        rivals: &Rivals,
        influential: &Influential,
    ) -> Outcome {
        let &Self {
            claim,
            ref contribution,
            ref active,
            extent,
            is_suspected,
            ..
        } = self;
        let cases = &view.cases;
        let critical = claim.critical_z(claim.ln_level);
        let target = Target::new(self.context, view, contribution, restricted);
        let retest = |tested: &Target, active: &[Check]| {
            let plain = rivals.retest(tested, None, active);
            if self.context.is_linear() {
                return plain;
            }
            // A network reads the part of a unit that the rivals predict in ways that their columns
            // lack. That column holds some of the unit's noise too, so it may only weaken a claim.
            let isolated = cases.centred(contribution.isolated.clone());
            let left = rivals.left(&isolated, &contribution.variables, active);
            let read =
                contribution.residuals_without(self.context, cases, &left) - &target.residual;
            let further = rivals.retest(tested, Some(&read), active);
            std::cmp::min_by(plain, further, |a, b| a.0.total_cmp(&b.0))
        };
        let (z, predicted) = retest(&target, active);
        let trimmed = influential.others(&target).map_or(f64::INFINITY, |stays| {
            let beyond_rivals = retest(&target.only_at(&stays), active).0;
            target.z_at(cases, &stays).min(beyond_rivals)
        });
        let before = target.z(cases);
        let lags = self.context.data.executor.log.lags;
        let after = less_bias(before, z, bias(self.is_discrete() && lags.states > 0)).min(trimmed);
        let is_predicted = trimmed < z || predicted > rivals.by_chance(&target.direction);
        // The retest is one-sided, and a suspected rival keeps the other side as a margin.
        let sides = if is_suspected { 0.0 } else { LN_2 };
        let needed = claim.critical_z(self.ln_level(is_suspected) + sides);
        // A network may use a unit in a way that no score shows, as when it sets only the spread.
        // But one that the lags nearly determine may just be easier to learn from than they are.
        let is_shortcut = !self.context.is_linear()
            && lags.states > 0
            && contribution.least_share() < NEARLY_DETERMINED;
        let is_blind = !self.context.is_linear() && before < needed && !is_shortcut;
        // A unit that the rivals' columns nearly determine may be such a shortcut too.
        let left_by = |active: &[Check]| {
            rivals.share_left(&contribution.isolated, &contribution.variables, active)
        };
        let nearest = || {
            let shares = active.iter().map(|&rival| (left_by(&[rival]), rival));
            shares
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .map(|(_, rival)| rival)
        };
        let least = MIN_UNIQUE_SHARE.max(SHORTCUT_ROWS / self.context.data.steps());
        let is_copy = match self.context.is_linear() {
            true => self
                .least_beyond_curves
                .is_some_and(|least| left_by(&[Check::Nonlinearity]) < least),
            false => left_by(active) < least,
        };
        if is_copy {
            // A few windows of a smooth feature are easily fitted by chance.
            if matches!(extent, Extent::First | Extent::Sample) {
                return Outcome::Open;
            }
            return nearest().map_or(Outcome::Survives, Outcome::Falls);
        }
        let falls = match extent {
            _ if after > SAFE_MULTIPLE.sqrt() * critical => false,
            Extent::First => return Outcome::Open,
            Extent::Sample if is_predicted || is_suspected => return Outcome::Open,
            Extent::Sample | Extent::Largest => after < needed && is_predicted && !is_blind,
            Extent::Whole => {
                after < needed && (is_shortcut || before - after > MIN_FALL) && !is_blind
            }
        };
        // A few rows can make λ large while the sandwich z is small, and so has no room to fall.
        let rests_on_few = extent == Extent::Whole && trimmed < needed && claim.is_strong();
        if !falls {
            return match rests_on_few && self.context.is_linear() {
                true => Outcome::Falls(Check::Influence),
                false => Outcome::Survives,
            };
        }
        if target.direction.ncols() > MAX_OUTPUTS {
            // A retest against each rival would only name the cause, and at several times the cost.
            return Outcome::Falls(
                nearest()
                    .filter(|_| z <= trimmed)
                    .unwrap_or(Check::Influence),
            );
        }
        let alone = active
            .iter()
            .map(|&rival| (retest(&target, &[rival]).0, rival));
        let strongest = alone
            .chain([(trimmed, Check::Influence)])
            .min_by(|a, b| a.0.total_cmp(&b.0));
        Outcome::Falls(strongest.map_or(Check::Influence, |(_, rival)| rival))
    }

    /// Applies a likelihood-ratio test in a model whose noise is autoregressive.
    pub fn by_persistent_noise(
        &self,
        view: &View,
        noise: &PersistentNoise,
        has_memory: bool,
    ) -> Outcome {
        let &Self { claim, extent, .. } = self;
        let is_linear = self.context.is_linear();
        // A network's last state and action make up for noise of the first order.
        if !is_linear && noise.is_first_order() && self.context.data.executor.log.lags.states > 0 {
            return Outcome::Survives;
        }
        let Loss {
            ratio,
            df,
            against_lags,
            within_lags,
        } = noise.without(&self.contribution.variables, !is_linear);
        let critical = |df: usize| ChiSquare::PLAIN.critical(df, self.ln_level(has_memory));
        // A network's held-out statistic is on a smaller scale than a likelihood ratio.
        let claimed = if is_linear {
            claim.statistic
        } else {
            claim.statistic.max(within_lags)
        };
        let [before, after, against_lags] =
            [claimed, ratio, against_lags].map(|ratio| ratio.max(0.0).sqrt());
        let has_fallen = !is_linear || before - after > MIN_FALL;
        // A claim's statistic grows with the log, so its fall is measured on these steps alone.
        let sampled = (view.cases.steps() as f64 / self.context.data.steps()).min(1.0);
        let before = before * sampled.sqrt();
        // Finite lags leave some bias, so a weak claim must be needed even if this model fits
        // worse.
        let is_weak = has_memory && !claim.is_strong();
        let df = df.max(claim.df);
        let bias = bias(noise.is_truncated || self.is_discrete());
        // Splines are a rough copy of a network, and their misfit is left in the noise.
        let margin = if is_linear { 1.0 } else { SAFE_MULTIPLE };
        let fits_as_well = less_bias(before, after, bias) < (margin * critical(df)).sqrt()
            && (is_weak
                || less_bias(before, against_lags, bias)
                    < critical(df + noise.further_weights).sqrt());
        match extent {
            _ if !(fits_as_well && has_fallen) => Outcome::Survives,
            Extent::First | Extent::Sample => Outcome::Open,
            _ => Outcome::Falls(Check::Memory),
        }
    }
}

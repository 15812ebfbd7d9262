//! Tests each unit alone, and then applies the rule that was asked for.

use std::f64::consts::LN_2;

use super::answer::{Answer, subset_of};
use super::bayesian::{self, Masses};
use super::exhaustive::exhaustive;
use super::fit_cache::FitCache;
use super::history::{NeededSpan, history};
use super::pruned::pruned;
use super::remainder::{FitBudget, Remainder, remainder};
use super::simplified::{DropOne, simplified};
use super::supersets::{backward, supersets};
use crate::base::chi_square::ChiSquare;
use crate::design::Subset;
use crate::diagnostics::Claim;
use crate::families::Fitted;
use crate::inference::Evidence;
use crate::{Correction, Error, Monitor, Result};

/// Under a held-out test, groups get this share of the significance, and single units the rest.
const GROUPS_SHARE: f64 = 0.3;

#[derive(Debug, Clone, Copy)]
pub struct Criteria {
    pub significance: f64,
    pub correction: Correction,
    /// It is None for the simplified rule, whose answer is the units that pass alone.
    pub set_rule: Option<SetRule>,
    /// No search for sets fits more than this many.
    pub max_fits: usize,
    /// Whether a close decision can be settled in double precision.
    pub exact_refits: bool,
    /// This limits the search for needed groups among the unclaimed units.
    pub effort: FitBudget,
    /// Whether policies are compared on held-out rows.
    pub holds_out: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SetRule {
    /// The combinatorial rule, by branch and bound.
    Pruned,
    /// The combinatorial rule, by visiting every subset.
    Exhaustive {
        keeps_every_fit: bool,
        /// This limit on fits applies if the subsets cannot be swept after all, and are pruned
        /// instead.
        max_pruned_fits: usize,
    },
    /// The combinatorial rule, among the subsets that hold every unit that is needed alone.
    Supersets,
    /// The combinatorial rule, by one backward elimination for each set.
    Backward,
    /// The Bayesian rule, on what the fits of backward elimination imply for all other subsets.
    Implied,
    Bayesian {
        exhaustive: bool,
    },
}

/// What a rule made of the evidence.
pub struct Decision<'a> {
    pub fit_cache: FitCache<'a>,
    pub tests: Vec<DropOne>,
    pub answer: Answer,
    pub masses: Option<Masses>,
    pub remainder: Remainder,
    pub history: Vec<NeededSpan>,
    /// These units predict the action, but their claims were withheld.
    pub unconfirmed: Subset,
}

impl Decision<'_> {
    /// Lists all that the answer says is used: single units, groups that hold a used unit, and
    /// spans of lags.
    pub fn claims(&self) -> Vec<Claim> {
        let FitCache {
            units,
            fitted,
            evidence,
            ..
        } = self.fit_cache;
        let has_df = evidence.describe().has_df;
        let strictest = self
            .tests
            .iter()
            .map(|test| test.ln_level)
            .fold(0.0, f64::min);
        let claim = |members: Vec<usize>, kept: Subset, ln_p: f64, ln_level: f64| {
            let df = if has_df { fitted.df(&kept) } else { 1 };
            Claim {
                units: members,
                kept,
                statistic: ChiSquare::PLAIN.critical(df, ln_p),
                df,
                ln_level,
            }
        };
        let sets = &self.answer.sets;
        let is_claimed = |&(unit, test): &(usize, &DropOne)| {
            test.used
                || test.fit.df > 0 && !sets.is_empty() && sets.iter().all(|set| set.contains(unit))
        };
        let singles = self.tests.iter().enumerate().filter(is_claimed);
        let singles = singles
            .map(|(unit, test)| claim(vec![unit], units.all_but(unit), test.ln_p, test.ln_level));
        // A group or a span is only known to have passed its level.
        let groups = self.remainder.one_of.iter();
        let groups = groups.map(|group| {
            claim(
                group.ones().collect(),
                &units.all() ^ group,
                strictest,
                strictest,
            )
        });
        let spans = self.history.iter().map(|needed| {
            let kept = units.without_spans(&units.all(), [needed.span]);
            claim(
                vec![units.len() + needed.span],
                kept,
                needed.ln_level,
                needed.ln_level,
            )
        });
        singles.chain(groups).chain(spans).collect()
    }

    /// Withdraws every claim on the units and spans that a diagnostic objects to.
    pub fn withhold(&mut self, is_objected_to: impl Fn(usize) -> bool) {
        let units = self.fit_cache.units;
        let objected = subset_of(units, (0..units.len()).filter(|&unit| is_objected_to(unit)));
        let untestable = self.fit_cache.untestable();
        for unit in objected.ones() {
            let test = &mut self.tests[unit];
            let mut claims = self.answer.sets.iter().chain(&self.remainder.one_of);
            let would_pass = untestable.contains(unit)
                && test.fit.converged
                && test.fit.statistic > test.critical;
            let predicts = std::mem::take(&mut test.used)
                || would_pass
                || claims.any(|set| set.contains(unit));
            self.unconfirmed
                .set(unit, predicts || self.unconfirmed[unit]);
        }
        self.history
            .retain(|needed| !is_objected_to(units.len() + needed.span));
        if self.unconfirmed.is_clear() {
            return;
        }
        self.answer.remove_units(&self.unconfirmed);
        self.masses
            .iter_mut()
            .for_each(|masses| masses.remove_units(&self.unconfirmed));
        self.remainder
            .one_of
            .retain(|group| group.is_disjoint(&self.unconfirmed));
        if self.remainder.one_of.is_empty() {
            self.remainder = Remainder::default();
        }
    }

    /// The deepest lag of the actions, or of the states, that is shown to be needed.
    pub fn depth(&self, of_actions: bool) -> usize {
        let spans = self
            .history
            .iter()
            .map(|needed| self.fit_cache.units.spans[needed.span]);
        spans
            .filter(|span| span.of_actions == of_actions)
            .map(|span| span.steps)
            .sum()
    }

    /// Returns the policy space: the answer's first set, with lags as far back as are needed.
    ///
    /// Units that could not be judged stay in it. Those are the untestable and the unconfirmed ones
    /// and, under the simplified rule, those that mask each other.
    pub fn space(&self, criteria: &Criteria) -> Option<Subset> {
        let units = self.fit_cache.units;
        let mut kept = self.answer.sets.first()? | &self.fit_cache.untestable();
        kept.union_with(&self.unconfirmed);
        if criteria.set_rule.is_none() {
            let hypotheses = self.fit_cache.fitted.hypotheses();
            let is_redundant =
                |&unit: &usize| self.tests[unit].fit.df == 0 && !hypotheses.is_constant(unit);
            kept.extend((0..units.len()).filter(is_redundant));
            kept.extend(self.remainder.one_of.iter().flat_map(Subset::ones));
        }
        // Lags that mask each other are needed all the same.
        let is_settled = self.remainder.sufficient != Some(false);
        let is_beyond = |&span: &usize| {
            is_settled && units.spans[span].steps > self.depth(units.spans[span].of_actions)
        };
        Some(units.without_spans(&kept, (0..units.spans.len()).filter(is_beyond)))
    }
}

impl Criteria {
    fn significance_of_units(&self) -> f64 {
        match self.holds_out && self.correction != Correction::None {
            true => (1.0 - GROUPS_SHARE) * self.significance,
            false => self.significance,
        }
    }

    /// The combinatorial rule shares the significance among all 2^d subsets, or among the d²
    /// that an elimination can visit.
    fn ln_set_level(&self, units: usize) -> f64 {
        match self.correction {
            Correction::None => self.significance.ln(),
            _ if matches!(self.set_rule, Some(SetRule::Backward | SetRule::Implied)) => {
                self.significance.ln() - 2.0 * (units as f64).ln()
            }
            _ => self.significance.ln() - units as f64 * LN_2,
        }
    }
}

pub fn decide<'a>(
    criteria: &Criteria,
    fitted: &'a dyn Fitted,
    evidence: &'a dyn Evidence,
    monitor: &'a Monitor,
) -> Result<Decision<'a>> {
    let units = &fitted.hypotheses().units;
    let ln_level = criteria.ln_set_level(units.len());
    let mut fit_cache = FitCache::new(fitted, evidence, monitor, ln_level, criteria.exact_refits);
    let tests = simplified(
        &mut fit_cache,
        criteria.significance_of_units(),
        criteria.correction,
    )?;
    let history = history(&fit_cache, criteria.significance, criteria.correction)?;
    fit_cache.max_fits = criteria.max_fits;
    let mut masses = None;
    let used = subset_of(units, (0..units.len()).filter(|&unit| tests[unit].used));
    let mut answer = match criteria.set_rule {
        None => Answer {
            sets: vec![used.clone()],
            ..Answer::default()
        },
        Some(SetRule::Pruned) => pruned(&mut fit_cache)?,
        Some(SetRule::Supersets) => supersets(&mut fit_cache)?,
        Some(SetRule::Backward) => backward(&mut fit_cache)?,
        Some(SetRule::Implied) => {
            let found = backward(&mut fit_cache)?;
            let weighed = masses
                .insert(bayesian::weigh(&mut fit_cache.implied()?, false)?)
                .answer();
            Answer {
                cut_short: found.cut_short.or(weighed.cut_short),
                ..weighed
            }
        }
        Some(SetRule::Exhaustive {
            keeps_every_fit,
            max_pruned_fits,
        }) => exhaustive(&mut fit_cache, keeps_every_fit, max_pruned_fits)?,
        Some(SetRule::Bayesian { exhaustive }) => masses
            .insert(bayesian::weigh(&mut fit_cache, exhaustive)?)
            .answer(),
    };
    if criteria.set_rule.is_some() {
        answer.remove_units(&fit_cache.untestable());
    }
    answer
        .sets
        .sort_by_cached_key(|set| (set.count_ones(..), set.ones().collect::<Vec<_>>()));
    // A linear policy keeps the paper's level for each unit, and its groups count as one more unit.
    let ln_group_level = match criteria.holds_out {
        true => (GROUPS_SHARE * criteria.significance).ln(),
        false => tests.iter().map(|test| test.ln_level).fold(0.0, f64::min),
    };
    let remainder = match remainder(&fit_cache, criteria.effort, &used, ln_group_level) {
        // An interrupted search still reports what it has proven.
        Err(Error::Interrupted) if criteria.set_rule.is_some() => Remainder::default(),
        outcome => outcome?,
    };
    Ok(Decision {
        fit_cache,
        tests,
        answer,
        masses,
        remainder,
        history,
        unconfirmed: units.none(),
    })
}

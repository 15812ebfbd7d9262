//! Tests each unit alone, and then applies the rule that was asked for.

use std::f64::consts::LN_2;

use super::answer::Answer;
use super::bayesian::{self, Masses};
use super::exhaustive::exhaustive;
use super::ledger::Ledger;
use super::pruned::pruned;
use super::remainder::{Remainder, remainder};
use super::simplified::{DropOne, simplified};
use super::supersets::{backward, supersets};
use crate::families::Fitted;
use crate::inference::Evidence;
use crate::{Correction, Error, Monitor, Result};

#[derive(Debug, Clone, Copy)]
pub struct Inquiry {
    pub significance: f64,
    pub correction: Correction,
    /// None for the simplified rule, whose answer is the units that pass alone.
    pub set_rule: Option<SetRule>,
    /// No search for sets fits more than this many.
    pub max_fits: usize,
    /// Whether a close decision can be settled in double precision.
    pub exact_refits: bool,
    /// The fits that may go to narrowing down what the claimed units leave unexplained.
    pub max_group_fits: usize,
    /// Whether that is also set against what no units explain, which takes one more fit.
    pub weighs_remainder: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SetRule {
    /// The combinatorial rule, by branch and bound.
    Pruned,
    /// The same by visiting every subset, perhaps keeping each one's fit.
    Exhaustive {
        keeps_every_fit: bool,
        /// The limit on fits if the subsets turn out not to be visitable, and are pruned instead.
        max_pruned_fits: usize,
    },
    /// The same among the subsets that hold every unit that is needed alone.
    Supersets,
    /// One set that the combinatorial rule would give, by backward elimination.
    Backward,
    Bayesian {
        exhaustive: bool,
    },
}

/// What a rule made of the evidence.
pub struct Decision<'a> {
    pub ledger: Ledger<'a>,
    pub tests: Vec<DropOne>,
    pub answer: Answer,
    pub masses: Option<Masses>,
    pub remainder: Remainder,
}

impl Inquiry {
    /// The combinatorial rule shares the significance among all 2^d subsets, or among the d²
    /// that an elimination can visit.
    fn ln_set_level(&self, units: usize) -> f64 {
        match self.correction {
            Correction::None => self.significance.ln(),
            _ if self.set_rule == Some(SetRule::Backward) => {
                self.significance.ln() - 2.0 * (units as f64).ln()
            }
            _ => self.significance.ln() - units as f64 * LN_2,
        }
    }
}

pub fn decide<'a>(
    inquiry: &Inquiry,
    fitted: &'a dyn Fitted,
    evidence: &'a dyn Evidence,
    monitor: &'a Monitor,
) -> Result<Decision<'a>> {
    let units = &fitted.hypotheses().units;
    let ln_level = inquiry.ln_set_level(units.len());
    let mut ledger = Ledger::new(fitted, evidence, monitor, ln_level, inquiry.exact_refits);
    let tests = simplified(&mut ledger, inquiry.significance, inquiry.correction)?;
    ledger.max_fits = inquiry.max_fits;
    let mut masses = None;
    let mut used = units.none();
    used.extend((0..units.len()).filter(|&unit| tests[unit].used));
    let mut answer = match inquiry.set_rule {
        None => Answer {
            sets: vec![used.clone()],
            ..Answer::default()
        },
        Some(SetRule::Pruned) => pruned(&mut ledger)?,
        Some(SetRule::Supersets) => supersets(&mut ledger)?,
        Some(SetRule::Backward) => backward(&mut ledger)?,
        Some(SetRule::Exhaustive {
            keeps_every_fit,
            max_pruned_fits,
        }) => exhaustive(&mut ledger, keeps_every_fit, max_pruned_fits)?,
        Some(SetRule::Bayesian { exhaustive }) => masses
            .insert(bayesian::weigh(&mut ledger, exhaustive)?)
            .answer(),
    };
    if inquiry.set_rule.is_some() {
        answer.strike(&ledger.untestable());
    }
    answer
        .sets
        .sort_by_cached_key(|set| (set.count_ones(..), set.ones().collect::<Vec<_>>()));
    let strictest = tests.iter().map(|test| test.ln_level).fold(0.0, f64::min);
    let remainder = match remainder(
        &ledger,
        &used,
        strictest,
        inquiry.max_group_fits,
        inquiry.weighs_remainder,
    ) {
        // An interrupted search still reports what it has proven.
        Err(Error::Interrupted) if inquiry.set_rule.is_some() => Remainder::default(),
        outcome => outcome?,
    };
    Ok(Decision {
        ledger,
        tests,
        answer,
        masses,
        remainder,
    })
}

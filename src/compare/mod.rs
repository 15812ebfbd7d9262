//! Tests whether agents differ in how their actions respond to each unit.
//!
//! Two agents are regressed on one basis, and a unit's coefficients are compared with episodes as
//! the evidence. An effect in nats would not do, since it also changes with the states that an
//! agent meets.

mod agent;
mod design;
mod pair;
mod regression;
mod wald;

use std::collections::BTreeSet;
use std::iter::once;

use serde::Serialize;

pub use agent::{AgentSample, rows_to_sample};

use self::pair::{PairTests, compare_pair};
use self::wald::Significance;
use crate::base::ordered::in_order;
use crate::{Correction, Monitor, Result};

/// Among more agents, each is compared only with the first and with the one before it.
const MAX_FOR_ALL_PAIRS: usize = 8;

/// Whether the agents differ in their use of one unit.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// The unit's name.
    pub name: String,
    /// The p-value of no difference, corrected for the pairs of agents that were compared.
    pub p_value: f64,
    /// The p-value below which a difference counts.
    pub level: f64,
    /// Whether it is below that, one of the pair is shown to use the unit, and choosing rows by an
    /// outcome cannot explain it.
    pub differs: bool,
    /// The pair that differs most clearly. None if no pair could be compared in this unit.
    pub between: Option<[String; 2]>,
}

#[derive(Debug, Clone, Default)]
pub struct Comparison {
    pub units: Vec<Difference>,
    /// The joint test of all the units.
    pub overall: Option<Difference>,
    pub pairs: usize,
    /// The pairs whose states overlap too little to be compared.
    pub apart: Vec<[String; 2]>,
    /// A pair that does not take the same actions.
    pub other_actions: Option<[String; 2]>,
    /// Whether a difference was withheld because an outcome may have chosen the agents' rows.
    pub may_be_selected: bool,
}

/// Lists the pairs to compare, each with its earlier agent first.
fn pairs_among(agents: usize) -> Vec<[usize; 2]> {
    let mut pairs = Vec::new();
    for later in 1..agents {
        if agents <= MAX_FOR_ALL_PAIRS || later == 1 {
            pairs.extend((0..later).map(|earlier| [earlier, later]));
        } else {
            pairs.extend([[0, later], [later - 1, later]]);
        }
    }
    pairs
}

/// Tests each of the [`pairs_among`] the agents.
fn test_pairs(
    agents: &[(String, AgentSample)],
    memory: usize,
    monitor: &Monitor,
) -> Result<Vec<PairTests>> {
    let pairs = pairs_among(agents.len());
    monitor.begin("comparing agents, pair", Some(pairs.len() as u64));
    let of_pair = |pair: &[usize; 2]| {
        monitor.check()?;
        let tests = compare_pair(pair.map(|agent| &agents[agent].1), monitor);
        monitor.advance(1);
        tests
    };
    // The pairs that are under way may take half of the memory.
    let largest = agents
        .iter()
        .map(|(_, sample)| sample.working_bytes())
        .max();
    let at_once = memory / 2 / (2 * largest.unwrap_or(0)).max(1);
    let mut all = Vec::new();
    in_order(&pairs, at_once, of_pair, |tests| {
        all.push(tests);
        Ok(())
    })?;
    Ok(all)
}

/// The tests of all the pairs. Test `n` is of unit `n`, and the last is of all the units together.
struct Tests<'a> {
    agents: &'a [(String, AgentSample)],
    pairs: Vec<[usize; 2]>,
    level: f64,
    found: Vec<PairTests>,
    /// The same tests, for each way to undo the filters that may be on an outcome.
    unfiltered: Vec<Vec<PairTests>>,
}

impl Tests<'_> {
    fn samples(&self, pair: usize) -> [&AgentSample; 2] {
        self.pairs[pair].map(|agent| &self.agents[agent].1)
    }

    fn names(&self, pair: usize) -> [String; 2] {
        self.pairs[pair].map(|agent| self.agents[agent].0.clone())
    }

    fn p_value(&self, found: Significance) -> f64 {
        (found.ln_p.exp() * self.pairs.len() as f64).min(1.0)
    }

    /// Whether the pair differs, and choosing rows by an outcome cannot explain it.
    fn holds(&self, pair: usize, test: usize) -> bool {
        // Rows that an outcome has split have other slopes under one policy too. So the difference
        // must survive Bonferroni's correction for every such split.
        let [one, other] = self.samples(pair);
        let ln_selections = one.ln_selections + other.ln_selections;
        let survives = |found: Significance| {
            self.p_value(found) < self.level
                && (ln_selections == 0.0 || found.asymptotic_ln_p + ln_selections < self.level.ln())
        };
        once(&self.found).chain(&self.unfiltered).all(|pairs| {
            let found = pairs.get(pair).and_then(|pair| *pair.tests.get(test)?);
            found.is_some_and(survives)
        })
    }

    fn holds_for_any(&self, test: usize) -> bool {
        (0..self.pairs.len()).any(|pair| self.holds(pair, test))
    }

    /// A difference in a unit that neither agent is shown to use may be a rival's doing.
    fn difference(
        &self,
        name: &str,
        test: usize,
        is_used: impl Fn(&AgentSample) -> bool,
    ) -> Difference {
        let tested = (0..self.pairs.len()).filter_map(|pair| {
            let differs = self.holds(pair, test) && self.samples(pair).into_iter().any(&is_used);
            Some((differs, self.found[pair].tests[test]?, pair))
        });
        let clearest = tested.min_by(|a, b| b.0.cmp(&a.0).then(a.1.ln_p.total_cmp(&b.1.ln_p)));
        Difference {
            name: name.into(),
            p_value: clearest.map_or(1.0, |(_, found, _)| self.p_value(found)),
            level: self.level,
            differs: clearest.is_some_and(|(differs, ..)| differs),
            between: clearest.map(|(.., pair)| self.names(pair)),
        }
    }

    fn conclude(&self) -> Comparison {
        let units = self.agents[0].1.units.iter().enumerate();
        let units =
            Vec::from_iter(units.map(|(at, unit)| {
                self.difference(&unit.name, at, |agent| agent.units[at].is_used)
            }));
        let has_differences = units.iter().any(|unit| unit.differs);
        // The joint test also reacts to a unit whose difference is unconfirmed.
        let is_unconfirmed = !has_differences && units.iter().any(|unit| unit.p_value < self.level);
        let overall = self.difference("all units", units.len(), |agent| {
            agent.has_claims && !is_unconfirmed
        });
        // Once a unit differs, the joint test adds nothing.
        let telling = units.iter().chain((!has_differences).then_some(&overall));
        let may_be_selected = telling
            .enumerate()
            .any(|(test, found)| found.p_value < self.level && !self.holds_for_any(test));
        let pairs = || 0..self.pairs.len();
        let has_other_actions = |&pair: &usize| {
            let [one, other] = self
                .samples(pair)
                .map(|agent| BTreeSet::from_iter(&agent.model.actions));
            one != other
        };
        let apart = pairs().filter(|&pair| self.found[pair].are_apart);
        Comparison {
            units,
            overall: Some(overall),
            pairs: self.pairs.len(),
            apart: apart.map(|pair| self.names(pair)).collect(),
            other_actions: pairs().find(has_other_actions).map(|pair| self.names(pair)),
            may_be_selected,
        }
    }
}

/// The chance of any false difference is at most `significance`.
///
/// A filter on an outcome bends each agent's slopes in its own way, so a difference must hold
/// without it too. `unfiltered` samples the same agents for each way to undo such filters. An item
/// is empty if some agent cannot be fitted in that way.
pub fn compare(
    agents: &[(String, AgentSample)],
    unfiltered: impl Iterator<Item = Result<Vec<(String, AgentSample)>>>,
    significance: f64,
    correction: Correction,
    memory: usize,
    monitor: &Monitor,
) -> Result<Comparison> {
    let [(_, first), _, ..] = agents else {
        return Ok(Comparison::default());
    };
    let mut tests = Tests {
        agents,
        pairs: pairs_among(agents.len()),
        level: match correction {
            Correction::None => significance,
            _ => significance / (first.units.len() + 1) as f64,
        },
        found: test_pairs(agents, memory, monitor)?,
        unfiltered: Vec::new(),
    };
    if (0..=first.units.len()).any(|test| tests.holds_for_any(test)) {
        for agents in unfiltered {
            tests
                .unfiltered
                .push(test_pairs(&agents?, memory, monitor)?);
        }
    }
    Ok(tests.conclude())
}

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

use serde::Serialize;

pub use agent::{AgentSample, rows_to_sample};

use self::pair::compare_pair;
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
    /// Whether an outcome may have chosen the agents' rows.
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

/// The chance of any false difference is at most `significance`.
pub fn compare(
    agents: &[(&String, &AgentSample)],
    significance: f64,
    correction: Correction,
    memory: usize,
    monitor: &Monitor,
) -> Result<Comparison> {
    let pairs = pairs_among(agents.len());
    if pairs.is_empty() {
        return Ok(Comparison::default());
    }
    monitor.begin("comparing agents, pair", Some(pairs.len() as u64));
    let of_pair = |pair: &[usize; 2]| {
        monitor.check()?;
        let outcome = compare_pair(pair.map(|agent| agents[agent].1), monitor);
        monitor.advance(1);
        outcome
    };
    // The pairs that are under way may take half of the memory.
    let largest = agents
        .iter()
        .map(|(_, sample)| sample.working_bytes())
        .max();
    let at_once = memory / 2 / (2 * largest.unwrap_or(0)).max(1);
    let mut outcomes = Vec::new();
    in_order(&pairs, at_once, of_pair, |outcome| {
        outcomes.push(outcome);
        Ok(())
    })?;

    let units = &agents[0].1.units;
    let level = match correction {
        Correction::None => significance,
        _ => significance / (units.len() + 1) as f64,
    };
    let named = |pair: &[usize; 2]| pair.map(|agent| agents[agent].0.clone());
    // A difference in a unit that neither agent is shown to use may be a rival's doing.
    let difference = |name: &str, test: usize, is_used: &dyn Fn(&AgentSample) -> bool| {
        let tested = pairs.iter().zip(&outcomes).filter_map(|(pair, outcome)| {
            let found = outcome.tests[test]?;
            let p_value = (found.ln_p.exp() * pairs.len() as f64).min(1.0);
            let samples = pair.map(|agent| agents[agent].1);
            // Rows that an outcome has chosen have other slopes under one policy too. So the
            // difference must survive Bonferroni's correction for every such choice.
            let ln_selections = samples[0].ln_selections + samples[1].ln_selections;
            let survives =
                ln_selections == 0.0 || found.asymptotic_ln_p + ln_selections < level.ln();
            let differs = p_value < level && survives && samples.into_iter().any(is_used);
            Some((differs, found.ln_p, p_value, pair))
        });
        let clearest = tested.min_by(|a, b| b.0.cmp(&a.0).then(a.1.total_cmp(&b.1)));
        Difference {
            name: name.into(),
            p_value: clearest.map_or(1.0, |(_, _, p_value, _)| p_value),
            level,
            differs: clearest.is_some_and(|(differs, ..)| differs),
            between: clearest.map(|(.., pair)| named(pair)),
        }
    };
    let apart = pairs
        .iter()
        .zip(&outcomes)
        .filter(|(_, outcome)| outcome.are_apart);
    let each = (0..units.len())
        .map(|unit| difference(&units[unit].name, unit, &|agent| agent.units[unit].is_used));
    let each = Vec::from_iter(each);
    // The joint test also reacts to a unit whose difference is unconfirmed.
    let is_unconfirmed =
        each.iter().any(|unit| unit.p_value < level) && !each.iter().any(|unit| unit.differs);
    let actions = |agent: &AgentSample| BTreeSet::from_iter(agent.model.actions.clone());
    Ok(Comparison {
        units: each,
        overall: Some(difference("all units", units.len(), &|agent| {
            agent.has_claims && !is_unconfirmed
        })),
        other_actions: pairs
            .iter()
            .find(|pair| actions(agents[pair[0]].1) != actions(agents[pair[1]].1))
            .map(named),
        may_be_selected: agents.iter().any(|(_, agent)| agent.ln_selections > 0.0),
        pairs: pairs.len(),
        apart: apart.map(|(pair, _)| named(pair)).collect(),
    })
}

//! What a run keeps of its agent, for the comparison with others.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::data::{Block, Feature, Lags};
use crate::design::{ActionKind, Bounds, Dataset, sample_of};
use crate::policy::Model;
use crate::rules::Decision;
use crate::{Log, Result};

const MIN_ROWS: usize = 2048;
const MAX_ROWS: usize = 1 << 17;
const MAX_VALUES: usize = 1 << 22;
/// All the samples may take one part in this many of the memory.
const MEMORY_PARTS: usize = 16;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AgentSample {
    /// The rows are as the log holds them, before any encoding.
    pub(super) rows: Block,
    /// The full policy, on the log's own features.
    pub(super) model: Model,
    /// For discrete actions, the index of each row's action among the model's actions.
    pub(super) choices: Vec<usize>,
    pub(super) bounds: Vec<Bounds>,
    /// The lags that the run added for the agent's memory.
    pub(super) lags: Lags,
    pub(super) units: Vec<Unit>,
    /// Whether any unit or group is claimed.
    pub(super) has_claims: bool,
    /// Whether the policy is linear in the features, and has passed the checks of that.
    pub(super) is_linear: bool,
    /// See [`Log::ln_selections`].
    pub(super) ln_selections: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Unit {
    pub name: String,
    pub features: BTreeSet<usize>,
    pub is_used: bool,
    /// Whether it is used, unconfirmed, or one of a group that is needed.
    pub predicts: bool,
    pub effect: f64,
}

/// Returns how many rows to keep of each of this many `agents`.
pub fn rows_to_sample(log: &Log, agents: usize) -> usize {
    let values = log.options.budget() / (MEMORY_PARTS * agents.max(1) * size_of::<f64>());
    let width = log.features.len() + log.actions.len() + log.choice_set_width();
    (values.min(MAX_VALUES) / width).clamp(MIN_ROWS, MAX_ROWS)
}

impl AgentSample {
    /// Estimates what a comparison holds for this agent. Each value is copied into several matrices,
    /// and each row also has its splines, weights and indices.
    pub(super) fn working_bytes(&self) -> usize {
        const COPIES: usize = 8;
        const VALUES_PER_ROW: usize = 64;
        let width = self.rows.features.width + self.model.actions.len();
        self.rows.rows() * (COPIES * width + VALUES_PER_ROW) * size_of::<f64>()
    }

    /// `markov` is the `tested` log without any lags for the agent's memory, and `model` was fitted
    /// to it.
    pub fn new(
        [markov, tested]: [&Dataset; 2],
        model: Model,
        is_linear: bool,
        decision: &Decision,
        rows: usize,
    ) -> Result<Self> {
        let rows = sample_of(&markov.executor.on_host(), rows)?;
        let choices = &markov.survey.choices;
        let place = |action| choices.columns[choices.label(action) as usize];
        let is_discrete = markov.encoding.action_kind == ActionKind::Discrete;
        let log = tested.executor.log;
        Ok(Self {
            choices: rows
                .actions
                .rows()
                .filter(|_| is_discrete)
                .map(place)
                .collect(),
            bounds: markov.encoding.bounds.clone(),
            lags: if log.tests_lags() {
                Lags::default()
            } else {
                log.lags
            },
            units: units(markov, decision),
            has_claims: !decision.claims().is_empty(),
            rows,
            model,
            is_linear,
            ln_selections: log.ln_selections(),
        })
    }
}

/// Units of single actions or weights vary from agent to agent, so their features take their place.
fn units(data: &Dataset, decision: &Decision) -> Vec<Unit> {
    let all = &data.hypotheses.units;
    let sets = &decision.answer.sets;
    let unit = |unit: usize| {
        let mut groups = sets
            .iter()
            .chain(&decision.remainder.one_of)
            .chain([&decision.unconfirmed]);
        let test = &decision.tests[unit];
        Unit {
            name: all.names[unit].clone(),
            features: all
                .terms_of(unit)
                .iter()
                .flat_map(|&term| data.encoding.terms.reads(term))
                .collect(),
            is_used: test.used,
            predicts: test.used || groups.any(|group| group.contains(unit)),
            effect: test.fit.effect,
        }
    };
    let units = Vec::from_iter((0..all.len()).map(unit));
    if all.treat_outputs_alike() {
        return units;
    }
    let of_feature = |(feature, described): (usize, &Feature)| {
        let readers = || {
            units
                .iter()
                .filter(move |unit| unit.features.contains(&feature))
        };
        Unit {
            name: described.name.clone(),
            features: [feature].into(),
            is_used: readers().any(|unit| unit.is_used),
            predicts: readers().any(|unit| unit.predicts),
            effect: readers().map(|unit| unit.effect).fold(0.0, f64::max),
        }
    };
    data.executor
        .log
        .features
        .iter()
        .enumerate()
        .map(of_feature)
        .collect()
}

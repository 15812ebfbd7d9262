//! Sends a log to the workers, without its rows.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use serde::{Deserialize, Serialize};

use super::choice_set::ChoiceSet;
use super::definition::{
    Feature, GROUPS, Input, Lags, Log, OutcomeFilter, OutcomeSplit, Parent, Sources, Weighting,
    WholeNumbers,
};
use super::episodes::Episodes;
use super::placement::{Placement, RemoteLog};
use super::recipe::{Numbered, Recipe, inputs_among, link_of, slots_of};
use super::selection::Selection;
use crate::Result;
use crate::base::remote::{Broadcast, Handle, Link, WorkerState};
use crate::base::wire::{Word, word};
use crate::data::formats::account::LeftOut;
use crate::data::formats::array::Shared;
use crate::data::formats::contents::Origin;
use crate::data::formats::spool::SpoolBudget;
use crate::data::layouts::frame::Caution;
use crate::options::ReadOptions;

#[derive(Serialize, Deserialize)]
struct SentLog {
    #[serde(with = "Fields")]
    log: Log,
    recipe: Recipe,
    inputs: [Vec<Numbered>; GROUPS],
    agents: Option<usize>,
}

/// The fields of [`Log`], which is public and so cannot derive this itself.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Log")]
struct Fields {
    #[serde(deserialize_with = "word")]
    layout: Word,
    features: Vec<Feature>,
    actions: Vec<Feature>,
    discrete: bool,
    whole_numbers: Option<WholeNumbers>,
    left_out: Vec<LeftOut>,
    cautions: Vec<Caution>,
    unread: Vec<String>,
    declared_bounds: Option<Vec<(f64, f64)>>,
    options: ReadOptions,
    paths: Vec<String>,
    rows: usize,
    unfilled: usize,
    is_padded: bool,
    choice_set: Option<Arc<ChoiceSet>>,
    weighting: Option<Weighting>,
    lags: Lags,
    lagged_actions: Vec<Option<Vec<f64>>>,
    sources: Vec<Sources>,
    only: Option<Arc<Selection>>,
    outcome_filter: Option<Arc<OutcomeFilter>>,
    outcome_split: Option<Arc<OutcomeSplit>>,
    #[serde(skip)]
    parent: Option<Parent>,
    steps: Option<Arc<FixedBitSet>>,
    episodes: Option<Arc<Episodes>>,
    origins: Vec<Origin>,
    #[serde(skip)]
    remote: Option<Arc<RemoteLog>>,
    #[serde(skip)]
    allowance: SpoolBudget,
    #[serde(skip)]
    feature_inputs: Vec<Input>,
    #[serde(skip)]
    action_inputs: Vec<Input>,
    #[serde(skip)]
    weight_inputs: Vec<Input>,
    #[serde(skip)]
    mask_inputs: Vec<Input>,
    #[serde(skip)]
    per_action_inputs: Vec<Input>,
    #[serde(skip)]
    reward_inputs: Vec<Input>,
    #[serde(skip)]
    agents: Option<Shared>,
}

impl Log {
    pub(super) fn broadcast_over(&self, link: Arc<Link>) -> Result<RemoteLog> {
        let mut recipe = Recipe::default();
        let mut inputs: [Vec<Numbered>; GROUPS] = Default::default();
        for (numbered, group) in inputs.iter_mut().zip(self.inputs()) {
            *numbered = recipe.add_inputs(group)?;
        }
        let agents = self
            .agents
            .as_ref()
            .map(|ids| recipe.add(ids))
            .transpose()?;
        let mut arrays = self
            .inputs()
            .into_iter()
            .flatten()
            .map(|input| &input.array);
        let guide = arrays.find(|array| link_of(array).is_some());
        let stretches = guide.map_or(vec![(0, self.rows)], |array| slots_of(array, 0..self.rows));
        Ok(RemoteLog {
            link,
            log: Broadcast::new(&SentLog {
                log: self.clone(),
                recipe,
                inputs,
                agents,
            })?,
            placement: Placement::new(stretches),
        })
    }

    /// A log that was derived from one on a cluster is sent to the same workers.
    pub(super) fn rebroadcast(mut self) -> Result<Self> {
        if let Some(remote) = self.remote.take() {
            self.remote = Some(Arc::new(self.broadcast_over(remote.link.clone())?));
        }
        Ok(self)
    }

    /// On a worker, the log that [`RemoteLog::log`] holds.
    pub(crate) fn at(worker_state: &WorkerState, handle: Handle) -> Result<Arc<Self>> {
        worker_state.unpack(
            handle,
            |SentLog {
                 mut log,
                 recipe,
                 inputs,
                 agents,
             }| {
                let arrays = recipe.follow(worker_state)?;
                log.set_inputs(inputs.map(|numbered| inputs_among(&arrays, numbered)));
                log.agents = agents.map(|number| arrays[number].clone());
                log.allowance = SpoolBudget::share_of(log.options.budget());
                Ok(log)
            },
        )
    }
}

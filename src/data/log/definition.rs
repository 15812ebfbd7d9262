//! What a log consists of.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use fixedbitset::FixedBitSet;
use serde::{Deserialize, Serialize};

use super::choice_set::ChoiceSet;
use super::episodes::Episodes;
use super::placement::RemoteLog;
use super::selection::Selection;
use crate::data::formats::account::LeftOut;
use crate::data::formats::array::Shared;
use crate::data::formats::contents::Origin;
use crate::data::formats::picked::Picks;
use crate::data::formats::spool::SpoolBudget;
use crate::data::layouts::frame::Caution;
use crate::options::ReadOptions;

/// An audit's log has no action, so a constant of this name takes its place.
pub const PLACEHOLDER: &str = "(no action)";

/// An agent's logged steps. Rows stay where they are, and are read in blocks when needed.
#[derive(Clone)]
pub struct Log {
    pub(crate) layout: &'static str,
    /// Per-action features come last.
    pub(crate) features: Vec<Feature>,
    pub(crate) actions: Vec<Feature>,
    /// Whether the actions are discrete, unless an option says otherwise.
    pub(crate) discrete: bool,
    pub(crate) whole_numbers: Option<WholeNumbers>,
    pub(crate) left_out: Vec<LeftOut>,
    pub(crate) cautions: Vec<Caution>,
    /// Observations such as cameras, which cannot be read and which the user has not ruled out.
    pub(crate) unread: Vec<String>,
    /// Limits on each action dimension, from the log's metadata.
    pub(crate) declared_bounds: Option<Vec<(f64, f64)>>,
    pub(crate) options: ReadOptions,
    /// The paths as messages and reports spell them. Arrays in memory have none.
    pub(crate) paths: Vec<String>,
    /// It is set if the rows lie with a cluster's workers.
    pub(crate) remote: Option<Arc<RemoteLog>>,
    /// What its decoded rows have left of their share of the budget.
    pub(super) allowance: SpoolBudget,
    pub(super) rows: usize,
    /// So many rows of zeros followed the last row, and were cut off.
    pub(crate) unfilled: usize,
    /// Whether rows of zeros pad it. Reads then leave out every state of zeros.
    pub(crate) is_padded: bool,
    pub(super) feature_inputs: Vec<Input>,
    pub(super) action_inputs: Vec<Input>,
    /// Each of these three is empty if the log lacks it. See [`Block`](super::Block).
    pub(super) weight_inputs: Vec<Input>,
    pub(super) mask_inputs: Vec<Input>,
    pub(super) per_action_inputs: Vec<Input>,
    /// A reward is no feature, but an agent may learn from it. Only [`Log::replay`] reads it.
    pub(super) reward_inputs: Vec<Input>,
    pub(crate) choice_set: Option<Arc<ChoiceSet>>,
    pub(crate) weighting: Option<Weighting>,
    pub(crate) lags: Lags,
    /// With lags, for each action column, its sorted values if they are read as levels.
    pub(super) lagged_actions: Vec<Option<Vec<f64>>>,
    /// Each time that rows were picked, starting from the file's, adds one of these.
    pub(super) sources: Vec<Sources>,
    /// Reads leave out all other rows.
    pub(super) only: Option<Arc<Selection>>,
    pub(super) outcome_filter: Option<Arc<OutcomeFilter>>,
    pub(super) outcome_split: Option<Arc<OutcomeSplit>>,
    pub(super) parent: Option<Parent>,
    /// If given, only these rows count as steps, for lags too.
    pub(super) steps: Option<Arc<FixedBitSet>>,
    pub(super) episodes: Option<Arc<Episodes>>,
    pub(super) agents: Option<Shared>,
    pub(super) origins: Vec<Origin>,
}

/// The cases in which an action's values and its type disagree on whether it is discrete.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum WholeNumbers {
    RealsAsDiscrete,
    IntegersAsContinuous,
    /// The values look ordered, but are few enough to stay discrete.
    OrderedChoices,
}

/// For each row, the earlier rows that its state and its action were taken from.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sources {
    pub states: Arc<Picks>,
    pub actions: Arc<Picks>,
}

impl Sources {
    pub fn of(rows: Arc<Picks>) -> Self {
        Self {
            states: rows.clone(),
            actions: rows,
        }
    }
}

/// One column of features or of actions.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Feature {
    pub name: String,
    /// The array that it is a column of.
    pub sensor: String,
    /// A category has levels, and its values are positions in this list.
    pub levels: Option<Vec<String>>,
    /// The name that it is tested under, which its lags share.
    pub unit: String,
    pub timing: Timing,
}

/// What a feature is a value of.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Timing {
    /// The state, this many steps before the action.
    State(usize),
    /// The action, this many steps earlier.
    Action(usize),
    /// Each of the actions on offer.
    PerAction,
}

/// How many earlier states and actions each row holds among its features.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Lags {
    pub states: usize,
    pub actions: usize,
}

impl Lags {
    pub fn deepest(self) -> usize {
        self.states.max(self.actions)
    }
}

/// What is known of the number of steps that each row stands for.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Weighting {
    /// The mean of the weights that are not zero.
    pub mean: f64,
    pub has_zeros: bool,
    /// Whether they are frequency weights: each row counts the steps that happened to be alike. The
    /// rows are then in no order.
    pub are_frequencies: bool,
    /// Whether they are no frequencies, and do more than select rows. A row is then one draw of the
    /// policy's noise, however much it weighs.
    pub scales_noise: bool,
}

impl Feature {
    pub fn new(name: &str, sensor: &str, levels: Option<Vec<String>>) -> Self {
        Self {
            name: name.into(),
            sensor: sensor.into(),
            levels,
            unit: name.into(),
            timing: Timing::State(0),
        }
    }

    /// A value as the file had it.
    pub fn show(&self, value: f64) -> String {
        self.levels.as_ref().map_or_else(
            || value.to_string(),
            |levels| levels[value as usize].clone(),
        )
    }
}

/// The columns taken from one array.
#[derive(Clone)]
pub struct Input {
    pub array: Shared,
    /// Each column, with its sorted values if numbers are to be read as levels.
    pub columns: Vec<(usize, Option<Vec<f64>>)>,
}

pub fn width_of(inputs: &[Input]) -> usize {
    inputs.iter().map(|input| input.columns.len()).sum()
}

impl Input {
    pub fn whole(array: Shared) -> Self {
        Self {
            columns: (0..array.shape().width)
                .map(|column| (column, None))
                .collect(),
            array,
        }
    }
}

/// The groups of inputs are those of a [`Block`](super::Block), and then the reward.
pub const GROUPS: usize = 6;

impl Log {
    pub(super) fn inputs(&self) -> [&[Input]; GROUPS] {
        [
            &self.feature_inputs,
            &self.action_inputs,
            &self.weight_inputs,
            &self.mask_inputs,
            &self.per_action_inputs,
            &self.reward_inputs,
        ]
    }

    pub(super) fn set_inputs(&mut self, inputs: [Vec<Input>; GROUPS]) {
        [
            self.feature_inputs,
            self.action_inputs,
            self.weight_inputs,
            self.mask_inputs,
            self.per_action_inputs,
            self.reward_inputs,
        ] = inputs;
    }

    /// Updates the episodes and the number of rows, once the inputs hold only the rows that were
    /// picked.
    pub(super) fn follow(&mut self, sources: Sources) {
        self.episodes = self
            .episodes
            .as_ref()
            .map(|episodes| Arc::new(episodes.picked(&sources.actions)));
        self.rows = sources.actions.len();
        self.sources.push(sources);
    }

    /// The array and the column of each of the actions.
    pub(super) fn action_columns(&self) -> impl Iterator<Item = (&Shared, usize)> {
        let inputs = self.action_inputs.iter();
        inputs.flat_map(|input| {
            input
                .columns
                .iter()
                .map(|(column, _)| (&input.array, *column))
        })
    }

    /// How many numbers each row of a block holds for its mask and its per-action features.
    pub(crate) fn choice_set_width(&self) -> usize {
        width_of(&self.mask_inputs) + width_of(&self.per_action_inputs)
    }

    /// Whether `--lags` asked for the lags, which are then tested like any feature.
    pub(crate) fn tests_lags(&self) -> bool {
        self.options.lags > Some(0)
    }

    /// The same log without the other rows, which keep their positions.
    pub(crate) fn restricted_to(&self, rows: Selection) -> Self {
        Self {
            only: Some(Arc::new(self.kept().intersection(&rows))),
            remote: None,
            ..self.clone()
        }
    }

    /// Whether consecutive rows are consecutive steps. Those of a frequency table are not, unless
    /// it marks episodes.
    pub(crate) fn has_order(&self) -> bool {
        self.episodes() > Some(1)
            || !self
                .weighting
                .is_some_and(|weighting| weighting.are_frequencies)
    }

    /// The number of steps, before any with gaps are dropped.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of episodes, if the log marks them.
    pub fn episodes(&self) -> Option<usize> {
        let all = self.episodes.as_ref()?.count();
        Some(self.only.as_ref().map_or(all, |only| {
            let ranks = self.episode_ranks(only.ranges());
            ranks.windows(2).filter(|pair| pair[0] < pair[1]).count()
        }))
    }

    /// Counts even the episodes that keep no rows. A log that marks none is one episode.
    pub(super) fn episode_count(&self) -> usize {
        self.episodes
            .as_ref()
            .map_or(1, |episodes| episodes.count())
    }

    pub(crate) fn has_text_actions(&self) -> bool {
        self.actions.iter().any(|action| action.levels.is_some())
    }

    /// The features, in the log's order.
    pub fn feature_names(&self) -> Vec<&str> {
        self.features
            .iter()
            .map(|feature| feature.name.as_str())
            .collect()
    }
}

/// Conditions on columns that may follow from the actions.
#[derive(Clone, Serialize, Deserialize)]
pub struct OutcomeFilter {
    /// Each column's name, and the rows that its conditions keep.
    pub conditions: Vec<(String, Selection)>,
    /// The rows that the other conditions keep.
    pub rows_without: Selection,
}

/// Columns of `--by` that may follow from the actions.
#[derive(Serialize, Deserialize)]
pub struct OutcomeSplit {
    /// Each one's position among all the columns of `--by`, and its name.
    pub columns: Vec<(usize, String)>,
    /// Whether any of them is named like an outcome.
    pub is_outcome: bool,
    /// For each agent's id, its values in all those columns. It is empty if the id is the one value.
    pub keys: Vec<Vec<f64>>,
}

/// The log that an agent's rows were taken from, by a column that may be an outcome.
#[derive(Clone)]
pub struct Parent {
    pub(super) log: Arc<Log>,
    /// The agent's id in it.
    pub(super) id: f64,
    pub(super) ln_selections: f64,
    pub(super) retests: Arc<Retests>,
}

/// Whether each claim has held among more rows. The agents of a log share these, since each
/// would otherwise fit those rows again.
pub type Retests = Mutex<HashMap<String, bool>>;

//! Which parts of a file make the log.

use super::condition::Condition;
use crate::base::error::{Result, refuse_first};

/// Each lag adds a copy of every feature, and two tests.
const MAX_LAGS: usize = 64;

/// How to read a log. The defaults follow the file's layout.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[cfg_attr(feature = "cli", command(next_help_heading = "Reading", about = None, long_about = None))]
#[non_exhaustive]
pub struct ReadOptions {
    /// HDF5 paths or columns that hold the features
    #[cfg_attr(
        feature = "cli",
        arg(long, value_delimiter = ',', value_name = "NAMES")
    )]
    pub observations: Vec<String>,
    /// HDF5 paths or columns that hold the action
    #[cfg_attr(
        feature = "cli",
        arg(long, value_delimiter = ',', value_name = "NAMES")
    )]
    pub actions: Vec<String>,
    /// HDF5 path or column of episode ids, or of flags that end or start episodes
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub episodes: Option<String>,
    /// Use only these features
    #[cfg_attr(
        feature = "cli",
        arg(long, value_delimiter = ',', value_name = "NAMES")
    )]
    pub features: Vec<String>,
    /// Leave these features out
    #[cfg_attr(
        feature = "cli",
        arg(long, value_delimiter = ',', value_name = "NAMES")
    )]
    pub exclude: Vec<String>,
    /// Read these features as categories, each tested as one unit
    #[cfg_attr(
        feature = "cli",
        arg(long, value_delimiter = ',', value_name = "NAMES")
    )]
    pub categorical: Vec<String>,
    /// Pair each action with the state this many rows earlier in its episode, and drop the rows left
    /// without one [default: as the layout needs]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub shift: Option<usize>,
    /// Add the N previous states and actions of the episode, and find how far back the agent looks
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub lags: Option<usize>,
    /// Keep each episode's steps 0, N, 2N and on: those at which an agent that repeats or chunks its
    /// actions decides
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub every: Option<usize>,
    /// Keep the rows that match, such as "phase == grasp", by ==, !=, <, <=, > or >=; may be repeated.
    /// @row, @episode and @step count from 0
    #[cfg_attr(feature = "cli", arg(long, value_name = "CONDITION"))]
    pub r#where: Vec<String>,
    /// Which actions were on offer: an array of steps × actions, or a column per action [default:
    /// any such flags that always allow the chosen action]
    #[cfg_attr(
        feature = "cli",
        arg(long, value_delimiter = ',', value_name = "NAMES")
    )]
    pub mask: Vec<String>,
    /// A feature with a value per action and one weight: an array of steps × actions (× features), or
    /// a column per action; may be repeated
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME=SOURCE", value_parser = super::parsing::group))]
    pub per_action: Vec<(String, Vec<String>)>,
    /// Rows that share its value are the alternatives of one decision, and the action flags the chosen
    /// one
    #[cfg_attr(feature = "cli", arg(long, value_name = "COLUMN"))]
    pub decision: Option<String>,
    /// Names the alternatives of each decision, which then get intercepts
    #[cfg_attr(feature = "cli", arg(long, value_name = "COLUMN"))]
    pub alternative: Option<String>,
    /// Each row stands for this many steps
    #[cfg_attr(feature = "cli", arg(long, value_name = "COLUMN"))]
    pub weights: Option<String>,
    /// Drop rows with gaps, once, for all fits
    #[cfg_attr(feature = "cli", arg(long))]
    pub drop_missing: bool,
    /// HDF5 paths or columns that tell agents apart, with commas between them. Each agent gets its own
    /// answer, and their differences are tested. @log is the LOG that a row came from
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAMES"))]
    pub by: Option<String>,
    /// The columns of --by, --where and --weights were set before the agent acted, so none is checked
    /// as a possible outcome
    #[cfg_attr(feature = "cli", arg(long))]
    pub exogenous: bool,
    /// Cap on rows held at once, such as 256M; larger logs stream [default: 4G]. If given, it must
    /// also hold the matrices of a wide policy
    #[cfg_attr(feature = "cli", arg(
        long,
        value_name = "SIZE",
        value_parser = super::parsing::size,
    ))]
    pub memory: Option<u64>,
}

impl ReadOptions {
    /// Refuses what is wrong whatever the log holds.
    pub(crate) fn validate(&self) -> Result<()> {
        self.conditions()?;
        let is_long = self.decision.is_some();
        let has_lags = self.lags > Some(0);
        let is_shifted = self.shift > Some(0);
        let is_unfilled =
            |(name, sources): &(String, Vec<String>)| name.is_empty() || sources.is_empty();
        refuse_first(&[
            (self.lags > Some(MAX_LAGS), "[--lags] must be at most 64"),
            (self.every == Some(0), "[--every] must be at least 1"),
            (
                self.per_action.iter().any(is_unfilled),
                "[--per-action] needs a name and at least one column",
            ),
            (
                self.alternative.is_some() && !is_long,
                "[--alternative] names the rows of a decision, so it needs [--decision]",
            ),
            (
                is_long && !self.per_action.is_empty(),
                "with [--decision] every feature may differ among the alternatives; leave out [--per-action]",
            ),
            (
                is_long && is_shifted,
                "with [--decision] the rows are not steps; leave out [--shift]",
            ),
            (
                is_long && has_lags && self.alternative.is_none(),
                "[--lags] needs [--alternative], since an earlier choice says nothing of alternatives that \
                 have no names",
            ),
            (
                self.weights.is_some() && (has_lags || is_shifted),
                "with [--weights] a row is several steps and has no one step before it; leave out [--lags] \
                 and [--shift]",
            ),
        ])
    }

    pub(crate) fn conditions(&self) -> Result<Vec<Condition<'_>>> {
        self.r#where
            .iter()
            .map(|typed| Condition::new(typed))
            .collect()
    }

    pub(crate) fn by_names(&self) -> Vec<String> {
        self.by
            .iter()
            .flat_map(|names| names.split(','))
            .map(String::from)
            .collect()
    }

    pub(crate) fn budget(&self) -> usize {
        self.memory.map_or(4 << 30, |bytes| bytes as usize)
    }
}

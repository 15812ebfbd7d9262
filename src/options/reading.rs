//! Which parts of a file make the log.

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
    /// Drop rows with gaps, once, for all fits
    #[cfg_attr(feature = "cli", arg(long))]
    pub drop_missing: bool,
    /// HDF5 path or column that tells agents apart; each gets its own answer
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub by: Option<String>,
    /// Cap on rows held at once, such as 256M; larger logs stream [default: 4G]. If given, it must
    /// also hold the matrices of a policy of over 4,096 parameters
    #[cfg_attr(feature = "cli", arg(
        long,
        value_name = "SIZE",
        value_parser = super::parsing::size,
    ))]
    pub memory: Option<u64>,
}

impl ReadOptions {
    pub(crate) fn budget(&self) -> usize {
        self.memory.map_or(4 << 30, |bytes| bytes as usize)
    }
}

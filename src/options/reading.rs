//! Which parts of a file make the log.

/// How to read a log. The defaults follow the file's layout.
#[derive(Debug, Clone, Default, clap::Args, serde::Serialize)]
#[command(next_help_heading = "Reading", about = None, long_about = None)]
#[non_exhaustive]
pub struct ReadOptions {
    /// HDF5 paths or columns that hold the features
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    pub observations: Vec<String>,
    /// HDF5 paths or columns that hold the action
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    pub actions: Vec<String>,
    /// HDF5 path or column of episode ids, or of flags that end or start episodes
    #[arg(long, value_name = "NAME")]
    pub episodes: Option<String>,
    /// Use only these features
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    pub features: Vec<String>,
    /// Leave these features out
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    pub exclude: Vec<String>,
    /// Read these features as categories, each tested as one unit
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    pub categorical: Vec<String>,
    /// Drop rows with gaps, once, for all fits
    #[arg(long)]
    pub drop_missing: bool,
    /// HDF5 path or column that tells agents apart; each gets its own answer
    #[arg(long, value_name = "NAME")]
    pub by: Option<String>,
    /// Cap on rows held at once, such as 256M; larger logs stream [default: 4G]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub memory: Option<u64>,
}

impl ReadOptions {
    pub(crate) fn budget(&self) -> usize {
        self.memory.map_or(4 << 30, |bytes| bytes as usize)
    }
}

fn parse_size(text: &str) -> Result<u64, String> {
    match text.parse::<bytesize::ByteSize>() {
        Ok(size) if size.as_u64() >= 1_000_000 => Ok(size.as_u64()),
        _ => Err("give a size of at least 1M, such as 256M or 2G".into()),
    }
}

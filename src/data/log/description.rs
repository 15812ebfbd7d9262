//! Names a log, so that another process can open the same one.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::options::ReadOptions;

/// All that opening a log depends on, apart from the files' contents.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Description {
    /// As they were given, so a relative one depends on the working folder.
    pub paths: Vec<PathBuf>,
    pub options: ReadOptions,
}

impl Description {
    pub fn new<P: AsRef<Path>>(paths: &[P], options: &ReadOptions) -> Self {
        Self {
            paths: paths.iter().map(|path| path.as_ref().to_owned()).collect(),
            options: options.clone(),
        }
    }
}

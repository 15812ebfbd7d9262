//! Notices a file that changes while it is being read.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use file_id::FileId;

use super::walk::identity;
use crate::Result;
use crate::base::error::refuse;

/// A file as it was at one moment.
#[derive(Clone, PartialEq)]
pub struct Stamp {
    path: PathBuf,
    identity: Option<FileId>,
    size_and_time: Option<(u64, SystemTime)>,
}

fn size_and_time(path: &Path) -> Option<(u64, SystemTime)> {
    let metadata = path.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

impl Stamp {
    pub fn of(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            identity: identity(path),
            size_and_time: size_and_time(path),
        }
    }

    /// For a file that is open. It keeps its contents if its name is removed or given to another.
    pub fn check(&self) -> Result<()> {
        match size_and_time(&self.path) != self.size_and_time
            && identity(&self.path) == self.identity
        {
            true => changed(&self.path),
            false => Ok(()),
        }
    }
}

pub fn changed(path: &Path) -> Result<()> {
    refuse!(
        Input,
        "{} changed while it was being read. Run again once it is written, or on a copy",
        path.display()
    )
}

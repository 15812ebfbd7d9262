//! Temporary files that have names, and so must be removed even if a signal ends the process.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tempfile::{NamedTempFile, TempPath};

use super::monitor::lock;

static EXISTING: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// It is removed when it is dropped, unless it has been renamed.
pub struct TemporaryFile(TempPath);

impl TemporaryFile {
    /// In the system's temporary folder, and for this user alone.
    pub fn private() -> io::Result<Self> {
        Self::listed(NamedTempFile::new)
    }

    /// Created like any file, so that it has the user's usual permissions.
    pub fn hidden_in(folder: &Path) -> io::Result<Self> {
        let create = |path: &Path| File::create_new(path);
        Self::listed(|| {
            tempfile::Builder::new()
                .prefix(".psi-")
                .make_in(folder, create)
        })
    }

    fn listed(create: impl FnOnce() -> io::Result<NamedTempFile>) -> io::Result<Self> {
        let mut existing = lock(&EXISTING);
        let path = create()?.into_temp_path();
        existing.insert(path.to_path_buf());
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for TemporaryFile {
    fn drop(&mut self) {
        let mut existing = lock(&EXISTING);
        std::fs::remove_file(&self.0).ok();
        existing.remove(self.path());
    }
}

/// Removes them all, and lets no thread make another before `end` has ended the process.
#[cfg(feature = "cli")]
pub fn remove_all_then(end: impl FnOnce()) {
    let existing = lock(&EXISTING);
    for path in existing.iter() {
        std::fs::remove_file(path).ok();
    }
    end();
}

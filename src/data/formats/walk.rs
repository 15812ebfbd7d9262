//! Lists the files below a folder.

use std::path::{Path, PathBuf};

use crate::{Error, Monitor, Result};

/// A file itself, or every visible file below a folder, with numbers in names in numeric order.
pub fn files_under(path: &Path, monitor: &Monitor) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    monitor.begin("listing files", None);
    collect(path.to_owned(), monitor, &mut files)?;
    Ok(files)
}

fn collect(path: PathBuf, monitor: &Monitor, files: &mut Vec<PathBuf>) -> Result<()> {
    monitor.check()?;
    if !path.is_dir() {
        files.push(path);
        monitor.advance(1);
        return Ok(());
    }
    let mut children = std::fs::read_dir(&path)
        .and_then(|entries| entries.collect::<Result<Vec<_>, _>>())
        .map_err(|cause| Error::file(&path, cause))?;
    children.retain(|child| !child.file_name().to_string_lossy().starts_with('.'));
    children.sort_by_cached_key(|child| natural_key(&child.file_name().to_string_lossy()));
    for child in children {
        collect(child.path(), monitor, files)?;
    }
    Ok(())
}

/// Sorts `episode_2` before `episode_10`: a run of digits compares by its length first.
pub fn natural_key(name: &str) -> Vec<(usize, Vec<u8>)> {
    let key = |run: &[u8]| {
        let digits = if run[0].is_ascii_digit() {
            run.len()
        } else {
            0
        };
        (digits, run.to_vec())
    };
    name.as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
        .map(key)
        .collect()
}

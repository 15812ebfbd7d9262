//! Lists the files below a folder.

use std::path::{Path, PathBuf};

use file_id::FileId;
use walkdir::WalkDir;

use crate::{Error, Monitor, Result};

/// What a walk met.
pub enum Found {
    /// This includes a broken link, which fails if it is opened.
    File,
    /// A folder that the walk was told to take whole.
    Whole,
    /// A file or folder that the walk passed over, and why.
    Skipped(&'static str),
}

/// Lists a file itself, or all that lies below a folder, in natural sort order.
pub fn walk(
    root: &Path,
    is_whole: impl Fn(&Path) -> bool,
    monitor: &Monitor,
) -> Result<Vec<(PathBuf, Found)>> {
    let mut found = Vec::new();
    let mut entries = WalkDir::new(root).follow_links(true).into_iter();
    monitor.begin("listing files", None);
    while let Some(entry) = entries.next() {
        monitor.check()?;
        let entry = match entry {
            Ok(entry) => entry,
            Err(cause) => {
                found.push(unreachable_entry(root, cause)?);
                continue;
            }
        };
        let is_folder = entry.file_type().is_dir();
        let name = entry.file_name().to_string_lossy();
        // Spark, Delta and macOS keep their own records in folders that begin with `_`.
        let is_private = is_folder && name.starts_with('_') && !name.contains('=');
        let kind = match entry.depth() {
            1.. if name.starts_with('.') || is_private => Found::Skipped("hidden"),
            _ if !is_folder => Found::File,
            1.. if is_whole(entry.path()) => Found::Whole,
            _ => continue,
        };
        if is_folder {
            entries.skip_current_dir();
        }
        found.push((entry.into_path(), kind));
        monitor.advance(1);
    }
    let key = |part: &std::ffi::OsStr| natural_key(&part.to_string_lossy());
    found.sort_by_cached_key(|(path, _)| path.iter().map(key).collect::<Vec<_>>());
    Ok(found)
}

fn unreachable_entry(root: &Path, cause: walkdir::Error) -> Result<(PathBuf, Found)> {
    let path = cause.path().unwrap_or(root).to_owned();
    match cause.into_io_error() {
        None => Ok((path, Found::Skipped("it links to a folder above it"))),
        Some(cause) if path.is_dir() => Err(Error::file(&path, cause)),
        Some(_) => Ok((path, Found::File)),
    }
}

/// Lists a file itself, or every visible file below a folder.
pub fn files_under(path: &Path, monitor: &Monitor) -> Result<Vec<PathBuf>> {
    let found = walk(path, |_| false, monitor)?.into_iter();
    let files = found.filter(|(_, kind)| matches!(kind, Found::File));
    Ok(files.map(|(path, _)| path).collect())
}

/// This is the same for all the paths and links that lead to one file. It opens nothing, so it is
/// safe on a pipe.
pub fn identity(path: &Path) -> Option<FileId> {
    file_id::get_file_id(path).ok()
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

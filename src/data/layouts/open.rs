//! Turns the paths that name a log into one frame.

use std::path::{Path, PathBuf};

use super::folders;
use super::frame::Frame;
use super::partitioned::restore_columns;
use super::reader::Reader;
use crate::base::error::refuse;
use crate::data::formats::hdf5;
use crate::data::formats::pace::{Pace, map_watched};
use crate::data::formats::recognise::{EXTENSIONS, logs_under};
use crate::data::formats::spool::Spool;
use crate::data::formats::walk::identity;
use crate::options::ReadOptions;
use crate::{Monitor, Result};

pub fn open(
    paths: &[PathBuf],
    options: &ReadOptions,
    spool: &Spool,
    monitor: &Monitor,
) -> Result<Frame> {
    if paths.is_empty() {
        refuse!(Usage, "name a log to read");
    }
    check_distinct(paths, monitor)?;
    let reader = Reader {
        options,
        spool,
        monitor: monitor.clone(),
    };
    reader.shards(paths, read_path)
}

fn check_distinct(paths: &[PathBuf], monitor: &Monitor) -> Result<()> {
    let mut pace = Pace::begin(monitor, "comparing paths", Some(paths.len()));
    for (index, path) in paths.iter().enumerate() {
        let is_same =
            |earlier: &PathBuf| identity(path).is_some() && identity(earlier) == identity(path);
        if paths[..index].iter().any(is_same) {
            refuse!(
                Usage,
                "{} is named twice, which would count its rows twice",
                path.display()
            );
        }
        pace.advance(1)?;
    }
    Ok(())
}

fn read_path(reader: &Reader, path: &Path) -> Result<Frame> {
    match folders::read(reader, path)? {
        Some(frame) => Ok(frame),
        None if path.is_dir() => read_plain_folder(reader, path),
        None => reader.file(path),
    }
}

/// A folder of no known layout, whose files are the shards of one log.
fn read_plain_folder(reader: &Reader, folder: &Path) -> Result<Frame> {
    let files = shards_under(folder, &reader.monitor)?;
    if files.is_empty() {
        refuse!(
            Input,
            "{} holds no log: no file in it ends in .{}",
            folder.display(),
            EXTENSIONS.join(", .")
        );
    }
    reader.shards(&files, |reader, file| {
        let mut frame = read_path(reader, file)?;
        let steps = reader.steps(&frame);
        let below_folder = file.strip_prefix(folder).unwrap_or(file);
        restore_columns(&mut frame, below_folder, steps);
        Ok(frame)
    })
}

/// An earlier result saved beside the shards is not one of them.
fn shards_under(folder: &Path, monitor: &Monitor) -> Result<Vec<PathBuf>> {
    let files = logs_under(folder, monitor)?.into_iter();
    let shards = map_watched(files, "checking files", monitor, |file| {
        Ok((!hdf5::is_result(&file)).then_some(file))
    })?;
    Ok(shards.into_iter().flatten().collect())
}

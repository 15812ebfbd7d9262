//! Turns the paths that name a log into one frame.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::copies::set_aliases_aside;
use super::frame::Frame;
use super::listing::{EARLIER_RESULT, Listing};
use super::reader::Reader;
use super::{folders, instruction, names};
use crate::base::error::refuse;
use crate::data::formats::account::LeftOut;
use crate::data::formats::entry::{Content, Entry};
use crate::data::formats::memory::{repeated, text_content};
use crate::data::formats::recognise::{
    EXTENSIONS, PICKLE_EXTENSIONS, extension, is_named_like_a_log, pickle, stem,
};
use crate::data::formats::walk::{Found, identity, walk};
use crate::data::formats::written::is_result;
use crate::data::formats::zarr;
use crate::{Monitor, Result};

/// A partition's folder has this in its name if its rows have no value.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

pub fn open(paths: &[PathBuf], reader: &Reader) -> Result<Frame> {
    // A pattern such as runs/*.h5 also matches the result of the last run.
    let (mut logs, mut results): (Vec<_>, Vec<_>) = paths
        .iter()
        .cloned()
        .partition(|path| paths.len() == 1 || !is_result(path));
    if logs.is_empty() {
        logs.append(&mut results);
    }
    let paths = &logs[..];
    match paths {
        [] => refuse!(Usage, "name a log to read"),
        [_] => {}
        _ => check_distinct(paths, &reader.monitor)?,
    }
    let read = |reader: &Reader, path: &Path| {
        let mut frame = read_path(reader, path)?;
        if reader
            .options
            .by_names()
            .iter()
            .any(|name| name.trim() == names::LOG)
        {
            reader.name_log(&mut frame, &short_name(path, paths));
        }
        Ok(frame)
    };
    let mut frame = set_aliases_aside(reader.shards(paths, read)?)?;
    let left_out = |path: &PathBuf| LeftOut::quiet(path.display().to_string(), EARLIER_RESULT);
    frame.left_out.extend(results.iter().map(left_out));
    instruction::interpret(frame, reader)
}

/// Returns the file's stem, or its whole path if the stems are not all distinct.
fn short_name(path: &Path, all: &[PathBuf]) -> String {
    let stems = HashSet::<_>::from_iter(all.iter().map(|other| stem(other)));
    match stems.len() == all.len() && path.file_stem().is_some() {
        true => stem(path).to_string_lossy().into(),
        false => path.display().to_string(),
    }
}

/// No file may lie at or under two of the paths.
fn check_distinct(paths: &[PathBuf], monitor: &Monitor) -> Result<()> {
    monitor.begin("comparing paths", Some(paths.len() as u64));
    let mut named_by = HashMap::new();
    for (index, path) in paths.iter().enumerate() {
        let mut found = walk(path, zarr::is_store, &monitor.silent())?;
        found.retain(|(file, kind)| match kind {
            Found::File => is_named_like_a_log(file),
            Found::Whole => true,
            Found::Skipped(_) => false,
        });
        for file in std::iter::once(path).chain(found.iter().map(|(file, _)| file)) {
            let Some(id) = identity(file) else { continue };
            if *named_by.entry(id).or_insert(index) != index {
                refuse!(
                    Usage,
                    "{} is named twice, which would count its rows twice",
                    file.display()
                );
            }
        }
        monitor.advance(1);
        monitor.check()?;
    }
    Ok(())
}

pub(super) fn read_path(reader: &Reader, path: &Path) -> Result<Frame> {
    match folders::read(reader, path)? {
        Some(frame) => Ok(frame),
        None if path.is_dir() && !zarr::is_store(path) => read_plain_folder(reader, path),
        None => reader.file(path),
    }
}

/// Reads a folder of no known layout, whose files and datasets are the shards of one log.
fn read_plain_folder(reader: &Reader, folder: &Path) -> Result<Frame> {
    if folder.join("_delta_log").is_dir() {
        refuse!(
            Input,
            "{} is a Delta table, whose files also hold its old rows. Open it in Python, and pass \
             the table to policyspace.identify",
            folder.display()
        );
    }
    let listing = Listing::of(folder, folders::is_dataset, |_| None, &reader.monitor)?;
    if listing.shards.is_empty() {
        let is_pickle = |path: &&PathBuf| PICKLE_EXTENSIONS.contains(&extension(path).as_str());
        if let Some(path) = listing.others.iter().map(|(path, _)| path).find(is_pickle) {
            return Err(pickle(path));
        }
        refuse!(
            Input,
            "{} holds no log: no file in it ends in .{}",
            folder.display(),
            EXTENSIONS.join(", .")
        );
    }
    let mut whole = reader.shards(&listing.shards, |reader, shard| {
        let mut frame = read_path(reader, shard)?;
        let steps = reader.steps(&frame);
        let below_folder = shard.strip_prefix(folder).unwrap_or(shard);
        restore_partition_columns(&mut frame, below_folder, steps);
        Ok(frame)
    })?;
    whole.left_out.extend(listing.left_out());
    Ok(whole)
}

/// Undoes Hive partitioning, in which pandas and Spark keep a column in folders named
/// `column=value` and leave it out of the files. `within` is the file's path below the folder that
/// was named.
fn restore_partition_columns(frame: &mut Frame, within: &Path, rows: usize) {
    let folders = within.parent().into_iter().flatten();
    for (name, value) in folders.filter_map(|folder| folder.to_str()?.split_once('=')) {
        let [name, value] = [name, value].map(|text| percent_decode_str(text).decode_utf8_lossy());
        let cell = (value != NULL_PARTITION).then_some(value);
        if let (None, Content::Array(cell)) = (frame.get(&name), text_content([cell])) {
            let column = Content::Array(repeated(cell, [rows]));
            frame.entries.push(Entry::new(&name, column, false));
            frame.is_partitioned = true;
        }
    }
}

//! Reads LeRobot's datasets: Parquet shards under `data`, with column names in `meta/info.json`.

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;

use crate::Result;
use crate::base::error::refuse;
use crate::base::words::count;
use crate::data::formats::account::LeftOut;
use crate::data::formats::array::{Kind, for_each_row, read_all};
use crate::data::formats::builder::Builder;
use crate::data::formats::context::Role;
use crate::data::formats::entry::{Content, Entry, IMAGES};
use crate::data::layouts::frame::Frame;
use crate::data::layouts::instruction;
use crate::data::layouts::listing::{Exclusion, Listing, read_json};
use crate::data::layouts::names::{ACTIONS, OBSERVATIONS};
use crate::data::layouts::reader::Reader;

const INFO: &str = "meta/info.json";

pub fn is_dataset(folder: &Path) -> bool {
    folder.join(INFO).is_file()
}

pub fn read(reader: &Reader, folder: &Path) -> Result<Option<Frame>> {
    if !is_dataset(folder) {
        return Ok(None);
    }
    let info: Value = read_json(&folder.join(INFO))?;
    let exclusion =
        |file: &Path| (!file.starts_with("data")).then(|| Exclusion::new("outside data/"));
    let mut listing = Listing::of(folder, |_| false, exclusion, &reader.monitor)?;
    for (file, exclusion) in &mut listing.others {
        if file.starts_with(folder.join("meta")) {
            *exclusion = Exclusion::quiet("notes or metadata");
        }
    }
    let files = &listing.shards;
    if files.is_empty() {
        refuse!(
            Input,
            "{} is a LeRobot dataset without Parquet files under data/",
            folder.display()
        );
    }
    let mut frame = reader.files(files)?;
    frame.left_out.extend(listing.left_out());
    let declared = info["total_frames"].as_u64().unwrap_or(0) as usize;
    if let absent @ 1.. = declared.saturating_sub(reader.steps(&frame)) {
        let reason = format!("{INFO} counts them, but data/ lacks them");
        frame
            .left_out
            .push(LeftOut::new(count(absent, "row"), reason));
    }
    for entry in &mut frame.entries {
        if entry.name == instruction::NAME && reader.is_one_of_several() {
            spell_out_tasks(entry, folder, reader)?;
        }
        let feature = &info["features"][&entry.name];
        let axes: Vec<u64> = serde_json::from_value(feature["shape"].clone()).unwrap_or_default();
        reader.note_axes(entry, &axes);
        // Names that repeat, or are too few or too many, would mislabel columns and are not taken.
        entry.rename(&names(&feature["names"]));
    }
    // Videos lie outside the tables, and only the metadata names them.
    for (name, feature) in info["features"].as_object().into_iter().flatten() {
        let is_camera = matches!(feature["dtype"].as_str(), Some("video" | "image"));
        if is_camera && frame.find(name).is_empty() {
            let images = Content::Skipped(IMAGES.into());
            frame.entries.push(Entry::new(name, images, false));
        }
    }
    let actions = frame
        .first_present(&["action"])
        .or(frame.first_present(ACTIONS));
    let actions = Vec::from_iter(actions);
    // openpi drops the prefix.
    let mut features = frame.names_where(|name| name.starts_with("observation."));
    features.extend(
        OBSERVATIONS
            .iter()
            .filter_map(|name| frame.first_present(&[name])),
    );
    if features.is_empty() {
        features.push("observation".into());
    }
    // Episode numbers run on from one file to the next.
    Ok(Some(Frame {
        layout: "LeRobot",
        features,
        actions,
        shard_starts: Vec::new(),
        ..frame
    }))
}

/// Each dataset numbers its tasks from 0, so only their text can be compared with another's.
fn spell_out_tasks(entry: &mut Entry, folder: &Path, reader: &Reader) -> Result<()> {
    let tasks = tasks(folder, reader)?;
    let Ok(numbers) = entry.array() else {
        return Ok(());
    };
    let mut texts = Builder::new(Kind::text(), 1, Role::Category, &reader.context());
    for_each_row(
        numbers.as_ref(),
        "naming tasks",
        &reader.monitor,
        |_, row| {
            let unnamed = || format!("task {}", row[0]);
            let text = tasks.get(&(row[0] as u64)).cloned().unwrap_or_else(unnamed);
            texts.push_text((!row[0].is_nan()).then_some(&text))
        },
    )?;
    entry.content = texts.finish()?;
    Ok(())
}

/// Reads each task's text by its number: from lines of JSON up to version 2.1, and from a table
/// since.
fn tasks(folder: &Path, reader: &Reader) -> Result<HashMap<u64, String>> {
    let table = folder.join("meta/tasks.parquet");
    if !table.is_file() {
        let lines = std::fs::read_to_string(folder.join("meta/tasks.jsonl")).unwrap_or_default();
        let task = |line: &str| {
            let record: Value = serde_json::from_str(line).ok()?;
            Some((
                record[instruction::NAME].as_u64()?,
                record["task"].as_str()?.to_owned(),
            ))
        };
        return Ok(lines.lines().filter_map(task).collect());
    }
    let table = reader.file(&table)?;
    let mut numbers = Vec::new();
    let mut texts = Vec::new();
    for entry in &table.entries {
        let array = entry.array()?;
        let values = read_all(array.as_ref())?.into_iter();
        match &array.shape().kind {
            Kind::Text(levels) => {
                texts = values
                    .map(|code| {
                        levels
                            .get(code as usize)
                            .filter(|_| !code.is_nan())
                            .cloned()
                            .unwrap_or_default()
                    })
                    .collect()
            }
            _ if entry.name == instruction::NAME => {
                numbers = values.map(|number| number as u64).collect()
            }
            _ => {}
        }
    }
    Ok(numbers.into_iter().zip(texts).collect())
}

/// The names may be a list, a map of lists, or a map from name to position.
fn names(value: &Value) -> Vec<String> {
    match value {
        Value::String(name) => vec![name.clone()],
        Value::Array(items) => items.iter().flat_map(names).collect(),
        Value::Object(map) if map.values().all(Value::is_number) => {
            let mut keys: Vec<&String> = map.keys().collect();
            keys.sort_by_key(|key| map[*key].as_u64());
            keys.into_iter().cloned().collect()
        }
        Value::Object(map) => map.values().flat_map(names).collect(),
        _ => Vec::new(),
    }
}

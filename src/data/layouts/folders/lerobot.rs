//! LeRobot: Parquet shards under `data`, with column names in `meta/info.json`.

use std::path::Path;

use serde_json::Value;

use super::metadata::read_json;
use crate::Result;
use crate::base::error::refuse;
use crate::data::formats::recognise::logs_under;
use crate::data::layouts::frame::Frame;
use crate::data::layouts::reader::Reader;

pub fn read(reader: &Reader, folder: &Path) -> Result<Option<Frame>> {
    let info = folder.join("meta/info.json");
    if !info.is_file() {
        return Ok(None);
    }
    let info: Value = read_json(&info)?;
    let data = folder.join("data");
    let files = if data.is_dir() {
        logs_under(&data, &reader.monitor)?
    } else {
        Vec::new()
    };
    if files.is_empty() {
        refuse!(
            Input,
            "{} is a LeRobot dataset without Parquet files under data/",
            folder.display()
        );
    }
    let mut frame = reader.files(&files)?;
    for entry in &mut frame.entries {
        // Names that repeat, or are too few or too many, would mislabel columns and are not taken.
        let names = names(&info["features"][&entry.name]["names"]);
        entry.rename(&names);
    }
    let starting = |prefix: &str| {
        frame
            .names()
            .into_iter()
            .filter(|name| name.starts_with(prefix))
            .map(String::from)
            .collect::<Vec<_>>()
    };
    let actions = if frame.get("action").is_some() {
        vec!["action".into()]
    } else {
        starting("action.")
    };
    let features = [starting("observation."), vec!["observation".into()]].concat();
    // Episode numbers run on from one file to the next.
    Ok(Some(Frame {
        layout: "LeRobot",
        features,
        actions,
        shard_starts: Vec::new(),
        ..frame
    }))
}

/// A list, a map of lists, or a map from name to position.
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

//! Reads HuggingFace's folders of Arrow files. Its caches lie beside the data, and repeat their
//! rows.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::Result;
use crate::base::error::refuse;
use crate::data::layouts::frame::Frame;
use crate::data::layouts::listing::{Exclusion, Listing, read_json};
use crate::data::layouts::reader::Reader;

/// `save_to_disk` writes it, and the cache of `load_dataset` has none.
#[derive(Deserialize)]
struct State {
    #[serde(rename = "_data_files")]
    data_files: Vec<DataFile>,
}

#[derive(Deserialize)]
struct DataFile {
    filename: PathBuf,
}

pub fn is_dataset(folder: &Path) -> bool {
    folder.join("dataset_info.json").is_file()
}

pub fn read(reader: &Reader, folder: &Path) -> Result<Option<Frame>> {
    if !is_dataset(folder) {
        return Ok(None);
    }
    let state = folder.join("state.json");
    let state: Option<State> = state.is_file().then(|| read_json(&state)).transpose()?;
    let named: Option<Vec<PathBuf>> = state.map(|state| {
        state
            .data_files
            .into_iter()
            .map(|file| file.filename)
            .collect()
    });
    let exclusion = |file: &Path| match &named {
        Some(named) if named.iter().any(|name| name == file) => None,
        _ if file.to_string_lossy().starts_with("cache-") => {
            Some(Exclusion::new("a cache, which repeats the dataset's rows"))
        }
        Some(_) => Some(Exclusion::new("state.json does not list it as data")),
        None => None,
    };
    let listing = Listing::of(folder, |_| false, exclusion, &reader.monitor)?;
    // The files are opened by their listed names, so that a missing one is an error that names it.
    let files = match named {
        Some(named) => named.iter().map(|name| folder.join(name)).collect(),
        None => listing.shards.clone(),
    };
    if files.is_empty() {
        refuse!(
            Input,
            "{} is a HuggingFace dataset without data files",
            folder.display()
        );
    }
    let mut frame = reader.files(&files)?;
    frame.left_out.extend(listing.left_out());
    // The files are one table, so episode numbers run on from one to the next.
    frame.shard_starts.clear();
    Ok(Some(frame))
}

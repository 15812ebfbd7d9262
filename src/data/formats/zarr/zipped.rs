//! Reads a zipped store. It holds all the metadata in memory, but only one array's chunks at a
//! time.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use zarrs::storage::store::MemoryStore;
use zarrs::storage::{StoreKey, WritableStorageTraits};
use zip::ZipArchive;

use super::read::read;
use crate::Result;
use crate::data::formats::contents::Contents;
use crate::data::formats::context::Context;
use crate::data::formats::guard::damaged;

const METADATA: [&str; 4] = [".zarray", ".zgroup", ".zattrs", "zarr.json"];

/// `members` names the archive's files, and `root` is the store's folder among them.
pub fn read_zip(
    path: &Path,
    mut archive: ZipArchive<BufReader<File>>,
    members: &[String],
    root: &str,
    context: &Context,
) -> Result<Contents> {
    let store = Arc::new(MemoryStore::new());
    let mut load = |name: &str| -> Result<StoreKey> {
        context.monitor.check()?;
        let key = StoreKey::new(name).map_err(|cause| damaged(path, cause))?;
        let mut member = archive
            .by_name(name)
            .map_err(|cause| damaged(path, cause))?;
        let mut bytes = Vec::new();
        member
            .read_to_end(&mut bytes)
            .map_err(|cause| damaged(path, cause))?;
        store
            .set(&key, bytes.into())
            .map_err(|cause| damaged(path, cause))?;
        Ok(key)
    };
    let is_metadata = |name: &&String| METADATA.iter().any(|file| name.ends_with(file));
    let (metadata, mut chunks): (Vec<&String>, Vec<&String>) =
        members.iter().partition(is_metadata);
    chunks.sort();
    for name in metadata {
        load(name)?;
    }
    let mut held = Vec::new();
    let mut fetch_chunks = |folder: &str| {
        store
            .erase_many(&held)
            .map_err(|cause| damaged(path, cause))?;
        let rest = &chunks[chunks.partition_point(|name| name.as_str() < folder)..];
        let in_folder = rest.iter().take_while(|name| name.starts_with(folder));
        held = in_folder.map(|name| load(name)).collect::<Result<_>>()?;
        Ok(())
    };
    read(path, store.clone(), root, &mut fetch_chunks, context)
}

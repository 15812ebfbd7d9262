//! Decodes every array of a zarr store.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use zarrs::array::{ArrayBytes, ArraySubset};
use zarrs::filesystem::FilesystemStore;
use zarrs::plugin::ExtensionName;
use zarrs::storage::{
    ReadableListableStorage, ReadableListableStorageTraits, StoreKey, StorePrefix,
};

use super::codecs;
use crate::base::ranges::ranges;
use crate::data::formats::account::LeftOut;
use crate::data::formats::array::{SCAN_VALUES, Shared, for_each_row};
use crate::data::formats::contents::{Contents, Format};
use crate::data::formats::context::{Context, Role};
use crate::data::formats::element::{Class, Element};
use crate::data::formats::entry::{Content, Entry, PICKLED};
use crate::data::formats::guard::damaged;
use crate::data::formats::holes::{MaskedChunks, Tile};
use crate::data::formats::images::{Copier, Image, Images};
use crate::data::formats::packed::{Member, Unpacker};
use crate::data::formats::walk::natural_key;
use crate::{Monitor, Result};

type Stored = zarrs::array::Array<dyn ReadableListableStorageTraits>;

/// The files that mark a group, in versions 2 and 3.
const GROUP_FILES: [&str; 2] = [".zgroup", "zarr.json"];
/// Writers omit chunks that hold nothing but the fill value. That explains a missing chunk only if
/// the stored rows repeat enough: in a run of this many, or so often that a constant chunk has at
/// least the next constant's probability.
const LONG_RUN: usize = 32;
const MIN_CHANCE: f64 = 1e-4;
/// It also explains them if a feature lacks this share of its chunks, as a sparse sensor does.
const SPARSE_SHARE: f64 = 0.25;
/// A header may declare any size, and chunks need not exist.
const MAX_CHUNKS: u64 = 1 << 22;
const MAX_BAND_VALUES: usize = 1 << 30;

pub fn is_store(folder: &Path) -> bool {
    GROUP_FILES.iter().any(|name| folder.join(name).is_file())
}

/// Finds the folder of the outermost group among a zip's members.
pub fn root_among(members: &[String]) -> Option<&str> {
    let marks = |name| {
        members
            .iter()
            .filter_map(move |member| member.strip_suffix(name))
    };
    GROUP_FILES
        .into_iter()
        .flat_map(marks)
        .min_by_key(|root| root.len())
}

pub fn read_folder(folder: &Path, context: &Context) -> Result<Contents> {
    let store = FilesystemStore::new(folder).map_err(|cause| damaged(folder, cause))?;
    read(folder, Arc::new(store), "", &mut |_| Ok(()), context)
}

/// `fetch_chunks` is called with the folder of each array, before that is decoded.
pub fn read(
    path: &Path,
    store: ReadableListableStorage,
    root: &str,
    fetch_chunks: &mut dyn FnMut(&str) -> Result<()>,
    context: &Context,
) -> Result<Contents> {
    codecs::register();
    let mut contents = Contents::new(Format::Zarr, Vec::new());
    let mut folders = vec![StorePrefix::new(root).map_err(|cause| damaged(path, cause))?];
    while let Some(folder) = folders.pop() {
        context.monitor.check()?;
        let name = folder.as_str()[root.len()..].trim_end_matches('/');
        let get = |file: &str| {
            let key = StoreKey::new(format!("{folder}{file}"));
            let key = key.map_err(|cause| damaged(path, cause))?;
            store.get(&key).map_err(|cause| damaged(path, cause))
        };
        let node_file = get("zarr.json")?;
        let described = node_file
            .as_ref()
            .and_then(|json| serde_json::from_slice(json).ok());
        let node: serde_json::Value = described.unwrap_or_default();
        if get(".zgroup")?.is_some() || node["node_type"] == "group" {
            let listed = store
                .list_dir(&folder)
                .map_err(|cause| damaged(path, cause))?;
            folders.extend(listed.prefixes().iter().cloned());
        } else if let Some(json) = get(".zarray")?.or(node_file) {
            let is_pickled = String::from_utf8_lossy(&json).contains("\"pickle\"");
            let unusable = |content| Entry::new(name, content, false);
            contents.entries.push(
                match Stored::open(store.clone(), &format!("/{root}{name}")) {
                    _ if is_pickled => unusable(Content::Skipped(PICKLED.into())),
                    Ok(stored) => {
                        let images = context
                            .images_for(name, stored.shape())
                            .zip(element(&stored));
                        if images.is_some() || context.width(name, stored.shape()).is_ok() {
                            fetch_chunks(folder.as_str())?;
                        }
                        match images {
                            Some(images) => entry_of_images(path, name, stored, images, context)?,
                            None => entry(name, &stored, context)?,
                        }
                    }
                    Err(cause) => unusable(unopened(name, &json, cause, context)),
                },
            );
        } else {
            let reason = "neither an array nor a group";
            contents.left_out.push(LeftOut::new(name, reason));
        }
    }
    let entries = &mut contents.entries;
    entries.sort_by_cached_key(|entry| natural_key(&entry.name));
    Ok(contents)
}

/// Images often use codecs that we lack. They are skipped for their shape, and not called faulty.
fn unopened(name: &str, json: &[u8], cause: impl ToString, context: &Context) -> Content {
    let metadata: serde_json::Value = serde_json::from_slice(json).unwrap_or_default();
    let shape: Option<Vec<u64>> = serde_json::from_value(metadata["shape"].clone()).ok();
    let by_shape = shape.and_then(|shape| context.width(name, &shape).err());
    by_shape.unwrap_or(Content::Faulty(cause.to_string().into()))
}

fn element(stored: &Stored) -> Option<Element> {
    let name = stored.data_type().name_v3()?;
    let class = match name.trim_end_matches(|c: char| c.is_ascii_digit()) {
        "float" => Class::Real,
        "int" => Class::Signed,
        "uint" | "bool" => Class::Unsigned,
        "fixed_length_utf" => Class::WideText,
        _ => return None,
    };
    Some(Element::native(class, stored.data_type().fixed_size()?))
}

fn entry(name: &str, stored: &Stored, context: &Context) -> Result<Entry> {
    let dimensions = stored.shape();
    let element = element(stored);
    let member = Member {
        name: name.to_owned(),
        offset: 0,
        element,
        dimensions: dimensions.to_vec(),
        is_category: false,
    };
    let mut unpacker = Unpacker::new(member, context);
    let chunk = stored.chunk_shape(&vec![0; dimensions.len()]);
    let chunk: Vec<u64> = chunk.into_iter().flatten().map(u64::from).collect();
    let (true, Some(element), Some(&band_rows)) = (unpacker.is_usable(), element, chunk.first())
    else {
        return unpacker.finish();
    };
    let rows = dimensions[0] as usize;
    let band_rows = band_rows as usize;
    let width = dimensions[1..].iter().product::<u64>() as usize;
    let chunks = stored.chunk_grid_shape().iter();
    let chunks = chunks.fold(1, |count: u64, &size| count.saturating_mul(size));
    if chunks > MAX_CHUNKS || band_rows.saturating_mul(width) > MAX_BAND_VALUES {
        unpacker.fail(message!(
            "it declares {dimensions:?} in chunks of {chunk:?}"
        ));
    }

    context
        .monitor
        .begin("decoding an array", Some(rows as u64));
    for part in ranges(
        rows,
        (SCAN_VALUES / width).max(1).next_multiple_of(band_rows),
    ) {
        context.monitor.check()?;
        if !unpacker.is_usable() {
            break;
        }
        match bytes_of(stored, part.start as u64..part.end as u64) {
            Ok(bytes) => unpacker.push(&bytes, width * element.bytes, context)?,
            Err(cause) => unpacker.fail(message!("it is damaged or truncated: {cause}")),
        }
        context.monitor.advance(part.len());
    }
    let mut entry = unpacker.finish()?;
    if let Content::Array(array) = &mut entry.content
        && !array.shape().kind.is_text()
    {
        let mut fill = Vec::new();
        element.widen(stored.fill_value().as_ne_bytes(), &mut fill);
        *array = mask_missing_chunks(
            array,
            stored,
            &chunk,
            fill[0],
            context.roles.role(name),
            context.monitor,
        )?;
    }
    Ok(entry)
}

/// A zipped store keeps one array's chunks at a time, so its images are copied.
fn entry_of_images(
    path: &Path,
    name: &str,
    stored: Stored,
    (images, element): (&Images, Element),
    context: &Context,
) -> Result<Entry> {
    let (dimensions, place) = (stored.shape().to_vec(), path.to_owned());
    let reader = move |row: usize| {
        let bytes = bytes_of(&stored, row as u64..row as u64 + 1);
        let bytes = bytes.map_err(|cause| damaged(&place, cause))?;
        Ok(Image::packed(bytes, element, &stored.shape()[1..]))
    };
    if path.is_dir() {
        return Ok(images.entry(name, &dimensions, Arc::new(reader)));
    }
    let mut copier = Copier::new(context.spool);
    for row in 0..dimensions[0] as usize {
        context.monitor.check()?;
        copier.push(reader(row)?)?;
    }
    Ok(copier.finish(name, images))
}

fn bytes_of(
    stored: &Stored,
    rows: std::ops::Range<u64>,
) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    let mut wanted: Vec<_> = stored.shape().iter().map(|&size| 0..size).collect();
    wanted[0] = rows;
    let bytes: ArrayBytes = stored.retrieve_array_subset(&ArraySubset::new_with_ranges(&wanted))?;
    Ok(bytes.into_fixed()?.into_owned())
}

/// Makes gaps of the missing chunks that the fill value does not explain.
fn mask_missing_chunks(
    array: &Shared,
    stored: &Stored,
    chunk: &[u64],
    fill: f64,
    role: Role,
    monitor: &Monitor,
) -> Result<Shared> {
    let band_rows = chunk[0] as usize;
    let bands = array.shape().rows.div_ceil(band_rows);
    let is_missing = |chunk: &Vec<u64>| {
        let size = stored.storage().size_key(&stored.chunk_key(chunk));
        !matches!(size, Ok(Some(_)))
    };
    let mut tiles = Vec::new();
    let mut missing = HashSet::new();
    for tile in Tile::all(stored.shape(), chunk) {
        let are_missing: Vec<bool> = (0..bands)
            .map(|band| is_missing(&tile.chunk(band)))
            .collect();
        let absent = are_missing.iter().filter(|&&is_missing| is_missing).count();
        let is_sparse = role != Role::Action && absent as f64 >= SPARSE_SHARE * bands as f64;
        if absent == 0 || absent == bands || is_sparse {
            continue;
        }
        if !may_be_constant(array, &tile, fill, band_rows, &are_missing, monitor)? {
            missing.extend(
                (0..bands)
                    .filter(|&band| are_missing[band])
                    .map(|band| tile.chunk(band)),
            );
            tiles.push(tile);
        }
    }
    Ok(Arc::new(MaskedChunks {
        array: array.clone(),
        band_rows,
        tiles,
        fill,
        is_written: move |chunk: &[u64]| !missing.contains(chunk),
    }))
}

/// Whether a whole chunk of `tile` could hold one value, to judge by the bands that are not
/// missing.
fn may_be_constant(
    array: &Shared,
    tile: &Tile,
    fill: f64,
    band_rows: usize,
    are_missing: &[bool],
    monitor: &Monitor,
) -> Result<bool> {
    let mut previous = Vec::new();
    let mut runs: Vec<usize> = Vec::new();
    for_each_row(array.as_ref(), "", &monitor.silent(), |row, values| {
        if !are_missing[row / band_rows] {
            let bits = || tile.columns.iter().map(|&column| values[column].to_bits());
            match runs.last_mut() {
                Some(run) if bits().eq(previous.iter().copied()) => *run += 1,
                _ => runs.push(1),
            }
            previous = bits().collect();
        }
        Ok(())
    })?;
    // A last run of the fill value may be a buffer's unfilled end.
    if previous.iter().all(|&bits| bits == fill.to_bits()) {
        runs.pop();
    }
    let rows: usize = runs.iter().sum();
    let repeating = 1.0 - runs.len() as f64 / rows.max(1) as f64;
    let has_long_run = runs.iter().any(|&run| run >= LONG_RUN);
    Ok(has_long_run || repeating.powf(band_rows as f64) > MIN_CHANCE)
}

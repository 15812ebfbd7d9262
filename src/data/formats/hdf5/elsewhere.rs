//! Checks virtual datasets, whose rows lie in other files, since HDF5 reads a missing source as
//! zeros.

use std::path::{Path, PathBuf};

use rust_hdf5::{H5File, VirtualMapping};

use crate::base::message::Message;

/// The name by which a mapping means its own file.
const SAME_FILE: &str = ".";
/// This stands for a counter in a source's name. Such a dataset ends with its last source.
const COUNTER: &str = "%b";

/// Finds the file that `holder` calls `name`, searching in the same order as HDF5.
pub fn locate(name: &str, holder: &Path) -> Option<PathBuf> {
    let name = Path::new(name);
    let last_part = Path::new(name.file_name()?);
    let relative = if name.is_absolute() { last_part } else { name };
    let prefix = std::env::var_os("HDF5_VDS_PREFIX").map(PathBuf::from);
    let beside = |file: &Path| Some(file.parent()?.join(relative));
    let places = [
        name.is_absolute().then(|| name.to_owned()),
        prefix.map(|prefix| prefix.join(relative)),
        beside(holder),
        Some(relative.to_owned()),
        holder.canonicalize().ok().and_then(|real| beside(&real)),
    ];
    places.into_iter().flatten().find(|place| place.is_file())
}

/// Returns the files of a virtual dataset's sources, or why some of its values have none.
pub fn sources(
    mappings: &[VirtualMapping],
    dimensions: &[u64],
    holder: &Path,
) -> Result<Vec<PathBuf>, Message> {
    let mut files = Vec::new();
    for mapping in mappings {
        let name = &mapping.source_file_name;
        let dataset = &mapping.source_dset_name;
        if name.contains(COUNTER) || dataset.contains(COUNTER) {
            continue;
        }
        let file = match locate(name, holder) {
            _ if name == SAME_FILE => holder.to_owned(),
            Some(file) => file,
            None => return Err(message!("some of its rows lie in {name}, which is missing")),
        };
        open(&file)
            .and_then(|file| file.dataset(dataset))
            .map_err(|cause| message!("some of its rows lie in {dataset} of {name}: {cause}"))?;
        files.extend((name != SAME_FILE).then_some(file));
    }
    let declared = volume(dimensions);
    match covered(mappings, dimensions) {
        Some(covered) if covered < declared => Err(message!(
            "it is virtual, and its sources give only {covered} of its {declared} values"
        )),
        _ => Ok(files),
    }
}

pub fn open(path: &Path) -> rust_hdf5::Result<H5File> {
    H5File::options().best_effort_locking().open(path)
}

/// Counts the values that the mappings cover, or returns None if one grows with its source.
fn covered(mappings: &[VirtualMapping], dimensions: &[u64]) -> Option<u128> {
    let mut covered = 0;
    for mapping in mappings {
        let boxes = mapping.virtual_selection.to_boxes(dimensions).ok()?;
        covered += boxes.iter().map(|(_, sizes)| volume(sizes)).sum::<u128>();
    }
    Some(covered)
}

fn volume(sizes: &[u64]) -> u128 {
    sizes.iter().map(|&size| u128::from(size)).product()
}

//! Recognises a file by its first bytes, and hands it to its decoder.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::contents::{Contents, Format};
use super::context::Context;
use super::guard::guarded;
use super::source::Source;
use super::walk::files_under;
use super::{arrow, hdf5, npz, text};
use crate::base::error::refuse;
use crate::{Error, Monitor, Result};

/// The files of a folder that are taken for logs.
pub const EXTENSIONS: [&str; 11] = [
    "h5", "hdf5", "hdf", "npz", "csv", "tsv", "tab", "parquet", "pq", "arrow", "feather",
];
const TEXT_EXTENSIONS: [&str; 3] = ["csv", "tsv", "tab"];

/// HDF5 may put its signature after a user block.
const HDF5_OFFSETS: [usize; 4] = [0, 512, 1024, 2048];
/// Enough to hold a signature at any of those offsets.
const HEAD_BYTES: u64 = 4096;

pub fn read(path: &Path, context: &Context) -> Result<Contents> {
    context.monitor.check()?;
    let format = format_of(path)?;
    let source = || Source::new(path, context.monitor);
    guarded(path, || match format {
        Format::Hdf5 => hdf5::read(source()?.into(), context),
        Format::Npz | Format::Zarr => npz::read(&source()?, context),
        Format::Parquet => arrow::read_parquet(&source()?, context),
        Format::Arrow => {
            source().and_then(|own| arrow::read_ipc(&own, own.head[0] == 0xff, context))
        }
        Format::Text => text::read(&source()?, context),
    })
}

fn format_of(path: &Path) -> Result<Format> {
    let mut head = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head))
        .map_err(|cause| Error::file(path, cause))?;
    let name = path.display();
    if head.is_empty() {
        refuse!(Input, "{name} is empty");
    }
    if head.starts_with(b"version https://git-lfs") {
        refuse!(
            Input,
            "{name} is a Git LFS pointer, not the data; fetch the file with `git lfs pull`"
        );
    }
    if let Some(format) = signed_format(&head) {
        return Ok(format);
    }
    if head.starts_with(b"\x1f\x8b") {
        refuse!(Input, "{name} is compressed with gzip; unpack it first");
    }
    if head.starts_with(b"\x93NUMPY") {
        refuse!(
            Input,
            "{name} holds a single array; save observations and actions together with numpy.savez"
        );
    }
    let extension = extension(path);
    let extension = extension.as_str();
    if EXTENSIONS.contains(&extension) && !TEXT_EXTENSIONS.contains(&extension) {
        refuse!(
            Input,
            "{name} does not begin as a .{extension} file does; it may be truncated or a broken \
             download"
        );
    }
    Ok(Format::Text)
}

/// The format whose signature opens the file. Text has none.
fn signed_format(head: &[u8]) -> Option<Format> {
    let is_hdf5 = HDF5_OFFSETS
        .iter()
        .filter_map(|&offset| head.get(offset..))
        .any(|rest| rest.starts_with(b"\x89HDF"));
    if is_hdf5 {
        return Some(Format::Hdf5);
    }
    match head {
        // A zip file's first member, or the end record of an empty one.
        [b'P', b'K', 3 | 5, 4 | 6, ..] => Some(Format::Npz),
        _ if head.starts_with(b"PAR1") => Some(Format::Parquet),
        _ if head.starts_with(b"ARROW1") => Some(Format::Arrow),
        // The marker before each message of an Arrow stream.
        [0xff, 0xff, 0xff, 0xff, ..] => Some(Format::Arrow),
        _ => None,
    }
}

fn extension(path: &Path) -> String {
    path.extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}

/// The files below `folder` that are named like logs.
pub fn logs_under(folder: &Path, monitor: &Monitor) -> Result<Vec<PathBuf>> {
    let mut files = files_under(folder, monitor)?;
    files.retain(|file| EXTENSIONS.contains(&extension(file).as_str()));
    Ok(files)
}

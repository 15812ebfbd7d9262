//! Recognises a file by its first bytes, and hands it to its decoder.

use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use super::contents::Contents;
use super::context::Context;
use super::guard::{damaged, guarded};
use super::source::{COMPRESSED_EXTENSIONS, Source, Stamp, changed};
use super::walk::files_under;
use super::{arrow, hdf5, npz, text, zarr};
use crate::base::error::refuse;
use crate::{Error, Monitor, Result};

/// In a folder, files with these extensions are taken for logs, compressed or not.
pub const EXTENSIONS: [&str; 14] = [
    "h5", "hdf5", "hdf", "npz", "csv", "tsv", "tab", "parquet", "pq", "arrow", "arrows", "ipc",
    "feather", "zarr",
];
const TEXT_EXTENSIONS: [&str; 3] = ["csv", "tsv", "tab"];
pub const PICKLE_EXTENSIONS: [&str; 5] = ["pkl", "pickle", "joblib", "pt", "pth"];
pub const THROUGH_PYTHON: &str = "load it in Python, and pass the arrays, the frame or the list of \
                                  episodes to policyspace.identify";
/// A user block before HDF5's signature has this many bytes, times a power of two.
const MIN_USER_BLOCK: u64 = 512;
const TAR_SIGNATURE_AT: usize = 257;

/// A file or a zarr store, which can be decoded more than once even if it came through a pipe.
pub enum Opened<'a> {
    Store(&'a Path),
    File(Arc<Source>),
}

impl<'a> Opened<'a> {
    pub fn new(path: &'a Path, monitor: &Monitor) -> Result<Self> {
        monitor.check()?;
        if path.is_dir() {
            return Ok(Self::Store(path));
        }
        let source = guarded(path, || Source::new(path, monitor))?;
        Ok(Self::File(Arc::new(source)))
    }

    pub fn read(&self, context: &Context) -> Result<Contents> {
        match self {
            Self::Store(folder) => {
                let stamps = || -> Result<Vec<Stamp>> {
                    let files = files_under(folder, &context.monitor.silent())?;
                    Ok(files.iter().map(|file| Stamp::of(file)).collect())
                };
                let before = stamps()?;
                let outcome = guarded(folder, || zarr::read_folder(folder, context));
                if stamps()? != before {
                    changed(folder)?;
                }
                outcome
            }
            Self::File(source) => {
                let outcome = guarded(&source.name, || match source.head[..] {
                    // These begin a zip file's first member, or the end record of an empty one.
                    [b'P', b'K', 3 | 5, 4 | 6, ..] => read_zip(source, context),
                    _ => read_plain(source.clone(), context),
                });
                source.stamp.check().and(outcome)
            }
        }
    }
}

fn read_plain(source: Arc<Source>, context: &Context) -> Result<Contents> {
    let head = &source.head[..];
    // This marker precedes each message of an Arrow stream.
    let is_stream = head.starts_with(&[0xff; 4]);
    if head.starts_with(b"PAR1") {
        arrow::read_parquet(&source, context)
    } else if head.starts_with(b"ARROW1") || is_stream {
        arrow::read_ipc(&source, is_stream, context)
    } else if is_hdf5(&source)? {
        hdf5::read(source, context)
    } else {
        check_is_text(&source)?;
        text::read(&source, context)
    }
}

fn is_hdf5(source: &Source) -> Result<bool> {
    let mut file = source.open()?;
    let mut signature = [0; 4];
    let mut offset = 0;
    while offset + signature.len() as u64 <= source.bytes {
        file.seek(SeekFrom::Start(offset))
            .and_then(|_| file.read_exact(&mut signature))
            .map_err(|cause| Error::file(&source.name, cause))?;
        if signature == *b"\x89HDF" {
            return Ok(true);
        }
        offset = MIN_USER_BLOCK.max(2 * offset);
    }
    Ok(false)
}

/// Text has no signature, so this refuses a file that shows signs of any other format.
fn check_is_text(source: &Source) -> Result<()> {
    let name = source.name.display();
    let head = &source.head[..];
    let extension = extension(&source.name);
    let extension = extension.as_str();
    let tar_signature = head.get(TAR_SIGNATURE_AT..).unwrap_or_default();
    let why = match head {
        [] => "is empty",
        _ if head.starts_with(b"version https://git-lfs") => {
            "is a Git LFS pointer, not the data; fetch the file with `git lfs pull`"
        }
        _ if head.starts_with(b"\x93NUMPY") => {
            "holds a single array; save observations and actions together with numpy.savez"
        }
        _ if tar_signature.starts_with(b"ustar") => {
            "is a tar archive; unpack it, and name the folder"
        }
        [0x80, 2..=5, ..] => return Err(pickle(&source.name)),
        _ if PICKLE_EXTENSIONS.contains(&extension) => return Err(pickle(&source.name)),
        [b'{', b'"' | b'\n' | b'\r', ..] | [b'[', b'{' | b'\n' | b'\r', ..] => {
            refuse!(Input, "{name} is JSON, which is not read; {THROUGH_PYTHON}")
        }
        _ if EXTENSIONS.contains(&extension) && !TEXT_EXTENSIONS.contains(&extension) => refuse!(
            Input,
            "{name} does not begin as a .{extension} file does; it may be truncated or a broken \
             download"
        ),
        _ => return Ok(()),
    };
    refuse!(Input, "{name} {why}")
}

pub fn pickle(path: &Path) -> Error {
    Error::Input(message!(
        "{} is a pickle, which is never loaded, since that can run any code. If you trust it, \
         {THROUGH_PYTHON}",
        path.display()
    ))
}

/// A zip file may hold numpy's arrays, a zarr store, or one file that pandas has compressed.
fn read_zip(source: &Source, context: &Context) -> Result<Contents> {
    let broken = |cause| damaged(&source.name, cause);
    let mut archive = zip::ZipArchive::new(BufReader::new(source.open()?)).map_err(broken)?;
    let mut members = Vec::new();
    for name in archive.file_names() {
        members.push(name.map_err(broken)?.into_owned());
    }
    members.retain(|name| !name.ends_with('/') && !name.starts_with("__MACOSX/"));
    let has = |ending: &str| members.iter().any(|name| name.ends_with(ending));
    let name = source.name.display();
    if let Some(root) = zarr::root_among(&members) {
        zarr::read_zip(&source.name, archive, &members, root, context)
    } else if has(".npy") {
        npz::read(source, context)
    } else if has("[Content_Types].xml") || has("content.xml") {
        refuse!(Input, "{name} is a spreadsheet; save it as CSV")
    } else if has(".pkl") {
        Err(pickle(&source.name))
    } else if let [only] = &members[..] {
        let member = archive.by_name(only).map_err(broken)?;
        let unpacked = Source::copy_of(&source.name, member, context.monitor)?;
        read_plain(Arc::new(unpacked), context)
    } else {
        refuse!(
            Input,
            "{name} is a zip file without numpy arrays; unpack it, and name the folder"
        )
    }
}

/// Returns the file's name without the extensions of its format and its compression.
pub fn stem(path: &Path) -> &Path {
    Path::new(uncompressed_name(path).file_stem().unwrap_or_default())
}

fn uncompressed_name(path: &Path) -> &Path {
    match path.extension().zip(path.file_stem()) {
        Some((ending, stem))
            if COMPRESSED_EXTENSIONS
                .iter()
                .any(|extension| ending.eq_ignore_ascii_case(extension)) =>
        {
            Path::new(stem)
        }
        _ => path,
    }
}

/// Returns the format's extension in lower case, such as `csv` for `log.CSV.gz`.
pub fn extension(path: &Path) -> String {
    let ending = uncompressed_name(path).extension().unwrap_or_default();
    ending.to_string_lossy().to_lowercase()
}

pub fn is_named_like_a_log(path: &Path) -> bool {
    EXTENSIONS.contains(&extension(path).as_str())
}

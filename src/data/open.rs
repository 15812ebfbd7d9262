//! Recognises files by their first bytes and folders by what they hold.

use std::cell::Cell;
use std::io::Read;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Once;

use super::frame::Frame;
use super::spool::Spool;
use super::{arrow, hdf5, layouts, npz, text};
use crate::base::error::refuse;
use crate::options::ReadOptions;
use crate::{Error, Result};

const EXTENSIONS: [&str; 11] = [
    "h5", "hdf5", "hdf", "npz", "csv", "tsv", "tab", "parquet", "pq", "arrow", "feather",
];

/// What every reader needs.
pub struct Reader<'a> {
    pub options: &'a ReadOptions,
    pub spool: Spool,
}

pub fn open(paths: &[&Path], options: &ReadOptions) -> Result<Frame> {
    if paths.is_empty() {
        refuse!(Usage, "name a log to read");
    }
    for (index, path) in paths.iter().enumerate() {
        if paths[..index]
            .iter()
            .any(|earlier| same_file::is_same_file(earlier, path).unwrap_or(false))
        {
            refuse!(
                Usage,
                "{} is named twice, which would count its rows twice",
                path.display()
            );
        }
    }
    Reader {
        options,
        spool: Spool::new(options.budget()),
    }
    .shards(paths)
}

impl Reader<'_> {
    fn shards(&self, paths: &[&Path]) -> Result<Frame> {
        self.join(paths, |path| self.path(path))
    }

    pub fn files(&self, paths: &[PathBuf]) -> Result<Frame> {
        self.join(paths, |path| self.file(path))
    }

    fn join<P: AsRef<Path>>(
        &self,
        paths: &[P],
        read: impl Fn(&Path) -> Result<Frame>,
    ) -> Result<Frame> {
        if let [path] = paths {
            return read(path.as_ref());
        }
        let shard = |path: &P| {
            read(path.as_ref()).map(|frame| {
                (
                    path.as_ref().display().to_string(),
                    self.steps(&frame),
                    frame,
                )
            })
        };
        Ok(Frame::join(paths.iter().map(shard).collect::<Result<_>>()?))
    }

    fn steps(&self, frame: &Frame) -> usize {
        let named = self
            .options
            .actions
            .iter()
            .chain(&frame.actions)
            .flat_map(|name| frame.find(name));
        named
            .chain(0..frame.entries.len())
            .find_map(|index| frame.entries[index].rows())
            .unwrap_or(0)
    }

    fn path(&self, path: &Path) -> Result<Frame> {
        if let Some(frame) = layouts::dataset(self, path)? {
            return Ok(frame);
        } else if !path.is_dir() {
            return self.file(path);
        }
        let mut files = logs_under(path)?;
        // An earlier result saved beside the shards is not one of them.
        files.retain(|file| !hdf5::is_result(file));
        if files.is_empty() {
            refuse!(
                Input,
                "{} holds no log: no file in it ends in .{}",
                path.display(),
                EXTENSIONS.join(", .")
            );
        }
        self.join(&files, |file| {
            let mut frame = self.path(file)?;
            let steps = self.steps(&frame);
            layouts::restore_columns(&mut frame, file.strip_prefix(path).unwrap_or(file), steps);
            Ok(frame)
        })
    }

    pub fn file(&self, path: &Path) -> Result<Frame> {
        let mut head = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(4096).read_to_end(&mut head))
            .map_err(|cause| Error::file(path, cause))?;
        let name = path.display();
        // HDF5 may put its signature after a user block.
        let is_hdf5 = [0, 512, 1024, 2048].iter().any(|&at| {
            head.get(at..)
                .is_some_and(|rest| rest.starts_with(b"\x89HDF"))
        });
        let extension = extension(path);
        guarded(path, || match &head[..] {
            [] => refuse!(Input, "{name} is empty"),
            _ if head.starts_with(b"version https://git-lfs") => {
                refuse!(
                    Input,
                    "{name} is a Git LFS pointer, not the data; fetch the file with `git lfs pull`"
                )
            }
            _ if is_hdf5 => layouts::arrays(hdf5::read(path)?),
            [b'P', b'K', 3 | 5, 4 | 6, ..] => layouts::arrays(npz::read(path, &self.spool)?),
            _ if head.starts_with(b"PAR1") => arrow::read_parquet(path, self).map(layouts::table),
            _ if head.starts_with(b"ARROW1") || head.starts_with(&[0xff; 4]) => {
                arrow::read_ipc(path, self).map(layouts::table)
            }
            [0x1f, 0x8b, ..] => refuse!(Input, "{name} is compressed with gzip; unpack it first"),
            _ if head.starts_with(b"\x93NUMPY") => {
                refuse!(
                    Input,
                    "{name} holds a single array; save observations and actions together with numpy.savez"
                )
            }
            _ if EXTENSIONS.contains(&extension.as_str())
                && !["csv", "tsv", "tab"].contains(&extension.as_str()) =>
            {
                refuse!(
                    Input,
                    "{name} does not begin as a .{extension} file does; it may be truncated or a broken download"
                )
            }
            _ => text::read(path, self).map(layouts::table),
        })
    }
}

fn extension(path: &Path) -> String {
    path.extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}

pub fn logs_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = files_under(folder)?;
    files.retain(|file| EXTENSIONS.contains(&extension(file).as_str()));
    Ok(files)
}

/// A file itself, or every visible file below a folder, with numbers in names in numeric order.
pub fn files_under(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let listing =
        std::fs::read_dir(path).and_then(|entries| entries.collect::<Result<Vec<_>, _>>());
    let mut children = listing.map_err(|cause| Error::file(path, cause))?;
    children.retain(|child| !child.file_name().to_string_lossy().starts_with('.'));
    children.sort_by_cached_key(|child| natural_key(&child.file_name().to_string_lossy()));
    Ok(children
        .iter()
        .map(|child| files_under(&child.path()))
        .collect::<Result<Vec<_>>>()?
        .concat())
}

/// Sorts `episode_2` before `episode_10`.
pub fn natural_key(name: &str) -> Vec<(usize, Vec<u8>)> {
    let pieces = name
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    pieces
        .map(|piece| {
            (
                if piece[0].is_ascii_digit() {
                    piece.len()
                } else {
                    0
                },
                piece.to_vec(),
            )
        })
        .collect()
}

pub fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Input(format!(
        "cannot read {}, which may be damaged or truncated: {cause}",
        path.display()
    ))
}

/// The decoders that we depend on panic on some damaged files. That becomes an ordinary error.
pub fn guarded<T>(path: &Path, decode: impl FnOnce() -> Result<T>) -> Result<T> {
    thread_local!(static DECODING: Cell<bool> = const { Cell::new(false) });
    static QUIET_HOOK: Once = Once::new();
    QUIET_HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |report| {
            if !DECODING.get() {
                usual(report);
            }
        }));
    });
    let outer = DECODING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(decode));
    DECODING.set(outer);
    outcome.unwrap_or_else(|_| Err(damaged(path, "its contents contradict each other")))
}

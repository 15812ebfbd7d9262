//! A file that can be read at any offset, and as often as needed.
//!
//! A pipe or a compressed file is first copied to a temporary one.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::{Duration, SystemTime};

use file_id::FileId;

use super::guard::damaged;
use super::spool::temporary_failure;
use super::walk::identity;
use crate::base::error::refuse;
use crate::base::temporary::TemporaryFile;
use crate::{Error, Monitor, Result};

/// The name that stands for standard input.
pub const STANDARD_INPUT: &str = "-";
/// The names of compressed files end in these.
pub const COMPRESSED_EXTENSIONS: [&str; 6] = ["gz", "zst", "zstd", "bz2", "xz", "zip"];
/// This is enough for any signature but that of HDF5 behind a user block.
const HEAD_BYTES: u64 = 512;
/// This much is copied between two checks for cancellation.
const BYTES_AT_ONCE: u64 = 1 << 20;
/// While a pipe is silent, cancellation is checked this often.
const POLL: Duration = Duration::from_millis(50);

pub struct Source {
    /// The path as the user gave it.
    pub name: PathBuf,
    pub head: Vec<u8>,
    pub bytes: u64,
    /// It is taken before the first byte is read.
    pub stamp: Stamp,
    copy: Option<TemporaryFile>,
}

impl Source {
    pub fn new(path: &Path, monitor: &Monitor) -> Result<Self> {
        let source = match path.is_file() && path != STANDARD_INPUT {
            true => Self::at(path, None)?,
            false => Self::of_pipe(path, monitor)?,
        };
        let stamp = source.stamp.clone();
        let unpacked = source.unpacked(monitor);
        stamp.check().and(unpacked)
    }

    /// A pipe may block for ever, so another thread reads it, and this one can be interrupted.
    fn of_pipe(path: &Path, monitor: &Monitor) -> Result<Self> {
        let (sender, receiver) = sync_channel(1);
        let name = path.to_owned();
        std::thread::spawn(move || {
            let pass_on = |mut pipe: Box<dyn Read>| loop {
                let mut piece = Vec::new();
                let read = pipe.by_ref().take(BYTES_AT_ONCE).read_to_end(&mut piece)?;
                if read == 0 || sender.send(Ok(piece)).is_err() {
                    return Ok(());
                }
            };
            let outcome = match name == Path::new(STANDARD_INPUT) {
                true => pass_on(Box::new(io::stdin())),
                false => File::open(name).and_then(|pipe| pass_on(Box::new(pipe))),
            };
            outcome.err().map(|cause| sender.send(Err(cause)))
        });
        let next_piece = || match receiver.recv_timeout(POLL) {
            Ok(piece) => piece.map(Some).map_err(|cause| Error::file(path, cause)),
            Err(RecvTimeoutError::Timeout) => Ok(Some(Vec::new())),
            Err(RecvTimeoutError::Disconnected) => Ok(None),
        };
        Self::of_pieces(path, next_piece, monitor)
    }

    fn at(name: &Path, copy: Option<TemporaryFile>) -> Result<Self> {
        let unreadable = |cause| Error::file(name, cause);
        let location = copy.as_ref().map_or(name, TemporaryFile::path);
        let stamp = Stamp::of(location);
        let file = File::open(location).map_err(unreadable)?;
        let bytes = file.metadata().map_err(unreadable)?.len();
        let mut head = Vec::new();
        file.take(HEAD_BYTES)
            .read_to_end(&mut head)
            .map_err(unreadable)?;
        Ok(Self {
            name: name.to_owned(),
            head,
            bytes,
            stamp,
            copy,
        })
    }

    /// `content` stands for the file called `name`.
    pub fn copy_of(name: &Path, mut content: impl Read, monitor: &Monitor) -> Result<Self> {
        let next_piece = || {
            let mut piece = Vec::new();
            let read = content.by_ref().take(BYTES_AT_ONCE).read_to_end(&mut piece);
            Ok((read.map_err(|cause| damaged(name, cause))? > 0).then_some(piece))
        };
        Self::of_pieces(name, next_piece, monitor)
    }

    fn of_pieces(
        name: &Path,
        mut next_piece: impl FnMut() -> Result<Option<Vec<u8>>>,
        monitor: &Monitor,
    ) -> Result<Self> {
        let copy = TemporaryFile::private().map_err(temporary_failure)?;
        let opened = File::options().write(true).open(copy.path());
        let mut file = opened.map_err(temporary_failure)?;
        monitor.begin("unpacking", None);
        while let Some(piece) = next_piece()? {
            monitor.check()?;
            io::Write::write_all(&mut file, &piece).map_err(temporary_failure)?;
            monitor.advance(usize::from(!piece.is_empty()));
        }
        // Ctrl-C also ends the program that writes to the pipe, which leaves the copy incomplete.
        monitor.check()?;
        Self::at(name, Some(copy))
    }

    fn unpacked(self, monitor: &Monitor) -> Result<Self> {
        let file = BufReader::new(self.open()?);
        let content: Box<dyn Read> = match self.head[..] {
            [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
            [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => {
                Box::new(bzip2::bufread::MultiBzDecoder::new(file))
            }
            [0xfd, b'7', b'z', b'X', b'Z', ..] => Box::new(lzma_rust2::XzReader::new(file, true)),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => {
                let decoder = zstd::Decoder::with_buffer(file);
                Box::new(decoder.map_err(|cause| damaged(&self.name, cause))?)
            }
            _ => return Ok(self),
        };
        Self::copy_of(&self.name, content, monitor)
    }

    /// Returns the path of the temporary copy if there is one, and otherwise that of the file.
    pub fn location(&self) -> &Path {
        self.copy.as_ref().map_or(&self.name, TemporaryFile::path)
    }

    pub fn open(&self) -> Result<File> {
        File::open(self.location()).map_err(|cause| Error::file(&self.name, cause))
    }
}

/// A file's identity, size and time at one moment, which show whether it changes while it is read.
#[derive(Clone, PartialEq)]
pub struct Stamp {
    path: PathBuf,
    identity: Option<FileId>,
    size_and_time: Option<(u64, SystemTime)>,
}

fn size_and_time(path: &Path) -> Option<(u64, SystemTime)> {
    let metadata = path.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

impl Stamp {
    pub fn of(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            identity: identity(path),
            size_and_time: size_and_time(path),
        }
    }

    /// Fails if an open file has changed. It keeps its contents if its name is removed or given to
    /// another file, so that does not count.
    pub fn check(&self) -> Result<()> {
        match size_and_time(&self.path) != self.size_and_time
            && identity(&self.path) == self.identity
        {
            true => changed(&self.path),
            false => Ok(()),
        }
    }
}

pub fn changed(path: &Path) -> Result<()> {
    refuse!(
        Input,
        "{} changed while it was being read. Run again once it is written, or on a copy",
        path.display()
    )
}

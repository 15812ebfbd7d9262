//! A file that can be read at any offset, and as often as needed.
//!
//! A pipe or a compressed file is first copied to a temporary one.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::Duration;

use super::guard::damaged;
use super::spool::temporary_failure;
use super::stamp::Stamp;
use crate::base::temporary::TemporaryFile;
use crate::{Error, Monitor, Result};

/// The name that stands for standard input.
pub const STANDARD_INPUT: &str = "-";
/// What the names of compressed files end in.
pub const PACKINGS: [&str; 6] = ["gz", "zst", "zstd", "bz2", "xz", "zip"];
/// Enough for any signature but that of HDF5 behind a user block.
const HEAD_BYTES: u64 = 512;
/// Copied between two looks at the monitor.
const BYTES_AT_ONCE: u64 = 1 << 20;
/// Between two looks at the monitor, while a pipe is silent.
const POLL: Duration = Duration::from_millis(50);

pub struct Source {
    /// As the user knows it.
    pub name: PathBuf,
    pub head: Vec<u8>,
    pub bytes: u64,
    /// From before its first byte was read.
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

    /// Where its bytes lie.
    pub fn location(&self) -> &Path {
        self.copy.as_ref().map_or(&self.name, TemporaryFile::path)
    }

    pub fn open(&self) -> Result<File> {
        File::open(self.location()).map_err(|cause| Error::file(&self.name, cause))
    }
}

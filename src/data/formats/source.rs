//! A file that can be read at any offset, and as often as needed.
//!
//! A pipe or a compressed file is first copied to a temporary one.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};

use super::guard::damaged;
use super::spool::temporary_failure;
use crate::{Error, Monitor, Result};

/// The name that stands for standard input.
pub const STANDARD_INPUT: &str = "-";
/// What the names of compressed files end in.
pub const PACKINGS: [&str; 6] = ["gz", "zst", "zstd", "bz2", "xz", "zip"];
/// Enough for any signature but that of HDF5 behind a user block.
const HEAD_BYTES: u64 = 512;
/// Copied between two looks at the monitor.
const BYTES_AT_ONCE: u64 = 1 << 20;

pub struct Source {
    /// As the user knows it.
    pub name: PathBuf,
    pub head: Vec<u8>,
    pub bytes: u64,
    copy: Option<TempPath>,
}

impl Source {
    pub fn new(path: &Path, monitor: &Monitor) -> Result<Self> {
        let source = if path == STANDARD_INPUT {
            Self::copy_of(path, io::stdin().lock(), monitor)?
        } else if path.is_file() {
            Self::at(path, None)?
        } else {
            let pipe = File::open(path).map_err(|cause| Error::file(path, cause))?;
            Self::copy_of(path, pipe, monitor)?
        };
        source.unpacked(monitor)
    }

    fn at(name: &Path, copy: Option<TempPath>) -> Result<Self> {
        let unreadable = |cause| Error::file(name, cause);
        let file = File::open(copy.as_deref().unwrap_or(name)).map_err(unreadable)?;
        let bytes = file.metadata().map_err(unreadable)?.len();
        let mut head = Vec::new();
        file.take(HEAD_BYTES)
            .read_to_end(&mut head)
            .map_err(unreadable)?;
        Ok(Self {
            name: name.to_owned(),
            head,
            bytes,
            copy,
        })
    }

    /// `content` stands for the file called `name`.
    pub fn copy_of(name: &Path, mut content: impl Read, monitor: &Monitor) -> Result<Self> {
        let mut copy = NamedTempFile::new().map_err(temporary_failure)?;
        let mut piece = Vec::new();
        monitor.begin("unpacking", None);
        loop {
            monitor.check()?;
            piece.clear();
            let read = content.by_ref().take(BYTES_AT_ONCE).read_to_end(&mut piece);
            if read.map_err(|cause| damaged(name, cause))? == 0 {
                return Self::at(name, Some(copy.into_temp_path()));
            }
            io::Write::write_all(&mut copy, &piece).map_err(temporary_failure)?;
            monitor.advance(1);
        }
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
        self.copy.as_deref().unwrap_or(&self.name)
    }

    pub fn open(&self) -> Result<File> {
        File::open(self.location()).map_err(|cause| Error::file(&self.name, cause))
    }
}

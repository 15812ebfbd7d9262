//! Cuts a text file at the ends of lines, into blocks that can be parsed side by side.

use std::fs::File;
use std::io::Read;

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use memchr::{memchr_iter, memrchr};

use crate::data::formats::source::Source;
use crate::{Error, Result};

/// A block is small enough that its values stay in cache while it is parsed.
const BLOCK_BYTES: u64 = 1 << 19;
/// A wide table's blocks grow to this many lines, since each column costs something in each block.
pub const MIN_LINES: u64 = 256;
/// No block grows beyond this to reach that many lines, and no cell may be longer.
pub const MAX_BYTES: usize = 1 << 24;

/// Whole lines, as UTF-8.
#[derive(Default)]
pub struct Block {
    pub bytes: Vec<u8>,
    pub lines_before: u64,
    pub lines: u64,
}

impl Block {
    pub fn has_quotes(&self) -> bool {
        memchr::memchr(b'"', &self.bytes).is_some()
    }
}

pub struct Blocks<'a> {
    source: &'a Source,
    text: DecodeReaderBytes<File, Vec<u8>>,
    /// The beginning of the next block.
    rest: Block,
}

impl<'a> Blocks<'a> {
    pub fn of(source: &'a Source) -> Result<Self> {
        let text = DecodeReaderBytesBuilder::new()
            .strip_bom(true)
            .utf8_passthru(true)
            .build(source.open()?);
        Ok(Self {
            source,
            text,
            rest: Block::default(),
        })
    }

    /// Returns None at the end of the file.
    pub fn next(&mut self) -> Result<Option<Block>> {
        let mut block = std::mem::take(&mut self.rest);
        let bytes = &mut block.bytes;
        let end = loop {
            bytes.reserve(BLOCK_BYTES as usize);
            let read = self.text.by_ref().take(BLOCK_BYTES).read_to_end(bytes);
            let is_last = read.map_err(|cause| Error::file(&self.source.name, cause))? == 0;
            normalise_line_ends(bytes);
            block.lines = lines_in(bytes);
            let is_enough = block.lines >= MIN_LINES || bytes.len() >= MAX_BYTES;
            match memrchr(b'\n', bytes) {
                _ if is_last => break bytes.len(),
                Some(last_break) if is_enough => break last_break + 1,
                _ => {}
            }
        };
        self.rest.bytes = bytes.split_off(end);
        self.rest.lines_before = block.lines_before + block.lines;
        Ok((!bytes.is_empty()).then_some(block))
    }
}

/// Old Macs end lines with CR alone, and the parser counts only LF. A last CR may be half a CRLF.
fn normalise_line_ends(bytes: &mut [u8]) {
    let is_alone = |at: &usize| bytes.get(at + 1).is_some_and(|&next| next != b'\n');
    for at in memchr_iter(b'\r', bytes)
        .filter(is_alone)
        .collect::<Vec<_>>()
    {
        bytes[at] = b'\n';
    }
}

pub fn lines_in(bytes: &[u8]) -> u64 {
    memchr_iter(b'\n', bytes).count() as u64
}

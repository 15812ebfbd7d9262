//! Parses a block of text into records, and knows the line of each.

use std::io::Read;
use std::path::Path;

use super::blocks::{Block, lines_in};
use crate::{Error, Result};

/// This is appended to each block. It parses as a separate record unless a quote is still open.
const CLOSING: &[u8] = b"\n\0";

pub struct Record<'a> {
    /// The line on which the record begins.
    pub line: u64,
    pub cells: &'a [&'a str],
    /// The record's bytes in the file, without the line breaks around it.
    pub raw: &'a [u8],
    /// Whether a quoted cell runs past the block's end, so that no line break closes the record.
    pub is_open: bool,
}

impl Record<'_> {
    pub fn trimmed(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(|cell| cell.trim())
    }
}

/// Tracks the parser's offset and line number in a block.
struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
    line: u64,
}

impl<'a> Cursor<'a> {
    fn new(block: &'a Block) -> Self {
        Self {
            bytes: &block.bytes,
            at: 0,
            line: block.lines_before + 1,
        }
    }

    /// Moves to the next record, if there is one. The parser's position is before any blank lines.
    fn follow(&mut self, position: u64) -> bool {
        let position = self.bytes.len().min(position as usize);
        let is_break = |byte: &&u8| matches!(byte, b'\n' | b'\r');
        let start = position + self.bytes[position..].iter().take_while(is_break).count();
        self.line += lines_in(&self.bytes[self.at..start]);
        self.at = start;
        start < self.bytes.len()
    }

    fn not_text(&self, file: &Path) -> Error {
        Error::Input(message!(
            "line {} of {} is not UTF-8 text; save the table as CSV UTF-8",
            self.line,
            file.display()
        ))
    }
}

/// Visits the records that hold anything, for as long as `visit` gives true.
pub fn for_each_record(
    file: &Path,
    block: &Block,
    separator: u8,
    mut visit: impl FnMut(Record) -> Result<bool>,
) -> Result<()> {
    let bytes = &block.bytes[..];
    let mut parser = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(bytes.chain(CLOSING));
    let mut cursor = Cursor::new(block);
    let mut cells = csv::StringRecord::new();
    while cursor.follow(parser.position().byte()) {
        let read = parser.read_record(&mut cells);
        read.map_err(|_| cursor.not_text(file))?;
        let end = parser.position().byte() as usize;
        let is_open = end == bytes.len() + CLOSING.len();
        let raw = &bytes[cursor.at..end.min(bytes.len())];
        let record = Record {
            line: cursor.line,
            cells: &cells.iter().collect::<Vec<_>>(),
            raw: if is_open { raw } else { raw.trim_ascii_end() },
            is_open,
        };
        if !record.trimmed().all(str::is_empty) && !visit(record)? {
            break;
        }
    }
    Ok(())
}

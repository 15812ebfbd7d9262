//! Parses a block of text into records, and knows the line of each.

use std::io::Read;
use std::path::Path;

use csv::StringRecord;

use super::blocks::{Block, lines_in};
use crate::Result;
use crate::base::error::refuse;

/// Follows each block. It is a record of its own unless a quote is still open.
const CLOSING: &[u8] = b"\n\0";

pub struct Record<'a> {
    /// On which it begins.
    pub line: u64,
    pub cells: &'a StringRecord,
    /// As the file has it, without the line breaks around it.
    pub raw: &'a [u8],
    /// Whether it is a cell's quote that runs past the block's end, and no line break.
    pub is_open: bool,
}

impl Record<'_> {
    pub fn trimmed(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(str::trim)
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
    let mut csv = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(bytes.chain(CLOSING));
    let is_break = |byte: &&u8| matches!(byte, b'\n' | b'\r');
    let mut cells = StringRecord::new();
    loop {
        // The parser stands before any blank lines, and within a CRLF.
        let before = csv.position().clone();
        let rest = bytes.get(before.byte() as usize..).unwrap_or_default();
        let (blank, rest) = rest.split_at(rest.iter().take_while(is_break).count());
        if rest.is_empty() {
            return Ok(());
        }
        let line = block.lines_before + before.line() + lines_in(blank);
        if csv.read_record(&mut cells).is_err() {
            refuse!(
                Input,
                "line {line} of {} is not UTF-8 text; save the table as CSV UTF-8",
                file.display()
            );
        }
        let length = (csv.position().byte() - before.byte()) as usize - blank.len();
        let is_open = length == rest.len() + CLOSING.len();
        let raw = &rest[..length.min(rest.len())];
        let record = Record {
            line,
            cells: &cells,
            raw: if is_open { raw } else { raw.trim_ascii_end() },
            is_open,
        };
        if record.trimmed().any(|cell| !cell.is_empty()) && !visit(record)? {
            return Ok(());
        }
    }
}

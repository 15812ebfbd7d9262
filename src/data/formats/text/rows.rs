//! Decodes the rows in one block of a text table.

use std::path::Path;

use super::blocks::{Block, MAX_BYTES};
use super::cell::{self, Cell};
use super::dialect::Dialect;
use super::infer::ColumnProfile;
use super::records::{Record, for_each_record};
use crate::base::error::refuse;
use crate::data::formats::levels::Dictionary;
use crate::{Error, Result};

/// Fewer lines of prose than this may have as many separators as a row by chance.
const MIN_SWALLOWED_LINES: usize = 3;

/// One column of a block.
pub struct ColumnChunk {
    pub profile: ColumnProfile,
    /// These are numbers, or codes in `levels` if the column is text.
    pub values: Vec<f64>,
    pub levels: Option<Dictionary>,
}

impl ColumnChunk {
    #[inline]
    fn push(&mut self, line: u64, text: &str) {
        if self.levels.is_none()
            && let Some(value) = self.profile.see_usual(text)
        {
            return self.values.push(value);
        }
        let text = text.trim();
        let cell = cell::parse(text);
        self.profile.see(line, text, &cell);
        self.values.push(match (cell, &mut self.levels) {
            (Cell::Gap, _) | (Cell::Word, None) => f64::NAN,
            (Cell::Number { value, .. }, None) => value,
            (_, Some(levels)) => levels.code(Some(text)),
        });
    }
}

pub struct Rows {
    pub chunks: Vec<ColumnChunk>,
    /// The line of each row.
    pub lines: Vec<u64>,
    pub repeated_headers: usize,
    /// The last record, if it runs on into the next block.
    pub unfinished: Option<Block>,
}

impl Rows {
    /// The columns for which `as_text` is set are numbered by their text.
    pub fn of(file: &Path, block: &Block, dialect: &Dialect, as_text: &[bool]) -> Result<Self> {
        let most_rows = (block.lines as usize + 1).min(block.bytes.len() / as_text.len());
        let chunk = |&is_text: &bool| ColumnChunk {
            profile: ColumnProfile::default(),
            values: Vec::with_capacity(most_rows),
            levels: is_text.then(Dictionary::unlimited),
        };
        let mut rows = Self {
            chunks: as_text.iter().map(chunk).collect(),
            lines: Vec::with_capacity(most_rows),
            repeated_headers: 0,
            unfinished: None,
        };
        let has_quotes = block.has_quotes();
        for_each_record(file, block, dialect.separator, |record| {
            if has_quotes && swallows_rows(&record, dialect) {
                return Err(stray_quote(file, record.line));
            }
            if record.is_open {
                rows.unfinished = Some(Block {
                    bytes: record.raw.to_vec(),
                    lines_before: record.line - 1,
                    lines: 1,
                });
            } else if record.line > dialect.header_line {
                rows.push(file, &record, dialect)?;
            }
            Ok(true)
        })?;
        Ok(rows)
    }

    /// Cells left off the end of a row are empty.
    fn push(&mut self, file: &Path, record: &Record, dialect: &Dialect) -> Result<()> {
        if dialect.is_header(record) {
            self.repeated_headers += 1;
            return Ok(());
        }
        let Record { line, cells, .. } = *record;
        let width = self.chunks.len();
        if cells.len() > width && record.trimmed().skip(width).any(|cell| !cell.is_empty()) {
            refuse!(
                Input,
                "line {line} of {} has {} cells, but the header names {width}",
                file.display(),
                cells.len()
            );
        }
        let mut cells = cells.iter().copied();
        for chunk in &mut self.chunks {
            chunk.push(line, cells.next().unwrap_or_default());
        }
        self.lines.push(line);
        Ok(())
    }
}

/// Detects a stray quote. A quoted cell may rightly hold line breaks, but then it is properly
/// closed, and its lines do not look like rows.
fn swallows_rows(record: &Record, dialect: &Dialect) -> bool {
    if memchr::memchr(b'\n', record.raw).is_none() {
        return false;
    }
    let text = String::from_utf8_lossy(record.raw);
    let is_ill_closed = |cell: &str| {
        cell.contains('\n') && !text.contains(&format!("\"{}\"", cell.replace('"', "\"\"")))
    };
    let separator = char::from(dialect.separator);
    let is_as_wide = |line: &&str| line.split(separator).count() >= dialect.min_cells;
    let is_number = |text: &str| matches!(cell::parse(text.trim()), Cell::Number { .. });
    let lines: Vec<&str> = text.lines().collect();
    let wide: Vec<&str> = lines[1..].iter().copied().filter(is_as_wide).collect();
    let has_numbers = wide.iter().any(|line| line.split(separator).any(is_number));
    let are_most = wide.len() >= MIN_SWALLOWED_LINES && 2 * wide.len() > lines.len();
    let is_like_rows = is_as_wide(&lines[0]) && (has_numbers || are_most);
    is_like_rows
        || record.raw.len() > MAX_BYTES
        || !record.is_open && record.cells.iter().copied().any(is_ill_closed)
}

pub fn stray_quote(file: &Path, line: u64) -> Error {
    Error::Input(message!(
        "a quote opens a cell on line {line} of {}, and swallows the lines after it. Close it or \
         remove it",
        file.display()
    ))
}

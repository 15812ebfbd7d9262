//! Finds a text table's separator and header.

use std::collections::BTreeMap;
use std::path::Path;

use csv::StringRecord;

use super::blocks::{Block, MIN_LINES};
use super::cell::{self, Cell};
use super::records::{Record, for_each_record};
use crate::Result;
use crate::base::error::refuse;

/// A comma may also be a decimal mark, so the others win a tie.
const SEPARATORS: [u8; 4] = *b"\t;|,";

pub struct Dialect {
    pub separator: u8,
    pub header_line: u64,
    /// The number of lines above the header that are not blank.
    pub title_lines: usize,
    pub names: Vec<String>,
    /// The fewest cells in any of the first rows, since a row may omit its last cells.
    pub min_cells: usize,
    /// Whether the first rows show a word in each column.
    pub has_words: Vec<bool>,
    /// This is None for pandas' default names 0, 1, 2 and so on, which a row of data may well
    /// equal.
    header: Option<StringRecord>,
}

impl Dialect {
    pub fn of(path: &Path, first: &Block) -> Result<Self> {
        let file = path.display();
        let Some(sample) = Sample::best(path, first)? else {
            refuse!(
                Input,
                "{file} is not HDF5, npz, zarr, Parquet or Arrow, nor a table with commas, \
                 semicolons, tabs or bars between columns"
            );
        };
        let Some(title_lines) = sample.header() else {
            refuse!(Input, "{file} has no header that names every column");
        };
        let (header_line, header) = &sample.records[title_lines];
        if holds_data(header) {
            refuse!(
                Input,
                "line {header_line} of {file} holds numbers where the header should be; add a line \
                 that names each column"
            );
        }
        let names = column_names(header);
        let mut sorted: Vec<&String> = names.iter().collect();
        sorted.sort();
        if let Some(pair) = sorted.windows(2).find(|pair| pair[0] == pair[1]) {
            refuse!(
                Input,
                "more than one column of {file} is called {}; give each its own name",
                pair[0]
            );
        }
        let rows = sample.records[title_lines + 1..].iter().map(|(_, row)| row);
        let rows = rows.filter(|row| !repeats(header, row.iter()));
        let has_words = |column| rows.clone().filter_map(|row| row.get(column)).any(is_word);
        Ok(Self {
            separator: sample.separator,
            header_line: *header_line,
            title_lines,
            min_cells: rows
                .clone()
                .map(StringRecord::len)
                .fold(names.len(), usize::min)
                .max(2),
            has_words: (0..names.len()).map(has_words).collect(),
            header: header.iter().any(is_word).then(|| header.clone()),
            names,
        })
    }

    /// The header recurs in files that were concatenated.
    pub fn is_header(&self, record: &Record) -> bool {
        let header = self.header.as_ref();
        header.is_some_and(|header| repeats(header, record.trimmed()))
    }
}

fn repeats<'a>(header: &StringRecord, cells: impl Iterator<Item = &'a str>) -> bool {
    // Each of the joined files may have begun with a byte-order mark.
    let mut cells = cells.map(|cell| cell.trim_start_matches('\u{feff}'));
    let mut names = header.iter();
    names.all(|name| name == cells.next().unwrap_or_default())
}

/// The first records of a file, as one separator divides them.
struct Sample {
    separator: u8,
    /// Each record is paired with its line number.
    records: Vec<(u64, StringRecord)>,
    /// How many of them have the usual number of cells.
    agreeing: usize,
}

impl Sample {
    /// Tries each separator that gives several columns, and takes the one under which most records
    /// have the same width.
    fn best(path: &Path, first: &Block) -> Result<Option<Self>> {
        let mut best: Option<Self> = None;
        for separator in SEPARATORS {
            let mut records: Vec<(u64, StringRecord)> = Vec::new();
            for_each_record(path, first, separator, |record| {
                if !record.is_open {
                    records.push((record.line, record.trimmed().collect()));
                }
                Ok(records.len() < MIN_LINES as usize)
            })?;
            let (width, agreeing) = most_common(records.iter().map(|(_, record)| record.len()));
            if width > 1 && best.as_ref().is_none_or(|best| agreeing > best.agreeing) {
                best = Some(Self {
                    separator,
                    records,
                    agreeing,
                });
            }
        }
        Ok(best)
    }

    /// Finds the first record that is neither a comment nor a title. A title fills fewer cells than
    /// the rows do.
    fn header(&self) -> Option<usize> {
        let filled = |record: &StringRecord| record.iter().filter(|cell| !cell.is_empty()).count();
        let (usual, _) = most_common(self.records.iter().map(|(_, record)| filled(record)));
        let first = self.records.iter().position(|(_, record)| {
            // pandas leaves the first name empty.
            let names = filled(record) + usize::from(record[0].is_empty());
            names >= usual && !record[0].starts_with('#')
        })?;
        // numpy's `savetxt` writes the header as a comment.
        let cells = &self.records[first].1;
        let is_commented = |&above: &usize| {
            let above = &self.records[above].1;
            above[0].starts_with('#') && above.len() == cells.len() && holds_data(cells)
        };
        Some(first.checked_sub(1).filter(is_commented).unwrap_or(first))
    }
}

fn is_word(text: &str) -> bool {
    matches!(cell::parse(text), Cell::Word)
}

/// Whether a would-be header is a row of numbers. pandas' default names 0, 1, 2 and so on are not.
fn holds_data(header: &StringRecord) -> bool {
    let counts_columns = header
        .iter()
        .filter(|name| !name.is_empty())
        .enumerate()
        .all(|(index, name)| name == index.to_string());
    let cells = || header.iter().map(cell::parse);
    let has_words = header.iter().any(is_word);
    let fractions = cells()
        .filter(|cell| matches!(cell, Cell::Number { whole: false, .. }))
        .count();
    !counts_columns && (!has_words || 2 * fractions >= header.len())
}

/// Strips single quotes, and gives pandas' name to a column that has none.
fn column_names(header: &StringRecord) -> Vec<String> {
    let name = |(index, cell): (usize, &str)| {
        let cell = cell
            .strip_prefix("# ")
            .filter(|_| index == 0)
            .unwrap_or(cell);
        let unquoted = cell
            .strip_prefix('\'')
            .and_then(|rest| rest.strip_suffix('\''));
        match unquoted.unwrap_or(cell) {
            "" => format!("Unnamed: {index}"),
            name => name.to_owned(),
        }
    };
    header.iter().enumerate().map(name).collect()
}

/// Returns the mode, which is the largest value in a tie, and how often it occurs.
fn most_common(values: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_insert(0) += 1);
    counts
        .into_iter()
        .max_by_key(|&(_, count)| count)
        .unwrap_or_default()
}

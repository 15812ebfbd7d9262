//! Finds a text table's separator and header, and walks its rows.

use std::collections::BTreeMap;
use std::path::Path;

use csv::StringRecord;

use super::cell::{self, Cell};
use super::records::records;
use crate::Result;
use crate::base::error::refuse;

/// A comma may also be a decimal mark, so the others win a tie.
const SEPARATORS: [u8; 4] = *b"\t;|,";
/// Enough for the rows to outnumber any lines of title above them.
const SAMPLE_RECORDS: usize = 200;

pub struct Dialect {
    separator: u8,
    header_line: u64,
    pub names: Vec<String>,
}

impl Dialect {
    pub fn of(path: &Path) -> Result<Self> {
        let file = path.display();
        let Some(sample) = Sample::best(path)? else {
            refuse!(
                Input,
                "{file} is not HDF5, npz, Parquet or Arrow, nor a table with commas, semicolons or \
                 tabs between columns"
            );
        };
        let Some((header_line, header)) = sample.header() else {
            refuse!(Input, "{file} has no header that names every column");
        };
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
        Ok(Self {
            separator: sample.separator,
            header_line: *header_line,
            names,
        })
    }

    /// Visits each row below the header with its line. Cells left off the end of a row are empty.
    pub fn for_each_row(
        &self,
        path: &Path,
        mut visit: impl FnMut(u64, &[&str]) -> Result<()>,
    ) -> Result<()> {
        for record in records(path, self.separator)? {
            let (line, record) = record?;
            let mut cells: Vec<&str> = record.iter().collect();
            let repeats_header = cells
                .iter()
                .zip(&self.names)
                .all(|(cell, name)| cell == name || cell.is_empty());
            if line <= self.header_line || repeats_header {
                continue;
            }
            let surplus = cells.get(self.names.len()..).unwrap_or_default();
            if surplus.iter().any(|cell| !cell.is_empty()) {
                refuse!(
                    Input,
                    "line {line} of {} has {} cells, but the header names {}",
                    path.display(),
                    cells.len(),
                    self.names.len()
                );
            }
            cells.resize(self.names.len(), "");
            visit(line, &cells)?;
        }
        Ok(())
    }
}

/// The first records of a file, as one separator divides them.
struct Sample {
    separator: u8,
    /// Each with its line.
    records: Vec<(u64, StringRecord)>,
    /// How many of them have the usual number of cells.
    agreeing: usize,
}

impl Sample {
    /// By the separator that gives the most records one width, if any gives several columns.
    fn best(path: &Path) -> Result<Option<Self>> {
        let mut best: Option<Self> = None;
        for separator in SEPARATORS {
            let records: Vec<_> = records(path, separator)?
                .take(SAMPLE_RECORDS)
                .collect::<Result<_>>()?;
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

    /// The first record that is neither a comment nor a title, which fills fewer cells than rows
    /// do.
    fn header(&self) -> Option<&(u64, StringRecord)> {
        let filled = |record: &StringRecord| record.iter().filter(|cell| !cell.is_empty()).count();
        let (usual, _) = most_common(self.records.iter().map(|(_, record)| filled(record)));
        self.records.iter().find(|(_, record)| {
            // pandas leaves the first name empty.
            let names = filled(record) + usize::from(record[0].is_empty());
            names >= usual && !record[0].starts_with('#')
        })
    }
}

/// Whether a would-be header is a row of numbers. pandas' default names 0, 1, 2 and so on are not.
fn holds_data(header: &StringRecord) -> bool {
    let counts_columns = header
        .iter()
        .filter(|name| !name.is_empty())
        .enumerate()
        .all(|(index, name)| name == index.to_string());
    let cells = || header.iter().map(cell::parse);
    let has_words = cells().any(|cell| matches!(cell, Cell::Word));
    let fractions = cells()
        .filter(|cell| matches!(cell, Cell::Number { whole: false, .. }))
        .count();
    !counts_columns && (!has_words || 2 * fractions >= header.len())
}

/// Without single quotes, and with pandas' name for a column that has none.
fn column_names(header: &StringRecord) -> Vec<String> {
    let name = |(index, cell): (usize, &str)| {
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

/// The most frequent value, the largest in a tie, and how often it occurs.
fn most_common(values: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_insert(0) += 1);
    counts
        .into_iter()
        .max_by_key(|&(_, count)| count)
        .unwrap_or_default()
}

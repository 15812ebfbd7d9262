//! Finds a text table's separator and header, and walks its rows.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use csv::StringRecord;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::cell::{self, Cell};
use crate::base::error::refuse;
use crate::{Error, Result};

/// A comma may also be a decimal mark, so the others win a tie.
const SEPARATORS: [u8; 4] = *b"\t;|,";
const SAMPLE_RECORDS: usize = 200;

pub struct Dialect {
    separator: u8,
    header_line: u64,
    pub names: Vec<String>,
}

impl Dialect {
    pub fn of(path: &Path) -> Result<Self> {
        let mut best: Option<(usize, u8, Vec<_>)> = None;
        for separator in SEPARATORS {
            let sample: Vec<_> = records(path, separator)?
                .take(SAMPLE_RECORDS)
                .collect::<Result<_>>()?;
            let (width, agreeing) = most_common(sample.iter().map(|(_, record)| record.len()));
            if width > 1 && best.as_ref().is_none_or(|(most, ..)| agreeing > *most) {
                best = Some((agreeing, separator, sample));
            }
        }
        let Some((_, separator, sample)) = best else {
            refuse!(
                Input,
                "{} is not HDF5, npz, Parquet or Arrow, nor a table with commas, semicolons or tabs between columns",
                path.display()
            );
        };
        // A title fills fewer cells than the rows do. pandas leaves the first name empty.
        let filled = |record: &StringRecord| record.iter().filter(|cell| !cell.is_empty()).count();
        let (usual, _) = most_common(sample.iter().map(|(_, record)| filled(record)));
        let is_header = |record: &StringRecord| {
            filled(record) + usize::from(record[0].is_empty()) >= usual
                && !record[0].starts_with('#')
        };
        let Some((header_line, header)) = sample.iter().find(|(_, record)| is_header(record))
        else {
            refuse!(
                Input,
                "{} has no header that names every column",
                path.display()
            );
        };
        let is_measurement =
            |name: &str| matches!(cell::parse(name), Cell::Number { whole: false, .. });
        let counts_columns = header
            .iter()
            .filter(|name| !name.is_empty())
            .zip(0..)
            .all(|(name, i)| name == i.to_string());
        let all_numbers = header
            .iter()
            .all(|name| !matches!(cell::parse(name), Cell::Word));
        if !counts_columns
            && (all_numbers
                || 2 * header.iter().filter(|name| is_measurement(name)).count() >= header.len())
        {
            refuse!(
                Input,
                "line {header_line} of {} holds numbers where the header should be; add a line that names each column",
                path.display()
            );
        }
        let name = |(index, name): (usize, &str)| match name
            .strip_prefix('\'')
            .and_then(|name| name.strip_suffix('\''))
            .unwrap_or(name)
        {
            "" => format!("Unnamed: {index}"),
            name => name.to_owned(),
        };
        let names: Vec<String> = header.iter().enumerate().map(name).collect();
        let mut sorted: Vec<&String> = names.iter().collect();
        sorted.sort();
        if let Some(pair) = sorted.windows(2).find(|pair| pair[0] == pair[1]) {
            refuse!(
                Input,
                "more than one column of {} is called {}; give each its own name",
                path.display(),
                pair[0]
            );
        }
        Ok(Self {
            separator,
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
            if cells
                .iter()
                .skip(self.names.len())
                .any(|cell| !cell.is_empty())
            {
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

/// The most frequent value, the largest in a tie, and how often it occurs.
fn most_common(values: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_insert(0) += 1);
    counts
        .into_iter()
        .max_by_key(|&(_, count)| count)
        .unwrap_or_default()
}

/// Trimmed records that hold anything, each with the line on which it ends.
fn records(
    path: &Path,
    separator: u8,
) -> Result<impl Iterator<Item = Result<(u64, StringRecord)>>> {
    let file = File::open(path).map_err(|cause| Error::file(path, cause))?;
    let text = DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .utf8_passthru(true)
        .build(file);
    let lines = Lines {
        text: BufReader::new(text),
        line: 0,
        within_line: false,
    };
    let mut csv = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(lines);
    Ok(std::iter::from_fn(move || {
        let mut record = StringRecord::new();
        loop {
            let outcome = csv.read_record(&mut record);
            let line = csv.get_ref().line;
            return match outcome {
                Ok(false) => None,
                Ok(true) if record.iter().all(str::is_empty) => continue,
                Ok(true) => Some(Ok((line, record))),
                Err(cause) if cause.is_io_error() => Some(Err(Error::file(path, cause))),
                Err(_) => Some(Err(Error::Input(format!(
                    "line {line} of {} is not UTF-8 text; save the table as CSV UTF-8",
                    path.display()
                )))),
            };
        }
    }))
}

/// Hands the parser one line at a time. Its own positions pass over blank lines and lag behind CRLF.
struct Lines<R> {
    text: BufReader<R>,
    line: u64,
    within_line: bool,
}

impl<R: Read> Read for Lines<R> {
    fn read(&mut self, out: &mut [u8]) -> std::io::Result<usize> {
        let available = self.text.fill_buf()?;
        let length = available
            .iter()
            .position(|&byte| byte == b'\n' || byte == b'\r')
            .map_or(available.len(), |end| {
                end + if available[end..].starts_with(b"\r\n") {
                    2
                } else {
                    1
                }
            });
        let length = length.min(out.len());
        out[..length].copy_from_slice(&available[..length]);
        self.text.consume(length);
        if length > 0 {
            self.line += u64::from(!self.within_line);
            // A CR that ends the buffer may be half of a CRLF.
            self.within_line = match out[length - 1] {
                b'\n' => false,
                b'\r' => self.text.fill_buf()?.starts_with(b"\n"),
                _ => true,
            };
        }
        Ok(length)
    }
}

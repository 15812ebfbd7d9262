//! Parses a text table into records, and knows the line of each.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use csv::StringRecord;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{Error, Result};

/// Trimmed records that hold anything, each with the line on which it ends.
pub fn records(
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

/// Hands the parser one line at a time. Its own positions pass over blank lines and lag behind
/// CRLF.
struct Lines<R> {
    text: BufReader<R>,
    line: u64,
    within_line: bool,
}

/// The length of the first line with its ending: LF, CR or CRLF.
fn line_length(text: &[u8]) -> usize {
    match text.iter().position(|&byte| byte == b'\n' || byte == b'\r') {
        Some(end) if text[end..].starts_with(b"\r\n") => end + 2,
        Some(end) => end + 1,
        None => text.len(),
    }
}

impl<R: Read> Read for Lines<R> {
    fn read(&mut self, out: &mut [u8]) -> std::io::Result<usize> {
        let available = self.text.fill_buf()?;
        let length = line_length(available).min(out.len());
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

//! CSV and TSV, as spreadsheets and pandas save them.
//!
//! The file is read twice: once to learn what each column holds, and once to decode it.

mod cell;
mod column;
mod dialect;

use std::path::Path;

use super::frame::{Entry, Frame, Origin};
use super::open::Reader;
use crate::Result;
use column::Survey;
use dialect::Dialect;

pub fn read(path: &Path, reader: &Reader) -> Result<Frame> {
    let dialect = Dialect::of(path)?;
    let mut surveys: Vec<Survey> = dialect.names.iter().map(|_| Survey::default()).collect();
    let (mut origins, mut rows): (Vec<Origin>, usize) = (Vec::new(), 0);
    dialect.for_each_row(path, |line, cells| {
        if origins.last().is_none_or(|last| {
            last.line
                .map(|first| first + (rows - last.first_row) as u64)
                != Some(line)
        }) {
            origins.push(Origin {
                first_row: rows,
                place: String::new(),
                line: Some(line),
            });
        }
        rows += 1;
        surveys
            .iter_mut()
            .zip(cells)
            .for_each(|(survey, cell)| survey.see(line, cell));
        Ok(())
    })?;

    let decimal_commas = surveys.iter().any(Survey::proves_decimal_commas);
    let mut decoders: Vec<_> = surveys
        .into_iter()
        .zip(&dialect.names)
        .map(|(survey, name)| survey.decoder(name, rows, decimal_commas, reader))
        .collect();
    dialect.for_each_row(path, |_, cells| {
        decoders
            .iter_mut()
            .zip(cells)
            .try_for_each(|(decoder, cell)| {
                decoder
                    .as_mut()
                    .map_or(Ok(()), |decoder| decoder.push(cell))
            })
    })?;
    let entries = decoders
        .into_iter()
        .zip(&dialect.names)
        .map(|(decoder, name)| {
            Ok(Entry::new(
                name,
                decoder.map_or_else(Ok, column::Decoder::finish)?,
                false,
            ))
        });
    Ok(Frame {
        origins,
        ..Frame::new("text table", entries.collect::<Result<_>>()?)
    })
}

//! Reads a text table twice: once to learn what each column holds, and once to decode it.

use std::path::Path;

use super::column::{Decoder, Survey};
use super::dialect::Dialect;
use crate::data::formats::contents::{Contents, Format, Origin};
use crate::data::formats::context::Context;
use crate::data::formats::entry::{Content, Entry};
use crate::data::formats::pace::Pace;
use crate::{Monitor, Result};

/// What the first pass learns.
struct Table {
    columns: Vec<Survey>,
    origins: Vec<Origin>,
    rows: usize,
}

pub fn read(path: &Path, context: &Context) -> Result<Contents> {
    let dialect = Dialect::of(path)?;
    let table = survey(path, &dialect, context.monitor)?;
    let decimal_commas = table.columns.iter().any(Survey::proves_decimal_commas);
    let mut decoders: Vec<Result<Decoder, Content>> = Vec::new();
    for (survey, name) in table.columns.into_iter().zip(&dialect.names) {
        decoders.push(survey.decoder(name, table.rows, decimal_commas, context));
    }

    let mut pace = Pace::begin(context.monitor, "decoding rows", Some(table.rows));
    dialect.for_each_row(path, |_, cells| {
        for (decoder, cell) in decoders.iter_mut().zip(cells) {
            if let Ok(decoder) = decoder {
                decoder.push(cell)?;
            }
        }
        pace.advance(1)
    })?;

    let mut entries = Vec::new();
    for (decoder, name) in decoders.into_iter().zip(&dialect.names) {
        let content = match decoder {
            Ok(decoder) => decoder.finish()?,
            Err(unusable) => unusable,
        };
        entries.push(Entry::new(name, content, false));
    }
    Ok(Contents {
        origins: table.origins,
        ..Contents::new(Format::Text, entries)
    })
}

fn survey(path: &Path, dialect: &Dialect, monitor: &Monitor) -> Result<Table> {
    let mut table = Table {
        columns: dialect.names.iter().map(|_| Survey::default()).collect(),
        origins: Vec::new(),
        rows: 0,
    };
    let mut expected_line = None;
    let mut pace = Pace::begin(monitor, "scanning rows", None);
    dialect.for_each_row(path, |line, cells| {
        // Rows on consecutive lines share one origin.
        if expected_line != Some(line) {
            table.origins.push(Origin {
                first_row: table.rows,
                place: String::new(),
                line: Some(line),
            });
        }
        expected_line = Some(line + 1);
        table.rows += 1;
        for (survey, cell) in table.columns.iter_mut().zip(cells) {
            survey.see(line, cell);
        }
        pace.advance(1)
    })?;
    Ok(table)
}

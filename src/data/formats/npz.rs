//! numpy's zip of arrays.

use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use npyz::{DType, Deserialize, NpyFile, Order, TypeChar};

use super::array::{Array, ArrayShape, Kind, Shared};
use super::contents::{Contents, Format};
use super::context::Context;
use super::entry::{Content, Entry, check_declared_size, table_width};
use super::guard::damaged;
use super::memory::stored_text_content;
use super::pace::Pace;
use crate::base::error::refuse;
use crate::{Error, Result};

/// Longer strings are not labels, and a damaged header may declare any length.
const MAX_TEXT_LENGTH: u64 = 4096;
const STAGE: &str = "decoding an array";

/// Why an array was not decoded.
enum Failure {
    /// This array is skipped or faulty. The others may do.
    Unusable(Content),
    /// The whole read ends, as it does when it is cancelled.
    Fatal(Error),
}

impl From<io::Error> for Failure {
    fn from(cause: io::Error) -> Self {
        let why = format!("it is damaged or truncated: {cause}");
        Self::Unusable(Content::Faulty(why))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

pub fn read(path: &Path, context: &Context) -> Result<Contents> {
    let file = std::fs::File::open(path).map_err(|cause| Error::file(path, cause))?;
    let metadata = file.metadata().map_err(|cause| Error::file(path, cause))?;
    let mut archive =
        zip::ZipArchive::new(BufReader::new(file)).map_err(|cause| damaged(path, cause))?;
    let mut entries = Vec::new();
    for index in 0..archive.len() {
        context.monitor.check()?;
        let member = archive
            .by_index(index)
            .map_err(|cause| damaged(path, cause))?;
        let full_name = member
            .name()
            .map_err(|cause| damaged(path, cause))?
            .into_owned();
        let Some(name) = full_name.strip_suffix(".npy") else {
            continue;
        };
        entries.push(entry(name, member, metadata.len(), context)?);
    }
    if entries.is_empty() {
        refuse!(
            Input,
            "{} is a zip file without numpy arrays. If it is a spreadsheet, save it as CSV",
            path.display()
        );
    }
    Ok(Contents::new(Format::Npz, entries))
}

fn entry(name: &str, member: impl Read, file_bytes: u64, context: &Context) -> Result<Entry> {
    let mut dimensions = Vec::new();
    let decoded = NpyFile::new(BufReader::new(member))
        .map_err(Failure::from)
        .and_then(|array| {
            dimensions = array.shape().to_vec();
            content(array, file_bytes, context)
        });
    match decoded {
        Ok(content) | Err(Failure::Unusable(content)) => {
            Ok(Entry::shaped(name, content, &dimensions))
        }
        Err(Failure::Fatal(error)) => Err(error),
    }
}

fn content(
    array: NpyFile<impl Read>,
    file_bytes: u64,
    context: &Context,
) -> Result<Content, Failure> {
    let DType::Plain(element) = array.dtype() else {
        return Ok(Content::Skipped("not numbers".into()));
    };
    if array.uses_pickled_array() {
        return Ok(Content::Skipped(
            "pickled objects, which are never loaded".into(),
        ));
    }
    let width = table_width(array.shape()).map_err(Failure::Unusable)?;
    check_declared_size(array.shape(), file_bytes).map_err(Failure::Unusable)?;
    let kind = if element.type_char() == TypeChar::Float {
        Kind::Real
    } else {
        Kind::Integer
    };
    let shape = ArrayShape::new(array.shape()[0] as usize, width, kind);
    match (element.type_char(), element.size_field()) {
        (TypeChar::Float, 2) => numbers(array, shape, context, half::f16::to_f64),
        (TypeChar::Float, 4) => numbers::<f32>(array, shape, context, f64::from),
        (TypeChar::Float, 8) => numbers::<f64>(array, shape, context, f64::from),
        (TypeChar::Int, 1) => numbers::<i8>(array, shape, context, f64::from),
        (TypeChar::Int, 2) => numbers::<i16>(array, shape, context, f64::from),
        (TypeChar::Int, 4) => numbers::<i32>(array, shape, context, f64::from),
        (TypeChar::Int, 8) => numbers(array, shape, context, |value: i64| value as f64),
        (TypeChar::Uint, 1) => numbers::<u8>(array, shape, context, f64::from),
        (TypeChar::Uint, 2) => numbers::<u16>(array, shape, context, f64::from),
        (TypeChar::Uint, 4) => numbers::<u32>(array, shape, context, f64::from),
        (TypeChar::Uint, 8) => numbers(array, shape, context, |value: u64| value as f64),
        (TypeChar::Bool, _) => numbers::<bool>(array, shape, context, f64::from),
        (TypeChar::UnicodeStr | TypeChar::ByteStr, ..=MAX_TEXT_LENGTH) if width == 1 => {
            texts(array, shape.rows, context)
        }
        _ => Ok(Content::Skipped("not numbers".into())),
    }
}

fn texts(array: NpyFile<impl Read>, rows: usize, context: &Context) -> Result<Content, Failure> {
    let mut pace = Pace::begin(context.monitor, STAGE, Some(rows));
    let mut texts = Vec::new();
    for text in array.data::<String>().map_err(io::Error::other)? {
        texts.push(text?);
        pace.advance(1)?;
    }
    Ok(stored_text_content(&texts))
}

fn numbers<T: Deserialize>(
    array: NpyFile<impl Read>,
    shape: ArrayShape,
    context: &Context,
    widen: fn(T) -> f64,
) -> Result<Content, Failure> {
    // Fortran order, as `DataFrame.to_numpy` gives, stores one column after another.
    let by_column = array.order() == Order::Fortran && shape.width > 1;
    let axes: Vec<usize> = array.shape()[1..]
        .iter()
        .map(|&size| size as usize)
        .collect();
    let stored_width = if by_column { 1 } else { shape.width };
    let mut stored = context.spool.array(stored_width);
    let mut pace = Pace::begin(context.monitor, STAGE, Some(shape.rows * shape.width));
    let mut row = Vec::new();
    for value in array.data::<T>().map_err(io::Error::other)? {
        row.push(widen(value?));
        if row.len() == stored_width {
            stored.push(&row)?;
            row.clear();
            pace.advance(stored_width)?;
        }
    }
    let stored = stored.finish(shape.kind.clone())?;
    if !by_column {
        return Ok(Content::Array(stored));
    }
    Ok(Content::Array(Arc::new(ByColumn {
        stored,
        shape,
        axes,
    })))
}

/// An array in Fortran order.
struct ByColumn {
    /// Every value, in one column.
    stored: Shared,
    shape: ArrayShape,
    /// The dimensions of one row.
    axes: Vec<usize>,
}

impl ByColumn {
    /// How many columns are stored before this one: its index, with the axes reversed.
    fn stored_position(&self, column: usize) -> usize {
        let mut position = 0;
        let mut rest = column;
        for size in self.axes.iter().rev() {
            position = position * size + rest % size;
            rest /= size;
        }
        position
    }
}

impl Array for ByColumn {
    fn shape(&self) -> &ArrayShape {
        &self.shape
    }

    fn read(&self, rows: Range<usize>, out: &mut Vec<f64>) -> Result<()> {
        let mut columns = Vec::new();
        for column in 0..self.shape.width {
            let start = self.stored_position(column) * self.shape.rows;
            self.stored
                .read(start + rows.start..start + rows.end, &mut columns)?;
        }
        for row in 0..rows.len() {
            out.extend(columns[row..].iter().step_by(rows.len()));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use npyz::WriterBuilder;

    use super::*;
    use crate::Monitor;
    use crate::data::formats::context::Role;
    use crate::data::formats::spool::{Allowance, Spool};

    #[test]
    fn a_cancelled_array_is_not_taken_for_a_damaged_one() {
        let mut member = Vec::new();
        let options = npyz::WriteOptions::<f64>::new().default_dtype().shape(&[3]);
        let mut writer = options.writer(&mut member).begin_nd().unwrap();
        writer.extend([1.0, 2.0, 3.0]).unwrap();
        writer.finish().unwrap();

        let context = Context {
            spool: &Spool::new(&Allowance::share_of(1 << 20)),
            monitor: &Monitor::default(),
            role_of: &|_| Role::Unknown,
        };
        let decode = || entry("x", &member[..], member.len() as u64, &context);
        assert_eq!(decode().unwrap().rows(), Some(3));
        context.monitor.cancel();
        assert!(matches!(decode(), Err(Error::Interrupted)));
    }
}

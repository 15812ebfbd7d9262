//! Reads numpy's npz, a zip file of arrays.

use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::account::LeftOut;
use super::array::{Array, ArrayShape, SCAN_VALUES, Shared};
use super::contents::{Contents, Format};
use super::context::Context;
use super::element::{Class, Element};
use super::entry::{Content, Entry, NOT_NUMBERS, PICKLED, check_declared_size};
use super::guard::damaged;
use super::images::{Copier, Image};
use super::packed::{Member, Unpacker};
use super::source::Source;
use crate::Result;
use crate::base::message::Message;
use crate::base::ranges::ranges;

/// Records are read about this many bytes at a time.
const BYTES_AT_ONCE: usize = SCAN_VALUES * size_of::<f32>();

pub fn read(source: &Source, context: &Context) -> Result<Contents> {
    let broken = |cause| damaged(&source.name, cause);
    let mut archive = zip::ZipArchive::new(BufReader::new(source.open()?)).map_err(broken)?;
    let mut contents = Contents::new(Format::Npz, Vec::new());
    for index in 0..archive.len() {
        context.monitor.check()?;
        let member = archive.by_index(index).map_err(broken)?;
        let full_name = member.name().map_err(broken)?.into_owned();
        match full_name.strip_suffix(".npy") {
            Some(name) => {
                let entries = entries(name, member, source.bytes, context)?;
                contents.entries.extend(entries);
            }
            None if member.is_dir() => {}
            None => contents
                .left_out
                .push(LeftOut::new(full_name, "not a numpy array")),
        }
    }
    Ok(contents)
}

fn damage(cause: io::Error) -> Message {
    message!("it is damaged or truncated: {cause}")
}

/// Returns one entry for a plain array, and one for each field of a structured one.
fn entries(
    name: &str,
    mut bytes: impl Read,
    file_bytes: u64,
    context: &Context,
) -> Result<Vec<Entry>> {
    let header = match NpyHeader::from_reader(&mut bytes) {
        Ok(header) => header,
        Err(cause) => {
            return Ok(vec![Entry::new(
                name,
                Content::Faulty(damage(cause)),
                false,
            )]);
        }
    };
    let dimensions = header.shape();
    let unusable = |content| Ok(vec![Entry::shaped(name, content, dimensions)]);
    let dtype = header.dtype();
    let Some(item_bytes) = dtype.num_bytes().filter(|_| !header.uses_pickled_array()) else {
        return unusable(Content::Skipped(PICKLED.into()));
    };
    if let Some(images) = context.images_for(name, dimensions)
        && header.order() == Order::C
        && check_declared_size(dimensions, file_bytes).is_ok()
    {
        let members = members(name, &dtype, 0, dimensions);
        if let [
            Member {
                element: Some(element),
                ..
            },
        ] = members[..]
        {
            let mut copier = Copier::new(context.spool);
            let axes = &dimensions[1..];
            for _ in 0..dimensions[0] {
                context.monitor.check()?;
                let mut image = vec![0; item_bytes * axes.iter().product::<u64>() as usize];
                if let Err(cause) = bytes.read_exact(&mut image) {
                    return unusable(Content::Faulty(damage(cause)));
                }
                copier.push(Image::packed(image, element, axes))?;
            }
            return Ok(vec![copier.finish(name, images)]);
        }
    }
    let width = match context.width(name, dimensions) {
        Ok(width) => width,
        Err(content) => return unusable(content),
    };
    if let Err(content) = check_declared_size(dimensions, file_bytes) {
        return unusable(content);
    }
    if matches!(dtype, DType::Record(_)) && width > 1 {
        return unusable(Content::Skipped(NOT_NUMBERS.into()));
    }

    // Fortran order, as `DataFrame.to_numpy` gives, stores one column after another.
    let is_by_column = header.order() == Order::Fortran && width > 1;
    let rows = dimensions[0] as usize;
    let (stored, record_bytes) = if is_by_column {
        (vec![(rows * width) as u64], item_bytes)
    } else {
        (dimensions.to_vec(), item_bytes * width)
    };
    let records = stored[0] as usize;
    let members = members(name, &dtype, 0, &stored);
    let entries = unpack(members, bytes, records, record_bytes, context)?;
    if !is_by_column {
        return Ok(entries);
    }
    let by_column = |entry: Entry| {
        let content = match entry.content {
            Content::Array(stored) => Content::Array(ByColumn::shared(stored, dimensions)),
            unusable => unusable,
        };
        Entry::shaped(name, content, dimensions)
    };
    Ok(entries.into_iter().map(by_column).collect())
}

/// Lists the arrays within a field of type `dtype`, which lies at `offset` in each record.
fn members(name: &str, dtype: &DType, mut offset: usize, dimensions: &[u64]) -> Vec<Member> {
    match dtype {
        DType::Record(fields) if dimensions[1..].iter().all(|&size| size == 1) => {
            let mut found = Vec::new();
            for field in fields {
                // Padding has no name.
                if !field.name.is_empty() {
                    let path = format!("{name}/{}", field.name);
                    found.extend(members(&path, &field.dtype, offset, &dimensions[..1]));
                }
                offset += field.dtype.num_bytes().unwrap_or(0);
            }
            found
        }
        DType::Array(length, item) => {
            members(name, item, offset, &[dimensions, &[*length]].concat())
        }
        _ => vec![Member {
            name: name.to_owned(),
            offset,
            element: element(dtype),
            dimensions: dimensions.to_vec(),
            is_category: false,
        }],
    }
}

fn element(dtype: &DType) -> Option<Element> {
    let DType::Plain(plain) = dtype else {
        return None;
    };
    let class = match plain.type_char() {
        TypeChar::Float => Class::Real,
        TypeChar::Int => Class::Signed,
        TypeChar::Uint | TypeChar::Bool => Class::Unsigned,
        TypeChar::ByteStr => Class::Text,
        TypeChar::UnicodeStr => Class::WideText,
        _ => return None,
    };
    Some(Element {
        class,
        bytes: dtype.num_bytes()?,
        is_big_endian: plain.endianness() == Endianness::Big,
    })
}

fn unpack(
    members: Vec<Member>,
    mut bytes: impl Read,
    records: usize,
    record_bytes: usize,
    context: &Context,
) -> Result<Vec<Entry>> {
    let unpacker = |member| Unpacker::new(member, context);
    let mut unpackers: Vec<Unpacker> = members.into_iter().map(unpacker).collect();
    let mut buffer = Vec::new();
    context
        .monitor
        .begin("decoding an array", Some(records as u64));
    for part in ranges(records, (BYTES_AT_ONCE / record_bytes.max(1)).max(1)) {
        context.monitor.check()?;
        if !unpackers.iter().any(Unpacker::is_usable) {
            break;
        }
        let is_last = part.end == records;
        let outcome = fill(&mut bytes, part.len() * record_bytes, is_last, &mut buffer);
        for unpacker in &mut unpackers {
            match &outcome {
                Ok(()) => unpacker.push(&buffer, record_bytes, context)?,
                Err(why) => unpacker.fail(why.clone()),
            }
        }
        context.monitor.advance(part.len());
    }
    unpackers.into_iter().map(Unpacker::finish).collect()
}

fn fill(
    bytes: &mut impl Read,
    wanted: usize,
    is_last: bool,
    buffer: &mut Vec<u8>,
) -> Result<(), Message> {
    buffer.clear();
    // A zip's checksum is tested only by a read past the member's end.
    let limit = wanted as u64 + u64::from(is_last);
    let found = bytes.take(limit).read_to_end(buffer).map_err(damage)?;
    if found != wanted {
        return Err("it is damaged or truncated: its size is not the one it declares".into());
    }
    Ok(())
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
    fn shared(stored: Shared, dimensions: &[u64]) -> Shared {
        let axes: Vec<usize> = dimensions[1..].iter().map(|&size| size as usize).collect();
        let kind = stored.shape().kind.clone();
        Arc::new(Self {
            shape: ArrayShape::new(dimensions[0] as usize, axes.iter().product(), kind),
            stored,
            axes,
        })
    }

    /// Counts the columns that are stored before this one, which is its index with the axes
    /// reversed.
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
    use crate::data::formats::spool::{Spool, SpoolBudget};
    use crate::{Error, Monitor};

    #[test]
    fn a_cancelled_array_is_not_taken_for_a_damaged_one() {
        let mut member = Vec::new();
        let options = npyz::WriteOptions::<f64>::new().default_dtype().shape(&[3]);
        let mut writer = options.writer(&mut member).begin_nd().unwrap();
        writer.extend([1.0, 2.0, 3.0]).unwrap();
        writer.finish().unwrap();

        let spool = Spool::new(&SpoolBudget::share_of(1 << 20));
        let monitor = Monitor::default();
        let context = Context::new(&spool, &monitor);
        let decode = || entries("x", &member[..], member.len() as u64, &context);
        assert_eq!(decode().unwrap()[0].rows(), Some(3));
        context.monitor.cancel();
        assert!(matches!(decode(), Err(Error::Interrupted)));
    }
}

//! Parquet and Arrow tables. Lists become vectors, and structs become groups.

use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_cast::cast;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, DataType, Field, Fields};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::array::Kind;
use super::frame::{Content, Entry, Frame, table_width};
use super::layouts::names;
use super::levels::Dictionary;
use super::open::{Reader, damaged};
use super::spool::Spooled;
use crate::base::error::refuse;
use crate::{Error, Result};

pub fn read_parquet(path: &Path, reader: &Reader) -> Result<Frame> {
    let file = File::open(path).map_err(|cause| Error::file(path, cause))?;
    let builder =
        ParquetRecordBatchReaderBuilder::try_new(file).map_err(|cause| damaged(path, cause))?;
    let fields = builder.schema().fields().clone();
    let wanted = (0..fields.len()).filter(|&index| is_worth_decoding(fields[index].data_type()));
    let mask = ProjectionMask::roots(builder.parquet_schema(), wanted);
    let batches = builder
        .with_projection(mask)
        .with_batch_size(2048)
        .build()
        .map_err(|cause| damaged(path, cause))?;
    decode("Parquet table", path, &fields, batches, reader)
}

pub fn read_ipc(path: &Path, reader: &Reader) -> Result<Frame> {
    let mut first = [0];
    let file = File::open(path).and_then(|mut file| {
        file.read_exact(&mut first)
            .and(file.rewind())
            .map(|()| BufReader::new(file))
    });
    let file = file.map_err(|cause| Error::file(path, cause))?;
    if first == *b"A" {
        let batches = FileReader::try_new(file, None).map_err(|cause| damaged(path, cause))?;
        decode(
            "Arrow table",
            path,
            batches.schema().fields(),
            batches,
            reader,
        )
    } else {
        let batches = StreamReader::try_new(file, None).map_err(|cause| damaged(path, cause))?;
        decode(
            "Arrow table",
            path,
            batches.schema().fields(),
            batches,
            reader,
        )
    }
}

/// Encoded images are most of a robot log's bytes.
fn is_worth_decoding(data_type: &DataType) -> bool {
    match data_type {
        DataType::Struct(fields) => {
            fields
                .iter()
                .any(|field| is_worth_decoding(field.data_type()))
                && fields.find("bytes").is_none()
        }
        other => holding(other).is_ok(),
    }
}

/// What a column holds, or why it is left out.
fn holding(data_type: &DataType) -> Result<Kind, &'static str> {
    match data_type {
        DataType::Dictionary(_, values) => holding(values),
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            holding(item.data_type()).and_then(|kind| {
                if matches!(kind, Kind::Text(_)) {
                    Err("lists of text")
                } else {
                    Ok(kind)
                }
            })
        }
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => Ok(Kind::Text([].into())),
        other if other.is_integer() || *other == DataType::Boolean => Ok(Kind::Integer),
        other if other.is_numeric() => Ok(Kind::Real),
        other if other.is_temporal() => Err("dates or times"),
        _ => Err("images or other data that is not numbers"),
    }
}

/// One column being decoded.
struct Leaf {
    /// Field names from the root down.
    path: Vec<String>,
    vector: bool,
    state: Result<Decoding, Content>,
}

struct Decoding {
    kind: Kind,
    dictionary: Dictionary,
    /// Known from the first row that is not null.
    stored: Option<(usize, Spooled)>,
    rows: usize,
}

fn leaves(field: &Field, parents: &[String], reader: &Reader, out: &mut Vec<Leaf>) {
    let path = [parents, std::slice::from_ref(field.name())].concat();
    if let (DataType::Struct(fields), true) =
        (field.data_type(), is_worth_decoding(field.data_type()))
    {
        return fields
            .iter()
            .for_each(|inner| leaves(inner, &path, reader, out));
    }
    // Minari flattens each array, and notes its shape beside it.
    let noted: Vec<u64> = field
        .metadata()
        .get("shape")
        .into_iter()
        .flat_map(|shape| shape.split(','))
        .filter_map(|size| size.trim().parse().ok())
        .collect();
    let state = table_width(&[&[1], &noted[..]].concat())
        .and(holding(field.data_type()).map_err(|why| Content::Skipped(why.into())));
    let dictionary = names::dictionary_for(&path.join("/"), reader.options);
    let state = state.map(|kind| Decoding {
        kind,
        dictionary,
        stored: None,
        rows: 0,
    });
    out.push(Leaf {
        path,
        vector: field.data_type().is_nested(),
        state,
    });
}

fn decode(
    layout: &'static str,
    path: &Path,
    fields: &Fields,
    batches: impl Iterator<Item = Result<RecordBatch, ArrowError>>,
    reader: &Reader,
) -> Result<Frame> {
    if let Some(field) = fields.iter().find(|field| {
        fields
            .iter()
            .filter(|other| other.name() == field.name())
            .count()
            > 1
    }) {
        refuse!(
            Input,
            "more than one column of {} is called {}; give each its own name",
            path.display(),
            field.name()
        );
    }
    let mut columns = Vec::new();
    fields
        .iter()
        .for_each(|field| leaves(field, &[], reader, &mut columns));
    for batch in batches {
        let batch = batch.map_err(|cause| damaged(path, cause))?;
        for leaf in &mut columns {
            let Ok(decoding) = &mut leaf.state else {
                continue;
            };
            let root = batch.column_by_name(&leaf.path[0]);
            let array = leaf.path[1..].iter().fold(root, |array, name| {
                array?.as_struct_opt()?.column_by_name(name)
            });
            let array = array
                .ok_or_else(|| damaged(path, format!("a batch lacks {}", leaf.path.join("/"))))?;
            match decoding.append(array, reader) {
                Err(Error::Input(why)) => leaf.state = Err(Content::Faulty(why)),
                other => other?,
            }
        }
    }
    let entries = columns.into_iter().map(|leaf| {
        let content = leaf
            .state
            .map_or_else(Ok, |decoding| decoding.finish(reader))?;
        Ok(Entry::new(&leaf.path.join("/"), content, leaf.vector))
    });
    Ok(Frame::new(layout, entries.collect::<Result<_>>()?))
}

impl Decoding {
    fn append(&mut self, array: &ArrayRef, reader: &Reader) -> Result<()> {
        let unreadable = |cause: ArrowError| Error::Input(cause.to_string());
        let (values, ends) = if let Kind::Text(_) = self.kind {
            let texts = cast(array, &DataType::LargeUtf8).map_err(unreadable)?;
            (
                texts
                    .as_string::<i64>()
                    .iter()
                    .map(|text| self.dictionary.code(text))
                    .collect(),
                (0..=array.len()).collect(),
            )
        } else {
            flatten(array).map_err(unreadable)?
        };
        for (index, range) in ends.windows(2).enumerate() {
            let row = Some(&values[range[0]..range[1]])
                .filter(|row| !row.is_empty() && array.is_valid(index));
            if let (None, Some(row)) = (&self.stored, row) {
                if let Err(Content::Faulty(why)) = table_width(&[1, row.len() as u64]) {
                    return Err(Error::Input(why));
                }
                let mut stored = reader.spool.array(row.len());
                (0..self.rows).try_for_each(|_| stored.push(&vec![f64::NAN; row.len()]))?;
                self.stored = Some((row.len(), stored));
            }
            match (&mut self.stored, row) {
                (Some((width, _)), Some(row)) if row.len() != *width => {
                    refuse!(
                        Input,
                        "row {} holds {} values where the rows before it hold {width}",
                        self.rows,
                        row.len()
                    );
                }
                (Some((_, stored)), Some(row)) => stored.push(row)?,
                (Some((width, stored)), None) => stored.push(&vec![f64::NAN; *width])?,
                (None, _) => {}
            }
            self.rows += 1;
        }
        Ok(())
    }

    fn finish(self, reader: &Reader) -> Result<Content> {
        let kind = if let Kind::Text(_) = self.kind {
            self.dictionary.kind()
        } else {
            Ok(self.kind)
        };
        Ok(match (kind, self.stored) {
            (Err(why), _) => Content::Faulty(why),
            (Ok(kind), Some((_, stored))) => Content::Array(stored.finish(kind)?),
            (Ok(kind), None) if self.rows == 0 => {
                Content::Array(reader.spool.array(1).finish(kind)?)
            }
            (Ok(_), None) => Content::Skipped("it is empty".into()),
        })
    }
}

/// All the numbers under an array, and where each of its rows begins and ends among them.
fn flatten(array: &ArrayRef) -> Result<(Vec<f64>, Vec<usize>), ArrowError> {
    match array.data_type() {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            let list = cast(array, &DataType::LargeList(item.clone()))?;
            let list = list.as_list::<i64>();
            let (values, inner) = flatten(list.values())?;
            Ok((
                values,
                list.offsets()
                    .iter()
                    .map(|&offset| inner[offset as usize])
                    .collect(),
            ))
        }
        _ => {
            let numbers = cast(array, &DataType::Float64)?;
            let values = numbers
                .as_primitive::<Float64Type>()
                .iter()
                .map(|value| value.unwrap_or(f64::NAN));
            Ok((values.collect(), (0..=array.len()).collect()))
        }
    }
}

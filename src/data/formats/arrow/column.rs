//! Decodes one Arrow column, a batch at a time.

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef};
use arrow_cast::cast;
use arrow_schema::{ArrowError, DataType};

use crate::base::error::refuse;
use crate::data::formats::array::Kind;
use crate::data::formats::context::Context;
use crate::data::formats::entry::{Content, table_width};
use crate::data::formats::levels::Dictionary;
use crate::data::formats::spool::Spooled;
use crate::{Error, Result};

/// What a column holds, or why it is left out.
pub fn holding(data_type: &DataType) -> Result<Kind, &'static str> {
    match data_type {
        DataType::Dictionary(_, values) => holding(values),
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            match holding(item.data_type())? {
                Kind::Text(_) => Err("lists of text"),
                numbers => Ok(numbers),
            }
        }
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => Ok(Kind::Text([].into())),
        other if other.is_integer() || *other == DataType::Boolean => Ok(Kind::Integer),
        other if other.is_numeric() => Ok(Kind::Real),
        other if other.is_temporal() => Err("dates or times"),
        _ => Err("images or other data that is not numbers"),
    }
}

pub struct Decoder {
    kind: Kind,
    dictionary: Dictionary,
    /// Its width is known from the first row that is not null.
    stored: Option<Spooled>,
    rows: usize,
}

impl Decoder {
    pub fn new(kind: Kind, dictionary: Dictionary) -> Self {
        Self {
            kind,
            dictionary,
            stored: None,
            rows: 0,
        }
    }

    /// An [`Error::Input`] is a fault of this column alone.
    pub fn append(&mut self, array: &ArrayRef, context: &Context) -> Result<()> {
        let flat = if self.kind.is_text() {
            self.codes(array)
        } else {
            flatten(array)
        };
        let flat = flat.map_err(|cause| Error::Input(cause.to_string()))?;
        for (index, edges) in flat.edges.windows(2).enumerate() {
            // One batch may be the whole file.
            context.monitor.check()?;
            let row = &flat.values[edges[0]..edges[1]];
            if !row.is_empty() && array.is_valid(index) {
                self.push(row, context)?;
            } else if let Some(stored) = &mut self.stored {
                push_gaps(stored, 1)?;
            }
            self.rows += 1;
        }
        Ok(())
    }

    fn codes(&mut self, array: &ArrayRef) -> Result<Flat, ArrowError> {
        let texts = cast(array, &DataType::LargeUtf8)?;
        let texts = texts.as_string::<i64>().iter();
        let codes = texts.map(|text| self.dictionary.code(text));
        Ok(Flat::one_per_row(codes.collect()))
    }

    fn push(&mut self, row: &[f64], context: &Context) -> Result<()> {
        let stored = match &mut self.stored {
            Some(stored) => stored,
            absent => {
                if let Err(Content::Faulty(why)) = table_width(&[1, row.len() as u64]) {
                    return Err(Error::Input(why));
                }
                let stored = absent.insert(context.spool.array(row.len()));
                push_gaps(stored, self.rows)?;
                stored
            }
        };
        let width = stored.width();
        if row.len() != width {
            refuse!(
                Input,
                "row {} holds {} values where the rows before it hold {width}",
                self.rows,
                row.len()
            );
        }
        stored.push(row)
    }

    pub fn finish(self, context: &Context) -> Result<Content> {
        let kind = match self.kind {
            Kind::Text(_) => self.dictionary.kind(),
            numbers => Ok(numbers),
        };
        Ok(match (kind, self.stored) {
            (Err(why), _) => Content::Faulty(why),
            (Ok(kind), Some(stored)) => Content::Array(stored.finish(kind)?),
            (Ok(kind), None) if self.rows == 0 => {
                Content::Array(context.spool.array(1).finish(kind)?)
            }
            (Ok(_), None) => Content::Skipped("it is empty".into()),
        })
    }
}

fn push_gaps(stored: &mut Spooled, rows: usize) -> Result<()> {
    let gap = vec![f64::NAN; stored.width()];
    (0..rows).try_for_each(|_| stored.push(&gap))
}

/// All the numbers under an array.
struct Flat {
    values: Vec<f64>,
    /// Where each row begins among them, and where the last ends.
    edges: Vec<usize>,
}

impl Flat {
    fn one_per_row(values: Vec<f64>) -> Self {
        let edges = (0..=values.len()).collect();
        Self { values, edges }
    }
}

fn flatten(array: &ArrayRef) -> Result<Flat, ArrowError> {
    match array.data_type() {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            let list = cast(array, &DataType::LargeList(item.clone()))?;
            let list = list.as_list::<i64>();
            let items = flatten(list.values())?;
            let edge = |&offset: &i64| items.edges[offset as usize];
            let edges = list.offsets().iter().map(edge).collect();
            Ok(Flat { edges, ..items })
        }
        _ => {
            let numbers = cast(array, &DataType::Float64)?;
            let numbers = numbers.as_primitive::<Float64Type>().iter();
            let values = numbers.map(|value| value.unwrap_or(f64::NAN));
            Ok(Flat::one_per_row(values.collect()))
        }
    }
}

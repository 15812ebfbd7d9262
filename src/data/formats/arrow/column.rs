//! Decodes one Arrow column, a batch at a time.

use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, UInt64Type};
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_cast::cast;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{ArrowError, DataType};

use super::lists::{Flat, dimensions_of, item_type, items};
use super::schema::Leaf;
use crate::Result;
use crate::data::formats::array::Kind;
use crate::data::formats::builder::Builder;
use crate::data::formats::context::{Context, Role};
use crate::data::formats::element::{Class, Element};
use crate::data::formats::entry::{Content, EMPTY, Entry, Failure, LISTS_OF_TEXT, RAGGED};
use crate::data::formats::images::{Copier, Image};

impl From<ArrowError> for Failure {
    fn from(cause: ArrowError) -> Self {
        Content::Faulty(message!("{cause}")).into()
    }
}

pub struct Decoder {
    leaf: Leaf,
    /// It is made at the first row that is not null, since that row gives the width.
    builder: Option<Builder>,
    /// It replaces the builder if the column holds images that are wanted.
    copier: Option<Copier>,
    /// The dimensions of the first row that is not null.
    row_axes: Vec<u64>,
    rows: usize,
    lengths: Vec<usize>,
}

/// Some rows of a column.
struct Cells {
    array: ArrayRef,
    /// The column and its enclosing structs, if they have nulls. The structs matter because a
    /// member of a null struct may hold anything.
    nullable: Vec<ArrayRef>,
}

impl Cells {
    fn is_gap(&self, row: usize) -> bool {
        self.nullable.iter().any(|array| array.is_null(row))
    }
}

impl Decoder {
    pub fn new(leaf: Leaf, context: &Context) -> Self {
        Self {
            copier: leaf
                .value_kind
                .as_ref()
                .err()
                .and_then(|skipped| copier_for(skipped, context)),
            leaf,
            builder: None,
            row_axes: Vec::new(),
            rows: 0,
            lengths: Vec::new(),
        }
    }

    pub fn is_usable(&self) -> bool {
        self.leaf.value_kind.is_ok() || self.copier.is_some()
    }

    pub fn append(&mut self, batch: &RecordBatch, context: &Context) -> Result<()> {
        if !self.is_usable() {
            return Ok(());
        }
        match self
            .cells(batch)
            .and_then(|cells| self.take(&cells, context))
        {
            Ok(()) => {}
            Err(Failure::Unusable(content)) => {
                (self.leaf.value_kind, self.copier) = (Err(content), None)
            }
            Err(Failure::Fatal(error)) => return Err(error),
        }
        Ok(())
    }

    /// Only their first row shows that nested lists are images.
    fn take(&mut self, cells: &Cells, context: &Context) -> Result<(), Failure> {
        if let Ok(kind) = self.leaf.value_kind.clone() {
            match self.decode(cells, kind, context) {
                Err(Failure::Unusable(content)) => {
                    self.copier = copier_for(&content, context).filter(|_| self.rows == 0);
                    self.leaf.value_kind = Err(content);
                }
                outcome => return outcome,
            }
        }
        if let Some(copier) = &mut self.copier {
            for row in 0..cells.array.len() {
                copier.push(image_at(&cells.array, row, &self.leaf.noted_axes)?)?;
            }
        }
        Ok(())
    }

    fn cells(&mut self, batch: &RecordBatch) -> Result<Cells, Failure> {
        let mut nullable: Vec<ArrayRef> = Vec::new();
        let mut lists_steps = self.leaf.lists_steps;
        for name in &self.leaf.path {
            let member = match nullable.last() {
                None => batch.column_by_name(name),
                Some(outer) => outer
                    .as_struct_opt()
                    .and_then(|parent| parent.column_by_name(name)),
            };
            let member = member.ok_or(Content::Faulty("a batch lacks it".into()))?;
            nullable.push(member.clone());
            if lists_steps && let Some(steps) = items(&nullable[nullable.len() - 1])? {
                let edges = steps.edges.windows(2);
                self.lengths.extend(edges.map(|pair| pair[1] - pair[0]));
                (nullable, lists_steps) = (vec![steps.items], false);
            }
        }
        let mut array = nullable[nullable.len() - 1].clone();
        if let DataType::Dictionary(_, values) = array.data_type() {
            array = cast(&array, values)?;
            nullable.push(array.clone());
        }
        nullable.retain(|array| array.null_count() > 0);
        Ok(Cells { array, nullable })
    }

    fn decode(&mut self, cells: &Cells, kind: Kind, context: &Context) -> Result<(), Failure> {
        let array = &cells.array;
        if self.builder.is_none() {
            self.begin(cells, kind.clone(), context)?;
        }
        let first_row = self.rows;
        self.rows += array.len();
        let Some(builder) = &mut self.builder else {
            return Ok(());
        };
        let present = (0..array.len()).map(|row| (!cells.is_gap(row)).then_some(row));
        if kind.is_text() {
            return push_texts(array, present, builder);
        }
        if self.leaf.role.may_hold_labels()
            && let Some(label_in) = long_integers(array)
        {
            for row in present {
                builder.push_label(row.map(&label_in), context)?;
            }
            return Ok(());
        }
        let flat = Flat::of(array)?;
        let width = builder.width();
        if cells.nullable.is_empty() && !builder.is_text() && flat.has_only_rows_of(width) {
            return Ok(builder.push_numbers(&flat.values)?);
        }
        let may_list_actions =
            kind == Kind::Integer && self.row_axes.len() == 1 && self.leaf.role == Role::Unknown;
        for (index, row) in present.enumerate() {
            match row.map(|row| flat.row(row)).unwrap_or_default() {
                [] => builder.push_gaps(1)?,
                values if may_list_actions => builder.push_list(values, context)?,
                values if values.len() == width => builder.push_numbers(values)?,
                values => {
                    let why = message!(
                        "row {} holds {} values where the rows before it hold {width}",
                        first_row + index,
                        values.len()
                    );
                    return Err(Content::Faulty(why).into());
                }
            }
        }
        Ok(())
    }

    /// Takes the width from the first row that holds anything, if there is one.
    fn begin(&mut self, cells: &Cells, kind: Kind, context: &Context) -> Result<(), Failure> {
        for row in (0..cells.array.len()).filter(|&row| !cells.is_gap(row)) {
            let dimensions = dimensions_of(&cells.array, row)?;
            if dimensions.contains(&0) {
                continue;
            }
            let width = match self.leaf.role.width(&dimensions)? {
                _ if kind.is_text() => 1,
                _ => Flat::of(&cells.array.slice(row, 1))?.values.len(),
            };
            self.row_axes = dimensions[1..].to_vec();
            let builder = Builder::new(kind, width, self.leaf.role, context);
            self.builder.insert(builder).push_gaps(self.rows)?;
            break;
        }
        Ok(())
    }

    pub fn finish(self, context: &Context) -> Result<Entry> {
        let leaf = self.leaf;
        let lengths = leaf.lists_steps.then(|| self.lengths.into());
        if let Some((copier, images)) = self.copier.zip(context.images) {
            return Ok(Entry {
                lengths,
                ..copier.finish(&leaf.name, images)
            });
        }
        let is_vector = leaf.depth > usize::from(leaf.lists_steps);
        let is_text = self.builder.as_ref().is_some_and(Builder::is_text);
        let lists = match leaf.value_kind {
            _ if !is_vector || !is_text || leaf.role.holds_labels() => None,
            Ok(Kind::Integer) => Some(RAGGED),
            _ => Some(LISTS_OF_TEXT),
        };
        let content = match (leaf.value_kind, self.builder) {
            (Err(unusable), _) => unusable,
            (Ok(_), Some(builder)) => builder.finish()?,
            (Ok(kind), None) if self.rows == 0 => {
                Builder::new(kind, 1, leaf.role, context).finish()?
            }
            (Ok(_), None) => Content::Skipped(EMPTY.into()),
        };
        let row_axes = if lists.is_some() {
            &[]
        } else {
            &self.row_axes[..]
        };
        Ok(Entry {
            dimensions: [&[self.rows as u64], row_axes].concat(),
            is_category: leaf.is_category,
            aside: lists,
            lengths,
            ..Entry::new(&leaf.name, content, is_vector && lists.is_none())
        })
    }
}

fn copier_for(skipped: &Content, context: &Context) -> Option<Copier> {
    (context.images.is_some() && skipped.is_skipped_images()).then(|| Copier::new(context.spool))
}

/// Gives each row's exact value if the column holds 64-bit integers, which an f64 may round.
fn long_integers(array: &ArrayRef) -> Option<impl Fn(usize) -> i128> {
    let signed = array.as_primitive_opt::<Int64Type>();
    let unsigned = array.as_primitive_opt::<UInt64Type>();
    let value_in = move |row| match signed {
        Some(signed) => i128::from(signed.value(row)),
        None => unsigned.map_or(0, |unsigned| unsigned.value(row).into()),
    };
    (signed.is_some() || unsigned.is_some()).then_some(value_in)
}

fn push_texts(
    array: &ArrayRef,
    mut present: impl Iterator<Item = Option<usize>>,
    builder: &mut Builder,
) -> Result<(), Failure> {
    if array.data_type().is_string() {
        let texts = cast(array, &DataType::LargeUtf8)?;
        let texts = texts.as_string::<i64>();
        return Ok(present.try_for_each(|row| builder.push_text(row.map(|row| texts.value(row))))?);
    }
    let options = FormatOptions::default();
    let formatter = ArrayFormatter::try_new(array, &options)?;
    for row in present {
        let text = row.map(|row| formatter.value(row).try_to_string());
        builder.push_text(text.transpose()?.as_deref())?;
    }
    Ok(())
}

/// Reads an image that is stored as lists of numbers, or as a whole file such as a PNG.
/// `noted` gives the axes of a flattened image, and is otherwise empty.
fn image_at(column: &ArrayRef, row: usize, noted: &[u64]) -> Result<Image, ArrowError> {
    let cell = column.slice(row, 1);
    let types = std::iter::successors(Some(cell.data_type()), |list| item_type(list));
    let element = match types.last() {
        Some(DataType::UInt8 | DataType::Boolean) => Element::BYTE,
        Some(DataType::Float64) => Element::native(Class::Real, size_of::<f64>()),
        Some(other) if other.is_floating() => Element::SINGLE,
        Some(other) if other.is_integer() => Element::native(Class::Signed, size_of::<i32>()),
        _ => return file_in(&cell),
    };
    let nested = dimensions_of(&cell, 0)?;
    let axes = if noted.is_empty() {
        &nested[1..]
    } else {
        noted
    };
    Ok(Image::of(&Flat::of(&cell)?.values, element, axes))
}

fn file_in(cell: &ArrayRef) -> Result<Image, ArrowError> {
    let member = cell
        .as_struct_opt()
        .and_then(|members| members.column_by_name("bytes"));
    let file = cast(member.unwrap_or(cell), &DataType::LargeBinary)?;
    Ok(Image {
        bytes: file.as_binary::<i64>().value(0).to_vec(),
        dtype: String::new(),
        axes: Vec::new(),
    })
}

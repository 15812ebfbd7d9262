//! Images in a column: whole files such as PNGs, or lists of numbers.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_cast::cast;
use arrow_schema::{ArrowError, DataType};

use super::lists::{Flat, dimensions_of, item_type};
use crate::data::formats::element::{Class, Element};
use crate::data::formats::images::Image;

/// `noted` gives the axes of a flattened image, and is otherwise empty.
pub fn image_at(column: &ArrayRef, row: usize, noted: &[u64]) -> Result<Image, ArrowError> {
    let cell = column.slice(row, 1);
    let types = std::iter::successors(Some(cell.data_type()), |own| item_type(own));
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
        .and_then(|own| own.column_by_name("bytes"));
    let file = cast(member.unwrap_or(cell), &DataType::LargeBinary)?;
    Ok(Image {
        bytes: file.as_binary::<i64>().value(0).to_vec(),
        dtype: String::new(),
        axes: Vec::new(),
    })
}

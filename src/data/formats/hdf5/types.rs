//! Translates HDF5's datatypes into elements and the members of records.

use rust_hdf5::{ByteOrder, DatatypeMessage as Type};

use crate::data::formats::element::{Class, Element};
use crate::data::formats::packed::Member;

/// Returns None for a type that is neither a number nor text of a fixed length.
pub fn element(stored: &Type) -> Option<Element> {
    let (class, size, order) = match stored {
        Type::FloatingPoint {
            size, byte_order, ..
        } => (Class::Real, size, *byte_order),
        Type::FixedPoint {
            size,
            byte_order,
            signed: true,
            ..
        } => (Class::Signed, size, *byte_order),
        // PyTables keeps truth values in bit fields.
        Type::FixedPoint {
            size, byte_order, ..
        }
        | Type::BitField {
            size, byte_order, ..
        } => (Class::Unsigned, size, *byte_order),
        Type::FixedString { size, .. } => (Class::Text, size, ByteOrder::LittleEndian),
        Type::Enum { base, .. } => return element(base),
        _ => return None,
    };
    Some(Element {
        class,
        bytes: *size as usize,
        is_big_endian: order == ByteOrder::BigEndian,
    })
}

/// h5py's booleans are an enumeration too, but a category with two levels is one column anyway.
pub fn is_category(stored: &Type) -> bool {
    matches!(stored, Type::Enum { members, .. } if members.len() > 2)
}

/// Lists the arrays within a field of type `stored`, which lies at `offset` in each record.
pub fn members(name: &str, stored: &Type, offset: usize, dimensions: &[u64]) -> Vec<Member> {
    match stored {
        Type::Compound {
            members: fields, ..
        } if dimensions.len() == 1 => fields
            .iter()
            .flat_map(|member| {
                let path = format!("{name}/{}", member.name);
                let offset = offset + member.offset as usize;
                members(&path, &member.datatype, offset, dimensions)
            })
            .collect(),
        Type::Array { dims, base } => {
            let inner = dims.iter().map(|&size| u64::from(size));
            let dimensions: Vec<u64> = dimensions.iter().copied().chain(inner).collect();
            members(name, base, offset, &dimensions)
        }
        _ => vec![Member {
            name: name.to_owned(),
            offset,
            element: element(stored),
            dimensions: dimensions.to_vec(),
            is_category: is_category(stored),
        }],
    }
}

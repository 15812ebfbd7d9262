//! Records of fixed size, as numpy, zarr and HDF5's compound types lay them out in bytes.

use super::array::Kind;
use super::builder::Builder;
use super::context::{Context, Role};
use super::entry::{Content, Entry, NOT_NUMBERS};
use crate::Result;

/// Longer strings are not labels, and a damaged header may declare any length.
const MAX_TEXT_BYTES: usize = 1 << 14;

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Real,
    Signed,
    Unsigned,
    /// UTF-8, padded with zeros.
    Text,
    /// UTF-32, padded with zeros.
    WideText,
}

/// How one value is stored.
#[derive(Clone, Copy)]
pub struct Element {
    pub class: Class,
    pub bytes: usize,
    pub is_big_endian: bool,
}

impl Element {
    pub fn kind(self) -> Result<Kind, Content> {
        match (self.class, self.bytes) {
            (Class::Real, 2 | 4 | 8) => Ok(Kind::Real),
            (Class::Signed | Class::Unsigned, 1 | 2 | 4 | 8) => Ok(Kind::Integer),
            (Class::Text | Class::WideText, 1..=MAX_TEXT_BYTES) => Ok(Kind::text()),
            (Class::Real, _) => Err(Content::Faulty(
                "its numbers are wider than 64 bits; save them as float64".into(),
            )),
            _ => Err(Content::Skipped(NOT_NUMBERS.into())),
        }
    }

    /// Whether a column of these may hold labels that an f64 cannot tell apart.
    pub fn may_be_long_label(self, role: Role) -> bool {
        let is_integer = matches!(self.class, Class::Signed | Class::Unsigned);
        is_integer && self.bytes == size_of::<u64>() && role.may_hold_labels()
    }

    fn bits(self, bytes: &[u8]) -> u64 {
        let append = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
        if self.is_big_endian {
            bytes.iter().fold(0, append)
        } else {
            bytes.iter().rev().fold(0, append)
        }
    }

    fn integer(self, bytes: &[u8]) -> i128 {
        let unused = u64::BITS - 8 * bytes.len() as u32;
        match self.class {
            Class::Signed => i128::from((self.bits(bytes) << unused) as i64 >> unused),
            _ => i128::from(self.bits(bytes)),
        }
    }

    /// Appends the numbers that lie end to end in `bytes`.
    pub fn widen(self, bytes: &[u8], out: &mut Vec<f64>) {
        let each = bytes.chunks_exact(self.bytes);
        match (self.class, self.bytes) {
            (Class::Real, 2) => {
                out.extend(each.map(|own| half::f16::from_bits(self.bits(own) as u16).to_f64()))
            }
            (Class::Real, 4) => {
                let singles = bytes.as_chunks::<4>().0.iter();
                out.extend(singles.map(|own| f64::from(f32::from_bits(self.bits(own) as u32))))
            }
            (Class::Real, _) => {
                let doubles = bytes.as_chunks::<8>().0.iter();
                out.extend(doubles.map(|own| f64::from_bits(self.bits(own))))
            }
            _ => out.extend(each.map(|own| self.integer(own) as f64)),
        }
    }

    fn text(self, bytes: &[u8]) -> String {
        let character = |own: &[u8]| char::from_u32(self.bits(own) as u32);
        let padded: String = match self.class {
            Class::WideText => bytes.chunks_exact(4).filter_map(character).collect(),
            _ => String::from_utf8_lossy(bytes).into_owned(),
        };
        padded.trim_end_matches('\0').to_owned()
    }
}

/// The part of each record that becomes one array.
pub struct Member {
    pub name: String,
    pub offset: usize,
    /// None for what is neither numbers nor text.
    pub element: Option<Element>,
    /// Of the whole array, rows first.
    pub dimensions: Vec<u64>,
    pub is_category: bool,
}

/// Turns one member of many records into an array.
pub struct Unpacker {
    member: Member,
    role: Role,
    builder: Result<Builder, Content>,
}

impl Unpacker {
    pub fn new(member: Member, context: &Context) -> Self {
        let role = context.roles.role(&member.name);
        let builder = context
            .width(&member.name, &member.dimensions)
            .and_then(|width| {
                let kind = member.element.map(Element::kind).transpose()?;
                match kind.filter(|kind| !kind.is_text() || width == 1) {
                    Some(kind) => Ok(Builder::new(kind, width, role, context)),
                    None => Err(Content::Skipped(NOT_NUMBERS.into())),
                }
            });
        Self {
            member,
            role,
            builder,
        }
    }

    pub fn is_usable(&self) -> bool {
        self.builder.is_ok()
    }

    pub fn fail(&mut self, why: String) {
        if self.is_usable() {
            self.builder = Err(Content::Faulty(why));
        }
    }

    /// `records` holds whole records of `record_bytes` each.
    pub fn push(&mut self, records: &[u8], record_bytes: usize, context: &Context) -> Result<()> {
        let (Ok(builder), Some(element)) = (&mut self.builder, self.member.element) else {
            return Ok(());
        };
        let own_bytes = builder.width() * element.bytes;
        let within = self.member.offset..self.member.offset + own_bytes;
        let mut rows = records
            .chunks_exact(record_bytes)
            .map(|record| &record[within.clone()]);
        if matches!(element.class, Class::Text | Class::WideText) {
            return rows.try_for_each(|row| {
                let text = element.text(row);
                builder.push_text((!text.is_empty()).then_some(&text))
            });
        }
        if builder.width() == 1 && element.may_be_long_label(self.role) {
            return rows
                .try_for_each(|row| builder.push_label(Some(element.integer(row)), context));
        }
        let mut numbers = Vec::new();
        if own_bytes == record_bytes {
            element.widen(records, &mut numbers);
        } else {
            rows.for_each(|row| element.widen(row, &mut numbers));
        }
        builder.push_numbers(&numbers)
    }

    pub fn finish(self) -> Result<Entry> {
        let content = match self.builder {
            Ok(builder) => builder.finish()?,
            Err(unusable) => unusable,
        };
        Ok(Entry {
            is_category: self.member.is_category,
            ..Entry::shaped(&self.member.name, content, &self.member.dimensions)
        })
    }
}

//! Records of fixed size, as numpy, zarr and HDF5's compound types lay them out in bytes.

use super::builder::Builder;
use super::context::{Context, Role};
use super::element::{Class, Element};
use super::entry::{Content, Entry, NOT_NUMBERS};
use crate::Result;
use crate::base::message::Message;

impl Element {
    /// Whether a column of these may hold labels that an f64 cannot tell apart.
    pub fn may_be_long_label(self, role: Role) -> bool {
        let is_integer = matches!(self.class, Class::Signed | Class::Unsigned);
        is_integer && self.bytes == size_of::<u64>() && role.may_hold_labels()
    }
}

/// The part of each record that becomes one array.
pub struct Member {
    pub name: String,
    pub offset: usize,
    /// This is None if the member holds neither numbers nor text.
    pub element: Option<Element>,
    /// The dimensions of the whole array, rows first.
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

    pub fn fail(&mut self, why: Message) {
        if self.is_usable() {
            self.builder = Err(Content::Faulty(why));
        }
    }

    /// `records` holds whole records of `record_bytes` each.
    pub fn push(&mut self, records: &[u8], record_bytes: usize, context: &Context) -> Result<()> {
        let (Ok(builder), Some(element)) = (&mut self.builder, self.member.element) else {
            return Ok(());
        };
        let member_bytes = builder.width() * element.bytes;
        let within = self.member.offset..self.member.offset + member_bytes;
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
        if member_bytes == record_bytes {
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

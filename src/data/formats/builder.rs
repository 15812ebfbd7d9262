//! Builds one array from numbers, text or exact integers, as a decoder meets them.

use super::array::{Array, Kind, Shared, for_each_row};
use super::context::{Context, Role};
use super::entry::Content;
use super::levels::{Dictionary, is_exact};
use super::spool::Spooled;
use crate::Result;

pub struct Builder {
    kind: Kind,
    dictionary: Dictionary,
    stored: Spooled,
}

impl Builder {
    pub fn new(kind: Kind, width: usize, role: Role, context: &Context) -> Self {
        Self {
            kind,
            dictionary: role.dictionary(),
            stored: context.spool.array(width),
        }
    }

    pub fn width(&self) -> usize {
        self.stored.width()
    }

    /// `values` must hold whole rows.
    pub fn push_numbers(&mut self, values: &[f64]) -> Result<()> {
        self.stored.push(values)
    }

    pub fn push_gaps(&mut self, rows: usize) -> Result<()> {
        let gap = vec![f64::NAN; self.width()];
        (0..rows).try_for_each(|_| self.stored.push(&gap))
    }

    pub fn push_text(&mut self, text: Option<&str>) -> Result<()> {
        self.stored.push(&[self.dictionary.code(text)])
    }

    /// Appends an integer that may be a label. If one is too long for an f64, they all become text.
    pub fn push_label(&mut self, label: Option<i128>, context: &Context) -> Result<()> {
        let number = label.map_or(f64::NAN, |label| label as f64);
        if !self.kind.is_text() {
            if is_exact(number) {
                return self.stored.push(&[number]);
            }
            self.become_text(context)?;
        }
        self.push_text(label.map(|label| label.to_string()).as_deref())
    }

    /// Appends a row of any length. If that differs from the earlier rows', they all become text.
    pub fn push_list(&mut self, items: &[f64], context: &Context) -> Result<()> {
        if !self.kind.is_text() {
            if items.len() == self.width() {
                return self.stored.push(items);
            }
            self.dictionary = Role::EpisodeIds.dictionary();
            self.become_text(context)?;
        }
        self.push_text(Some(&as_text(items)))
    }

    pub fn is_text(&self) -> bool {
        self.kind.is_text()
    }

    fn become_text(&mut self, context: &Context) -> Result<()> {
        let earlier = std::mem::replace(&mut self.stored, context.spool.array(1));
        self.kind = Kind::text();
        self.push_as_text(earlier.finish(Kind::Integer)?.as_ref(), context)
    }

    fn push_as_text(&mut self, numbers: &dyn Array, context: &Context) -> Result<()> {
        for_each_row(numbers, "", &context.monitor.silent(), |_, row| {
            self.push_text((!row[0].is_nan()).then(|| as_text(row)).as_deref())
        })
    }

    pub fn finish(self) -> Result<Content> {
        let kind = match self.kind {
            Kind::Text(_) => self.dictionary.kind(),
            numbers => Ok(numbers),
        };
        match kind {
            Ok(kind) => self.stored.finish(kind).map(Content::Array),
            Err(why) => Ok(Content::Faulty(why)),
        }
    }
}

fn as_text(numbers: &[f64]) -> String {
    Vec::from_iter(numbers.iter().map(f64::to_string)).join(",")
}

/// Converts each row of numbers to text, with commas between them.
pub fn to_text(numbers: &Shared, role: Role, context: &Context) -> Result<Content> {
    let mut texts = Builder::new(Kind::text(), 1, role, context);
    texts.push_as_text(numbers.as_ref(), context)?;
    texts.finish()
}

/// Copies `array` into the spool, so that its file can be closed.
pub fn copied(array: &dyn Array, context: &Context) -> Result<Shared> {
    let mut copy = context.spool.array(array.shape().width);
    for_each_row(array, "", &context.monitor.silent(), |_, row| {
        copy.push(row)
    })?;
    copy.finish(array.shape().kind.clone())
}

/// Cuts each row into `count` equal pieces, and gives an array of `width` for each piece.
pub fn split(
    array: &dyn Array,
    count: usize,
    width: usize,
    context: &Context,
) -> Result<Vec<Shared>> {
    /// The unfinished chunks of all the pieces share this much memory.
    const WAITING_BYTES: usize = 1 << 22;
    let shape = array.shape();
    let mut copies = context.spool.arrays(count, width, WAITING_BYTES);
    for_each_row(array, "splitting an array", context.monitor, |_, row| {
        let mut pieces = copies.iter_mut().zip(row.chunks_exact(shape.width / count));
        pieces.try_for_each(|(copy, values)| copy.push(values))
    })?;
    let finished = copies
        .into_iter()
        .map(|copy| copy.finish(shape.kind.clone()));
    finished.collect()
}

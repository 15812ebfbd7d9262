//! The client's proxy for an array on a worker. It is only read for a few rows here and there.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::shard::{Fetch, FrameSummary, Shard};
use crate::Result;
use crate::base::monitor::lock;
use crate::base::ranges::overlaps;
use crate::base::remote::Link;
use crate::data::formats::array::{Array, ArrayShape};
use crate::data::formats::entry::Content;
use crate::data::formats::runs::Runs;
use crate::data::layouts::frame::Frame;

/// A small read of one column prefetches the same rows of all the others, up to this many values.
const MAX_PAGE_VALUES: usize = 1 << 18;
const MAX_PAGE_ROWS: usize = 4096;

/// A file, and the worker slots that share its rows.
pub struct RemoteFile {
    pub link: Arc<Link>,
    pub shard: Arc<Shard>,
    slots: Range<usize>,
    /// The shapes of the entries whose values stayed on the worker.
    shapes: Vec<(usize, ArrayShape)>,
    latest: Mutex<Page>,
}

#[derive(Default)]
struct Page {
    rows: Range<usize>,
    entries: Vec<(usize, Result<Runs>)>,
}

pub struct RemoteArray {
    pub home: Arc<RemoteFile>,
    pub entry: usize,
    shape: ArrayShape,
    /// Its values, if they came with the file's summary.
    pub marks: Option<Runs>,
}

impl FrameSummary {
    pub(super) fn into_frame(self, link: &Arc<Link>, shard: Shard, slots: Range<usize>) -> Frame {
        let Self { mut frame, arrays } = self;
        let arrays = arrays.into_iter().enumerate();
        let arrays: Vec<_> = arrays
            .filter_map(|(entry, array)| Some((entry, array?)))
            .collect();
        let unsent = arrays.iter().filter(|(_, (_, marks))| marks.is_none());
        let home = Arc::new(RemoteFile {
            link: link.clone(),
            shard: Arc::new(shard),
            slots,
            shapes: unsent
                .map(|(entry, (shape, _))| (*entry, shape.clone()))
                .collect(),
            latest: Mutex::default(),
        });
        for (entry, (shape, marks)) in arrays {
            let home = home.clone();
            frame.entries[entry].content = Content::Array(Arc::new(RemoteArray {
                home,
                entry,
                shape,
                marks,
            }));
        }
        frame
    }
}

impl RemoteFile {
    fn fetch(&self, entry: usize, rows: Range<usize>) -> Result<Page> {
        let alike = self
            .shapes
            .iter()
            .filter(|(_, shape)| shape.rows >= rows.end);
        let width: usize = alike.clone().map(|(_, shape)| shape.width).sum();
        let prefetches = rows.len() <= MAX_PAGE_ROWS && rows.len() * width <= MAX_PAGE_VALUES;
        let fetch = Fetch {
            shard: (*self.shard).clone(),
            entries: if prefetches {
                alike.map(|(entry, _)| *entry).collect()
            } else {
                vec![entry]
            },
            rows,
        };
        let values = self
            .link
            .send(self.slots.start, "looking at rows", &fetch, &[])?;
        Ok(Page {
            rows: fetch.rows,
            entries: fetch.entries.into_iter().zip(values).collect(),
        })
    }
}

impl Page {
    fn read(&self, entry: usize, rows: &Range<usize>, out: &mut Vec<f64>) -> Option<Result<()>> {
        let (_, values) = self.entries.iter().find(|(held, _)| *held == entry)?;
        let start = rows
            .start
            .checked_sub(self.rows.start)
            .filter(|_| rows.end <= self.rows.end)?;
        let values = values.as_ref().map_err(Clone::clone);
        Some(values.and_then(|runs| runs.read(start..start + rows.len(), out)))
    }
}

impl RemoteArray {
    /// Splits `rows` among the worker slots, and returns each slot with its number of rows.
    pub fn slots_of(&self, rows: Range<usize>) -> Vec<(usize, usize)> {
        let slots = &self.home.slots;
        let cuts: Vec<usize> = (0..=slots.len())
            .map(|slot| slot * self.shape.rows / slots.len())
            .collect();
        overlaps(&cuts, rows)
            .map(|(slot, share)| (slots.start + slot, share.len()))
            .collect()
    }
}

impl Array for RemoteArray {
    fn shape(&self) -> &ArrayShape {
        &self.shape
    }

    fn read(&self, rows: Range<usize>, out: &mut Vec<f64>) -> Result<()> {
        if let Some(marks) = &self.marks {
            return marks.read(rows, out);
        }
        let mut latest = lock(&self.home.latest);
        if let Some(outcome) = latest.read(self.entry, &rows, out) {
            return outcome;
        }
        let page = self.home.fetch(self.entry, rows.clone())?;
        let outcome = page.read(self.entry, &rows, out).unwrap_or(Ok(()));
        if rows.len() <= MAX_PAGE_ROWS {
            *latest = page;
        }
        outcome
    }
}

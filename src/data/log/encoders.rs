//! Passes some of a log's arrays, such as its cameras, through the user's own encoders.

use super::definition::Log;
use super::observations::Sensor;
use super::open::{LogSource, allowance};
use super::select::select;
use crate::base::error::refuse;
use crate::base::ranges::ranges;
use crate::base::words::list;
use crate::data::formats::array::Kind;
use crate::data::formats::entry::{Content, Entry, IMAGES};
use crate::data::formats::images::Images;
use crate::data::formats::spool::Spool;
use crate::data::layouts::Reader;
use crate::data::layouts::frame::Caution;
use crate::options::ReadOptions;
use crate::{Monitor, Result};

const BATCH_ROWS: usize = 64;

/// Functions from a batch of observations to a vector for each.
pub trait Encoders: Sync {
    /// The array that each one takes, as the user typed it.
    fn names(&self) -> &[String];

    /// `values` are some rows of the sensor. Each row of the result must be as long as all others.
    fn encode(
        &self,
        encoder: usize,
        sensor: &Sensor,
        values: &[f64],
        images: &Images,
    ) -> Result<Vec<f64>>;
}

impl Log {
    pub(crate) fn encoded(
        source: LogSource,
        encoders: &dyn Encoders,
        options: &ReadOptions,
        monitor: &Monitor,
    ) -> Result<Self> {
        let (allowance, images) = (allowance(options)?, Images::default());
        let spool = Spool::new(&allowance);
        let reader = Reader {
            images: Some(&images),
            ..Reader::new(options, &spool, monitor)
        };
        let (mut frame, paths) = source.read(&reader)?;
        let mut names = Vec::new();
        for (number, name) in encoders.names().iter().enumerate() {
            let found = frame.require("encoders", name)?;
            let [index] = found[..] else {
                let members = found.iter().map(|&index| &frame.entries[index].name);
                refuse!(
                    Usage,
                    "encoders: {name} holds {}; give each an encoder of its own",
                    list(members)
                );
            };
            let entry = &mut frame.entries[index];
            let sensor = Sensor::of(entry)?;
            *entry = encoded(entry, &reader, |values| {
                encoders.encode(number, &sensor, values, &images)
            })?;
            names.push(sensor.name);
        }
        for entry in frame.entries.iter_mut().filter(|entry| entry.is_images()) {
            entry.content = Content::Skipped(IMAGES.into());
        }
        // An encoder shows that its array is observed, whatever the layout says.
        match frame.has_named_features() {
            true => frame.features.extend_from_slice(&names),
            false => frame.features.clear(),
        }
        frame.caution(Caution::Encoded(names));
        Ok(Self {
            paths,
            ..select(frame, options, allowance, monitor)?
        })
    }
}

fn encoded(
    entry: &Entry,
    reader: &Reader,
    encode: impl Fn(&[f64]) -> Result<Vec<f64>>,
) -> Result<Entry> {
    let (array, monitor) = (entry.array()?, &reader.monitor);
    let rows = array.shape().rows;
    monitor.begin(&format!("encoding {}", entry.name), Some(rows as u64));
    let mut stored = None;
    for part in ranges(rows, BATCH_ROWS) {
        monitor.check()?;
        let mut values = Vec::new();
        array.read(part.clone(), &mut values)?;
        let vectors = encode(&values)?;
        stored
            .get_or_insert_with(|| reader.spool.array(vectors.len() / part.len()))
            .push(&vectors)?;
        monitor.advance(part.len());
    }
    let Some(stored) = stored else {
        refuse!(Input, "the log has no rows");
    };
    let dimensions = [rows, stored.width()].map(|size| size as u64);
    Ok(Entry {
        is_one_unit: true,
        ..Entry::shaped(
            &entry.name,
            Content::Array(stored.finish(Kind::Real)?),
            &dimensions,
        )
    })
}

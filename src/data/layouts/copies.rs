//! Finds the parts and arrays of a log that duplicate others, and would count twice.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::frame::Frame;
use super::join::{ALIAS, Part};
use crate::Result;
use crate::base::ranges::ranges;
use crate::data::formats::entry::Entry;

/// Two parts that agree in their length and in this many rows are taken for copies.
const COMPARED_ROWS: usize = 64;

/// Returns, for each part, the earlier part that it duplicates.
pub fn originals(parts: &[Part]) -> Vec<Option<usize>> {
    let mut lengths: HashMap<usize, usize> = HashMap::new();
    for part in parts {
        *lengths.entry(part.steps).or_default() += 1;
    }
    let mut firsts = HashMap::new();
    let original = |(index, part): (usize, &Part)| {
        let may_repeat = part.steps > 0 && lengths[&part.steps] > 1;
        let key = may_repeat.then(|| (part.steps, fingerprint(part)))?;
        Some(*firsts.entry(key).or_insert(index)).filter(|&first| first != index)
    };
    parts.iter().enumerate().map(original).collect()
}

/// The hash ignores the order of the columns. It rounds to f32, so that a copy saved as text
/// agrees.
fn fingerprint(part: &Part) -> u64 {
    let entries = part.frame.entries.iter().filter(|entry| !entry.is_images());
    let prints = entries.map(|entry| entry.fingerprint.unwrap_or_else(|| fingerprint_of(entry)));
    prints.fold(0, u64::wrapping_add)
}

pub fn fingerprint_of(entry: &Entry) -> u64 {
    let mut values = Vec::new();
    let read = entry
        .array()
        .and_then(|array| array.read(0..array.shape().rows.min(COMPARED_ROWS), &mut values));
    // An array that cannot be read fails later, if the log needs it.
    if read.is_err() {
        return 0;
    }
    let mut hasher = DefaultHasher::new();
    entry.name.hash(&mut hasher);
    for value in values {
        (value as f32).to_bits().hash(&mut hasher);
    }
    hasher.finish()
}

/// Sets aside a feature that a link makes a second name for another.
pub fn set_aliases_aside(mut frame: Frame) -> Result<Frame> {
    let mut features: Vec<usize> = (0..frame.entries.len()).collect();
    features.retain(|&index| frame.is_named_feature(&frame.entries[index].name));
    features.sort_by_key(|&index| frame.entries[index].is_link);
    for (position, &index) in features.iter().enumerate() {
        if !frame.entries[index].is_link {
            continue;
        }
        for &other in &features[..position] {
            if are_equal(&frame.entries[index], &frame.entries[other])? {
                frame.entries[index].aside = Some(ALIAS);
                break;
            }
        }
    }
    Ok(frame)
}

fn are_equal(one: &Entry, other: &Entry) -> Result<bool> {
    let (Ok(one), Ok(other)) = (one.array(), other.array()) else {
        return Ok(false);
    };
    let [shape, other_shape] = [one.shape(), other.shape()];
    if (shape.rows, shape.width) != (other_shape.rows, other_shape.width) {
        return Ok(false);
    }
    for part in ranges(shape.rows, COMPARED_ROWS.next_multiple_of(shape.chunk_rows)) {
        let mut values = [Vec::new(), Vec::new()];
        one.read(part.clone(), &mut values[0])?;
        other.read(part, &mut values[1])?;
        if !values[0]
            .iter()
            .zip(&values[1])
            .all(|(a, b)| a.to_bits() == b.to_bits())
        {
            return Ok(false);
        }
    }
    Ok(true)
}

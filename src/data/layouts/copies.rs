//! Parts of a log that repeat another part, and whose rows would count twice.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::join::Part;

/// Two parts that agree in their length and in this many rows are taken for copies.
const COMPARED_ROWS: usize = 64;

/// For each part, the earlier one that it repeats.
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

/// The same whatever the order of the columns, and whether they are singles or text for singles.
fn fingerprint(part: &Part) -> u64 {
    let mut sum: u64 = 0;
    for entry in &part.frame.entries {
        let mut values = Vec::new();
        // An array that cannot be read fails later, if the log needs it.
        let read = entry
            .array()
            .and_then(|array| array.read(0..array.shape().rows.min(COMPARED_ROWS), &mut values));
        if read.is_ok() {
            let mut hasher = DefaultHasher::new();
            entry.name.hash(&mut hasher);
            for value in values {
                (value as f32).to_bits().hash(&mut hasher);
            }
            sum = sum.wrapping_add(hasher.finish());
        }
    }
    sum
}

//! Finds and numbers the levels of a categorical column.

use std::collections::{HashMap, HashSet};

use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::array::{Array, Kind, for_each_row};
use crate::base::error::refuse;
use crate::base::message::Message;
use crate::{Monitor, Result};

/// No fit could hold a category with more levels, so counting stops here.
pub const MAX_LEVELS: usize = 4096;
/// A column with no more levels than this is never taken for an identifier, however short the log
/// is.
const FEW_LEVELS: usize = 10;

/// Whether an f64 tells this whole number from its neighbours. A gap passes.
pub fn is_exact(number: f64) -> bool {
    number.is_nan() || number.abs() < (1u64 << f64::MANTISSA_DIGITS) as f64
}

/// Numbers labels in the order of their first appearance. Labels with the same Unicode normal form
/// (NFC) share a code.
pub struct Dictionary {
    codes: HashMap<String, usize>,
    limit: usize,
}

impl Dictionary {
    pub fn limited() -> Self {
        Self {
            codes: HashMap::new(),
            limit: MAX_LEVELS,
        }
    }

    /// Ids of episodes and agents have no limit, since they may be many.
    pub fn unlimited() -> Self {
        Self {
            codes: HashMap::new(),
            limit: usize::MAX,
        }
    }

    /// Returns NaN for a gap.
    pub fn code(&mut self, text: Option<&str>) -> f64 {
        let Some(text) = text else { return f64::NAN };
        let next = self.codes.len();
        if let Some(&code) = self.codes.get(text) {
            return code as f64;
        }
        if !is_nfc(text) {
            return self.code(Some(&text.nfc().collect::<String>()));
        }
        if next <= self.limit {
            self.codes.insert(text.to_owned(), next);
        }
        next as f64
    }

    /// Returns the levels in the order of their codes.
    pub fn levels(self) -> Vec<String> {
        let mut levels: Vec<(String, usize)> = self.codes.into_iter().collect();
        levels.sort_by_key(|(_, code)| *code);
        levels.into_iter().map(|(level, _)| level).collect()
    }

    pub fn kind(self) -> Result<Kind, Message> {
        if self.codes.len() > self.limit {
            return Err(too_many(&format!("more than {MAX_LEVELS}")));
        }
        if let Some(text) = self
            .codes
            .keys()
            .filter(|text| text.contains(char::REPLACEMENT_CHARACTER))
            .min()
        {
            return Err(message!(
                "{text:?} is not UTF-8 text, so its labels cannot be told apart; save them as UTF-8"
            ));
        }
        Ok(Kind::Text(self.levels().into()))
    }
}

fn too_many(levels: &str) -> Message {
    message!(
        "it has {levels} levels; a level for nearly every row marks an identifier, which would \
         explain any action. Leave it out with [--exclude]"
    )
}

pub fn check_level_count(name: &str, levels: usize, rows: usize) -> Result<()> {
    let is_identifier = levels > FEW_LEVELS && 2 * levels > rows;
    if levels > MAX_LEVELS || is_identifier {
        refuse!(
            Input,
            "cannot use {name}: {}",
            too_many(&levels.to_string())
        );
    }
    Ok(())
}

/// Returns the sorted distinct values in one column of numbers, so that it can be read as a
/// category.
pub fn distinct_numbers(
    name: &str,
    array: &dyn Array,
    column: usize,
    monitor: &Monitor,
) -> Result<Vec<f64>> {
    let mut seen = HashSet::new();
    for_each_row(array, "finding levels", monitor, |_, row| {
        let value = row[column];
        if value.is_finite() && !is_exact(value) && array.shape().kind == Kind::Integer {
            refuse!(
                Input,
                "the labels in {name} are too long to tell apart as numbers; store them as text"
            );
        }
        if value.is_finite() {
            // Adding zero turns −0 into 0.
            seen.insert((value + 0.0).to_bits());
        }
        if seen.len() > MAX_LEVELS {
            refuse!(
                Input,
                "cannot use {name}: {}",
                too_many(&format!("more than {MAX_LEVELS}"))
            );
        }
        Ok(())
    })?;
    let mut values: Vec<f64> = seen.into_iter().map(f64::from_bits).collect();
    values.sort_by(f64::total_cmp);
    Ok(values)
}

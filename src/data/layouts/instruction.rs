//! Makes a categorical feature of LeRobot's `task_index`, since the instruction is an input like
//! any other.

use super::frame::Frame;
use super::reader::Reader;
use crate::Result;
use crate::data::formats::array::for_each_row;

pub const NAME: &str = "task_index";

/// This must see the whole log, since each of its files may hold a single task.
pub fn interpret(mut frame: Frame, reader: &Reader) -> Result<Frame> {
    let has_named_features = frame.has_named_features();
    let mut entries = frame.entries.iter_mut();
    let Some(entry) = entries.find(|entry| entry.name.eq_ignore_ascii_case(NAME)) else {
        return Ok(frame);
    };
    // A column that cannot be read stays a feature, and so is refused with its cause.
    let mut varies = entry.array().is_err();
    let mut only_rises = !varies;
    if let Ok(array) = entry.array() {
        let mut previous = None;
        for_each_row(
            array.as_ref(),
            "finding tasks",
            &reader.monitor,
            |_, row| {
                if let Some(previous) = previous.replace(row[0]) {
                    varies |= row[0] != previous;
                    only_rises &= row[0] > previous;
                }
                Ok(())
            },
        )?;
    }
    entry.is_category = true;
    if !varies {
        entry.aside = Some("the log has one task");
    } else if only_rises {
        entry.aside = Some("it numbers the rows");
    } else if has_named_features {
        frame.features.push(entry.name.clone());
    }
    Ok(frame)
}

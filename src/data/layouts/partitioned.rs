//! Folders named `column=value`, in which pandas and Spark keep a column that they leave out of the
//! files.

use std::path::Path;

use super::frame::Frame;
use crate::data::formats::array::Kind;
use crate::data::formats::entry::{Content, Entry};
use crate::data::formats::memory::held;

/// `within` is the file's path below the folder that was named.
pub fn restore_columns(frame: &mut Frame, within: &Path, rows: usize) {
    let folders = within.parent().into_iter().flatten();
    for (name, value) in folders.filter_map(|folder| folder.to_str()?.split_once('=')) {
        if frame.get(name).is_none() {
            let column = held(vec![0u8; rows], 1, Kind::Text([value.to_owned()].into()));
            frame
                .entries
                .push(Entry::new(name, Content::Array(column), false));
        }
    }
}

//! Folders named `column=value`, in which pandas and Spark keep a column that they leave out of the
//! files.

use std::path::Path;

use percent_encoding::percent_decode_str;

use super::frame::Frame;
use crate::data::formats::entry::{Content, Entry};
use crate::data::formats::memory::{repeated, text_content};

/// The value in the name of the folder for rows that have none.
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// `within` is the file's path below the folder that was named.
pub fn restore_columns(frame: &mut Frame, within: &Path, rows: usize) {
    let folders = within.parent().into_iter().flatten();
    for (name, value) in folders.filter_map(|folder| folder.to_str()?.split_once('=')) {
        let [name, value] = [name, value].map(|own| percent_decode_str(own).decode_utf8_lossy());
        let cell = (value != NULL).then_some(value);
        if let (None, Content::Array(cell)) = (frame.get(&name), text_content([cell])) {
            let column = Content::Array(repeated(cell, [rows]));
            frame.entries.push(Entry::new(&name, column, false));
            frame.is_partitioned = true;
        }
    }
}

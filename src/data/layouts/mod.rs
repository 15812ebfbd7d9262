//! Arrays → steps: which of a file's arrays are features, actions and episode marks.
//!
//! A layout within one file goes in [`files`], and one that is a folder of files in [`folders`].

mod files;
mod folders;
pub mod frame;
mod join;
mod matching;
pub mod names;
mod open;
mod partitioned;
mod reader;
mod table;

pub use matching::{matching, within};
pub use open::open;
pub use table::from_memory;

//! Turns named arrays into steps, by finding which are features, actions and episode marks.
//!
//! A layout within one file goes in [`files`], and one that is a folder of files in [`folders`].

mod copies;
mod files;
mod folders;
pub mod frame;
mod held;
mod instruction;
mod join;
mod listing;
mod matching;
pub mod names;
mod open;
mod pattern;
mod reader;
pub mod remote;
mod shards;
mod table;
mod trajectories;

pub use held::{Held, from_memory};
pub use matching::{folded, matching, matching_literally, rejoined, within};
pub use open::open;
pub use reader::{Opener, Reader};

//! A log as the engine sees it: numbered features and actions, read in blocks.
//!
//! Opening one goes through these stages:
//!
//! 1. `open` has a layout read the files as a frame of named arrays.
//! 2. `narrowing` finds the episodes, and drops the rows at which the agent decided nothing.
//! 3. `select` chooses the columns, and applies the options that need their values.
//!
//! After that, `read` gives the rows as blocks, and `agents` splits the log for `--by`.

mod action_lists;
mod agent_ids;
mod agents;
mod blanks;
mod block;
mod bookkeeping;
mod cells;
mod choice_set;
mod choice_set_cells;
mod decision_index;
mod decisions;
mod definition;
mod encoders;
mod episodes;
mod filter;
mod gaps;
mod inputs;
mod lags;
mod long_table;
mod marks;
mod masks;
mod narrowing;
mod non_decisions;
mod observations;
mod one_hot;
mod open;
mod openings;
mod order;
mod outcomes;
mod padding;
mod panels;
mod placement;
mod read;
mod recipe;
mod remote;
mod scans;
mod select;
mod selection;
mod shift;
mod steps;
#[cfg(test)]
mod tests;
mod weights;
mod whole_numbers;

pub use agent_ids::SEPARATOR;
pub use block::{Block, Columns};
pub use choice_set::ChoiceSet;
pub use definition::{Feature, Lags, Log, Timing, WholeNumbers};
pub use encoders::Encoders;
pub use observations::{Observations, Sensor};
pub use open::LogSource;
pub use placement::RemoteLog;
pub use selection::Selection;
pub use weights::copies;

//! A log as the engine sees it: numbered features and actions, read in blocks.

mod agents;
mod block;
mod cells;
mod definition;
mod description;
mod episodes;
mod inputs;
mod left_out;
mod marks;
mod open;
mod read;
mod select;
#[cfg(test)]
mod tests;

pub use block::Block;
use definition::Input;
pub use definition::{Feature, LeftOut, Log};

//! A log as the engine sees it: numbered features and actions, read in blocks.

mod agents;
mod blanks;
mod block;
mod cells;
mod definition;
mod description;
mod episodes;
mod inputs;
mod left_out;
mod marks;
mod open;
mod order;
mod panels;
mod read;
mod select;
mod selection;
mod shift;
#[cfg(test)]
mod tests;
mod whole;

pub use block::{Block, Columns};
pub use definition::{Feature, Log};
pub use selection::Selection;

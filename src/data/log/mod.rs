//! A log as the engine sees it: numbered features and actions, read in blocks.

mod action_lists;
mod afar;
mod agents;
mod blanks;
mod block;
mod bookkeeping;
mod cells;
mod decisions;
mod definition;
mod episodes;
mod gaps;
mod inputs;
mod lags;
mod left_out;
mod long_table;
mod marks;
mod masks;
mod menu;
mod menu_cells;
mod narrowing;
mod non_decisions;
mod one_hot;
mod open;
mod order;
mod padding;
mod panels;
mod read;
mod recipe;
mod scans;
mod seating;
mod seats;
mod select;
mod selection;
mod shift;
mod steps;
#[cfg(test)]
mod tests;
mod weights;
mod whole;

pub use block::{Block, Columns};
pub use definition::{Feature, Lags, Log, Timing, WholeNumbers};
pub use menu::Menu;
pub use seats::Afar;
pub use selection::Selection;
pub use weights::copies;

//! A log as the engine sees it: numbered features and actions, read in blocks.

mod afar;
mod agents;
mod blanks;
mod block;
mod cells;
mod decisions;
mod definition;
mod episodes;
mod inputs;
mod lags;
mod left_out;
mod long_table;
mod marks;
mod menu;
mod menu_cells;
mod open;
mod order;
mod panels;
mod read;
mod recipe;
mod scans;
mod seating;
mod seats;
mod select;
mod selection;
mod shift;
mod shift_in_place;
mod steps;
#[cfg(test)]
mod tests;
mod weights;
mod whole;

pub use block::{Block, Columns};
pub use definition::{Feature, Lags, Log, Timing};
pub use menu::Menu;
pub use seats::Afar;
pub use selection::Selection;
pub use weights::copies;

//! CSV and TSV, as spreadsheets and pandas save them.

mod blocks;
mod cell;
mod dialect;
mod read;
mod records;
mod rows;
mod survey;

pub use read::read;

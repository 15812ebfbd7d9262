//! CSV and TSV, as spreadsheets and pandas save them.

mod cell;
mod column;
mod dialect;
mod read;
mod records;

pub use read::read;

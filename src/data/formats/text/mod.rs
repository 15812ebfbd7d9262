//! Reads CSV and TSV, as spreadsheets and pandas save them.

mod blocks;
mod cell;
mod dialect;
mod infer;
mod read;
mod records;
mod rows;

pub use read::read;

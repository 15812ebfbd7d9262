//! Parquet and Arrow tables. Lists become vectors, and structs become groups.

mod column;
mod lists;
mod read;
mod schema;

pub use read::{read_batches, read_ipc, read_parquet};

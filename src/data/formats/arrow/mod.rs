//! Parquet and Arrow tables. Lists become vectors, and structs become groups.

mod column;
mod read;

pub use read::{read_ipc, read_parquet};

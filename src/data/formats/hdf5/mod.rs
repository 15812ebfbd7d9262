//! HDF5 files, through the pure-Rust library or, with the `libhdf5` feature, the system's.

mod class;
#[cfg_attr(not(feature = "libhdf5"), path = "pure.rs")]
#[cfg_attr(feature = "libhdf5", path = "system.rs")]
pub mod library;
mod read;

pub use read::{LOG_FORMAT, TRUE_SCALAR, is_result, read};

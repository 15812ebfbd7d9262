//! HDF5 files, through the pure-Rust library.
//!
//! With the `libhdf5` feature, the system's library writes, and decodes what needs a filter plugin.

mod catalogue;
mod elsewhere;
#[cfg_attr(not(feature = "libhdf5"), path = "pure.rs")]
#[cfg_attr(feature = "libhdf5", path = "system.rs")]
pub mod library;
mod read;
mod stored;
mod types;

pub use elsewhere::open;
pub use read::{TRUE_SCALAR, read};

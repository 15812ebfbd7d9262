//! Bytes → named arrays. Nothing here knows what the arrays mean.

pub mod array;
mod arrow;
mod column;
pub mod contents;
pub mod context;
pub mod entry;
pub mod guard;
pub mod hdf5;
pub mod levels;
pub mod memory;
mod npz;
pub mod pace;
pub mod recognise;
pub mod spool;
pub mod stack;
mod text;
pub mod walk;

pub use column::Column;
pub use guard::is_decoding;

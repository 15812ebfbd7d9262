//! Bytes → named arrays. Nothing here knows what the arrays mean.

pub mod account;
pub mod array;
pub mod arrow;
pub mod builder;
mod column;
pub mod contents;
pub mod context;
mod element;
pub mod entry;
pub mod guard;
pub mod hdf5;
pub mod holes;
pub mod images;
pub mod levels;
pub mod members;
pub mod memory;
mod npz;
pub mod pace;
mod packed;
pub mod picked;
pub mod recognise;
pub mod runs;
pub mod source;
pub mod spool;
pub mod stack;
pub mod stamp;
mod text;
pub mod walk;
pub mod written;
pub mod zarr;

pub use column::Column;
pub use guard::is_decoding;

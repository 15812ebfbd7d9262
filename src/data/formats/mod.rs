//! Decodes the bytes of a file into named arrays. Nothing here knows what the arrays mean.
//!
//! [`recognise`] picks a file's decoder, which returns its [`contents`]: an [`entry`] for each
//! [`array`](mod@array). A format that cannot be read at random keeps its decoded rows in a
//! [`spool`].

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
mod packed;
pub mod picked;
pub mod progress;
pub mod recognise;
pub mod runs;
pub mod source;
pub mod spool;
pub mod stack;
mod text;
pub mod walk;
pub mod written;
pub mod zarr;

pub use column::Column;
pub use guard::is_decoding;

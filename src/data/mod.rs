//! Logs on disk → blocks of rows. The only place that knows a file format.
//!
//! Every file becomes a [`frame::Frame`] of named arrays. A layout says which of them are features,
//! actions and episode marks, the user's [`ReadOptions`] override it, and the outcome is a [`Log`].

mod agents;
mod array;
mod arrow;
mod atomic;
mod episodes;
mod frame;
pub mod hdf5;
mod layouts;
mod levels;
mod log;
mod memory;
mod npz;
mod open;
mod select;
mod spool;
mod stack;
mod text;

pub use atomic::Destination;
pub use frame::matching;
pub use log::{Block, Feature, LeftOut, Log};
pub use memory::Column;

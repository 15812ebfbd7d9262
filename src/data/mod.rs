//! Reads logs from disk as blocks of rows. No other layer knows a file format.
//!
//! - [`formats`] turns the bytes of a file into named arrays.
//! - [`layouts`] says which arrays are features, actions and episode marks, and joins files.
//! - [`log`] applies the user's [`ReadOptions`](crate::ReadOptions), and gives a [`Log`].
//! - [`write`](mod@write) writes outputs, whole or not at all.
//!
//! Each imports only from those listed before it.

mod formats;
mod layouts;
mod log;
mod write;

pub use formats::account::LeftOut;
pub use formats::images::{Image, Images};
pub use formats::members::Members;
pub use formats::written::Written;
pub use formats::{Column, is_decoding};
pub use layouts::frame::Caution;
pub use layouts::names::LOG;
pub use layouts::{Held, matching, rejoined};
pub use log::{
    Block, ChoiceSet, Columns, Encoders, Feature, Lags, Log, LogSource, Observations, RemoteLog,
    SEPARATOR, Selection, Sensor, Timing, WholeNumbers, copies,
};
pub use write::{Destination, check_destinations, check_outputs, hdf5};

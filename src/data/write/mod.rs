//! Outputs: where they may go, and our HDF5 formats.

mod destination;
pub mod hdf5;

pub use destination::{Destination, check_destinations, check_outputs};

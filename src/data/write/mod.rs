//! Outputs: where they may go, and our HDF5 formats.

mod destination;
pub mod hdf5;
mod outputs;

pub use destination::Destination;
pub use outputs::{check_destinations, check_outputs};

//! Outputs: where they may go, and our HDF5 formats.

mod atomic;
pub mod hdf5;
mod outputs;

pub use atomic::Destination;
pub use outputs::check_outputs;

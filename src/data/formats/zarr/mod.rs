//! Reads zarr stores of versions 2 and 3, as folders or zipped.

mod codecs;
mod read;
mod zipped;

pub use read::{is_store, read_folder, root_among};
pub use zipped::read_zip;

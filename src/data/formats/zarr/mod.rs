//! zarr stores of versions 2 and 3, as folders or zipped.

mod codecs;
mod read;

pub use read::{is_store, read_folder, read_zip, root_among};

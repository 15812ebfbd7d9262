//! The calls that write HDF5, on `rust-hdf5`.

use std::io::ErrorKind;
use std::ops::Range;
use std::path::Path;

use rust_hdf5::{H5Dataset, H5File, VarLenUnicode};
pub use rust_hdf5::{H5Type as Element, Hdf5Error as Error, Result};

use super::stored::selection;

/// Plugins load only into the system's library, so this can only advise using that.
pub fn read_with_plugins(
    _: &Path,
    _: &str,
    _: Range<usize>,
    _: &mut Vec<f64>,
) -> std::result::Result<(), &'static str> {
    Err("If it is packed with a filter plugin, build psi with `--features libhdf5`")
}

pub fn io_kind(error: &Error) -> Option<ErrorKind> {
    match error {
        Error::Io(cause) => Some(cause.kind()),
        _ => None,
    }
}

pub struct File(H5File);

impl File {
    pub fn create(path: &Path) -> Result<Self> {
        H5File::options()
            .best_effort_locking()
            .create(path)
            .map(Self)
    }

    pub fn close(self) -> Result<()> {
        self.0.close()
    }

    pub fn set_text(&self, name: &str, text: &str) -> Result<()> {
        self.0.set_attr_string(name, text)
    }

    pub fn set_integer(&self, name: &str, value: i64) -> Result<()> {
        self.0.set_attr_numeric(name, &value)
    }

    pub fn set_integers(&self, name: &str, values: &[i64]) -> Result<()> {
        self.0.set_attr_array_numeric(name, values)
    }

    pub fn create_group(&self, name: &str) -> Result<()> {
        self.0.create_group(name).map(drop)
    }

    pub fn write_texts(&self, name: &str, texts: &[&str]) -> Result<()> {
        self.0.write_vlen_strings(name, texts).map(drop)
    }

    pub fn create_dataset<T: Element>(&self, name: &str, dimensions: &[usize]) -> Result<Dataset> {
        let dimensions: Vec<u64> = dimensions.iter().map(|&size| size as u64).collect();
        let handle = self.0.new_dataset::<T>().shape(&dimensions).create(name)?;
        Ok(Dataset { handle, dimensions })
    }
}

pub struct Dataset {
    handle: H5Dataset,
    pub dimensions: Vec<u64>,
}

impl Dataset {
    pub fn write<T: Element>(&self, rows: Range<usize>, values: &[T]) -> Result<()> {
        let (starts, counts) = selection(&self.dimensions, rows);
        self.handle.write_slice(&starts, &counts, values)
    }

    pub fn set_names(&self, name: &str, names: &[&str]) -> Result<()> {
        self.handle
            .new_attr::<VarLenUnicode>()
            .shape([names.len() as u64])
            .create(name)?
            .write_string_array(names)
    }
}

//! The few HDF5 calls that we need, on `rust-hdf5`.

use std::ops::Range;
use std::path::Path;

use rust_hdf5::{DatatypeMessage as Type, H5Dataset, H5File, VarLenUnicode};
pub use rust_hdf5::{H5Type as Element, Result};

use super::class::Class;
use crate::data::formats::memory::widen;

pub const FILTER_ADVICE: &str =
    ". If it is packed with a filter plugin, build psi with `--features libhdf5`";

pub struct File(H5File);

impl File {
    pub fn open(path: &Path) -> Result<Self> {
        H5File::options().best_effort_locking().open(path).map(Self)
    }

    pub fn create(path: &Path) -> Result<Self> {
        H5File::options()
            .best_effort_locking()
            .create(path)
            .map(Self)
    }

    pub fn close(self) -> Result<()> {
        self.0.close()
    }

    pub fn dataset_names(&self) -> Result<Vec<String>> {
        self.0.dataset_names()
    }

    pub fn dataset(&self, name: &str) -> Result<Dataset> {
        let handle = self.0.dataset(name)?;
        let stored = handle.datatype()?;
        let class = match stored {
            Type::FloatingPoint { size: 9.., .. } => Class::Long,
            Type::FloatingPoint { .. } => Class::Real,
            Type::FixedPoint { .. } | Type::Enum { .. } => Class::Integer,
            Type::FixedString { .. } | Type::VarLenString { .. } => Class::Text,
            _ => Class::Other,
        };
        Ok(Dataset {
            dimensions: handle.shape()?,
            class,
            stored: Some(stored),
            handle,
        })
    }

    pub fn text_attribute(&self, name: &str) -> Option<String> {
        self.0.attr_string(name).ok()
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
        Ok(Dataset {
            handle,
            dimensions,
            class: Class::Other,
            stored: None,
        })
    }
}

pub struct Dataset {
    handle: H5Dataset,
    stored: Option<Type>,
    pub dimensions: Vec<u64>,
    pub(super) class: Class,
}

impl Dataset {
    pub fn chunk_rows(&self) -> usize {
        self.handle
            .chunk_dims()
            .and_then(|chunk| chunk.first().copied())
            .map_or(1, |rows| rows.min(self.dimensions[0]) as usize)
    }

    pub fn is_stored_elsewhere(&self) -> bool {
        self.handle
            .virtual_mappings()
            .is_ok_and(|sources| !sources.is_empty())
            || self
                .handle
                .external_files()
                .is_ok_and(|files| !files.is_empty())
    }

    pub fn is_true(&self) -> bool {
        self.handle
            .read_raw_bytes()
            .is_ok_and(|bytes| bytes.iter().any(|&byte| byte != 0))
    }

    pub fn names_attribute(&self, name: &str) -> Option<Vec<String>> {
        self.handle
            .attr(name)
            .and_then(|attribute| attribute.read_strings())
            .ok()
    }

    pub fn texts(&self) -> Result<Vec<String>> {
        self.handle.read_strings()
    }

    /// Where `rows` start along each axis, and how far they extend.
    fn selection(&self, rows: Range<usize>) -> (Vec<u64>, Vec<u64>) {
        let mut starts = vec![0; self.dimensions.len()];
        let mut counts = self.dimensions.clone();
        starts[0] = rows.start as u64;
        counts[0] = rows.len() as u64;
        (starts, counts)
    }

    pub fn read(&self, rows: Range<usize>, out: &mut Vec<f64>) -> Result<()> {
        let handle = &self.handle;
        let (starts, counts) = self.selection(rows);
        match &self.stored {
            Some(Type::FloatingPoint { size: ..=4, .. }) => {
                widen(&handle.read_numeric_slice_as::<f32>(&starts, &counts)?, out)
            }
            Some(Type::FloatingPoint { .. }) => {
                widen(&handle.read_numeric_slice_as::<f64>(&starts, &counts)?, out)
            }
            // An enumeration, such as h5py's booleans, is read as the integer beneath it.
            Some(Type::Enum { .. }) => match handle.element_size() {
                1 => widen(&handle.read_slice::<i8>(&starts, &counts)?, out),
                2 => widen(&handle.read_slice::<i16>(&starts, &counts)?, out),
                4 => widen(&handle.read_slice::<i32>(&starts, &counts)?, out),
                _ => {
                    let values = handle.read_slice::<i64>(&starts, &counts)?;
                    out.extend(values.iter().map(|&value| value as f64));
                }
            },
            Some(Type::FixedPoint { signed: false, .. }) => {
                let values = handle.read_numeric_slice_as::<u64>(&starts, &counts)?;
                out.extend(values.iter().map(|&value| value as f64));
            }
            _ => {
                let values = handle.read_numeric_slice_as::<i64>(&starts, &counts)?;
                out.extend(values.iter().map(|&value| value as f64));
            }
        }
        Ok(())
    }

    pub fn write<T: Element>(&self, rows: Range<usize>, values: &[T]) -> Result<()> {
        let (starts, counts) = self.selection(rows);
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

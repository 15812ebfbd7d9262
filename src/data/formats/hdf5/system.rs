//! The few HDF5 calls that we need, on the system's C library.

use std::ops::Range;
use std::path::Path;

use hdf5_metno::types::{
    FixedAscii, FixedUnicode, TypeDescriptor as Type, VarLenAscii, VarLenUnicode,
};
use hdf5_metno::{Container, Group, Hyperslab, SliceOrIndex};
pub use hdf5_metno::{H5Type as Element, Result};
use ndarray::{ArrayViewD, IxDyn};

use super::class::Class;

pub const FILTER_ADVICE: &str = ". If it is packed with a filter plugin, set HDF5_PLUGIN_PATH";

/// Links can make a cycle of groups.
const MAX_DEPTH: usize = 16;
/// Text of a fixed length is converted to a length known when compiling, and cut there.
const MAX_TEXT_BYTES: usize = 256;
/// The library has no descriptor for a long double, so one is known by its size.
const LONG_DOUBLE_BYTES: usize = 16;

pub struct File(hdf5_metno::File);

fn unicode(texts: &[&str]) -> Result<Vec<VarLenUnicode>> {
    texts
        .iter()
        .map(|text| {
            text.parse()
                .map_err(|_| "text holds a null character".into())
        })
        .collect()
}

fn texts(container: &Container) -> Result<Vec<String>> {
    fn all<T: Element + ToString>(container: &Container) -> Result<Vec<String>> {
        Ok(container
            .read_raw::<T>()?
            .iter()
            .map(T::to_string)
            .collect())
    }
    match container.dtype()?.to_descriptor()? {
        Type::VarLenAscii => all::<VarLenAscii>(container),
        Type::FixedAscii(_) => all::<FixedAscii<MAX_TEXT_BYTES>>(container),
        Type::FixedUnicode(_) => all::<FixedUnicode<MAX_TEXT_BYTES>>(container),
        _ => all::<VarLenUnicode>(container),
    }
}

fn list(group: &Group, prefix: &str, names: &mut Vec<String>) -> Result<()> {
    for member in group.member_names()? {
        match group.group(&member) {
            Ok(inner) if prefix.matches('/').count() < MAX_DEPTH => {
                list(&inner, &format!("{prefix}{member}/"), names)?
            }
            _ => names.push(format!("{prefix}{member}")),
        }
    }
    Ok(())
}

impl File {
    pub fn open(path: &Path) -> Result<Self> {
        hdf5_metno::File::open(path).map(Self)
    }

    pub fn create(path: &Path) -> Result<Self> {
        hdf5_metno::File::create(path).map(Self)
    }

    pub fn close(self) -> Result<()> {
        self.0.close()
    }

    pub fn dataset_names(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        list(&self.0, "", &mut names)?;
        Ok(names)
    }

    pub fn dataset(&self, name: &str) -> Result<Dataset> {
        let handle = self.0.dataset(name)?;
        let stored = handle.dtype()?;
        let class = match stored.to_descriptor() {
            Ok(Type::Float(_)) => Class::Real,
            Ok(Type::Integer(_) | Type::Unsigned(_) | Type::Boolean | Type::Enum(_)) => {
                Class::Integer
            }
            Ok(
                Type::FixedAscii(_)
                | Type::FixedUnicode(_)
                | Type::VarLenAscii
                | Type::VarLenUnicode,
            ) => Class::Text,
            Err(_) if stored.size() == LONG_DOUBLE_BYTES && stored.conv_to::<f64>().is_some() => {
                Class::Long
            }
            _ => Class::Other,
        };
        Ok(Dataset {
            dimensions: handle.shape().iter().map(|&size| size as u64).collect(),
            class,
            handle,
        })
    }

    pub fn text_attribute(&self, name: &str) -> Option<String> {
        self.0
            .attr(name)
            .and_then(|attribute| texts(&attribute))
            .ok()?
            .pop()
    }

    pub fn set_text(&self, name: &str, text: &str) -> Result<()> {
        self.0
            .new_attr::<VarLenUnicode>()
            .create(name)?
            .write_scalar(&unicode(&[text])?[0])
    }

    pub fn set_integer(&self, name: &str, value: i64) -> Result<()> {
        self.0.new_attr::<i64>().create(name)?.write_scalar(&value)
    }

    pub fn set_integers(&self, name: &str, values: &[i64]) -> Result<()> {
        self.0
            .new_attr_builder()
            .with_data(values)
            .create(name)
            .map(drop)
    }

    pub fn create_group(&self, name: &str) -> Result<()> {
        self.0.create_group(name).map(drop)
    }

    pub fn write_texts(&self, name: &str, texts: &[&str]) -> Result<()> {
        self.0
            .new_dataset_builder()
            .with_data(&unicode(texts)?)
            .create(name)
            .map(drop)
    }

    pub fn create_dataset<T: Element>(&self, name: &str, dimensions: &[usize]) -> Result<Dataset> {
        let handle = self.0.new_dataset::<T>().shape(dimensions).create(name)?;
        Ok(Dataset {
            handle,
            dimensions: dimensions.iter().map(|&size| size as u64).collect(),
            class: Class::Other,
        })
    }
}

pub struct Dataset {
    handle: hdf5_metno::Dataset,
    pub dimensions: Vec<u64>,
    pub(super) class: Class,
}

impl Dataset {
    pub fn chunk_rows(&self) -> usize {
        self.handle
            .chunk()
            .and_then(|chunk| chunk.first().copied())
            .map_or(1, |rows| rows.min(self.dimensions[0] as usize))
    }

    pub fn is_stored_elsewhere(&self) -> bool {
        self.handle
            .dcpl()
            .is_ok_and(|made| !made.virtual_map().is_empty() || !made.external().is_empty())
    }

    pub fn is_true(&self) -> bool {
        self.handle
            .read_scalar::<i64>()
            .is_ok_and(|value| value != 0)
    }

    pub fn names_attribute(&self, name: &str) -> Option<Vec<String>> {
        self.handle
            .attr(name)
            .and_then(|attribute| texts(&attribute))
            .ok()
    }

    pub fn texts(&self) -> Result<Vec<String>> {
        texts(&self.handle)
    }

    fn selection(&self, rows: Range<usize>) -> Hyperslab {
        let others = self.dimensions[1..].iter().map(|_| SliceOrIndex::from(..));
        std::iter::once(rows.into())
            .chain(others)
            .collect::<Vec<_>>()
            .into()
    }

    pub fn read(&self, rows: Range<usize>, out: &mut Vec<f64>) -> Result<()> {
        out.extend(
            self.handle
                .read_slice::<f64, _, IxDyn>(self.selection(rows))?
                .iter(),
        );
        Ok(())
    }

    pub fn write<T: Element>(&self, rows: Range<usize>, values: &[T]) -> Result<()> {
        let mut dimensions = self.handle.shape();
        dimensions[0] = rows.len();
        self.handle.write_slice(
            ArrayViewD::from_shape(dimensions, values)?,
            self.selection(rows),
        )
    }

    pub fn set_names(&self, name: &str, names: &[&str]) -> Result<()> {
        self.handle
            .new_attr_builder()
            .with_data(&unicode(names)?)
            .create(name)
            .map(drop)
    }
}

//! The calls that write HDF5 or need a filter plugin, on the system's C library.

use std::io::ErrorKind;
use std::ops::Range;
use std::path::Path;

use hdf5_metno::types::VarLenUnicode;
pub use hdf5_metno::{Error, H5Type as Element, Result};
use hdf5_metno::{Hyperslab, SliceOrIndex};
use ndarray::{ArrayViewD, IxDyn};

/// Appends some rows of the dataset `name`. The error is advice for the user.
pub fn read_with_plugins(
    path: &Path,
    name: &str,
    rows: Range<usize>,
    out: &mut Vec<f64>,
) -> Result<(), &'static str> {
    let values = hdf5_metno::File::open(path)
        .and_then(|file| file.dataset(name))
        .and_then(|dataset| dataset.read_slice::<f64, _, IxDyn>(selection(dataset.ndim(), rows)))
        .map_err(|_| "If it is packed with a filter plugin, set HDF5_PLUGIN_PATH")?;
    out.extend(values.iter());
    Ok(())
}

fn selection(axes: usize, rows: Range<usize>) -> Hyperslab {
    let mut slices = vec![SliceOrIndex::from(..); axes];
    slices[0] = rows.into();
    slices.into()
}

/// The C library reports the system's failures only as text.
pub fn io_kind(_: &Error) -> Option<ErrorKind> {
    None
}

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

impl File {
    pub fn create(path: &Path) -> Result<Self> {
        hdf5_metno::File::create(path).map(Self)
    }

    pub fn close(self) -> Result<()> {
        self.0.close()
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
        })
    }
}

pub struct Dataset {
    handle: hdf5_metno::Dataset,
    pub dimensions: Vec<u64>,
}

impl Dataset {
    pub fn write<T: Element>(&self, rows: Range<usize>, values: &[T]) -> Result<()> {
        let mut dimensions = self.handle.shape();
        dimensions[0] = rows.len();
        self.handle.write_slice(
            ArrayViewD::from_shape(dimensions, values)?,
            selection(self.dimensions.len(), rows),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_system_library_reads_some_rows_of_a_packed_dataset() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/d3rlpy1.h5");
        let mut all = Vec::new();
        let mut some = Vec::new();
        read_with_plugins(&path, "observations", 0..120, &mut all).unwrap();
        read_with_plugins(&path, "observations", 5..7, &mut some).unwrap();
        assert_eq!(some, all[15..21]);
    }
}

//! Reads small named members of an npz or HDF5 file whole, as our own results need.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use npyz::{NpyFile, TypeChar};

use super::guard::{damaged, guarded};
use super::hdf5;
use crate::{Error, Result};

/// A member that the file lacks reads as empty.
#[derive(Default)]
pub struct Members {
    texts: HashMap<String, Vec<String>>,
    numbers: HashMap<String, Vec<f64>>,
}

impl Members {
    /// In HDF5, each may be a dataset, or a text or integer attribute of the root.
    pub fn read(path: &Path, texts: &[&str], numbers: &[&str]) -> Result<Self> {
        let mut file = File::open(path).map_err(|cause| Error::file(path, cause))?;
        let mut magic = Vec::new();
        file.by_ref()
            .take(4)
            .read_to_end(&mut magic)
            .map_err(|cause| Error::file(path, cause))?;
        guarded(path, || match &magic[..] {
            b"PK\x03\x04" => {
                Self::of_npz(file, texts, numbers).map_err(|cause| damaged(path, cause))
            }
            b"\x89HDF" => Self::of_hdf5(path, texts, numbers).map_err(|cause| damaged(path, cause)),
            _ => Ok(Self::default()),
        })
    }

    pub fn texts(&self, name: &str) -> &[String] {
        self.texts.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn numbers(&self, name: &str) -> &[f64] {
        self.numbers.get(name).map_or(&[], Vec::as_slice)
    }

    fn of_npz(file: File, texts: &[&str], numbers: &[&str]) -> io::Result<Self> {
        let mut archive = zip::ZipArchive::new(file)?;
        let mut members = Self::default();
        for &name in texts.iter().chain(numbers) {
            let Ok(member) = archive.by_name(&format!("{name}.npy")) else {
                continue;
            };
            let array = NpyFile::new(io::BufReader::new(member))?;
            let npyz::DType::Plain(element) = array.dtype() else {
                continue;
            };
            match (element.type_char(), texts.contains(&name)) {
                (TypeChar::UnicodeStr, true) => {
                    drop(members.texts.insert(name.into(), array.into_vec()?))
                }
                (TypeChar::Float, false) => {
                    drop(members.numbers.insert(name.into(), array.into_vec()?))
                }
                (TypeChar::Int, false) => {
                    let values = array
                        .into_vec::<i64>()?
                        .into_iter()
                        .map(|value| value as f64);
                    members.numbers.insert(name.into(), values.collect());
                }
                _ => {}
            }
        }
        Ok(members)
    }

    fn of_hdf5(path: &Path, texts: &[&str], numbers: &[&str]) -> rust_hdf5::Result<Self> {
        let file = hdf5::open(path)?;
        let mut members = Self::default();
        for &name in texts {
            let values = match file.dataset(name) {
                Ok(dataset) => dataset.read_strings().unwrap_or_default(),
                Err(_) => file.attr_string(name).into_iter().collect(),
            };
            members.texts.insert(name.into(), values);
        }
        for &name in numbers {
            let values = match file.dataset(name) {
                Ok(dataset) if dataset.shape()?.contains(&0) => Vec::new(),
                Ok(dataset) => dataset.read_numeric_as()?,
                Err(_) => {
                    let whole = file
                        .attr(name)
                        .and_then(|attribute| attribute.read_numeric_as::<i64>());
                    whole
                        .into_iter()
                        .flatten()
                        .map(|value| value as f64)
                        .collect()
                }
            };
            members.numbers.insert(name.into(), values);
        }
        Ok(members)
    }
}

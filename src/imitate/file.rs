//! The policy file. docs/environments.md lists its contents.

use std::io::{self, Write};
use std::path::Path;

use npyz::{DType, Serialize, WriterBuilder};

use crate::data::hdf5::Writer;
use crate::families::Cloned;
use crate::{Error, Result};

const FORMAT: &str = "policyspace-policy";
const VERSION: i64 = 1;

impl Cloned {
    /// Each array's name, dimensions and values.
    fn arrays(&self) -> [(&'static str, Vec<usize>, Vec<f64>); 3] {
        let outputs = self.outputs.len();
        let terms = self.terms.len();
        let slopes = self.weights.columns(0, terms).transpose();
        let intercepts = self.weights.column(terms);
        [
            ("weights", vec![outputs, terms], slopes.as_slice().to_vec()),
            ("intercepts", vec![outputs], intercepts.as_slice().to_vec()),
            ("sigma", vec![self.sigma.len()], self.sigma.clone()),
        ]
    }

    pub fn write_hdf5(&self, path: &Path) -> Result<()> {
        let writer = Writer::create(path, FORMAT, VERSION)?;
        writer.text_attribute("family", &self.family)?;
        writer.texts("terms", &self.terms)?;
        writer.texts("actions", &self.outputs)?;
        for (name, dimensions, values) in self.arrays() {
            writer.array(name, &dimensions, &values)?;
        }
        writer.close()
    }

    pub fn write_npz(&self, path: &Path) -> Result<()> {
        let write = || {
            let mut members = vec![
                ("format", texts(&[], &[FORMAT])?),
                ("format_version", npy("<i8", &[], [&VERSION])?),
                ("family", texts(&[], &[&self.family])?),
                ("terms", texts(&[self.terms.len()], &self.terms)?),
                ("actions", texts(&[self.outputs.len()], &self.outputs)?),
            ];
            for (name, dimensions, values) in self.arrays() {
                members.push((name, npy("<f8", &dimensions, &values)?));
            }
            let mut archive = zip::ZipWriter::new(std::fs::File::create(path)?);
            for (name, bytes) in members {
                archive.start_file(
                    format!("{name}.npy"),
                    zip::write::SimpleFileOptions::default(),
                )?;
                archive.write_all(&bytes)?;
            }
            io::Result::Ok(archive.finish().map(drop)?)
        };
        write().map_err(|cause| Error::file(path, cause))
    }
}

fn texts<S: AsRef<str>>(dimensions: &[usize], texts: &[S]) -> io::Result<Vec<u8>> {
    let longest = texts
        .iter()
        .map(|text| text.as_ref().chars().count())
        .fold(1, usize::max);
    npy(
        &format!("<U{longest}"),
        dimensions,
        texts.iter().map(S::as_ref),
    )
}

fn npy<'a, T: Serialize + ?Sized + 'a>(
    element: &str,
    dimensions: &[usize],
    values: impl IntoIterator<Item = &'a T>,
) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let shape: Vec<u64> = dimensions.iter().map(|&size| size as u64).collect();
    let element = DType::Plain(element.parse().map_err(io::Error::other)?);
    let mut writer = npyz::WriteOptions::<T>::new()
        .dtype(element)
        .shape(&shape)
        .writer(&mut bytes)
        .begin_nd()?;
    values
        .into_iter()
        .try_for_each(|value| writer.push(value))?;
    writer.finish()?;
    Ok(bytes)
}

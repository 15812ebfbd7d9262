//! Reads an HDF5 file's datasets as arrays.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use rust_hdf5::{DatatypeMessage as Type, H5Dataset, H5File};

use super::catalogue::{Catalogue, Listed};
use super::elsewhere::{self, open};
use super::stored::Stored;
use super::types;
use crate::Result;
use crate::base::error::refuse;
use crate::data::formats::array::{Array, ArrayShape, Kind, SCAN_VALUES, Shared, for_each_row};
use crate::data::formats::builder::copied;
use crate::data::formats::contents::{Contents, Format};
use crate::data::formats::context::Context;
use crate::data::formats::entry::{
    Content, Entry, Failure, IMAGES, NOT_NUMBERS, check_declared_size,
};
use crate::data::formats::guard::damaged;
use crate::data::formats::images::{Image, ImageReader};
use crate::data::formats::levels::is_exact;
use crate::data::formats::memory::stored_text_content;
use crate::data::formats::packed::Unpacker;
use crate::data::formats::progress::map_with_progress;
use crate::data::formats::source::{Source, Stamp};
use crate::data::formats::written::Written;

/// Why a scalar `discrete_action` is skipped when it is set. d3rlpy keeps this one fact as a
/// scalar.
pub const TRUE_SCALAR: &str = "a single value (true)";

/// Returns the file's format if this program wrote it and it is not a log.
fn result_format(file: &H5File) -> Option<String> {
    let format = file.attr_string("format").ok();
    format.filter(|format| format.starts_with("policyspace-") && format != Written::Log.format())
}

pub fn read(source: Arc<Source>, context: &Context) -> Result<Contents> {
    let path = &source.name;
    let file = open(source.location()).map_err(|cause| damaged(path, cause))?;
    if let Some(format) = result_format(&file) {
        refuse!(Input, "{} is a {format} file, not a log", path.display());
    }
    let catalogue = Catalogue::of(&file).map_err(|cause| damaged(path, cause))?;
    let datasets = catalogue.datasets.iter();
    let entries = map_with_progress(datasets, "opening datasets", context.monitor, |listed| {
        let located = |name: &String| elsewhere::locate(name, source.location());
        let opener = DatasetOpener {
            source: &source,
            context,
            linked_files: listed.other_file.iter().filter_map(located).collect(),
        };
        opener.entries(&file, listed)
    })?;
    Ok(Contents {
        attributes: catalogue.attributes,
        left_out: catalogue.left_out,
        ..Contents::new(Format::Hdf5, entries.concat())
    })
}

impl From<rust_hdf5::Hdf5Error> for Failure {
    fn from(cause: rust_hdf5::Hdf5Error) -> Self {
        Content::Faulty(message!("{cause}")).into()
    }
}

/// Opens one dataset.
struct DatasetOpener<'a> {
    source: &'a Arc<Source>,
    context: &'a Context<'a>,
    linked_files: Vec<PathBuf>,
}

impl DatasetOpener<'_> {
    /// Returns one entry for a plain dataset, and one for each member of a compound one.
    fn entries(mut self, file: &H5File, listed: &Listed) -> Result<Vec<Entry>> {
        let name = &listed.path;
        let mut notes = None;
        let mut dimensions = Vec::new();
        let decoded = file
            .dataset(name)
            .map_err(Failure::from)
            .and_then(|handle| {
                dimensions = handle.shape()?;
                notes = pytables_notes(&handle).map(Arc::new);
                self.decode(file, name, handle, &dimensions)
            });
        let mut entries = match decoded {
            Ok(entries) => entries,
            Err(Failure::Unusable(content)) => vec![Entry::shaped(name, content, &dimensions)],
            Err(Failure::Fatal(error)) => return Err(error),
        };
        for entry in &mut entries {
            entry.is_link = listed.is_link;
            entry.linked_files = self.linked_files.clone();
            entry.notes = notes.clone();
        }
        Ok(entries)
    }

    fn decode(
        &mut self,
        file: &H5File,
        name: &str,
        handle: H5Dataset,
        dimensions: &[u64],
    ) -> Result<Vec<Entry>, Failure> {
        let is_set = |bytes: Vec<u8>| bytes.iter().any(|&byte| byte != 0);
        if name == "discrete_action" && dimensions.is_empty() && is_set(handle.read_raw_bytes()?) {
            return Err(Content::Skipped(TRUE_SCALAR.into()).into());
        }
        if let Some(images) = self.context.images_for(name, dimensions) {
            self.check_storage(&handle, dimensions)?;
            let reader = self.image_reader(name, handle, dimensions)?;
            return Ok(vec![images.entry(name, dimensions, reader)]);
        }
        let width = self.context.width(name, dimensions)?;
        self.check_storage(&handle, dimensions)?;
        let stored = handle.datatype()?;
        let labels = handle
            .attr("feature_names")
            .and_then(|attribute| attribute.read_strings_lossy());
        let content = match stored {
            Type::Compound { .. } | Type::Array { .. } if width == 1 => {
                return self.unpack(name, &handle, &dimensions[..1]);
            }
            Type::FixedString { .. } | Type::VarLenString { .. } if width == 1 => {
                // h5py declares bytes ASCII, whatever they hold.
                stored_text_content(&handle.read_strings_lossy()?)
            }
            _ => {
                let element = types::element(&stored);
                let kind = element.map(|element| element.kind()).transpose()?;
                let Some((element, kind)) = element.zip(kind.filter(|kind| !kind.is_text())) else {
                    return Err(Content::Skipped(NOT_NUMBERS.into()).into());
                };
                let array = Stored {
                    source: self.source.clone(),
                    linked_files: self
                        .linked_files
                        .iter()
                        .map(|file| Stamp::of(file))
                        .collect(),
                    name: name.to_owned(),
                    handle,
                    element,
                    dimensions: dimensions.to_vec(),
                    shape: ArrayShape::new(dimensions[0] as usize, width, kind),
                };
                let array = array.shared();
                let may_be_long = element.may_be_long_label(self.context.roles.role(name));
                if width == 1 && may_be_long && self.has_long_numbers(&array)? {
                    return self.unpack(name, &file.dataset(name)?, dimensions);
                }
                Content::Array(match self.context.closes_files {
                    true => copied(array.as_ref(), self.context)?,
                    false => array,
                })
            }
        };
        let mut entry = Entry::shaped(name, content, dimensions);
        entry.is_category = types::is_category(&stored);
        entry.rename(&labels.unwrap_or_default());
        Ok(vec![entry])
    }

    fn image_reader(
        &self,
        name: &str,
        handle: H5Dataset,
        dimensions: &[u64],
    ) -> Result<ImageReader, Failure> {
        let element = types::element(&handle.datatype()?)
            .filter(|element| element.kind().is_ok_and(|kind| !kind.is_text()));
        let element = element.ok_or(Content::Skipped(IMAGES.into()))?;
        let (source, name, dimensions) =
            (self.source.clone(), name.to_owned(), dimensions.to_vec());
        let linked_files = Vec::from_iter(self.linked_files.iter().map(|file| Stamp::of(file)));
        let width = dimensions[1..].iter().product::<u64>() as usize;
        let axes = dimensions[1..].to_vec();
        let reopened = {
            let (source, name) = (source.clone(), name.clone());
            move || {
                open(source.location())
                    .and_then(|file| file.dataset(&name))
                    .map_err(|cause| damaged(&source.name, cause))
            }
        };
        let stored = move |handle| Stored {
            source: source.clone(),
            linked_files: linked_files.clone(),
            name: name.clone(),
            shape: ArrayShape::new(dimensions[0] as usize, width, Kind::Real),
            dimensions: dimensions.clone(),
            handle,
            element,
        };
        let kept = (!self.context.closes_files).then(|| stored(handle));
        Ok(Arc::new(move |row| {
            let mut values = Vec::new();
            match &kept {
                Some(kept) => kept.read(row..row + 1, &mut values)?,
                None => stored(reopened()?).read(row..row + 1, &mut values)?,
            }
            Ok(Image::of(&values, element, &axes))
        }))
    }

    fn check_storage(&mut self, handle: &H5Dataset, dimensions: &[u64]) -> Result<(), Failure> {
        let mappings = handle.virtual_mappings()?;
        if !mappings.is_empty() {
            let sources = elsewhere::sources(&mappings, dimensions, self.source.location());
            self.linked_files.extend(sources.map_err(Content::Faulty)?);
        } else if handle.external_files()?.is_empty() {
            let size = |file: &PathBuf| file.metadata().map_or(0, |metadata| metadata.len());
            let linked_bytes: u64 = self.linked_files.iter().map(size).sum();
            check_declared_size(dimensions, self.source.bytes + linked_bytes)?;
        }
        Ok(())
    }

    fn has_long_numbers(&self, array: &Shared) -> Result<bool> {
        let mut found = false;
        for_each_row(
            array.as_ref(),
            "",
            &self.context.monitor.silent(),
            |_, row| {
                found |= !is_exact(row[0]);
                Ok(())
            },
        )?;
        Ok(found)
    }

    /// The library gives the bytes of records only for a whole dataset.
    fn unpack(
        &self,
        name: &str,
        handle: &H5Dataset,
        dimensions: &[u64],
    ) -> Result<Vec<Entry>, Failure> {
        let records = handle.read_raw_bytes()?;
        let record_bytes = handle.element_size().max(1);
        let mut entries = Vec::new();
        for member in types::members(name, &handle.datatype()?, 0, dimensions) {
            let mut unpacker = Unpacker::new(member, self.context);
            for part in records.chunks(SCAN_VALUES.next_multiple_of(record_bytes)) {
                self.context.monitor.check()?;
                unpacker.push(part, record_bytes, self.context)?;
            }
            entries.push(unpacker.finish()?);
        }
        Ok(entries)
    }
}

fn pytables_notes(handle: &H5Dataset) -> Option<HashMap<String, String>> {
    let names = handle.attr_names().ok()?;
    let is_pytables = names.iter().any(|name| name == "CLASS");
    let note = |name: String| {
        let text = handle
            .attr(&name)
            .and_then(|attribute| attribute.read_string())
            .ok()?;
        Some((name, text))
    };
    is_pytables.then(|| names.into_iter().filter_map(note).collect())
}

//! Recognises the layouts that span a folder.

mod huggingface;
mod lerobot;
mod minari;

use std::path::Path;

use super::frame::Frame;
use super::reader::Reader;
use crate::Result;
use crate::data::formats::zarr;

/// Reads a path that is such a dataset or a part of one, and gives None for any other.
type Layout = fn(&Reader, &Path) -> Result<Option<Frame>>;

/// They are tried in this order.
const LAYOUTS: &[Layout] = &[lerobot::read, huggingface::read, minari::read];

pub fn read(reader: &Reader, path: &Path) -> Result<Option<Frame>> {
    for layout in LAYOUTS {
        if let Some(frame) = layout(reader, path)? {
            return Ok(Some(frame));
        }
    }
    Ok(None)
}

/// Whether the folder must be read whole. Minari's need not be, since each file can find its
/// dataset.
pub fn is_dataset(folder: &Path) -> bool {
    lerobot::is_dataset(folder) || huggingface::is_dataset(folder) || zarr::is_store(folder)
}

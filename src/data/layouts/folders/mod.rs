//! Layouts that are a folder with a structure of its own.

mod lerobot;
mod metadata;
mod minari;

use std::path::Path;

use super::frame::Frame;
use super::reader::Reader;
use crate::Result;

/// Reads a path that is such a dataset or a part of one, and gives None for any other.
type Layout = fn(&Reader, &Path) -> Result<Option<Frame>>;

/// Tried in this order.
const LAYOUTS: &[Layout] = &[lerobot::read, minari::read];

pub fn read(reader: &Reader, path: &Path) -> Result<Option<Frame>> {
    for layout in LAYOUTS {
        if let Some(frame) = layout(reader, path)? {
            return Ok(Some(frame));
        }
    }
    Ok(None)
}

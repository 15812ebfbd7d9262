//! The JSON files that describe a dataset.

use std::path::Path;

use crate::data::formats::guard::damaged;
use crate::{Error, Result};

/// JSON5, because Python writes `Infinity` bare.
pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    let text = std::fs::read_to_string(path).map_err(|cause| Error::file(path, cause))?;
    json5::from_str(&text).map_err(|cause| damaged(path, cause))
}

//! Outputs appear whole or not at all, and never replace an input.

use std::path::{Path, PathBuf};

use crate::base::error::refuse;
use crate::{Error, Result};

/// A place where a file can be written, checked before the work that fills it.
#[derive(Debug)]
pub struct Destination(PathBuf);

impl Destination {
    pub fn new<P: AsRef<Path>>(path: &Path, inputs: &[P]) -> Result<Self> {
        if path.is_dir() {
            return Err(Error::file(path, "this is a folder; name a file to write"));
        }
        for input in inputs {
            if super::open::files_under(input.as_ref())?
                .iter()
                .any(|file| same_file::is_same_file(file, path).unwrap_or(false))
            {
                refuse!(
                    Usage,
                    "{} is an input, and will not be written over; choose another name",
                    path.display()
                );
            }
        }
        let destination = Self(path.to_owned());
        destination.draft()?;
        Ok(destination)
    }

    fn draft(&self) -> Result<tempfile::TempPath> {
        let folder = self
            .0
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        // Created like any file, so that it has the user's usual permissions.
        let draft = tempfile::Builder::new()
            .prefix(".psi-")
            .make_in(folder, |path| std::fs::File::create_new(path));
        Ok(draft
            .map_err(|cause| Error::file(&self.0, format!("cannot write here: {}", cause.kind())))?
            .into_temp_path())
    }

    /// `fill` writes to the path it is given, which then takes the destination's name.
    pub fn write(&self, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let draft = self.draft()?;
        fill(&draft)?;
        draft
            .persist(&self.0)
            .map_err(|cause| Error::file(&self.0, cause))
    }

    pub fn write_text(&self, text: &str) -> Result<()> {
        self.write(|draft| std::fs::write(draft, text).map_err(|cause| Error::file(&self.0, cause)))
    }
}

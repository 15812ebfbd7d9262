//! Outputs appear whole or not at all, and never replace an input.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::base::error::refuse;
use crate::data::formats::walk::{files_under, identity};
use crate::{Error, Monitor, Result};

/// A place where a file can be written, checked before the work that fills it.
#[derive(Debug)]
pub struct Destination(PathBuf);

impl Destination {
    pub fn new<P: AsRef<Path>>(path: &Path, inputs: &[P]) -> Result<Self> {
        if path.is_dir() || !ends_in_file_name(path) {
            return Err(Error::file(path, "this is a folder; name a file to write"));
        }
        for input in inputs {
            let files = files_under(input.as_ref(), &Monitor::default())?;
            if files.iter().any(|file| is_same_file(file, path)) {
                refuse!(
                    Usage,
                    "{} is an input, and will not be written over; choose another name",
                    path.display()
                );
            }
        }
        let destination = Self(path.to_owned());
        destination.draft()?;
        // The draft tries the folder. This tries the name, which may be too long.
        match path.symlink_metadata() {
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(destination.unwritable(cause)),
            _ => Ok(destination),
        }
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    /// A file that does not exist yet is known by its folder, which does, and its name.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        let same_name = self.0.file_name() == other.0.file_name();
        let same_place = same_name && is_same_file(self.folder(), other.folder());
        self.0 == other.0 || same_place || is_same_file(&self.0, &other.0)
    }

    fn folder(&self) -> &Path {
        self.0
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."))
    }

    /// Gives only the kind, since the error's own text would name the draft.
    fn unwritable(&self, cause: std::io::Error) -> Error {
        Error::file(&self.0, format!("cannot write here: {}", cause.kind()))
    }

    fn draft(&self) -> Result<tempfile::TempPath> {
        // Created like any file, so that it has the user's usual permissions.
        let draft = tempfile::Builder::new()
            .prefix(".psi-")
            .make_in(self.folder(), |path| std::fs::File::create_new(path))
            .map_err(|cause| self.unwritable(cause))?;
        Ok(draft.into_temp_path())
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

fn is_same_file(one: &Path, other: &Path) -> bool {
    identity(one).is_some_and(|own| Some(own) == identity(other))
}

/// `results/` and `results/.` name a folder even if there is none.
fn ends_in_file_name(path: &Path) -> bool {
    let spelled = path.as_os_str().as_encoded_bytes();
    path.file_name()
        .is_some_and(|name| spelled.ends_with(name.as_encoded_bytes()))
}

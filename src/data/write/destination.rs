//! Outputs appear whole or not at all, and replace only a file of their own kind.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::base::error::refuse;
use crate::base::temporary::TemporaryFile;
use crate::data::formats::recognise::is_named_like_a_log;
use crate::data::formats::walk::{files_under, identity};
use crate::data::formats::written::Written;
use crate::{Error, Monitor, Result};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// A place where a file can be written, checked before the work that fills it.
#[derive(Debug)]
pub struct Destination {
    /// The path as the user spelled it.
    path: PathBuf,
    /// Where its symbolic links lead.
    target: PathBuf,
    kind: Written,
}

impl Destination {
    pub fn new<P: AsRef<Path>>(path: &Path, kind: Written, inputs: &[P]) -> Result<Self> {
        if path.is_dir() || !ends_in_file_name(path) {
            let (kind, cause) = (
                ErrorKind::IsADirectory,
                "this is a folder; name a file to write",
            );
            return Err(Error::file(path, io::Error::new(kind, cause)));
        }
        let follow = |link: &PathBuf| Some(folder_of(link).join(link.read_link().ok()?));
        let chain = std::iter::successors(Some(path.to_owned()), follow);
        let destination = Self {
            path: path.to_owned(),
            target: chain.take(MAX_LINKS).last().unwrap_or_default(),
            kind,
        };
        destination.check_not_among(inputs)?;
        destination.draft(destination.existing()?.as_ref())?;
        Ok(destination)
    }

    /// A report may lie in the log's folder, which is read without it.
    fn check_not_among<P: AsRef<Path>>(&self, inputs: &[P]) -> Result<()> {
        let path = &self.path;
        if Written::of(path) == Some(self.kind) {
            return Ok(());
        }
        for input in inputs.iter().map(AsRef::as_ref) {
            let files = match is_named_like_a_log(path) {
                true => files_under(input, &Monitor::default())?,
                false => Vec::new(),
            };
            if is_same_file(input, path) || files.iter().any(|file| is_same_file(file, path)) {
                refuse!(
                    Usage,
                    "{} is an input, and will not be written over; choose another name",
                    path.display()
                );
            }
        }
        Ok(())
    }

    /// The metadata of the file that is there now. It refuses one that may not be written over.
    fn existing(&self) -> Result<Option<Metadata>> {
        let existing = match self.path.metadata() {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            outcome => outcome.map_err(|cause| self.unwritable(cause))?,
        };
        if !existing.is_file() {
            return Ok(Some(existing));
        }
        if existing.len() > 0
            && !Written::of(&self.path).is_some_and(|earlier| self.kind.may_replace(earlier))
        {
            refuse!(
                Usage,
                "{} exists and is no {} file, so it will not be written over. Choose another name, or remove it",
                self.path.display(),
                self.kind.format()
            );
        }
        // Root could write to it all the same.
        if existing.permissions().readonly() {
            let kind = ErrorKind::PermissionDenied;
            let cause = io::Error::new(kind, format!("it is read-only: {kind}"));
            return Err(Error::file(&self.path, cause));
        }
        let opened = File::options().write(true).open(&self.path);
        opened.map_err(|cause| self.unwritable(cause))?;
        Ok(Some(existing))
    }

    /// A file that does not exist yet is known by its folder, which does, and its name. A device can
    /// take several outputs.
    fn is_same_as(&self, other: &Self) -> bool {
        let [one, other] = [&self.target, &other.target];
        match one.exists() {
            true => one.is_file() && is_same_file(one, other),
            false => {
                one.file_name() == other.file_name()
                    && is_same_file(folder_of(one), folder_of(other))
            }
        }
    }

    /// Gives only the kind, since the error's own text would name the draft.
    fn unwritable(&self, cause: io::Error) -> Error {
        let kind = cause.kind();
        Error::file_of_kind(&self.path, Some(kind), format!("cannot write here: {kind}"))
    }

    /// A new file in its place would cut off a pipe, a device, a second name or an open descriptor.
    fn is_written_through(&self, existing: Option<&Metadata>) -> bool {
        let is_descriptor = self.path.is_symlink()
            && ["/dev", "/proc"]
                .iter()
                .any(|folder| self.path.starts_with(folder));
        existing.is_some_and(|file| !file.is_file() || hard_links(file) > 1 || is_descriptor)
    }

    fn draft(&self, existing: Option<&Metadata>) -> Result<TemporaryFile> {
        let create = || {
            if self.is_written_through(existing) {
                return TemporaryFile::private();
            }
            let draft = TemporaryFile::hidden_in(folder_of(&self.target))?;
            existing.map_or(Ok(()), |file| copy_access(file, draft.path()))?;
            Ok(draft)
        };
        create().map_err(|cause| self.unwritable(cause))
    }

    /// `fill` writes to the path it is given, whose contents then become the destination's.
    pub fn write(&self, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let draft = self.draft(self.existing()?.as_ref())?;
        fill(draft.path())?;
        // Another program may have taken the name in the meantime.
        let is_written_through = self.is_written_through(self.existing()?.as_ref());
        let deliver = || match is_written_through {
            true => io::copy(
                &mut File::open(draft.path())?,
                &mut File::create(&self.path)?,
            )
            .map(drop),
            false => fs::rename(draft.path(), &self.target),
        };
        deliver().map_err(|cause| Error::file(&self.path, cause))
    }

    pub fn write_text(&self, text: &str) -> Result<()> {
        self.write(|draft| fs::write(draft, text).map_err(|cause| Error::file(&self.path, cause)))
    }
}

/// Refuses outputs that could not be written, so that a long run never ends on a bad path.
///
/// `inputs` are the files and folders that the run reads. No file is changed or left behind.
///
/// # Errors
///
/// - [`Error::File`] if an output is a folder, or cannot be written.
/// - [`Error::Usage`] if an output is an input, a file that is no earlier
///   result, or the same file as another output, however the two are spelled and whether or not
///   the file exists yet.
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// let outputs = [folder.path().join("result.h5"), folder.path().join("result.html")];
/// policyspace::check_outputs(&outputs, &["data/driver.h5"])?;
/// # Ok::<(), policyspace::Error>(())
/// ```
pub fn check_outputs<P: AsRef<Path>, Q: AsRef<Path>>(outputs: &[P], inputs: &[Q]) -> Result<()> {
    let with_kind = |path| {
        let earlier = Written::of(path).filter(|&kind| kind != Written::Log);
        (path, earlier.unwrap_or(Written::Result))
    };
    check_destinations(outputs.iter().map(AsRef::as_ref).map(with_kind), inputs)
}

/// As [`check_outputs`], where the kind of each output is known.
pub fn check_destinations<'a, Q: AsRef<Path>>(
    outputs: impl IntoIterator<Item = (&'a Path, Written)>,
    inputs: &[Q],
) -> Result<()> {
    let mut checked: Vec<Destination> = Vec::new();
    for (path, kind) in outputs {
        let destination = Destination::new(path, kind, inputs)?;
        if let Some(earlier) = checked.iter().find(|other| other.is_same_as(&destination)) {
            refuse!(
                Usage,
                "{} and {} name the same file; give each output its own",
                earlier.path.display(),
                destination.path.display()
            );
        }
        checked.push(destination);
    }
    Ok(())
}

#[cfg(unix)]
fn hard_links(file: &Metadata) -> u64 {
    std::os::unix::fs::MetadataExt::nlink(file)
}

#[cfg(not(unix))]
fn hard_links(_: &Metadata) -> u64 {
    1
}

fn copy_access(from: &Metadata, to: &Path) -> io::Result<()> {
    // Only root may give a file away, but anyone may keep a group of their own.
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, chown};
        chown(to, None, Some(from.gid())).ok();
        chown(to, Some(from.uid()), None).ok();
    }
    fs::set_permissions(to, from.permissions())
}

fn folder_of(path: &Path) -> &Path {
    let folder = path
        .parent()
        .filter(|parent| !parent.as_os_str().is_empty());
    folder.unwrap_or(Path::new("."))
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    identity(one).is_some_and(|id| Some(id) == identity(other))
}

/// `results/` and `results/.` name a folder even if there is none.
fn ends_in_file_name(path: &Path) -> bool {
    let spelled = path.as_os_str().as_encoded_bytes();
    path.file_name()
        .is_some_and(|name| spelled.ends_with(name.as_encoded_bytes()))
}

//! Checks all of a run's outputs before it starts.

use std::path::Path;

use super::destination::Destination;
use crate::Result;
use crate::base::error::refuse;
use crate::data::formats::written::Written;

/// Refuses outputs that could not be written, so that a long run never ends on a bad path.
///
/// `inputs` are the files and folders that the run reads. No file is changed or left behind.
///
/// # Errors
///
/// - [`Error::File`](crate::Error::File) if an output is a folder, or cannot be written.
/// - [`Error::Usage`](crate::Error::Usage) if an output is an input, a file that is no earlier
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

/// The same, where the kind of each output is known.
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
                earlier.path().display(),
                destination.path().display()
            );
        }
        checked.push(destination);
    }
    Ok(())
}

//! Why a run gave no answer.

use std::io::{self, ErrorKind};
use std::path::Path;

use super::words::printable;

/// A failure, with a message that names its cause.
#[derive(Debug, Clone, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Error {
    /// The options contradict each other, or name something that does not exist.
    #[error("{}", printable(.0))]
    Usage(String),
    /// The log cannot be used as it is.
    #[error("{}", printable(.0))]
    Input(String),
    /// The job is beyond a stated limit.
    #[error("{}", printable(.0))]
    Limit(String),
    /// The GPU is missing, or failed.
    #[error("{}", printable(.0))]
    Device(String),
    /// The system could not read or write a file.
    #[error("{}: {}", printable(.path), printable(.cause))]
    File {
        /// The file concerned.
        path: String,
        /// What the system reported.
        cause: String,
    },
    /// The run was cancelled before it had an answer.
    #[error("interrupted")]
    Interrupted,
}

/// The result of any call into this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kinds that are recognised by their own text, in a cause with no error number.
const FILE_KINDS: [ErrorKind; 20] = [
    ErrorKind::AlreadyExists,
    ErrorKind::BrokenPipe,
    ErrorKind::DirectoryNotEmpty,
    ErrorKind::FileTooLarge,
    ErrorKind::InvalidData,
    ErrorKind::InvalidFilename,
    ErrorKind::InvalidInput,
    ErrorKind::IsADirectory,
    ErrorKind::NotADirectory,
    ErrorKind::NotFound,
    ErrorKind::OutOfMemory,
    ErrorKind::PermissionDenied,
    ErrorKind::QuotaExceeded,
    ErrorKind::ReadOnlyFilesystem,
    ErrorKind::ResourceBusy,
    ErrorKind::StaleNetworkFileHandle,
    ErrorKind::StorageFull,
    ErrorKind::TimedOut,
    ErrorKind::UnexpectedEof,
    ErrorKind::Unsupported,
];

impl Error {
    /// What kind of failure the system reported, for an [`Error::File`] whose cause tells.
    pub fn io_kind(&self) -> Option<ErrorKind> {
        let Self::File { cause, .. } = self else {
            return None;
        };
        if let Some(number) = os_error_number(cause) {
            return Some(io::Error::from_raw_os_error(number).kind());
        }
        // A destination is refused in these words before the system is asked.
        if cause.starts_with("this is a folder") {
            return Some(ErrorKind::IsADirectory);
        }
        let last_clause = cause.rsplit(": ").next()?;
        FILE_KINDS
            .into_iter()
            .find(|kind| kind.to_string() == last_clause)
    }

    pub(crate) fn file(path: &Path, cause: impl ToString) -> Self {
        Self::File {
            path: path.display().to_string(),
            cause: cause.to_string(),
        }
    }
}

fn os_error_number(cause: &str) -> Option<i32> {
    let (_, rest) = cause.split_once("(os error ")?;
    let (number, _) = rest.split_once(')')?;
    number.parse().ok()
}

/// Returns early with a formatted [`Error`] of the given variant.
macro_rules! refuse {
    ($variant:ident, $($message:tt)+) => {
        return Err($crate::Error::$variant(format!($($message)+)))
    };
}
pub(crate) use refuse;

/// A remedy that this log or these options rule out is not taken, and its finding stands.
pub(crate) fn if_possible<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(Error::Input(_) | Error::Limit(_) | Error::Usage(_)) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Refuses the first wrong usage that applies.
pub(crate) fn refuse_first(faults: &[(bool, &str)]) -> Result<()> {
    match faults.iter().find(|(applies, _)| *applies) {
        Some((_, fault)) => Err(Error::Usage((*fault).into())),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind_of(cause: impl ToString) -> Option<ErrorKind> {
        Error::file("log.csv".as_ref(), cause).io_kind()
    }

    #[test]
    fn a_file_error_keeps_its_kind() {
        let missing = std::fs::File::open("no/such/log.csv").unwrap_err();
        assert_eq!(kind_of(&missing), Some(ErrorKind::NotFound));
        assert_eq!(
            kind_of(format!("cannot keep rows: {missing} at path x")),
            Some(ErrorKind::NotFound)
        );
        for kind in FILE_KINDS {
            assert_eq!(kind_of(io::Error::from(kind)), Some(kind));
            assert_eq!(kind_of(format!("cannot write here: {kind}")), Some(kind));
        }
    }

    #[test]
    fn other_errors_have_no_kind() {
        assert_eq!(kind_of("the filter is unsupported"), None);
        assert_eq!(Error::Input("(os error 2)".into()).io_kind(), None);
    }
}

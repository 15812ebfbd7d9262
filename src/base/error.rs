//! Why a run gave no answer.

use std::path::Path;

/// A failure, with a message that names its cause.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The options contradict each other, or name something that does not exist.
    #[error("{0}")]
    Usage(String),
    /// The log cannot be used as it is.
    #[error("{0}")]
    Input(String),
    /// The job is beyond a stated limit.
    #[error("{0}")]
    Limit(String),
    /// The GPU is missing, or failed.
    #[error("{0}")]
    Device(String),
    /// The system could not read or write a file.
    #[error("{path}: {cause}")]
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

impl Error {
    pub(crate) fn file(path: &Path, cause: impl ToString) -> Self {
        Self::File {
            path: path.display().to_string(),
            cause: cause.to_string(),
        }
    }
}

/// Returns early with a formatted [`Error`] of the given variant.
macro_rules! refuse {
    ($variant:ident, $($message:tt)+) => {
        return Err($crate::Error::$variant(format!($($message)+)))
    };
}
pub(crate) use refuse;

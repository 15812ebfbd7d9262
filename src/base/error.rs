//! Why a run gave no answer.

use std::io::{self, ErrorKind};
use std::path::Path;

use super::message::Message;
use super::words::{intern, printable};

/// A failure, with a message that names its cause.
#[derive(Debug, Clone, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Error {
    /// The options contradict each other, or name something that does not exist.
    #[error("{}", .0.printable())]
    Usage(Message),
    /// The log cannot be used as it is.
    #[error("{}", .0.printable())]
    Input(Message),
    /// The job is beyond a stated limit.
    #[error("{}", .0.printable())]
    Limit(Message),
    /// The GPU is missing, or failed.
    #[error("{}", .0.printable())]
    Device(Message),
    /// The system could not read or write a file.
    #[error("{}: {}", printable(.path), printable(.cause))]
    File {
        /// The file concerned.
        path: String,
        /// What the system reported.
        cause: String,
        /// The kind of that failure, if it is known.
        #[serde(with = "kind_by_position")]
        kind: Option<ErrorKind>,
    },
    /// The run was cancelled before it had an answer.
    #[error("interrupted")]
    Interrupted,
}

/// The result of any call into this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// The options that the message names, in order, as field names such as `"drop_missing"`.
    pub fn options(&self) -> Vec<&'static str> {
        let mut options = Vec::new();
        for field in self.message().fields() {
            if !options.contains(&field) {
                options.push(intern(field.into()));
            }
        }
        options
    }

    /// The message, with each flag replaced by what `spell` makes of its field name and any value.
    ///
    /// A flag that is repeated, as `--bounds` is for each dimension, makes one call, with spaces
    /// between its values. Names from the log stay as they are.
    ///
    /// ```
    /// let mut settings = policyspace::Settings::default();
    /// settings.max_fits = Some(0);
    /// let error = settings.validate().unwrap_err();
    /// assert_eq!(error.to_string(), "--max-fits must be at least 1");
    /// assert_eq!(error.spelled(|field, _| field.into()), "max_fits must be at least 1");
    /// ```
    pub fn spelled(&self, spell: impl FnMut(&str, Option<&str>) -> String) -> String {
        self.message().spelled(spell)
    }

    /// What kind of failure the system reported, for an [`Error::File`] whose cause tells.
    pub fn io_kind(&self) -> Option<ErrorKind> {
        match self {
            Self::File { kind, .. } => *kind,
            _ => None,
        }
    }

    fn message(&self) -> Message {
        match self {
            Self::Usage(message)
            | Self::Input(message)
            | Self::Limit(message)
            | Self::Device(message) => message.clone(),
            Self::File { .. } | Self::Interrupted => self.to_string().into(),
        }
    }

    pub(crate) fn file(path: &Path, cause: io::Error) -> Self {
        Self::file_of_kind(path, Some(cause.kind()), cause)
    }

    /// For a cause that is in other words than the system's.
    pub(crate) fn file_of_kind(path: &Path, kind: Option<ErrorKind>, cause: impl ToString) -> Self {
        Self::File {
            path: path.display().to_string(),
            cause: cause.to_string(),
            kind,
        }
    }
}

/// `ErrorKind` has no serial form. A kind that is not listed here arrives as unknown.
mod kind_by_position {
    use std::io::ErrorKind;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    const KINDS: [ErrorKind; 20] = [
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

    pub fn serialize<S: Serializer>(kind: &Option<ErrorKind>, out: S) -> Result<S::Ok, S::Error> {
        let position = KINDS.iter().position(|known| Some(*known) == *kind);
        position.serialize(out)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(input: D) -> Result<Option<ErrorKind>, D::Error> {
        let position = Option::<usize>::deserialize(input)?;
        Ok(position.and_then(|position| KINDS.get(position).copied()))
    }
}

/// Returns early with an [`Error`] of the given variant. The rest is as for `message!`.
macro_rules! refuse {
    ($variant:ident, $($message:tt)+) => {
        return Err($crate::Error::$variant(message!($($message)+)))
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

/// Refuses the first wrong usage that applies. Each text marks its options, as a template does.
pub(crate) fn refuse_first(faults: &[(bool, &'static str)]) -> Result<()> {
    match faults.iter().find(|(applies, _)| *applies) {
        Some((_, fault)) => Err(Error::Usage(Message::marked(fault))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_error_keeps_its_kind_and_names_no_option() {
        let missing = std::fs::File::open("no/such/log.csv").unwrap_err();
        let error = Error::file("--seed 1.csv".as_ref(), missing);
        let sent: Error = serde_json::from_value(serde_json::json!(error)).unwrap();
        assert_eq!(sent.io_kind(), Some(ErrorKind::NotFound));
        assert!(sent.options().is_empty());
    }

    #[test]
    fn an_error_lists_each_option_once() {
        let message = Message::marked("[--min-effect] needs [--rule simplified] or [bayesian]");
        assert_eq!(Error::Usage(message).options(), ["min_effect", "rule"]);
    }
}

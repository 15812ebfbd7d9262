//! Turns a decoder's failures, and its panics, into errors that name the file.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use crate::{Error, Result};

thread_local!(static DECODING: Cell<bool> = const { Cell::new(false) });

/// Whether this thread is decoding a file, so that a panic here will become an [`Error`].
///
/// The decoders that this crate depends on panic on some damaged files. The panic is caught, but
/// Rust runs the panic hook first, and the default hook prints a message. This crate installs no
/// hook. A program that wants only the error can keep its own hook quiet:
///
/// ```
/// let usual = std::panic::take_hook();
/// std::panic::set_hook(Box::new(move |report| {
///     if !policyspace::is_decoding() {
///         usual(report);
///     }
/// }));
/// ```
pub fn is_decoding() -> bool {
    DECODING.get()
}

pub fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Input(message!(
        "cannot read {}, which may be damaged or truncated: {cause}",
        path.display()
    ))
}

/// Runs `decode`, and reports a panic in it as damage to the file.
pub fn guarded<T>(path: &Path, decode: impl FnOnce() -> Result<T>) -> Result<T> {
    let outer = DECODING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(decode));
    DECODING.set(outer);
    outcome.unwrap_or_else(|_| Err(damaged(path, "its contents contradict each other")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_while_decoding_is_an_error() {
        let path = Path::new("log.h5");
        let mut flagged = false;
        let outcome: Result<()> = guarded(path, || {
            guarded(path, || Ok(()))?;
            flagged = is_decoding();
            panic!("a decoder gave up")
        });
        assert!(matches!(outcome, Err(Error::Input(why)) if why.contains("log.h5")));
        assert!(flagged);
        assert!(!is_decoding());
    }
}

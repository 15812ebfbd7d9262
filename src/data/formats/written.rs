//! The kinds of file that this program writes, and how each is recognised.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::members::Members;

/// This is enough to hold the tag that names a page's generator.
const HEAD_BYTES: u64 = 512;
/// The end of a plot's first element.
const PLOT_BACKGROUND: &str = r##"opacity="1" fill="#FFFFFF" stroke="none"/>"##;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Written {
    Log,
    Result,
    Policy,
    Page,
    Plot,
}

impl Written {
    /// What an HDF5 or npz file holds in `format`, or a page in its tag `generator`.
    pub const fn format(self) -> &'static str {
        match self {
            Self::Log => "policyspace-log",
            Self::Result => "policyspace-result",
            Self::Policy => "policyspace-policy",
            Self::Page => "policyspace report",
            Self::Plot => "policyspace plot",
        }
    }

    /// A synthetic log may also overwrite a result, which can be computed again. A result may never
    /// overwrite a log.
    pub fn may_replace(self, earlier: Self) -> bool {
        self == earlier || (self, earlier) == (Self::Log, Self::Result)
    }

    /// Returns None for any other file. A pipe is not opened.
    pub fn of(path: &Path) -> Option<Self> {
        let file = path.is_file().then(|| File::open(path))?.ok()?;
        let mut head = Vec::new();
        file.take(HEAD_BYTES).read_to_end(&mut head).ok()?;
        let head = String::from_utf8_lossy(&head);
        if head.starts_with("<!doctype html>") {
            return head.contains(Self::Page.format()).then_some(Self::Page);
        }
        if head.starts_with("<svg ") {
            return head.contains(PLOT_BACKGROUND).then_some(Self::Plot);
        }
        let members = Members::read(path, &["format"], &[]).ok()?;
        let kinds = [Self::Log, Self::Result, Self::Policy];
        kinds
            .into_iter()
            .find(|kind| members.texts("format") == [kind.format()])
    }
}

/// Whether the file is the outcome of an earlier run, and so no part of a log.
pub fn is_result(path: &Path) -> bool {
    Written::of(path).is_some_and(|kind| kind != Written::Log)
}

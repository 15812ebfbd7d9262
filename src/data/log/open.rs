//! The ways to make a log.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::definition::Log;
use super::select::select;
use crate::base::error::refuse;
use crate::base::remote::Link;
use crate::data::formats::Column;
use crate::data::formats::spool::{Spool, SpoolBudget};
use crate::data::layouts::frame::Frame;
use crate::data::layouts::remote::Dispatcher;
use crate::data::layouts::{self, Held, Opener, Reader};
use crate::options::ReadOptions;
use crate::{Monitor, Result};

/// Where a log lies.
pub enum LogSource {
    /// Files or folders.
    Paths(Vec<PathBuf>),
    /// Arrays in memory.
    Held(Held),
}

impl LogSource {
    /// Gives the frame, and its paths as reports spell them.
    pub(super) fn read(self, reader: &Reader) -> Result<(Frame, Vec<String>)> {
        match self {
            Self::Held(held) => Ok((layouts::from_memory(held, reader)?, Vec::new())),
            Self::Paths(paths) => {
                let spelled = paths.iter().map(|path| path.display().to_string());
                Ok((layouts::open(&paths, reader)?, spelled.collect()))
            }
        }
    }
}

impl Log {
    /// Opens a file or folder, or several that make one log. The layout is recognised from the
    /// contents.
    pub fn open<P: AsRef<Path>>(paths: &[P], options: &ReadOptions) -> Result<Self> {
        Self::open_watched(paths, options, &Monitor::default())
    }

    /// A log over arrays in memory, read like the columns of a table: `actions` is the action,
    /// `episodes` holds episode ids, and the rest are features, unless `options` says otherwise.
    pub fn from_columns(columns: Vec<Column>, options: &ReadOptions) -> Result<Self> {
        Self::from_held(Held::Columns(columns), options, &Monitor::default())
    }

    /// Like [`Log::open`], and shows its progress on `monitor`. If that is cancelled, it fails
    /// with [`Error::Interrupted`](crate::Error::Interrupted).
    pub(crate) fn open_watched<P: AsRef<Path>>(
        paths: &[P],
        options: &ReadOptions,
        monitor: &Monitor,
    ) -> Result<Self> {
        Self::open_with(paths, options, None, monitor)
    }

    /// Like [`Log::open_watched`], but workers open the files, and the rows stay with them.
    pub(crate) fn open_remotely<P: AsRef<Path>>(
        paths: &[P],
        options: &ReadOptions,
        link: Arc<Link>,
        monitor: &Monitor,
    ) -> Result<Self> {
        monitor.begin("opening files on the workers", None);
        let mut log = Self::open_with(
            paths,
            options,
            Some(&Dispatcher::new(&link, options)),
            monitor,
        )?;
        log.remote = Some(Arc::new(log.broadcast_over(link)?));
        Ok(log)
    }

    fn open_with<P: AsRef<Path>>(
        paths: &[P],
        options: &ReadOptions,
        opener: Option<&dyn Opener>,
        monitor: &Monitor,
    ) -> Result<Self> {
        let paths = paths.iter().map(|path| path.as_ref().to_owned()).collect();
        Self::from_source(LogSource::Paths(paths), options, opener, monitor)
    }

    /// Like [`Log::from_columns`], and shows its progress on `monitor`. If that is cancelled, it
    /// fails with [`Error::Interrupted`](crate::Error::Interrupted).
    pub(crate) fn from_held(held: Held, options: &ReadOptions, monitor: &Monitor) -> Result<Self> {
        Self::from_source(LogSource::Held(held), options, None, monitor)
    }

    fn from_source(
        source: LogSource,
        options: &ReadOptions,
        opener: Option<&dyn Opener>,
        monitor: &Monitor,
    ) -> Result<Self> {
        let allowance = allowance(options)?;
        let spool = Spool::new(&allowance);
        let reader = Reader {
            opener,
            ..Reader::new(options, &spool, monitor)
        };
        let (frame, paths) = source.read(&reader)?;
        Ok(Self {
            paths,
            ..select(frame, options, allowance, monitor)?
        })
    }
}

pub(super) fn allowance(options: &ReadOptions) -> Result<SpoolBudget> {
    if options.memory == Some(0) {
        refuse!(
            Usage,
            "[--memory] is 0, which leaves no room for any row; give a size such as 256M"
        );
    }
    Ok(SpoolBudget::share_of(options.budget()))
}

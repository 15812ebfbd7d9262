//! Reads files into frames, for the layouts that are made of several.

use std::path::{Path, PathBuf};

use super::frame::Frame;
use super::join::{Part, join};
use super::{files, names, table};
use crate::data::formats::context::Context;
use crate::data::formats::guard::guarded;
use crate::data::formats::pace::map_watched;
use crate::data::formats::recognise;
use crate::data::formats::spool::Spool;
use crate::options::ReadOptions;
use crate::{Monitor, Result};

/// What the files of one log are read with.
pub struct Reader<'a> {
    pub options: &'a ReadOptions,
    pub spool: &'a Spool,
    pub monitor: Monitor,
}

impl Reader<'_> {
    /// For one of many files: the progress shown is then the count of files.
    pub fn silent(&self) -> Self {
        Self {
            monitor: self.monitor.silent(),
            ..*self
        }
    }

    pub fn file(&self, path: &Path) -> Result<Frame> {
        let context = Context {
            roles: &|name: &str| names::role(name, self.options),
            ..Context::new(self.spool, &self.monitor)
        };
        let contents = recognise::Opened::new(path, &self.monitor)?.read(&context)?;
        // A layout may read an array, and trust what it finds there.
        guarded(path, || {
            if contents.format.is_table() {
                Ok(table::interpret(contents.into()))
            } else {
                files::interpret(contents.into(), &self.monitor)
            }
        })
    }

    pub fn files(&self, paths: &[PathBuf]) -> Result<Frame> {
        self.shards(paths, Self::file)
    }

    /// Reads each path with `read`, and lays the frames end to end.
    pub fn shards(
        &self,
        paths: &[PathBuf],
        read: impl Fn(&Self, &Path) -> Result<Frame>,
    ) -> Result<Frame> {
        if let [path] = paths {
            return read(self, path);
        }
        let inner = self.silent();
        let parts = map_watched(paths.iter(), "reading files", &self.monitor, |path| {
            let frame = read(&inner, path)?;
            Ok(Part {
                place: path.display().to_string(),
                steps: self.steps(&frame),
                frame,
            })
        })?;
        join(&parts, &self.monitor)
    }

    /// The rows of the actions, or else of the first usable array.
    pub fn steps(&self, frame: &Frame) -> usize {
        let action_names = self.options.actions.iter().chain(&frame.actions);
        action_names
            .flat_map(|name| frame.find(name))
            .chain(0..frame.entries.len())
            .find_map(|index| frame.entries[index].rows())
            .unwrap_or(0)
    }
}

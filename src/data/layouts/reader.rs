//! The options and resources that all the files of one log are read with.

use std::path::{Path, PathBuf};

use super::frame::Frame;
use super::names;
use crate::data::formats::array::Kind;
use crate::data::formats::context::Context;
use crate::data::formats::entry::{Content, Entry, IMAGES, table_width};
use crate::data::formats::images::Images;
use crate::data::formats::memory::{held, repeated};
use crate::data::formats::spool::Spool;
use crate::options::ReadOptions;
use crate::{Monitor, Result};

/// This is well below the 256 open files that some systems allow a process.
const MAX_OPEN_FILES: usize = 128;

/// Opens files somewhere else than in this process.
pub trait Opener: Sync {
    /// Announces that all of `paths` will be opened, so that they can be opened together. The log
    /// has about `files` files.
    fn expect(&self, paths: &[PathBuf], files: usize) -> Result<()>;

    fn open(&self, path: &Path, files: usize) -> Result<Frame>;
}

pub struct Reader<'a> {
    pub options: &'a ReadOptions,
    pub spool: &'a Spool,
    pub monitor: Monitor,
    /// About how many files the log has.
    pub files: usize,
    pub opener: Option<&'a dyn Opener>,
    /// Without this, images are left out.
    pub images: Option<&'a Images>,
    /// This is false in an audit, whose log may lack actions.
    pub needs_actions: bool,
}

impl<'a> Reader<'a> {
    pub fn new(options: &'a ReadOptions, spool: &'a Spool, monitor: &Monitor) -> Self {
        Self {
            options,
            spool,
            monitor: monitor.clone(),
            files: 1,
            opener: None,
            images: None,
            needs_actions: true,
        }
    }

    /// Returns a reader for one of `count` parts. It reports no progress, since the caller counts
    /// the parts.
    pub fn for_one_of(&self, count: usize) -> Self {
        Self {
            monitor: self.monitor.silent(),
            files: self.files.saturating_mul(count),
            ..*self
        }
    }

    pub fn context(&self) -> Context<'_> {
        Context {
            roles: self.options,
            rows_are_episodes: names::rows_are_episodes,
            images: self.images,
            closes_files: self.files > MAX_OPEN_FILES,
            ..Context::new(self.spool, &self.monitor)
        }
    }

    /// A table may store an image flattened, so that only its metadata tells it from a long vector.
    pub fn note_axes(&self, entry: &mut Entry, axes: &[u64]) {
        if let Err(Content::Skipped(_)) = table_width(&[&[1], axes].concat()) {
            self.take_for_images(entry, axes.to_vec());
        }
    }

    pub fn take_for_images(&self, entry: &mut Entry, axes: Vec<u64>) {
        match (self.images, &entry.content) {
            _ if entry.is_images() => {}
            (Some(images), Content::Array(array)) => {
                *entry = images.unflattened(&entry.name, array.clone(), axes)
            }
            _ => entry.content = Content::Skipped(IMAGES.into()),
        }
    }

    /// Adds the column that tells this log from the others that it will be joined with.
    pub fn name_log(&self, frame: &mut Frame, name: &str) {
        let id = held([0.0], 1, Kind::Text([name.to_owned()].into()));
        let ids = repeated(id, [self.steps(frame)]);
        frame
            .entries
            .push(Entry::new(names::LOG, Content::Array(ids), false));
    }

    pub fn is_one_of_several(&self) -> bool {
        self.files > 1
    }

    /// Counts the rows of the actions, or else of the first usable array.
    pub fn steps(&self, frame: &Frame) -> usize {
        let action_names = self.options.actions.iter().chain(&frame.actions);
        action_names
            .flat_map(|name| frame.find(name))
            .chain(0..frame.entries.len())
            .find_map(|index| frame.entries[index].rows())
            .unwrap_or(0)
    }
}

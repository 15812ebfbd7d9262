//! Reads files into frames, for the layouts that are made of several.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::copies::originals;
use super::frame::{Caution, Frame};
use super::join::{Part, join};
use super::{files, names, table, trajectories};
use crate::data::formats::account::LeftOut;
use crate::data::formats::context::Context;
use crate::data::formats::guard::guarded;
use crate::data::formats::pace::map_in_parallel;
use crate::data::formats::recognise::{self, Opened};
use crate::data::formats::spool::Spool;
use crate::data::formats::walk::identity;
use crate::options::ReadOptions;
use crate::{Monitor, Result};

/// Well below the 256 open files that some systems allow a process.
const MOST_OPEN_FILES: usize = 128;
/// Shorter files may agree by chance.
const LEAST_TELLING_STEPS: usize = 32;

/// What the files of one log are read with.
pub struct Reader<'a> {
    pub options: &'a ReadOptions,
    pub spool: &'a Spool,
    pub monitor: Monitor,
    /// About how many files the log has.
    files: usize,
}

impl<'a> Reader<'a> {
    pub fn new(options: &'a ReadOptions, spool: &'a Spool, monitor: &Monitor) -> Self {
        Self {
            options,
            spool,
            monitor: monitor.clone(),
            files: 1,
        }
    }

    /// For one of `count` parts: the progress shown is then the count of parts.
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
            rows_are_episodes: trajectories::rows_are_episodes,
            closes_files: self.files > MOST_OPEN_FILES,
            ..Context::new(self.spool, &self.monitor)
        }
    }

    pub fn file(&self, path: &Path) -> Result<Frame> {
        let opened = Opened::new(path, &self.monitor)?;
        let mut context = self.context();
        let mut contents = opened.read(&context)?;
        let is_table = contents.format.is_table();
        if !is_table && files::has_wide_batches(&contents.entries, self.options) {
            drop(contents);
            context.is_batched = true;
            contents = opened.read(&context)?;
        }
        // A layout may read an array, and trust what it finds there.
        let mut frame = guarded(path, || match is_table {
            true => table::interpret(contents.into(), self),
            false => files::interpret(contents.into(), self),
        })?;
        if names::names_an_episode(&recognise::stem(path).to_string_lossy()) {
            frame.drop_final_state(self.steps(&frame));
            frame.breaks.push(0);
        }
        Ok(frame)
    }

    pub fn files(&self, paths: &[PathBuf]) -> Result<Frame> {
        self.shards(paths, |reader, path| reader.file(path))
    }

    /// Reads each path with `read`, and lays the frames end to end.
    pub fn shards(
        &self,
        paths: &[PathBuf],
        read: impl Fn(&Reader, &Path) -> Result<Frame> + Sync,
    ) -> Result<Frame> {
        if let [path] = paths {
            return read(self, path);
        }
        let inner = self.for_one_of(paths.len());
        let parts = map_in_parallel(paths, "reading files", &self.monitor, |path| {
            let mut frame = read(&inner, path)?;
            let place = path.display().to_string();
            for own in frame.left_out.iter_mut().filter(|own| !own.is_quiet) {
                own.name = format!("{} in {place}", own.name);
            }
            let steps = self.steps(&frame);
            Ok(Part {
                place,
                steps,
                frame,
            })
        })?;
        let mut account = Frame::default();
        let parts = without_repeats(parts, paths, &mut account);
        let mut whole = join(&parts, self)?;
        whole.left_out.extend(account.left_out);
        whole.cautions.extend(account.cautions.into_iter().take(1));
        Ok(whole)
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

/// Leaves out a file that another links into, and a copy that differs by its format alone.
///
/// A copy under another name only gets a caution, since an agent may really repeat itself.
fn without_repeats(parts: Vec<Part>, paths: &[PathBuf], account: &mut Frame) -> Vec<Part> {
    let linking = parts.iter().map(|part| &part.frame.linked_files);
    let linked: HashSet<_> = linking.flatten().filter_map(|own| identity(own)).collect();
    let is_linked = |index: usize| {
        let links_on = !parts[index].frame.linked_files.is_empty();
        !links_on && identity(&paths[index]).is_some_and(|own| linked.contains(&own))
    };
    let bare = |index: usize| (paths[index].parent(), recognise::stem(&paths[index]));
    let mut reasons = Vec::new();
    for (index, original) in originals(&parts).into_iter().enumerate() {
        let Part { place, steps, .. } = &parts[index];
        let original = original.filter(|&original| !is_linked(original));
        reasons.push(match original {
            _ if is_linked(index) => Some("another file links to its rows".to_owned()),
            Some(original) if bare(original) == bare(index) => {
                Some(format!("a copy of {}", parts[original].place))
            }
            Some(original) if *steps >= LEAST_TELLING_STEPS => {
                let pair = [parts[original].place.clone(), place.clone()];
                account.cautions.push(Caution::Alike(pair));
                None
            }
            _ => None,
        });
    }
    let mut kept = Vec::new();
    for (part, reason) in parts.into_iter().zip(reasons) {
        match reason {
            Some(reason) => account.left_out.push(LeftOut::new(part.place, reason)),
            None => kept.push(part),
        }
    }
    kept
}

//! Shares a log's files among the worker slots, and has them opened there.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use walkdir::WalkDir;

use super::shard::{Open, Shard};
use crate::base::error::refuse;
use crate::base::monitor::lock;
use crate::base::remote::Link;
use crate::data::formats::zarr;
use crate::data::layouts::frame::Frame;
use crate::data::layouts::reader::Opener;
use crate::options::ReadOptions;
use crate::{Error, Result};

pub struct Dispatcher {
    link: Arc<Link>,
    options: Arc<ReadOptions>,
    /// The files that were opened in advance, and have not yet been asked for.
    opened: Mutex<HashMap<PathBuf, Result<Frame>>>,
    /// The first slot for the next folder, when a log is read folder by folder.
    next_slot: Mutex<usize>,
}

impl Dispatcher {
    pub fn new(link: &Arc<Link>, options: &ReadOptions) -> Self {
        Self {
            link: link.clone(),
            options: Arc::new(options.clone()),
            opened: Mutex::default(),
            next_slot: Mutex::default(),
        }
    }

    /// Assigns slots to each of `paths`. Together they get the same share of the slots as they are
    /// of the log's `files`.
    fn slots_for(&self, paths: &[&Path], files: usize) -> Vec<Range<usize>> {
        let all = self.link.slots();
        let taken = (all * paths.len() / files).clamp(1, all);
        let mut next = lock(&self.next_slot);
        let first = if *next + taken > all { 0 } else { *next };
        *next = first + taken;
        let bytes = |path: &&Path| {
            let files = WalkDir::new(path).into_iter().flatten();
            files
                .filter_map(|file| Some(file.metadata().ok()?.len() as f64))
                .sum::<f64>()
                + 1.0
        };
        let shares = share_out(&paths.iter().map(bytes).collect::<Vec<_>>(), taken);
        shares
            .into_iter()
            .map(|share| first + share.start..first + share.end)
            .collect()
    }

    fn open_all(&self, paths: &[&Path], files: usize) -> Result<Vec<Result<Frame>>> {
        let shards = paths
            .iter()
            .map(|path| self.shard(path, files))
            .collect::<Result<Vec<_>>>()?;
        let placed: Vec<_> = shards
            .into_iter()
            .zip(self.slots_for(paths, files))
            .collect();
        let task = |group: &[(Shard, Range<usize>)]| {
            (
                group[0].1.start,
                Open(group.iter().map(|(shard, _)| shard.clone()).collect()),
            )
        };
        let tasks: Vec<_> = placed
            .chunk_by(|a, b| a.1.start == b.1.start)
            .map(task)
            .collect();
        let summaries = self
            .link
            .send_all("opening files", &tasks, &[])?
            .into_iter()
            .flatten();
        let frames = summaries
            .zip(placed)
            .map(|(summary, (shard, slots))| Ok(summary?.into_frame(&self.link, shard, slots)));
        Ok(frames.collect())
    }

    fn shard(&self, path: &Path, files: usize) -> Result<Shard> {
        if path == "-"
            || path
                .metadata()
                .is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
        {
            refuse!(
                Usage,
                "workers cannot read {}, which is a pipe; save it where they can all see it",
                path.display()
            );
        }
        Ok(Shard {
            // Workers have working folders of their own.
            path: std::path::absolute(path).map_err(|cause| Error::file(path, cause))?,
            options: self.options.clone(),
            files,
        })
    }
}

impl Opener for Dispatcher {
    fn expect(&self, paths: &[PathBuf], files: usize) -> Result<()> {
        let is_one_shard = |path: &&Path| !path.is_dir() || zarr::is_store(path);
        let is_new = |path: &&Path| !lock(&self.opened).contains_key(&key(path));
        let paths: Vec<&Path> = paths
            .iter()
            .map(PathBuf::as_path)
            .filter(is_one_shard)
            .filter(is_new)
            .collect();
        if !paths.is_empty() {
            let frames = self.open_all(&paths, files)?;
            lock(&self.opened).extend(paths.into_iter().map(key).zip(frames));
        }
        Ok(())
    }

    fn open(&self, path: &Path, files: usize) -> Result<Frame> {
        let expected = lock(&self.opened).remove(&key(path));
        expected.unwrap_or_else(|| self.open_all(&[path], files)?.remove(0))
    }
}

/// A layout may ask for a file by another path than it was listed under.
fn key(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Partitions the worker slots in proportion to the files' sizes. A file that would fill several
/// slots is shared by those, and any other goes whole to the slot under its midpoint.
fn share_out(sizes: &[f64], slots: usize) -> Vec<Range<usize>> {
    let slots_per_byte = slots as f64 / sizes.iter().sum::<f64>();
    let mut end = 0.0;
    let place = |size: &f64| {
        let start: f64 = end;
        end += size * slots_per_byte;
        let covered = start.round() as usize..(end.round() as usize).min(slots);
        let middle = (start.midpoint(end) as usize).min(slots - 1);
        if covered.len() > 1 {
            covered
        } else {
            middle..middle + 1
        }
    };
    sizes.iter().map(place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_shared_by_their_size() {
        assert_eq!(
            share_out(&[5.0, 1.0, 2.0, 2.0], 2),
            [0..1, 1..2, 1..2, 1..2]
        );
        assert_eq!(share_out(&[3.0, 1.0], 4), [0..3, 3..4]);
    }
}

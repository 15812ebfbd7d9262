//! Reads files into frames, and makes one log of several.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use file_id::FileId;

use super::copies::originals;
use super::frame::{Caution, Frame};
use super::join::{Part, join};
use super::reader::Reader;
use super::{files, names, table};
use crate::Result;
use crate::data::formats::account::LeftOut;
use crate::data::formats::entry::Entry;
use crate::data::formats::guard::guarded;
use crate::data::formats::progress::map_in_parallel;
use crate::data::formats::recognise::{self, Opened};
use crate::data::formats::walk::identity;
use crate::options::ReadOptions;

/// Shorter files may agree by chance.
const MIN_STEPS_FOR_CAUTION: usize = 32;

impl Reader<'_> {
    pub fn file(&self, path: &Path) -> Result<Frame> {
        if let Some(opener) = self.opener {
            return opener.open(path, self.files);
        }
        let opened = Opened::new(path, &self.monitor)?;
        let mut context = self.context();
        let mut contents = opened.read(&context)?;
        let is_table = contents.format.is_table();
        if !is_table && files::has_wide_batches(&contents.entries, self.options) {
            drop(contents);
            context.is_batched = true;
            contents = opened.read(&context)?;
        }
        let linked_files = linked_files(&contents.entries, self.options);
        // A layout may read an array, and trust what it finds there.
        let mut frame = guarded(path, || match is_table {
            true => table::interpret(contents.into(), self),
            false => files::interpret(contents.into(), self),
        })?;
        frame.linked_files = linked_files;
        if names::names_an_episode(&recognise::stem(path).to_string_lossy()) {
            frame.drop_final_state(self.steps(&frame));
            frame.breaks.insert(0, 0);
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
        if let Some(opener) = self.opener {
            opener.expect(paths, inner.files)?;
        }
        let parts = map_in_parallel(paths, "reading files", &self.monitor, |path| {
            let mut frame = read(&inner, path)?;
            let place = path.display().to_string();
            for item in frame.left_out.iter_mut().filter(|item| !item.is_quiet) {
                item.name = format!("{} in {place}", item.name);
            }
            let steps = self.steps(&frame);
            Ok(Part {
                place,
                steps,
                frame,
            })
        })?;
        let mut repeats = Frame::default();
        let parts = without_repeats(parts, paths, self.options, &mut repeats);
        let mut whole = join(&parts, self)?;
        whole.left_out.extend(repeats.left_out);
        whole.cautions.extend(repeats.cautions.into_iter().take(1));
        Ok(whole)
    }
}

fn linked_files(entries: &[Entry], options: &ReadOptions) -> BTreeMap<PathBuf, bool> {
    let mut files = BTreeMap::new();
    for entry in entries {
        for file in &entry.linked_files {
            let is_action = entry
                .name
                .split('/')
                .any(|part| names::is_the_action(part, options));
            *files.entry(file.clone()).or_default() |= is_action;
        }
    }
    files
}

/// Leaves out a file that another links into, and a copy that differs by its format alone.
///
/// A copy under another name only gets a caution, since an agent may really repeat itself. What is
/// left out, and the cautions, are added to `repeats`.
fn without_repeats(
    parts: Vec<Part>,
    paths: &[PathBuf],
    options: &ReadOptions,
    repeats: &mut Frame,
) -> Vec<Part> {
    // This maps each file that is linked into to whether it supplies actions.
    let mut linked: HashMap<FileId, bool> = HashMap::new();
    for (part, path) in parts.iter().zip(paths) {
        for (file, has_actions) in &part.frame.linked_files {
            if let Some(id) = identity(file).filter(|&id| Some(id) != identity(path)) {
                *linked.entry(id).or_default() |= has_actions;
            }
        }
    }
    let is_linked = |index: usize| {
        let lacks_actions = || parts[index].frame.action_rows("", options).is_err();
        let link = identity(&paths[index]).and_then(|id| linked.get(&id));
        link.is_some_and(|&gives_actions| gives_actions || lacks_actions())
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
            Some(original) if *steps >= MIN_STEPS_FOR_CAUTION => {
                let pair = [parts[original].place.clone(), place.clone()];
                repeats.cautions.push(Caution::Alike(pair));
                None
            }
            _ => None,
        });
    }
    // Files that link into each other cannot all be left out.
    if reasons.iter().all(Option::is_some) {
        reasons[0] = None;
    }
    let mut kept = Vec::new();
    for (part, reason) in parts.into_iter().zip(reasons) {
        match reason {
            Some(reason) => repeats.left_out.push(LeftOut::new(part.place, reason)),
            None => kept.push(part),
        }
    }
    kept
}

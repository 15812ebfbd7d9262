//! Sorts all that lies in a folder into the shards of its log, and the rest.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use crate::base::words::count;
use crate::data::formats::account::LeftOut;
use crate::data::formats::guard::damaged;
use crate::data::formats::recognise::{PICKLE_EXTENSIONS, extension, is_named_like_a_log};
use crate::data::formats::walk::{Found, identity, walk};
use crate::data::formats::written::is_result;
use crate::{Error, Monitor, Result};

pub const EARLIER_RESULT: &str = "an earlier result";
/// If more files of one kind are left out for one reason, they are reported in a single line.
const LISTED_SINGLY: usize = 8;
const MEDIA: [&str; 9] = [
    "mp4", "avi", "mkv", "webm", "gif", "png", "jpg", "jpeg", "svg",
];
const NOTES: [&str; 8] = ["md", "html", "pdf", "yaml", "yml", "toml", "py", "ipynb"];
const METADATA: [&str; 6] = [
    "metadata.json",
    "dataset_info.json",
    "dataset_dict.json",
    "state.json",
    "_SUCCESS",
    "LICENSE",
];

/// Why a file is not a shard.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Exclusion {
    reason: String,
    is_quiet: bool,
}

impl Exclusion {
    pub fn new(reason: impl ToString) -> Self {
        Self {
            reason: reason.to_string(),
            is_quiet: false,
        }
    }

    /// A quiet exclusion is for a file that cannot hold steps.
    pub fn quiet(reason: &str) -> Self {
        Self {
            is_quiet: true,
            ..Self::new(reason)
        }
    }
}

pub struct Listing {
    pub shards: Vec<PathBuf>,
    pub others: Vec<(PathBuf, Exclusion)>,
    folder: PathBuf,
}

impl Listing {
    /// A folder for which `is_whole` holds is one shard. `exclusion` lets the layout reject a path,
    /// which is relative to `folder`.
    pub fn of(
        folder: &Path,
        is_whole: impl Fn(&Path) -> bool,
        exclusion: impl Fn(&Path) -> Option<Exclusion>,
        monitor: &Monitor,
    ) -> Result<Self> {
        let mut listing = Self {
            shards: Vec::new(),
            others: Vec::new(),
            folder: folder.to_owned(),
        };
        let found = walk(folder, is_whole, monitor)?;
        monitor.begin("checking files", Some(found.len() as u64));
        for (path, kind) in found {
            let exclusion = match kind {
                Found::Skipped(why) if is_dotted(&path) => Some(Exclusion::quiet(why)),
                Found::Skipped(why) => Some(Exclusion::new(why)),
                Found::Whole => None,
                Found::File => usual_exclusion(&path).or_else(|| exclusion(listing.below(&path))),
            };
            match exclusion {
                Some(exclusion) => listing.others.push((path, exclusion)),
                None => listing.shards.push(path),
            }
            monitor.advance(1);
            monitor.check()?;
        }
        listing.keep_one_path_each();
        Ok(listing)
    }

    fn below<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.folder).unwrap_or(path)
    }

    /// Of the paths that lead to one file, the first without a link stays, or else the first.
    fn keep_one_path_each(&mut self) {
        let shards = std::mem::take(&mut self.shards);
        let has_link = |path: &PathBuf| {
            let mut above = path
                .ancestors()
                .take_while(|ancestor| *ancestor != self.folder);
            above.any(Path::is_symlink)
        };
        let mut preferred: Vec<&PathBuf> = shards.iter().collect();
        preferred.sort_by_cached_key(|path| has_link(path));
        let mut firsts = HashMap::new();
        for path in preferred {
            firsts.entry(identity(path)).or_insert(path);
        }
        for path in &shards {
            match identity(path).and_then(|id| firsts.get(&Some(id))) {
                Some(&first) if first != path => {
                    let first = self.below(first).display();
                    let reason = format!("the same file as {first}, which is not read twice");
                    self.others.push((path.clone(), Exclusion::new(reason)));
                }
                _ => self.shards.push(path.clone()),
            }
        }
    }

    pub fn left_out(&self) -> Vec<LeftOut> {
        let mut kinds: BTreeMap<(&Exclusion, String), Vec<String>> = BTreeMap::new();
        for (path, exclusion) in &self.others {
            let name = self.below(path).display().to_string();
            kinds
                .entry((exclusion, extension(path)))
                .or_default()
                .push(name);
        }
        let mut left_out = Vec::new();
        for ((exclusion, _), mut names) in kinds {
            if names.len() > LISTED_SINGLY {
                let others = count(names.len() - 1, "file");
                names = vec![format!("{} and {others} like it", names[0])];
            }
            left_out.extend(names.into_iter().map(|name| LeftOut {
                name,
                reason: exclusion.reason.clone(),
                is_quiet: exclusion.is_quiet,
            }));
        }
        left_out
    }
}

fn is_dotted(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b".")
}

fn usual_exclusion(path: &Path) -> Option<Exclusion> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let extension = extension(path);
    let extension = extension.as_str();
    Some(match extension {
        _ if path.exists() && !path.is_file() => {
            Exclusion::new("a pipe or a device; to read it, name it by itself")
        }
        _ if is_named_like_a_log(path) && is_result(path) => Exclusion::quiet(EARLIER_RESULT),
        _ if is_named_like_a_log(path) => return None,
        _ if MEDIA.contains(&extension) => Exclusion::new("images"),
        _ if PICKLE_EXTENSIONS.contains(&extension) => {
            Exclusion::new("a pickle, which is never loaded")
        }
        _ if NOTES.contains(&extension) || METADATA.contains(&&*name) => {
            Exclusion::quiet("notes or metadata")
        }
        _ => Exclusion::new("not named like a log; to read it, name it by itself"),
    })
}

/// Reads a dataset's metadata as JSON5, because Python writes `Infinity` bare.
pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    let text = std::fs::read_to_string(path).map_err(|cause| Error::file(path, cause))?;
    json5::from_str(&text).map_err(|cause| damaged(path, cause))
}

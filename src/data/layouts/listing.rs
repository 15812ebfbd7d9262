//! Sorts all that lies in a folder into the shards of its log, and the rest.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use crate::base::words::count;
use crate::data::formats::account::LeftOut;
use crate::data::formats::pace::Pace;
use crate::data::formats::recognise::{PICKLE_EXTENSIONS, extension, is_named_like_a_log};
use crate::data::formats::walk::{Found, identity, walk};
use crate::data::formats::written::is_result;
use crate::{Monitor, Result};

pub const EARLIER_RESULT: &str = "an earlier result";
/// More files of one kind than this, left out for one reason, share a line of the account.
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

/// Why a file is no shard.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Excuse {
    reason: String,
    is_quiet: bool,
}

impl Excuse {
    pub fn new(reason: impl ToString) -> Self {
        Self {
            reason: reason.to_string(),
            is_quiet: false,
        }
    }

    /// For a file that cannot hold steps.
    pub fn quiet(reason: &str) -> Self {
        Self {
            is_quiet: true,
            ..Self::new(reason)
        }
    }
}

pub struct Listing {
    pub shards: Vec<PathBuf>,
    pub others: Vec<(PathBuf, Excuse)>,
    folder: PathBuf,
}

impl Listing {
    /// A folder that `is_whole` is one shard. `excuse` is the layout's say on a path below `folder`.
    pub fn of(
        folder: &Path,
        is_whole: impl Fn(&Path) -> bool,
        excuse: impl Fn(&Path) -> Option<Excuse>,
        monitor: &Monitor,
    ) -> Result<Self> {
        let mut listing = Self {
            shards: Vec::new(),
            others: Vec::new(),
            folder: folder.to_owned(),
        };
        let found = walk(folder, is_whole, monitor)?;
        let mut pace = Pace::begin(monitor, "checking files", Some(found.len()));
        for (path, kind) in found {
            let excuse = match kind {
                Found::Passed(why) if is_dotted(&path) => Some(Excuse::quiet(why)),
                Found::Passed(why) => Some(Excuse::new(why)),
                Found::Whole => None,
                Found::File => usual_excuse(&path).or_else(|| excuse(listing.below(&path))),
            };
            match excuse {
                Some(excuse) => listing.others.push((path, excuse)),
                None => listing.shards.push(path),
            }
            pace.advance(1)?;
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
            let mut above = path.ancestors().take_while(|own| *own != self.folder);
            above.any(Path::is_symlink)
        };
        let mut preferred: Vec<&PathBuf> = shards.iter().collect();
        preferred.sort_by_cached_key(|path| has_link(path));
        let mut firsts = HashMap::new();
        for path in preferred {
            firsts.entry(identity(path)).or_insert(path);
        }
        for path in &shards {
            match identity(path).and_then(|own| firsts.get(&Some(own))) {
                Some(&first) if first != path => {
                    let first = self.below(first).display();
                    let reason = format!("the same file as {first}, which is not read twice");
                    self.others.push((path.clone(), Excuse::new(reason)));
                }
                _ => self.shards.push(path.clone()),
            }
        }
    }

    pub fn left_out(&self) -> Vec<LeftOut> {
        let mut kinds: BTreeMap<(&Excuse, String), Vec<String>> = BTreeMap::new();
        for (path, excuse) in &self.others {
            let name = self.below(path).display().to_string();
            kinds
                .entry((excuse, extension(path)))
                .or_default()
                .push(name);
        }
        let mut left_out = Vec::new();
        for ((excuse, _), mut names) in kinds {
            if names.len() > LISTED_SINGLY {
                let others = count(names.len() - 1, "file");
                names = vec![format!("{} and {others} like it", names[0])];
            }
            left_out.extend(names.into_iter().map(|name| LeftOut {
                name,
                reason: excuse.reason.clone(),
                is_quiet: excuse.is_quiet,
            }));
        }
        left_out
    }
}

fn is_dotted(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b".")
}

fn usual_excuse(path: &Path) -> Option<Excuse> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let extension = extension(path);
    let extension = extension.as_str();
    Some(match extension {
        _ if path.exists() && !path.is_file() => {
            Excuse::new("a pipe or a device; to read it, name it by itself")
        }
        _ if is_named_like_a_log(path) && is_result(path) => Excuse::quiet(EARLIER_RESULT),
        _ if is_named_like_a_log(path) => return None,
        _ if MEDIA.contains(&extension) => Excuse::new("images"),
        _ if PICKLE_EXTENSIONS.contains(&extension) => {
            Excuse::new("a pickle, which is never loaded")
        }
        _ if NOTES.contains(&extension) || METADATA.contains(&&*name) => {
            Excuse::quiet("notes or metadata")
        }
        _ => Excuse::new("not named like a log; to read it, name it by itself"),
    })
}

//! What columns are usually called.

use crate::data::formats::context::Role;
use crate::options::ReadOptions;

pub const OBSERVATIONS: &[&str] = &["observations", "obs", "observation", "states", "state"];
pub const ACTIONS: &[&str] = &["actions", "acts", "action", "act"];

/// How a column divides episodes.
#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Id,
    Start,
    End,
}

/// The first kind that a log has is used. d3rlpy sets `terminals` twice per episode, so its
/// `episode_terminals` must come first.
const MARKS: [(Mark, &[&str]); 4] = [
    (
        Mark::Id,
        &[
            "episode",
            "episodes",
            "episode_id",
            "episode_ids",
            "episode_index",
            "eps_id",
            "trajectory_id",
            "traj_id",
        ],
    ),
    (Mark::End, &["episode_terminals"]),
    (
        Mark::Start,
        &["episode_starts", "episode_start", "is_first"],
    ),
    (
        Mark::End,
        &[
            "terminals",
            "terminal",
            "timeouts",
            "timeout",
            "terminations",
            "truncations",
            "terminated",
            "truncated",
            "dones",
            "done",
            "is_last",
        ],
    ),
];

fn plain(name: &str) -> String {
    name.trim().to_lowercase().replace([' ', '-', '.'], "_")
}

/// The outermost group of a path.
pub fn root(name: &str) -> &str {
    name.split('/').next().unwrap_or_default()
}

pub fn mark(name: &str) -> Option<Mark> {
    MARKS
        .iter()
        .find(|(_, names)| names.contains(&plain(name).as_str()))
        .map(|(mark, _)| *mark)
}

/// Positions of the columns that divide episodes.
pub fn episode_marks(names: &[&str]) -> Vec<usize> {
    let of_kind = |known: &[&str]| {
        (0..names.len())
            .filter(|&i| known.contains(&plain(names[i]).as_str()))
            .collect::<Vec<_>>()
    };
    MARKS
        .iter()
        .map(|(_, known)| of_kind(known))
        .find(|found| !found.is_empty())
        .unwrap_or_default()
}

/// `action`, `actions/arm`, `action_0` or `action[1]`.
pub fn is_action(name: &str) -> bool {
    let name = plain(name);
    let is_index = |c: char| c.is_ascii_digit() || "_[]".contains(c);
    ACTIONS.contains(&root(&name).trim_end_matches(is_index))
}

/// Why a column of this name is left out unless asked for.
pub fn not_a_feature(name: &str, others: &[&str]) -> Option<&'static str> {
    const OUTCOMES: &[&str] = &[
        "reward",
        "rewards",
        "rews",
        "return",
        "returns",
        "episode_returns",
        "click",
        "clicks",
        "propensity",
        "propensities",
        "propensity_score",
        "pscore",
        "action_prob",
        "action_probs",
        "action_logp",
        "log_prob",
        "log_probs",
        "logp",
    ];
    const COUNTERS: &[&str] = &[
        "id",
        "index",
        "row_id",
        "timestamp",
        "frame_index",
        "task_index",
    ];
    let name = plain(name);
    let root = root(&name);
    let follows = |later: &str| {
        let first_word = later
            .split(|c: char| !c.is_alphabetic())
            .next()
            .unwrap_or_default();
        OBSERVATIONS.contains(&first_word)
            || ["reward", "done", "success"].contains(&first_word)
            || others.iter().any(|other| plain(other) == later)
    };
    if OUTCOMES.contains(&root) || root.strip_prefix("next_").is_some_and(follows) {
        Some("it follows from the action")
    } else if COUNTERS.contains(&root)
        || root.starts_with("unnamed:")
        || root.starts_with("__index_level_")
    {
        Some("it numbers the rows")
    } else {
        mark(root).map(|_| "it marks episodes")
    }
}

/// Whether a column of this name tells who took each step.
pub fn names_people(name: &str) -> bool {
    const ALONE: [&str; 3] = ["subject", "participant", "respondent"];
    const WITH_ID: [&str; 10] = [
        "user",
        "person",
        "player",
        "patient",
        "customer",
        "household",
        "worker",
        "annotator",
        "operator",
        "demonstrator",
    ];
    let name = plain(name);
    match name
        .strip_suffix("id")
        .map(|stem| stem.trim_end_matches('_'))
    {
        Some(stem) => ALONE.contains(&stem) || WITH_ID.contains(&stem),
        None => ALONE.contains(&name.as_str()),
    }
}

/// Such a column may tell who acted, or only count the steps.
pub fn is_bare_id(name: &str) -> bool {
    plain(name) == "id"
}

pub fn is_among(name: &str, typed: &[String]) -> bool {
    typed.iter().any(|typed| plain(typed) == plain(name))
}

/// What the column's name and the options say that it is for.
pub fn role(name: &str, options: &ReadOptions) -> Role {
    let is_among = |typed: &[String]| is_among(name, typed);
    if is_among(options.by.as_slice()) {
        Role::AgentIds
    } else if mark(name) == Some(Mark::Id) || is_among(options.episodes.as_slice()) {
        Role::EpisodeIds
    } else if is_among(&options.categorical) {
        Role::Category
    } else {
        Role::Unknown
    }
}

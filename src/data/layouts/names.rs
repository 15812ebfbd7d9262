//! What columns are usually called.

use super::matching::{folded, within};
use super::pattern::Pattern;
use crate::data::formats::context::{Nesting, Role, Roles};
use crate::options::ReadOptions;

pub const OBSERVATIONS: &[&str] = &["observations", "obs", "observation", "states", "state"];
pub const ACTIONS: &[&str] = &["actions", "acts", "action", "act"];
/// A column that says which of several logs each row came from.
pub const LOG: &str = "@log";
const REWARDS: &[&str] = &["reward", "rewards", "rew", "rews"];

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
            "terminateds",
            "truncateds",
            "dones",
            "done",
            "is_done",
            "is_last",
            "is_terminal",
        ],
    ),
];

fn plain(name: &str) -> String {
    folded(name.trim()).replace([' ', '-', '.'], "_")
}

/// The outermost group of a path.
pub fn root(name: &str) -> &str {
    name.split('/').next().unwrap_or_default()
}

/// The last part of a path.
pub fn leaf(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

/// What a column may share with its siblings: the start of `legal_0` and `can_walk`, or the end of
/// `train_av`.
pub fn stems(name: &str) -> Vec<&str> {
    const JOINS: [char; 4] = ['_', '.', '/', ' '];
    let start = match without_index(name) {
        stem if stem != name => Some(stem),
        _ => name.rfind(JOINS).map(|at| &name[..at]),
    };
    start
        .into_iter()
        .chain(name.find(JOINS).map(|at| &name[at..]))
        .collect()
}

fn words(name: &str) -> Vec<String> {
    let name = plain(name);
    let words = name
        .split(|c: char| !c.is_alphabetic())
        .filter(|word| !word.is_empty());
    words.map(String::from).collect()
}

/// A mark that might as well name a feature, as an airport's terminal does.
pub fn is_everyday_word(name: &str) -> bool {
    ["terminal", "timeout"].contains(&plain(name).as_str())
}

/// Without the name under which RLDS keeps the fields of its steps.
fn field(name: &str) -> String {
    let name = plain(name);
    let own = ["steps/", "steps_"]
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix));
    own.filter(|own| own.starts_with("is_"))
        .map_or(name.clone(), String::from)
}

pub fn is_last_step(name: &str) -> bool {
    field(name) == "is_last"
}

/// `valid`, `loss_mask` or `action_is_pad`.
pub fn may_flag_padding(name: &str) -> bool {
    const WORDS: [&str; 8] = [
        "filled", "valid", "valids", "mask", "masks", "pad", "padded", "padding",
    ];
    words(name).iter().any(|own| WORDS.contains(&own.as_str()))
}

pub fn is_filled(name: &str) -> bool {
    plain(name) == "filled"
}

/// `session_id`, `userId` or `subject`.
pub fn is_identifier(name: &str) -> bool {
    let is_camel_case = ["Id", "ID"].iter().any(|id| {
        name.strip_suffix(id)
            .is_some_and(|own| own.ends_with(char::is_lowercase))
    });
    let last = words(name).pop().unwrap_or_default();
    is_camel_case || names_people(name) || ["id", "uuid", "uid"].contains(&last.as_str())
}

/// `__time`, `t`, `step`, `header.stamp` or `wall_time_ms`, and not `reaction_time`.
pub fn is_clock(name: &str) -> bool {
    const TIMES: &str =
        "t ts time timestamp stamp clock datetime date elapsed step timestep tick frame";
    const QUALIFIERS: &str =
        "global wall sim ros unix epoch utc header s ms us ns sec secs nsec nanosec seconds";
    let is_in = |list: &str, word: &String| list.split(' ').any(|own| own == word);
    let words = words(leaf(name));
    words.iter().any(|own| is_in(TIMES, own))
        && words
            .iter()
            .all(|own| is_in(TIMES, own) || is_in(QUALIFIERS, own))
}

pub fn mark(name: &str) -> Option<Mark> {
    MARKS
        .iter()
        .find(|(_, names)| names.contains(&field(name).as_str()))
        .map(|(mark, _)| *mark)
}

/// Positions of the columns that divide episodes.
pub fn episode_marks(names: &[&str]) -> Vec<usize> {
    let of_kind = |known: &[&str]| {
        (0..names.len())
            .filter(|&i| known.contains(&field(names[i]).as_str()))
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
    ACTIONS.contains(&without_index(root(&plain(name))))
}

/// `action.gripper` or `actions_left`, which count only where no whole action is found.
pub fn is_part_of_action(name: &str) -> bool {
    const ABOUT_ACTIONS: [&str; 12] = [
        "mask",
        "masks",
        "pad",
        "prob",
        "probs",
        "logp",
        "logits",
        "dist",
        "time",
        "timestamp",
        "cost",
        "score",
    ];
    let words = words(name);
    words
        .first()
        .is_some_and(|own| ACTIONS.contains(&own.as_str()))
        && !words
            .iter()
            .any(|own| ABOUT_ACTIONS.contains(&own.as_str()))
}

/// `action_mask`, `obs/action_masks` or `action_mask_0`.
pub fn is_mask(name: &str) -> bool {
    let own = name.rsplit(['/', '.']).next().unwrap_or(name);
    ["action_mask", "action_masks"].contains(&without_index(&plain(own)))
        && not_a_feature(name, &[]).is_none()
}

/// Whether the entry holds the action: as the user names it, or else by the usual names.
pub fn is_the_action(name: &str, options: &ReadOptions) -> bool {
    let is_typed = |typed: &String| {
        let array = typed.split('[').next().unwrap_or(typed).trim_matches('/');
        within(&plain(name), &plain(array)) || fits_pattern(name, typed)
    };
    is_action(name) || options.actions.iter().any(is_typed)
}

/// The text that tells a policy its task.
pub fn is_instruction(name: &str) -> bool {
    let name = name.to_lowercase();
    ["task", "prompt", "language"].contains(&name.as_str()) || name.ends_with("instruction")
}

/// `obs`, `observations/arm`, `obs_0` or `obs.arm`, and not `obs_next`.
pub fn is_observation(name: &str) -> bool {
    let name = plain(name);
    OBSERVATIONS.contains(&first_word(&name)) && not_a_feature(&name, &[]).is_none()
}

/// A reward or a mark, of which a step has a single one.
pub fn is_one_per_step(name: &str) -> bool {
    REWARDS.contains(&plain(name).as_str()) || mark(name).is_some() || is_filled(name)
}

/// Whether each row of a table is a whole episode.
///
/// Vectors of one step are lists too, so it takes a list of what a step has only one of.
pub fn rows_are_episodes(columns: &[Nesting]) -> bool {
    let has = |is_named: &dyn Fn(&str) -> bool, depth: usize| {
        columns
            .iter()
            .any(|&(name, own)| is_named(name) && own >= depth)
    };
    let is_imitation = has(&|name| name == "acts", 1)
        && (has(&|name| name == "terminal", 0) || has(&is_observation, 2));
    let lists_steps = has(&is_observation, 2) && has(&is_action, 1) && has(&is_one_per_step, 1);
    is_imitation || lists_steps
}

/// A file or group such as `episode_7`, `demo3` or `traj-12`.
pub fn names_an_episode(name: &str) -> bool {
    const NOUNS: [&str; 5] = ["episode", "ep", "traj", "trajectory", "demo"];
    let name = plain(name);
    let noun = name.trim_end_matches(|c: char| c.is_ascii_digit());
    noun != name && NOUNS.contains(&noun.trim_end_matches('_'))
}

fn first_word(name: &str) -> &str {
    name.split(|c: char| !c.is_alphabetic())
        .next()
        .unwrap_or_default()
}

/// Without the `_0` or `[1]` of a vector's column.
fn without_index(name: &str) -> &str {
    name.trim_end_matches(|c: char| c.is_ascii_digit() || "_[]".contains(c))
}

/// Isaac Lab Mimic keeps its own records among the observations, such as the pose plus this action.
pub fn is_bookkeeping(name: &str) -> bool {
    plain(name).contains("datagen_info")
}

/// Why a column of this name is left out unless asked for.
pub fn not_a_feature(name: &str, others: &[&str]) -> Option<&'static str> {
    const OUTCOMES: &[&str] = &[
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
        "advantages",
        "value_targets",
    ];
    const COUNTERS: &[&str] = &["id", "index", "row_id", "timestamp", "frame_index"];
    let name = plain(name);
    let root = root(&name);
    let is_other = |stem: &str| others.iter().any(|other| plain(other) == stem);
    let follows = |later: &str| {
        OBSERVATIONS.contains(&first_word(later))
            || ["reward", "done", "success"].contains(&first_word(later))
            || is_other(later)
    };
    let is_next = root.strip_prefix("next_").is_some_and(follows)
        || root.strip_suffix("_next").is_some_and(is_other)
        || root.strip_prefix("new_").map(first_word) == Some("obs")
        || root
            .split_once('_')
            .is_some_and(|(stem, rest)| OBSERVATIONS.contains(&stem) && first_word(rest) == "next");
    let is_outcome = OUTCOMES.contains(&root)
        || without_index(root) == "action_dist_inputs"
        || root == "discount" && is_other("is_last")
        || is_bookkeeping(&name);
    if is_outcome || REWARDS.contains(&root) || is_next {
        Some("it follows from the action")
    } else if COUNTERS.contains(&root)
        || root.starts_with("unnamed:")
        || root.starts_with("__index_level_")
    {
        Some("it numbers the rows")
    } else {
        mark(root).or(mark(&name)).map(|_| "it marks episodes")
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

/// An id of people or of a part of the log, which no agent reads. `subject` alone may be one at school.
pub fn is_id_of_records(name: &str) -> bool {
    const RECORDS: [&str; 8] = [
        "session", "run", "trial", "game", "match", "trip", "rollout", "request",
    ];
    let name = plain(name);
    let stem = name.strip_suffix("id").map(|own| own.trim_end_matches('_'));
    stem.is_some_and(|stem| names_people(&name) || RECORDS.contains(&stem))
}

/// Such a column may tell who acted, or only count the steps.
pub fn is_bare_id(name: &str) -> bool {
    plain(name) == "id"
}

/// Whether a column of this name tells how a step or an episode turned out.
pub fn is_outcome(name: &str) -> bool {
    const WORDS: &str = "success successes successful succeeded failure failed reward rewards return returns \
                         outcome won win solved crashed collision click clicked good bad ok passed reached";
    words(name)
        .iter()
        .any(|own| WORDS.split(' ').any(|word| word == own))
}

/// Whether a column of this name tells who acted or when, which no action can change.
pub fn precedes_actions(name: &str, options: &ReadOptions) -> bool {
    const WORDS: &str = "checkpoint ckpt epoch iteration iter update version seed operator demonstrator agent player policy task \
                         index id number name training";
    let is_setting = words(leaf(name))
        .iter()
        .all(|own| WORDS.split(' ').any(|word| word == own));
    let is_id =
        is_identifier(name) || matches!(options.role(name), Role::AgentIds | Role::EpisodeIds);
    !is_outcome(name) && (is_setting || is_id || is_clock(name) || plain(name) == "frame_index")
}

fn fits_pattern(name: &str, typed: &str) -> bool {
    Pattern::new(&folded(typed)).is_some_and(|own| own.matches(&folded(name)))
}

pub fn is_among(name: &str, typed: &[String]) -> bool {
    // A name with a comma was split at it.
    let pieces = Vec::from_iter(name.split(',').map(plain));
    typed
        .iter()
        .any(|own| plain(own) == plain(name) || fits_pattern(name, own))
        || typed
            .windows(pieces.len())
            .any(|own| own.iter().map(|own| plain(own)).eq(pieces.iter().cloned()))
}

/// What the column's name and the options say that it is for.
impl Roles for ReadOptions {
    fn role(&self, name: &str) -> Role {
        // Within a group, as an episode's arrays are, it goes by its own name.
        let own = leaf(name);
        let is_among = |typed: &[String]| is_among(name, typed) || is_among(own, typed);
        if is_among(&self.by_names()) {
            Role::AgentIds
        } else if mark(own) == Some(Mark::Id)
            || is_among(self.episodes.as_slice())
            || is_among(self.decision.as_slice())
        {
            Role::EpisodeIds
        } else if self.per_action.iter().any(|(_, sources)| is_among(sources)) {
            Role::PerAction
        } else if is_among(&self.categorical) {
            Role::Category
        } else if is_among(self.alternative.as_slice()) {
            Role::Alternatives
        } else if is_the_action(own, self) {
            Role::Action
        } else if self
            .conditions()
            .into_iter()
            .flatten()
            .any(|own| own.needs_labels() && is_among(&[own.name.into()]))
        {
            Role::Condition
        } else if within(name, "observations/images") {
            // Only its name tells ALOHA's padded JPEG files from long vectors.
            Role::Images
        } else {
            Role::Unknown
        }
    }
}

//! Guesses what a column is for from its name.
//!
//! A mark is a column that divides episodes: an episode's id, or a flag on its first or last step.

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

/// Folds case and punctuation, so that `Episode ID` equals `episode_id`.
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

/// Returns what a column may share with its siblings: the start of `legal_0` and `can_walk`, or the
/// end of `train_av`.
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

/// The words of a `list` are parted by spaces.
fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Whether the words are one or more of the `nouns`, and nothing else but `qualifiers`.
fn is_qualified(words: &[String], nouns: &str, qualifiers: &str) -> bool {
    words.iter().any(|word| is_in(nouns, word))
        && words
            .iter()
            .all(|word| is_in(nouns, word) || is_in(qualifiers, word))
}

/// Whether a mark's name could as well be a feature's, as an airport's terminal is.
pub fn is_everyday_word(name: &str) -> bool {
    ["terminal", "timeout"].contains(&plain(name).as_str())
}

/// Strips the prefix under which RLDS keeps the fields of its steps.
fn field(name: &str) -> String {
    let name = plain(name);
    let field = ["steps/", "steps_"]
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix));
    field
        .filter(|field| field.starts_with("is_"))
        .map_or(name.clone(), String::from)
}

pub fn is_last_step(name: &str) -> bool {
    field(name) == "is_last"
}

/// Matches `valid`, `loss_mask` or `action_is_pad`.
pub fn may_flag_padding(name: &str) -> bool {
    const WORDS: [&str; 8] = [
        "filled", "valid", "valids", "mask", "masks", "pad", "padded", "padding",
    ];
    words(name)
        .iter()
        .any(|word| WORDS.contains(&word.as_str()))
}

pub fn is_filled(name: &str) -> bool {
    plain(name) == "filled"
}

/// Matches `session_id`, `userId` or `subject`.
pub fn is_identifier(name: &str) -> bool {
    let is_camel_case = ["Id", "ID"].iter().any(|id| {
        name.strip_suffix(id)
            .is_some_and(|stem| stem.ends_with(char::is_lowercase))
    });
    let last = words(name).pop().unwrap_or_default();
    is_camel_case || names_people(name) || ["id", "uuid", "uid"].contains(&last.as_str())
}

/// Matches `__time`, `t`, `step`, `header.stamp` or `wall_time_ms`, but not `reaction_time`.
pub fn is_clock(name: &str) -> bool {
    const TIMES: &str =
        "t ts time timestamp stamp clock datetime date elapsed step timestep tick frame";
    const QUALIFIERS: &str =
        "global wall sim ros unix epoch utc header s ms us ns sec secs nsec nanosec seconds";
    is_qualified(&words(leaf(name)), TIMES, QUALIFIERS)
}

pub fn mark(name: &str) -> Option<Mark> {
    let field = field(name);
    MARKS
        .iter()
        .find(|(_, names)| names.contains(&field.as_str()))
        .map(|(mark, _)| *mark)
}

/// Returns the positions of the columns that divide episodes.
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

/// Matches `action`, `actions/arm`, `action_0` or `action[1]`.
pub fn is_action(name: &str) -> bool {
    ACTIONS.contains(&without_index(root(&plain(name))))
}

/// Matches `action.gripper` or `actions_left`, which count only where no whole action is found.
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
        .is_some_and(|word| ACTIONS.contains(&word.as_str()))
        && !words
            .iter()
            .any(|word| ABOUT_ACTIONS.contains(&word.as_str()))
}

/// Matches `action_mask`, `obs/action_masks` or `action_mask_0`.
pub fn is_mask(name: &str) -> bool {
    let last = name.rsplit(['/', '.']).next().unwrap_or(name);
    ["action_mask", "action_masks"].contains(&without_index(&plain(last)))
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

/// Whether the column holds the text that tells a policy its task.
pub fn is_instruction(name: &str) -> bool {
    let name = name.to_lowercase();
    ["task", "prompt", "language"].contains(&name.as_str()) || name.ends_with("instruction")
}

/// Matches `obs`, `observations/arm`, `obs_0` or `obs.arm`, but not `obs_next`.
pub fn is_observation(name: &str) -> bool {
    let name = plain(name);
    OBSERVATIONS.contains(&first_word(&name)) && not_a_feature(&name, &[]).is_none()
}

pub fn is_reward(name: &str) -> bool {
    REWARDS.contains(&plain(leaf(name)).as_str())
}

/// Matches a reward or a mark, of which a step has only one.
pub fn is_one_per_step(name: &str) -> bool {
    REWARDS.contains(&plain(name).as_str()) || mark(name).is_some() || is_filled(name)
}

/// Whether each row of a table is a whole episode.
///
/// One step's vectors are lists too, so the evidence must be a list of something that a step has
/// only one of.
pub fn rows_are_episodes(columns: &[Nesting]) -> bool {
    let has = |is_named: &dyn Fn(&str) -> bool, depth: usize| {
        columns
            .iter()
            .any(|&(name, nesting)| is_named(name) && nesting >= depth)
    };
    let is_imitation = has(&|name| name == "acts", 1)
        && (has(&|name| name == "terminal", 0) || has(&is_observation, 2));
    let lists_steps = has(&is_observation, 2) && has(&is_action, 1) && has(&is_one_per_step, 1);
    is_imitation || lists_steps
}

/// Matches a file or group such as `episode_7`, `demo3` or `traj-12`.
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

/// Strips the `_0` or `[1]` of a vector's column.
fn without_index(name: &str) -> &str {
    name.trim_end_matches(|c: char| c.is_ascii_digit() || "_[]".contains(c))
}

/// Isaac Lab Mimic keeps its own records among the observations, such as the pose plus this action.
pub fn is_bookkeeping(name: &str) -> bool {
    plain(name).contains("datagen_info")
}

/// Matches `success`, `isCorrect` or `episode_reward`, but not `last_success`, which may be an input.
pub fn is_result(name: &str) -> bool {
    const RESULTS: &str = "success successful succeeded failure failed outcome won solved crashed \
                           correct regret reward";
    const QUALIFIERS: &str = "is was has episode ep task trial final total";
    // By itself, a reward may name the way in which an agent was trained.
    !is_reward(name)
        && !name.contains(|c: char| c.is_ascii_digit())
        && is_qualified(&words(&spaced(name)), RESULTS, QUALIFIERS)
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
    let is_result = is_result(root(name));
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
    if is_outcome || is_result || REWARDS.contains(&root) || is_next {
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

/// Matches an id of people or of a part of the log, which no agent reads. `subject` without `id`
/// does not count, since it may be a school subject.
pub fn is_id_of_records(name: &str) -> bool {
    const RECORDS: [&str; 8] = [
        "session", "run", "trial", "game", "match", "trip", "rollout", "request",
    ];
    let name = plain(name);
    let stem = name
        .strip_suffix("id")
        .map(|stem| stem.trim_end_matches('_'));
    stem.is_some_and(|stem| names_people(&name) || RECORDS.contains(&stem))
}

/// Such a column may tell who acted, or only count the steps.
pub fn is_bare_id(name: &str) -> bool {
    plain(name) == "id"
}

/// Parts the words of a name in camel case.
fn spaced(name: &str) -> String {
    let mut spaced = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(letter);
    }
    spaced
}

/// Whether a column of this name tells how a step or an episode turned out.
pub fn is_outcome(name: &str) -> bool {
    const WORDS: &str = "success successes successful unsuccessful succeeded fail failure failures failed reward rewards return returns \
                         outcome won win wins solved crash crashes crashed collision collisions click clicked good bad ok passed reached";
    words(&spaced(name)).iter().any(|word| is_in(WORDS, word))
}

/// Whether no action can change the column: the user says so, or its name tells who acted, where or
/// when. An id alone does not count, since a `cluster_id` may come from the trajectories.
pub fn is_exogenous(name: &str, options: &ReadOptions) -> bool {
    const SETTINGS: &str = "checkpoint ckpt epoch iteration iter update version seed training train run session \
                            operator demonstrator who user driver player pilot team subject participant animal \
                            agent policy controller robot vehicle device model network architecture algorithm algo \
                            method variant config experiment treatment task scene environment env";
    const QUALIFIERS: &str = "id uid uuid index number name type size step serial";
    const COUNTERS: [&str; 6] = ["id", "uuid", "name", "index", "row_id", "frame_index"];
    let last = leaf(name);
    // A qualifier by itself belongs to its group, as in `agent/id`.
    let parts = if is_in(QUALIFIERS, &plain(last)) {
        2
    } else {
        1
    };
    let words = Vec::from_iter(
        name.rsplit('/')
            .take(parts)
            .flat_map(|part| words(&spaced(part))),
    );
    let is_setting = is_qualified(&words, SETTINGS, QUALIFIERS);
    let is_id = COUNTERS.contains(&plain(name).trim_matches('/'))
        || is_id_of_records(last)
        || names_people(last)
        || mark(last) == Some(Mark::Id)
        || options.role(name) == Role::EpisodeIds;
    options.exogenous || !is_outcome(name) && (is_setting || is_id || is_clock(name))
}

fn fits_pattern(name: &str, typed: &str) -> bool {
    Pattern::new(&folded(typed)).is_some_and(|pattern| pattern.matches(&folded(name)))
}

pub fn is_among(name: &str, typed: &[String]) -> bool {
    // A name with a comma was split at it.
    let pieces = Vec::from_iter(name.split(',').map(plain));
    typed
        .iter()
        .any(|typed| plain(typed) == plain(name) || fits_pattern(name, typed))
        || typed.windows(pieces.len()).any(|window| {
            window
                .iter()
                .map(|piece| plain(piece))
                .eq(pieces.iter().cloned())
        })
}

/// A column's role follows from its name and the options.
impl Roles for ReadOptions {
    fn role(&self, name: &str) -> Role {
        // An array within a group, such as an episode's, also goes by the last part of its path.
        let leaf = leaf(name);
        let is_among = |typed: &[String]| is_among(name, typed) || is_among(leaf, typed);
        if is_among(&self.by_names()) {
            Role::AgentIds
        } else if mark(leaf) == Some(Mark::Id)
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
        } else if is_the_action(leaf, self) {
            Role::Action
        } else if self
            .conditions()
            .into_iter()
            .flatten()
            .any(|condition| condition.needs_labels() && is_among(&[condition.name.into()]))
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

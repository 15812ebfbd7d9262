//! ExORL and Dreamer: episodes in which each action lies beside the state that it led to.
//!
//! Nothing led to the first state, so its action is zeros.

use crate::Result;
use crate::data::layouts::frame::{Caution, Frame};
use crate::data::layouts::names;
use crate::data::layouts::reader::Reader;

/// Enough to tell amounts from choices.
const ROWS_SEEN: usize = 64;

pub fn interpret(mut frame: Frame, _: &Reader) -> Result<Frame> {
    let Some(action) = frame.get("action") else {
        return Ok(frame);
    };
    let has = |name| frame.get(name).is_some();
    let rows = action.rows().unwrap_or(0);
    let have_equal_rows = frame
        .entries
        .iter()
        .all(|own| own.rows().is_none_or(|own| own == rows));
    let marks_episodes = |name: &str| names::mark(name).is_some() && !name.starts_with("is_");
    let is_one_episode =
        frame.episode_starts.is_none() && !frame.names().into_iter().any(marks_episodes);
    if !(rows > 0 && have_equal_rows && is_one_episode && (has("observation") || has("is_first"))) {
        return Ok(frame);
    }
    let width = action.array()?.shape().width;
    let mut actions = Vec::new();
    action.array()?.read(0..rows.min(ROWS_SEEN), &mut actions)?;
    let opens_with_zeros = actions[..width].iter().all(|&own| own == 0.0);
    // A choice numbered 0 may well be real.
    let is_unlikely = width > 1 || actions.iter().any(|own| own.fract() != 0.0);
    let has_their_names = has("discount") || has("is_first");
    if opens_with_zeros && is_unlikely && has_their_names {
        frame.layout = "ExORL";
        frame.shift = 1;
        frame.breaks.push(0);
    } else if opens_with_zeros && (is_unlikely || has_their_names) {
        frame.caution(Caution::OpensWithZeros);
    }
    Ok(frame)
}

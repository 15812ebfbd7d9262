//! The layouts of particular libraries that a few array names are enough to recognise.

use crate::Result;
use crate::base::error::refuse;
use crate::base::words::count;
use crate::data::formats::account::LeftOut;
use crate::data::formats::array::read_all;
use crate::data::formats::contents::Format;
use crate::data::formats::hdf5::TRUE_SCALAR;
use crate::data::layouts::frame::{Caution, Frame, final_states};
use crate::data::layouts::reader::Reader;
use crate::data::layouts::{names, within};

/// d3rlpy 1 writes flat arrays, and a scalar that says whether the actions are discrete.
pub fn d3rlpy(mut frame: Frame, _: &Reader) -> Result<Frame> {
    if let Some(flag) = frame.get("discrete_action") {
        frame.discrete = flag.is_skipped_as(TRUE_SCALAR);
        frame.layout = "d3rlpy 1";
    }
    Ok(frame)
}

/// stable-baselines writes an npz of flat arrays, with flags that start episodes.
pub fn baselines(mut frame: Frame, _: &Reader) -> Result<Frame> {
    if frame.layout == Format::Npz.name() && frame.get("episode_starts").is_some() {
        frame.layout = "stable-baselines npz";
    }
    Ok(frame)
}

/// Diffusion Policy's replay buffer has arrays under `data`, which `meta/episode_ends` cuts.
pub fn diffusion_policy(mut frame: Frame, _: &Reader) -> Result<Frame> {
    const ENDS: &str = "meta/episode_ends";
    let Some(ends) = frame.get(ENDS) else {
        return Ok(frame);
    };
    let ends = read_all(ends.array()?.as_ref())?;
    if !ends.is_sorted() || ends.first().is_some_and(|first| !(0.0..).contains(first)) {
        refuse!(Input, "{ENDS} must rise, and have no gaps");
    }
    let mut starts: Vec<usize> = [0]
        .into_iter()
        .chain(ends.iter().map(|&end| end as usize))
        .collect();
    let steps = starts.pop().unwrap_or(0);
    frame.entries.retain(|entry| entry.name != ENDS);
    frame.descend("data");
    for entry in &mut frame.entries {
        match entry.rows() {
            Some(rows) if rows < steps => {
                refuse!(
                    Input,
                    "{ENDS} reaches row {steps}, but {} has {rows}",
                    entry.name
                )
            }
            Some(rows) if rows > steps => {
                let name = format!("the last {} of {}", count(rows - steps, "row"), entry.name);
                frame
                    .left_out
                    .push(LeftOut::new(name, "no episode holds them"));
                entry.keep_rows(std::iter::once(0..steps));
            }
            _ => {}
        }
    }
    Ok(Frame {
        layout: "Diffusion Policy",
        episode_starts: Some(starts),
        ..frame
    })
}

/// LIBERO has robomimic's layout, with `obs` recorded after the action and `states` before it.
/// Regenerated copies are aligned and look the same, so this warns and shifts nothing.
pub fn libero(mut frame: Frame, _: &Reader) -> Result<Frame> {
    if frame
        .attributes
        .iter()
        .any(|attribute| attribute == "data/bddl_file_name")
    {
        frame.layout = "LIBERO";
        frame.caution(Caution::RecordedLate("obs"));
    }
    Ok(frame)
}

/// In the `imitation` library's npz, `obs` has an extra row per episode, and `indices` cuts `acts`.
pub fn imitation(mut frame: Frame, _: &Reader) -> Result<Frame> {
    let (Some(acts), Some(indices), Some(obs)) =
        (frame.get("acts"), frame.get("indices"), frame.get("obs"))
    else {
        return Ok(frame);
    };
    let steps = acts.array()?.shape().rows;
    let observed = obs.array()?.shape().rows;
    let cuts = read_all(indices.array()?.as_ref())?;
    let edges: Vec<usize> = [0]
        .into_iter()
        .chain(cuts.iter().map(|&cut| cut as usize))
        .chain([steps])
        .collect();
    let episodes = edges.len() - 1;
    if !edges.is_sorted() {
        refuse!(
            Input,
            "indices must rise, and stay within the {steps} rows of acts"
        );
    } else if observed != steps + episodes {
        refuse!(
            Input,
            "obs has {observed} rows, but {steps} acts in {episodes} episodes need {}",
            steps + episodes
        );
    }
    for entry in frame.entries.iter_mut().filter(|entry| entry.name == "obs") {
        // Each earlier episode has pushed this one's observations down by a row.
        let with_actions =
            |(earlier, edge): (usize, &[usize])| edge[0] + earlier..edge[1] + earlier;
        entry.keep_rows(edges.windows(2).enumerate().map(with_actions));
    }
    frame.left_out.push(final_states("obs"));
    frame.entries.retain(|entry| entry.name != "indices");
    Ok(Frame {
        layout: "imitation npz",
        episode_starts: Some(edges),
        ..frame
    })
}

/// ALOHA writes a file per episode, with `observations/qpos` and `action`.
pub fn aloha(mut frame: Frame, reader: &Reader) -> Result<Frame> {
    // The images may be JPEG bytes, padded to rows that look like long vectors.
    for entry in &mut frame.entries {
        if within(&entry.name, "observations/images") {
            reader.take_for_images(entry, entry.row_axes().to_vec());
        }
    }
    let is_unmarked =
        frame.episode_starts.is_none() && names::episode_marks(&frame.names()).is_empty();
    if is_unmarked && frame.get("observations/qpos").is_some() && frame.get("action").is_some() {
        frame.layout = "ALOHA";
        frame.episode_starts = Some(vec![0]);
    }
    Ok(frame)
}

/// ExORL and Dreamer store each action beside the state that it led to. Nothing led to the first
/// state, so its action is zeros.
pub fn exorl(mut frame: Frame, _: &Reader) -> Result<Frame> {
    /// This many rows are enough to tell continuous actions from discrete ones.
    const ROWS_SEEN: usize = 64;
    let Some(action) = frame.get("action") else {
        return Ok(frame);
    };
    let has = |name| frame.get(name).is_some();
    let rows = action.rows().unwrap_or(0);
    let have_equal_rows = frame
        .entries
        .iter()
        .all(|entry| entry.rows().is_none_or(|count| count == rows));
    let marks_episodes = |name: &str| names::mark(name).is_some() && !name.starts_with("is_");
    let is_one_episode =
        frame.episode_starts.is_none() && !frame.names().into_iter().any(marks_episodes);
    if !(rows > 0 && have_equal_rows && is_one_episode && (has("observation") || has("is_first"))) {
        return Ok(frame);
    }
    let width = action.array()?.shape().width;
    let mut actions = Vec::new();
    action.array()?.read(0..rows.min(ROWS_SEEN), &mut actions)?;
    let opens_with_zeros = actions[..width].iter().all(|&value| value == 0.0);
    // A discrete action numbered 0 may well be real.
    let is_unlikely = width > 1 || actions.iter().any(|value| value.fract() != 0.0);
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

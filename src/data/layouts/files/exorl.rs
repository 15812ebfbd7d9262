//! ExORL and Dreamer: a file per episode, in which each action lies beside the state that it led to.

use crate::Result;
use crate::data::layouts::frame::Frame;
use crate::data::layouts::reader::Reader;

pub fn interpret(mut frame: Frame, _: &Reader) -> Result<Frame> {
    let (Some(action), Some(reward)) = (frame.get("action"), frame.get("reward")) else {
        return Ok(frame);
    };
    let is_one_episode = frame.episode_starts.is_none() && frame.get("discount").is_some();
    let is_level = |rows| {
        frame
            .entries
            .iter()
            .all(|own| own.rows().is_none_or(|own| own == rows))
    };
    if !is_one_episode || !action.rows().is_some_and(|rows| rows > 0 && is_level(rows)) {
        return Ok(frame);
    }
    // Nothing led to the first state, so its row holds zeros.
    let mut first = Vec::new();
    action.array()?.read(0..1, &mut first)?;
    reward.array()?.read(0..1, &mut first)?;
    if first.iter().all(|&value| value == 0.0) {
        frame.layout = "ExORL";
        frame.shift = 1;
    }
    frame.breaks.push(0);
    Ok(frame)
}

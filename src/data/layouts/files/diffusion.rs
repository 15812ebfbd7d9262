//! Diffusion Policy's replay buffer: arrays under `data`, cut by `meta/episode_ends`.

use crate::Result;
use crate::base::error::refuse;
use crate::base::words::count;
use crate::data::formats::account::LeftOut;
use crate::data::formats::array::read_all;
use crate::data::layouts::frame::Frame;
use crate::data::layouts::reader::Reader;

const ENDS: &str = "meta/episode_ends";

pub fn interpret(mut frame: Frame, _: &Reader) -> Result<Frame> {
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

//! stable-baselines' npz: flat arrays, with flags that start episodes.

use crate::Result;
use crate::data::formats::contents::Format;
use crate::data::layouts::frame::Frame;
use crate::data::layouts::reader::Reader;

pub fn interpret(mut frame: Frame, _: &Reader) -> Result<Frame> {
    if frame.layout == Format::Npz.name() && frame.get("episode_starts").is_some() {
        frame.layout = "stable-baselines npz";
    }
    Ok(frame)
}

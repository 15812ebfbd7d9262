//! d3rlpy 1: flat arrays, and a scalar that says whether the actions are choices.

use crate::data::formats::entry::Content;
use crate::data::formats::hdf5::TRUE_SCALAR;
use crate::data::layouts::frame::Frame;
use crate::{Monitor, Result};

pub fn interpret(mut frame: Frame, _: &Monitor) -> Result<Frame> {
    if let Some(flag) = frame.get("discrete_action") {
        frame.discrete = matches!(&flag.content, Content::Skipped(why) if why == TRUE_SCALAR);
        frame.layout = "d3rlpy 1";
    }
    Ok(frame)
}

//! d3rlpy 1: flat arrays, and a scalar that says whether the actions are choices.

use crate::Result;
use crate::data::formats::hdf5::TRUE_SCALAR;
use crate::data::layouts::frame::Frame;
use crate::data::layouts::reader::Reader;

pub fn interpret(mut frame: Frame, _: &Reader) -> Result<Frame> {
    if let Some(flag) = frame.get("discrete_action") {
        frame.discrete = flag.is_skipped_as(TRUE_SCALAR);
        frame.layout = "d3rlpy 1";
    }
    Ok(frame)
}

//! LIBERO: robomimic's layout, with `obs` recorded after the action and `states` before it.

use crate::Result;
use crate::data::layouts::frame::{Caution, Frame};
use crate::data::layouts::reader::Reader;

/// Regenerated copies are aligned and look the same, so this shifts nothing.
pub fn interpret(mut frame: Frame, _: &Reader) -> Result<Frame> {
    if frame
        .attributes
        .iter()
        .any(|own| own == "data/bddl_file_name")
    {
        frame.layout = "LIBERO";
        frame.caution(Caution::RecordedLate("obs"));
    }
    Ok(frame)
}

//! ALOHA: a file per episode, with `observations/qpos` and `action`.

use crate::Result;
use crate::data::layouts::frame::Frame;
use crate::data::layouts::reader::Reader;
use crate::data::layouts::{names, within};

pub fn interpret(mut frame: Frame, reader: &Reader) -> Result<Frame> {
    // They may be JPEG bytes, padded to rows that look like long vectors.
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

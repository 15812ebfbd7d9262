//! The `imitation` library's npz: `obs` has an extra row per episode, and `indices` cut `acts`.

use crate::Result;
use crate::base::error::refuse;
use crate::data::formats::array::read_all;
use crate::data::layouts::frame::{Frame, final_states};
use crate::data::layouts::reader::Reader;

pub fn interpret(mut frame: Frame, _: &Reader) -> Result<Frame> {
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
        let answered = |(earlier, edge): (usize, &[usize])| edge[0] + earlier..edge[1] + earlier;
        entry.keep_rows(edges.windows(2).enumerate().map(answered));
    }
    frame.left_out.push(final_states("obs"));
    frame.entries.retain(|entry| entry.name != "indices");
    Ok(Frame {
        layout: "imitation npz",
        episode_starts: Some(edges),
        ..frame
    })
}

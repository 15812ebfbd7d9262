//! Layouts of the named arrays within one HDF5 or npz file.

mod baselines;
mod d3rlpy;
mod grouped;
mod imitation;

use super::frame::Frame;
use super::names;
use crate::{Monitor, Result};

/// Rearranges a frame that it recognises, and passes any other on unchanged.
type Layout = fn(Frame, &Monitor) -> Result<Frame>;

/// Applied in this order.
const LAYOUTS: &[Layout] = &[
    d3rlpy::interpret,
    baselines::interpret,
    grouped::interpret,
    imitation::interpret,
];

/// Where no layout names the features or the actions, they go by the usual names.
pub fn interpret(mut frame: Frame, monitor: &Monitor) -> Result<Frame> {
    for layout in LAYOUTS {
        frame = layout(frame, monitor)?;
    }
    if frame.features.is_empty() {
        frame.features = vec![first_present(&frame, names::OBSERVATIONS)];
    }
    if frame.actions.is_empty() {
        frame.actions = vec![first_present(&frame, names::ACTIONS)];
    }
    Ok(frame)
}

/// The first of `choices` at the top of the file, as the file spells it, or else the first choice.
fn first_present(frame: &Frame, choices: &[&str]) -> String {
    let present = |choice: &&str| {
        let mut roots = frame.entries.iter().map(|entry| names::root(&entry.name));
        roots.find(|root| root.eq_ignore_ascii_case(choice))
    };
    choices
        .iter()
        .find_map(present)
        .unwrap_or(choices[0])
        .to_owned()
}

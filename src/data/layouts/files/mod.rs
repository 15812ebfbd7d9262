//! Recognises the layout of the arrays in one HDF5, npz or zarr file, or in one of Python's dicts.

mod grouped;
mod libraries;
mod pandas;
mod time_axis;
mod vectorised;

pub use vectorised::{has_wide_batches, interpret as unfold_batches};

use super::frame::Frame;
use super::reader::Reader;
use super::{names, table};
use crate::Result;

/// Rearranges a frame that it recognises, and passes any other on unchanged.
type Layout = fn(Frame, &Reader) -> Result<Frame>;

/// They are applied in this order, each to the result of the one before.
const LAYOUTS: &[Layout] = &[
    libraries::d3rlpy,
    libraries::baselines,
    pandas::interpret,
    libraries::diffusion_policy,
    grouped::interpret,
    libraries::libero,
    libraries::imitation,
    libraries::aloha,
    libraries::exorl,
    vectorised::interpret,
];

/// Where no layout names the features or the actions, they go by the usual names.
pub fn interpret(mut frame: Frame, reader: &Reader) -> Result<Frame> {
    for layout in LAYOUTS {
        frame = layout(frame, reader)?;
    }
    let observations = frame.first_present(names::OBSERVATIONS);
    let has_only_columns = frame.entries.iter().all(|entry| entry.dimensions.len() < 2);
    // In a table, a single column called `state` is one feature among others.
    let is_table = match observations.as_ref().map(|name| frame.get(name)) {
        None => frame.is_table || has_only_columns,
        Some(entry) => frame.is_table && entry.is_some_and(|entry| entry.dimensions.len() < 2),
    };
    if is_table {
        return table::interpret(frame, reader);
    }
    frame.is_table = false;
    // Without a group, they may have a prefix, as in `observation.state`.
    frame.features = observations.map_or_else(
        || frame.names_where(names::is_observation),
        |name| vec![name],
    );
    if frame.features.is_empty() {
        frame.features.push(names::OBSERVATIONS[0].into());
    }
    let actions = frame.first_present(names::ACTIONS);
    frame.actions = vec![actions.unwrap_or(names::ACTIONS[0].into())];
    Ok(frame)
}

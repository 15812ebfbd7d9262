//! Unfolds buffers of steps × environments × features, and batches of episodes × steps × features.
//!
//! A sequence is the steps of one environment, episode or agent. The sequences are concatenated.

use super::time_axis::states_follow_first_axis;
use crate::base::error::refuse;
use crate::base::ranges::ranges;
use crate::data::formats::account::LeftOut;
use crate::data::formats::array::{Array, Kind, Shared, for_each_row};
use crate::data::formats::builder::split;
use crate::data::formats::entry::{Content, Entry, table_width};
use crate::data::formats::memory::repeated;
use crate::data::formats::stack::{Piece, stack};
use crate::data::layouts::frame::{Frame, first_action};
use crate::data::layouts::join::{Part, join};
use crate::data::layouts::names::{self, Mark};
use crate::data::layouts::reader::Reader;
use crate::options::ReadOptions;
use crate::{Error, Result};

/// Each sequence costs some memory, and a damaged header may declare any number.
const MAX_SEQUENCES: usize = 1 << 20;

/// The first two axes of the action, which the other arrays share.
#[derive(Clone, Copy)]
struct Batch([u64; 2]);

impl Batch {
    /// Returns None unless something shows that the second axis does not belong to a single step.
    fn of(entries: &[Entry], options: &ReadOptions) -> Option<Self> {
        let action = first_action(entries, options)?;
        let batch = Self(*action.dimensions.first_chunk()?);
        let one_per_step = || {
            entries
                .iter()
                .filter(|entry| names::is_one_per_step(&entry.name))
        };
        let has_flags = one_per_step().any(|entry| batch.holds(entry));
        let has_action_axis = action.dimensions.len() > 2
            && options.observations.is_empty()
            && one_per_step().all(|entry| entry.dimensions.is_empty());
        // Several rewards may belong to one step, but several marks cannot.
        let has_marks =
            one_per_step().any(|entry| batch.holds(entry) && names::mark(&entry.name).is_some());
        let has_vectors = batch.states(entries).is_some() && (has_flags || has_action_axis);
        (batch.0[1] > 1 && (has_marks || has_vectors)).then_some(batch)
    }

    /// Along either axis there may be one more state than actions.
    fn holds(self, entry: &Entry) -> bool {
        let [rows, columns] = self.0;
        let fitting = [[rows, columns], [rows + 1, columns], [rows, columns + 1]];
        let axes = entry.dimensions.first_chunk();
        axes.is_some_and(|axes| fitting.contains(axes))
    }

    fn states(self, entries: &[Entry]) -> Option<&Entry> {
        let is_state = |entry: &&Entry| {
            let is_vector = entry.dimensions.len() > 2 && !names::is_action(&entry.name);
            is_vector && self.holds(entry) && table_width(&entry.dimensions[1..]).is_ok()
        };
        let mut candidates = entries.iter().filter(is_state);
        let named = candidates
            .clone()
            .find(|entry| names::is_observation(&entry.name));
        named.or(candidates.next())
    }
}

/// Whether a row of some array was left out for its size, though it is many small steps.
pub fn has_wide_batches(entries: &[Entry], options: &ReadOptions) -> bool {
    Batch::of(entries, options).is_some_and(|batch| {
        let batched = entries.iter().filter(|entry| batch.holds(entry));
        batched.map(|entry| &entry.dimensions).any(|dimensions| {
            table_width(dimensions).is_err() && table_width(&dimensions[1..]).is_ok()
        })
    })
}

pub fn interpret(frame: Frame, reader: &Reader) -> Result<Frame> {
    let batch = Batch::of(&frame.entries, reader.options);
    let Some(batch) = batch.filter(|_| frame.episode_starts.is_none()) else {
        return unfold_agents(frame, false, reader);
    };
    frame.action_rows("the buffer", reader.options)?;
    let is_time_first = is_time_first(&frame, batch, reader)?;
    let names = match is_time_first {
        true => ["steps × environments", "environment"],
        false => ["episodes × steps", "episode"],
    };
    unfold_agents(
        unfold(frame, batch, is_time_first, names, reader)?,
        true,
        reader,
    )
}

/// Where the episodes are known, an axis that the states and the actions still share counts agents
/// with one policy, and each agent gets separate episodes. Outside a batch, a matrix of features
/// may match a vector of continuous actions by chance, so more evidence is needed.
fn unfold_agents(mut frame: Frame, is_in_batch: bool, reader: &Reader) -> Result<Frame> {
    let action = first_action(&frame.entries, reader.options);
    let (Some(steps), Some(&agents @ 2..)) = (
        action.and_then(Entry::rows),
        action.and_then(|action| action.row_axes().first()),
    ) else {
        return Ok(frame);
    };
    let is_state = |entry: &Entry| {
        names::is_observation(&entry.name)
            && matches!(entry.row_axes(), [first, _] if *first == agents)
    };
    let is_per_agent = |entry: &Entry| {
        entry.dimensions.len() > 2
            || entry
                .array()
                .is_ok_and(|array| array.shape().kind != Kind::Real)
    };
    let lacks_axis = |entry: &Entry| {
        entry.name.contains('/')
            && names::is_observation(&entry.name)
            && entry.rows().is_some()
            && !entry.is_images()
            && entry.row_axes().first() != Some(&agents)
    };
    let is_evident = action.is_some_and(is_per_agent)
        && !frame.entries.iter().any(lacks_axis)
        && reader.options.observations.is_empty();
    if !frame.entries.iter().any(is_state) || !(is_in_batch || is_evident) {
        return Ok(frame);
    }
    for entry in &mut frame.entries {
        if let (Some(rows), Some(first)) = (entry.rows(), entry.dimensions.first_mut()) {
            *first = rows as u64;
        }
    }
    let batch = Batch([steps as u64, agents]);
    let is_marked = frame
        .entries
        .iter()
        .any(|entry| names::mark(&entry.name).is_some() && entry.rows() == Some(steps));
    let has_episodes = frame.episode_starts.is_some() || !frame.breaks.is_empty();
    match has_episodes || is_marked && is_time_first(&frame, batch, reader)? {
        true => unfold(frame, batch, true, ["steps × agents", "agent"], reader),
        false => Ok(frame),
    }
}

/// Concatenates the sequences of a batch. The `layout` and the `noun` for a sequence are for
/// messages.
fn unfold(
    frame: Frame,
    batch: Batch,
    is_time_first: bool,
    [layout, noun]: [&'static str; 2],
    reader: &Reader,
) -> Result<Frame> {
    let [rows, columns] = batch.0.map(|size| size as usize);
    let (sequences, steps) = if is_time_first {
        (columns, rows)
    } else {
        (rows, columns)
    };
    if sequences > MAX_SEQUENCES {
        refuse!(
            Limit,
            "the buffer has {sequences} {noun}s, and the limit is {MAX_SEQUENCES}; reshape it to one row per step"
        );
    }
    let mut left_out = frame.left_out.clone();
    let sequence = Frame {
        breaks: if is_time_first {
            frame.breaks.clone()
        } else {
            Vec::new()
        },
        episode_starts: frame.episode_starts.clone(),
        ..Frame::new(layout, Vec::new())
    };
    let mut frames = vec![sequence; sequences.max(1)];
    for entry in &frame.entries {
        let Some(pieces) = sequences_of(entry, batch, is_time_first, reader)? else {
            left_out.push(LeftOut::new(
                &entry.name,
                format!("its axes are not {layout}"),
            ));
            continue;
        };
        for (sequence, mut piece) in frames.iter_mut().zip(pieces) {
            piece.is_category = entry.is_category;
            sequence.entries.push(piece);
        }
    }
    let part = |(number, frame)| Part::segment(format!("{noun} {number}"), steps, frame);
    let parts: Vec<Part> = frames.into_iter().enumerate().map(part).collect();
    let mut whole = join(&parts, reader)?;
    whole.left_out.extend(left_out);
    Ok(Frame {
        actions: frame.actions,
        discrete: frame.discrete,
        ..whole
    })
}

/// Returns the entry's steps in each sequence, or None if it lacks the batch's axes.
fn sequences_of(
    entry: &Entry,
    batch: Batch,
    is_time_first: bool,
    reader: &Reader,
) -> Result<Option<Vec<Entry>>> {
    let [rows, columns] = batch.0.map(|size| size as usize);
    let sequences = if is_time_first { columns } else { rows };
    let Content::Array(array) = &entry.content else {
        return Ok(Some(vec![entry.clone(); sequences]));
    };
    let axis_length = entry.dimensions.get(usize::from(is_time_first));
    let images = reader.images.filter(|_| entry.is_images());
    let is_one_image = images.is_some() && table_width(entry.row_axes()).is_ok();
    if !batch.holds(entry) || axis_length != Some(&(sequences as u64)) || is_one_image {
        // An array that has only the first axis is broadcast along the second.
        return match (array.shape().rows == rows, is_time_first) {
            (false, _) => Ok(None),
            (true, true) => Ok(Some(vec![entry.clone(); sequences])),
            (true, false) => {
                let steps = repeated(array.clone(), std::iter::repeat_n(columns, rows));
                let with_array = |array| Entry {
                    content: Content::Array(array),
                    ..entry.clone()
                };
                Ok(Some(
                    cut(&steps, columns)?.into_iter().map(with_array).collect(),
                ))
            }
        };
    }
    let columns = entry.dimensions[1] as usize;
    let array = &images.map_or(array.clone(), |images| images.unbatched(array, columns));
    let width = array.shape().width / columns;
    let arrays = match is_time_first {
        true => split(array.as_ref(), columns, width, &reader.context())?,
        false => cut(
            &split(array.as_ref(), 1, width, &reader.context())?[0],
            columns,
        )?,
    };
    let labels = entry.labels[..width]
        .iter()
        .filter_map(|label| label.strip_suffix("[0]"));
    let given: Vec<String> = labels
        .filter(|label| *label != entry.name)
        .map(String::from)
        .collect();
    let sequence = |array| {
        let mut piece = Entry::shaped(&entry.name, Content::Array(array), entry.row_axes());
        piece.rename(&given);
        if images.is_some() {
            (piece.aside, piece.labels) = (entry.aside, entry.labels.clone());
        }
        piece
    };
    Ok(Some(arrays.into_iter().map(sequence).collect()))
}

fn cut(array: &Shared, rows_each: usize) -> Result<Vec<Shared>> {
    let piece = |rows| {
        let array = array.clone();
        stack(vec![Piece { array, rows }]).map_err(Error::Input)
    };
    ranges(array.shape().rows, rows_each).map(piece).collect()
}

/// Decides by an extra state, by where episodes end or are padded, or by how states follow each
/// other. If none of these tells, steps depend on neither neighbour, and buffers usually put time
/// first.
fn is_time_first(frame: &Frame, batch: Batch, reader: &Reader) -> Result<bool> {
    let is_one_number = |entry: &&Entry| {
        names::is_observation(&entry.name)
            && batch.holds(entry)
            && entry.rows().is_some()
            && !entry.is_images()
    };
    let Some(states) = batch
        .states(&frame.entries)
        .or(frame.entries.iter().find(is_one_number))
    else {
        return Ok(true);
    };
    if states.dimensions[..2] != batch.0 {
        return Ok(states.dimensions[0] > batch.0[0]);
    }
    let is_end = |entry: &&Entry| names::mark(&entry.name) == Some(Mark::End) && batch.holds(entry);
    for flags in frame.entries.iter().filter(is_end) {
        if most_rows_end(flags.array()?.as_ref(), reader)? {
            return Ok(false);
        }
    }
    let is_padding = |entry: &&Entry| {
        names::may_flag_padding(&entry.name)
            && batch.holds(entry)
            && entry.labels.len() as u64 == batch.0[1]
            && entry.rows().is_some()
    };
    for flags in frame.entries.iter().filter(is_padding) {
        if rows_are_padded(flags.array()?.as_ref(), reader)? {
            return Ok(false);
        }
    }
    states_follow_first_axis(states.array()?.as_ref(), batch.0[1] as usize)
}

/// Whether most rows end in their last column, or every row ends once, as padded episodes do.
fn most_rows_end(flags: &dyn Array, reader: &Reader) -> Result<bool> {
    let mut ending = 0;
    let mut ending_once = 0;
    for_each_row(flags, "finding episodes", &reader.monitor, |_, row| {
        ending += usize::from(row[0] == 0.0 && row[row.len() - 1] == 1.0);
        ending_once += usize::from(row.iter().sum::<f64>() == 1.0);
        Ok(())
    })?;
    let rows = flags.shape().rows;
    Ok(2 * ending > rows || ending_once == rows)
}

/// Whether the flags change once in some rows, and more often in none.
fn rows_are_padded(flags: &dyn Array, reader: &Reader) -> Result<bool> {
    let mut most_changes = 0;
    for_each_row(flags, "finding episodes", &reader.monitor, |_, row| {
        most_changes = most_changes.max(row.windows(2).filter(|pair| pair[0] != pair[1]).count());
        Ok(())
    })?;
    Ok(most_changes == 1)
}

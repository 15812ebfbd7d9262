//! Turns a log that the caller holds in memory into a frame.

use std::path::PathBuf;

use arrow_array::RecordBatchReader;

use super::frame::{Frame, INDEX};
use super::join::{Part, join};
use super::matching::matching;
use super::names::{self, Mark};
use super::open::read_path;
use super::reader::Reader;
use super::{files, instruction, table};
use crate::Result;
use crate::base::error::refuse;
use crate::data::formats::entry::Entry;
use crate::data::formats::progress::map_with_progress;
use crate::data::formats::{Column, arrow};

/// What the Python package hands over. It is not part of the stable API.
pub enum Held {
    /// Only what is meant to be used, so all the columns are features.
    Columns(Vec<Column>),
    /// A frame's columns, read as a table's are. They replace those of the stream with their names.
    Table {
        /// Any Arrow batches.
        stream: Option<Box<dyn RecordBatchReader + Send>>,
        /// The other columns.
        columns: Vec<Column>,
        /// The names of those that are the frame's index.
        index: Vec<String>,
    },
    /// Arrays that are named as in a file.
    Arrays(Vec<Column>),
    /// One of the others for each episode.
    Episodes(Vec<Held>),
    /// One of the others for each agent, with its name.
    Logs(Vec<(String, Held)>),
    /// A file or folder, as one of those episodes or agents.
    Path(PathBuf),
}

impl Held {
    /// Whether a column of this name is taken for the ids of episodes.
    pub fn holds_episode_ids(name: &str) -> bool {
        names::mark(name) == Some(Mark::Id)
    }

    /// Why an array of this name, among `all`, is not given to a policy.
    pub fn reason_to_withhold(name: &str, all: &[&str]) -> Option<&'static str> {
        let is_action = names::is_action(name) || names::is_part_of_action(name);
        names::not_a_feature(name, all).or(is_action.then_some("the policy gives the actions"))
    }

    /// Returns the positions in `all` of the names that `typed` refers to.
    pub fn matching(typed: &str, all: &[&str]) -> Vec<usize> {
        matching(typed, &Vec::from_iter(all.iter().map(|name| vec![*name])))
    }

    /// Whether each row is an episode, in a table whose columns are so many lists deep.
    pub fn rows_are_episodes(columns: &[(&str, usize)]) -> bool {
        names::rows_are_episodes(columns)
    }
}

pub fn from_memory(held: Held, reader: &Reader) -> Result<Frame> {
    instruction::interpret(frame_of(held, reader)?, reader)
}

fn frame_of(held: Held, reader: &Reader) -> Result<Frame> {
    match held {
        Held::Columns(columns) => {
            let frame = table::with_actions(Frame::new("arrays", entries(columns, reader)));
            files::unfold_batches(frame, reader)
        }
        Held::Table {
            stream,
            columns,
            index,
        } => {
            let mut frame = table_of(stream, columns, reader)?;
            let levels = frame
                .entries
                .iter_mut()
                .filter(|entry| index.contains(&entry.name));
            levels.for_each(|level| level.aside = Some(INDEX));
            table::interpret(frame, reader)
        }
        Held::Arrays(columns) => {
            let mut frame = Frame::new("arrays", entries(columns, reader));
            frame.is_table = frame.first_present(&["observations", "obs"]).is_none()
                && frame.entries.iter().all(|entry| entry.dimensions.len() < 2);
            files::interpret(frame, reader)
        }
        Held::Episodes(episodes) => episodes_of(episodes, reader),
        Held::Logs(logs) => logs_of(logs, reader),
        Held::Path(path) => read_path(reader, &path),
    }
}

fn entries(columns: Vec<Column>, reader: &Reader) -> Vec<Entry> {
    columns
        .into_iter()
        .map(|column| column.into_entry(reader.images))
        .collect()
}

fn table_of(
    stream: Option<Box<dyn RecordBatchReader + Send>>,
    columns: Vec<Column>,
    reader: &Reader,
) -> Result<Frame> {
    let mut frame = match stream {
        Some(mut batches) => {
            arrow::read_batches("the table".as_ref(), &mut batches, &reader.context())?.into()
        }
        None => Frame::new("arrays", Vec::new()),
    };
    let given = entries(columns, reader);
    frame
        .entries
        .retain(|entry| given.iter().all(|other| other.name != entry.name));
    frame.entries.extend(given);
    Ok(frame)
}

fn episodes_of(episodes: Vec<Held>, reader: &Reader) -> Result<Frame> {
    if episodes.is_empty() {
        refuse!(Input, "the log has no episodes");
    }
    let inner = reader.for_one_of(episodes.len());
    let part = |(number, held)| {
        let place = format!("episode {number}");
        let frame = Frame {
            layout: "episodes",
            ..frame_of(held, &inner)?
        };
        let steps = match frame.action_rows(&place, reader.options) {
            Err(_) if !reader.needs_actions => reader.steps(&frame),
            steps => steps?,
        };
        Ok(Part::episode(place, steps, frame))
    };
    let episodes = episodes.into_iter().enumerate();
    join(
        &map_with_progress(episodes, "reading episodes", &reader.monitor, part)?,
        reader,
    )
}

/// There must be at least one log.
fn logs_of(logs: Vec<(String, Held)>, reader: &Reader) -> Result<Frame> {
    let inner = reader.for_one_of(logs.len());
    let part = |(place, held): (String, Held)| {
        let mut frame = frame_of(held, &inner)?;
        inner.name_log(&mut frame, &place);
        Ok(Part {
            place,
            steps: inner.steps(&frame),
            frame,
        })
    };
    join(
        &map_with_progress(logs.into_iter(), "reading logs", &reader.monitor, part)?,
        reader,
    )
}

//! Logs that the caller holds in memory.

use arrow_array::RecordBatchReader;

use super::frame::Frame;
use super::join::{Part, join};
use super::names::{self, Mark};
use super::reader::Reader;
use super::{files, instruction, table};
use crate::Result;
use crate::base::error::refuse;
use crate::data::formats::entry::Entry;
use crate::data::formats::pace::map_watched;
use crate::data::formats::{Column, arrow};

/// What the Python package hands over. It is not part of the stable API.
pub enum Held {
    /// Only what is meant to be used, so all the columns are features.
    Columns(Vec<Column>),
    /// A frame's columns, read as a table's are. They replace those of the stream with their names.
    Table(Option<Box<dyn RecordBatchReader + Send>>, Vec<Column>),
    /// Arrays that are named as in a file.
    Arrays(Vec<Column>),
    /// The same for each episode.
    Episodes(Vec<Vec<Column>>),
}

impl Held {
    /// Whether a column of this name is taken for the ids of episodes.
    pub fn holds_episode_ids(name: &str) -> bool {
        names::mark(name) == Some(Mark::Id)
    }
}

pub fn from_memory(held: Held, reader: &Reader) -> Result<Frame> {
    let frame = match held {
        Held::Columns(columns) => {
            let frame = table::with_actions(Frame::new("arrays", entries(columns)));
            files::unfold_batches(frame, reader)?
        }
        Held::Table(stream, columns) => {
            table::interpret(table_of(stream, columns, reader)?, reader)?
        }
        Held::Arrays(columns) => files::interpret(Frame::new("arrays", entries(columns)), reader)?,
        Held::Episodes(episodes) => episodes_of(episodes, reader)?,
    };
    instruction::interpret(frame, reader)
}

fn entries(columns: Vec<Column>) -> Vec<Entry> {
    columns.into_iter().map(|column| column.0).collect()
}

fn table_of(
    stream: Option<Box<dyn RecordBatchReader + Send>>,
    columns: Vec<Column>,
    reader: &Reader,
) -> Result<Frame> {
    let mut frame = match stream {
        Some(mut own) => {
            arrow::read_batches("the table".as_ref(), &mut own, &reader.context())?.into()
        }
        None => Frame::new("arrays", Vec::new()),
    };
    let given = entries(columns);
    frame
        .entries
        .retain(|own| given.iter().all(|other| other.name != own.name));
    frame.entries.extend(given);
    Ok(frame)
}

fn episodes_of(episodes: Vec<Vec<Column>>, reader: &Reader) -> Result<Frame> {
    if episodes.is_empty() {
        refuse!(Input, "the log has no episodes");
    }
    let inner = reader.for_one_of(episodes.len());
    let part = |(number, columns)| {
        let place = format!("episode {number}");
        let frame = files::interpret(Frame::new("episodes", entries(columns)), &inner)?;
        let steps = frame.action_rows(&place, reader.options)?;
        Ok(Part::episode(place, steps, frame))
    };
    let episodes = episodes.into_iter().enumerate();
    join(
        &map_watched(episodes, "reading episodes", &reader.monitor, part)?,
        reader,
    )
}

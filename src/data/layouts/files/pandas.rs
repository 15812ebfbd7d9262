//! Reads what pandas' `to_hdf` writes: a block for the columns of each type, or one table of
//! records.

use crate::Result;
use crate::base::error::refuse;
use crate::data::formats::account::LeftOut;
use crate::data::formats::array::{Kind, Shared, for_each_row, read_all};
use crate::data::formats::builder::split;
use crate::data::formats::entry::{Content, DATES, Entry, PICKLED};
use crate::data::layouts::frame::{Frame, INDEX};
use crate::data::layouts::reader::Reader;
use crate::data::layouts::within;

/// An attribute holds this pickle for Python's None.
const NONE: &str = "N.";

pub fn interpret(mut frame: Frame, reader: &Reader) -> Result<Frame> {
    let groups = frame
        .attributes
        .iter()
        .filter_map(|attribute| attribute.strip_suffix("/pandas_type"));
    for group in groups.map(String::from).collect::<Vec<_>>() {
        let columns = match frame.get(&format!("{group}/block0_items")) {
            Some(_) => from_blocks(&frame, &group, reader)?,
            None => from_records(&frame, &group, reader)?,
        };
        let is_named = reader
            .options
            .actions
            .iter()
            .any(|action| within(action.trim_matches('/'), &group));
        if columns.is_empty() || is_named {
            continue;
        }
        if frame.get(&format!("{group}/axis1_label0")).is_some() {
            let reason = "save the frame after reset_index() to use it";
            frame
                .left_out
                .push(LeftOut::new("the frame's index", reason));
        }
        frame.entries.retain(|entry| !within(&entry.name, &group));
        let in_group = |column: &Entry| column.moved(&format!("{group}/{}", column.name));
        frame.entries.extend(columns.iter().map(in_group));
    }
    Ok(frame)
}

fn from_blocks(frame: &Frame, group: &str, reader: &Reader) -> Result<Vec<Entry>> {
    let mut columns = Vec::new();
    for block in (0..).map(|number| format!("{group}/block{number}")) {
        let Some(values) = frame.get(&format!("{block}_values")) else {
            break;
        };
        let names = texts(frame, &format!("{block}_items"))?;
        let contents = match &values.content {
            _ if is_time(values.note("value_type")) => {
                vec![Content::Skipped(DATES.into()); names.len()]
            }
            Content::Array(array) if array.shape().width == names.len() => {
                let columns = split(array.as_ref(), names.len(), 1, &reader.context())?;
                columns.into_iter().map(Content::Array).collect()
            }
            // Leaving these out silently would make any feature that is correlated with them look
            // used.
            _ => vec![Content::Faulty(message!("it holds {PICKLED}")); names.len()],
        };
        columns.extend(
            names
                .iter()
                .zip(contents)
                .map(|(name, content)| Entry::new(name, content, false)),
        );
    }
    let order = texts(frame, &format!("{group}/axis0"))?;
    columns.sort_by_key(|column| order.iter().position(|name| *name == column.name));
    if let Some(index) = frame.get(&format!("{group}/axis1"))
        && !["", NONE].contains(&index.note("name"))
    {
        let mut index = index.moved(index.note("name"));
        index.aside = Some(INDEX);
        columns.push(index);
    }
    Ok(columns)
}

fn from_records(frame: &Frame, group: &str, reader: &Reader) -> Result<Vec<Entry>> {
    let prefix = format!("{group}/table/");
    let mut columns = Vec::new();
    for entry in &frame.entries {
        let Some(name) = entry.name.strip_prefix(&prefix) else {
            continue;
        };
        if name.starts_with("values_block_")
            && reader
                .options
                .actions
                .iter()
                .all(|action| !action.contains(name))
        {
            refuse!(
                Input,
                "pandas keeps the names of the columns in {name} in a pickle, which is never \
                 loaded. Save the frame with data_columns=True, or pass it to \
                 policyspace.identify in Python"
            );
        }
        let mut column = entry.moved(name);
        column.is_category = entry.note(&format!("{name}_meta")) == "category";
        if is_time(entry.note(&format!("{name}_dtype"))) {
            column.content = Content::Skipped(DATES.into());
        } else if let Content::Array(array) = &mut column.content {
            *array = with_gaps(array, column.is_category, reader)?;
        }
        columns.push(column);
    }
    Ok(columns)
}

fn is_time(dtype: &str) -> bool {
    dtype.starts_with("datetime") || dtype.starts_with("timedelta")
}

/// A gap is stored as the code −1 in a category, and as `nan` in text.
fn with_gaps(array: &Shared, is_category: bool, reader: &Reader) -> Result<Shared> {
    let gap = match &array.shape().kind {
        Kind::Text(levels) => levels
            .iter()
            .position(|level| level == "nan")
            .map(|code| code as f64),
        _ => is_category.then_some(-1.0),
    };
    let Some(gap) = gap.filter(|_| array.shape().width == 1) else {
        return Ok(array.clone());
    };
    let mut copy = reader.spool.array(1);
    for_each_row(array.as_ref(), "finding gaps", &reader.monitor, |_, row| {
        copy.push(if row[0] == gap { &[f64::NAN] } else { row })
    })?;
    copy.finish(array.shape().kind.clone())
}

fn texts(frame: &Frame, name: &str) -> Result<Vec<String>> {
    let Some(entry) = frame.get(name) else {
        refuse!(
            Input,
            "the frame lacks {name}; give its columns plain names"
        );
    };
    let array = entry.array()?;
    let spelled = |code: f64| match &array.shape().kind {
        Kind::Text(levels) if !code.is_nan() => levels[code as usize].clone(),
        _ => code.to_string(),
    };
    Ok(read_all(array.as_ref())?.into_iter().map(spelled).collect())
}

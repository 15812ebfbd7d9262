//! pandas' `to_hdf`, which gathers the columns of each type into a block.

use crate::Result;
use crate::base::error::refuse;
use crate::data::formats::array::{Kind, Shared, for_each_row, read_all};
use crate::data::formats::entry::{Content, Entry, PICKLED};
use crate::data::layouts::frame::Frame;
use crate::data::layouts::reader::Reader;
use crate::data::layouts::within;

/// Waiting values of a block's columns take about this much between them.
const WAITING_BYTES: usize = 1 << 22;

pub fn interpret(mut frame: Frame, reader: &Reader) -> Result<Frame> {
    if let Some(block) = frame
        .names()
        .iter()
        .find(|own| own.contains("/table/values_block_"))
    {
        refuse!(
            Input,
            "pandas keeps the names of the columns in {block} in a pickle, which is never loaded. \
             Save the frame with data_columns=True, or pass it to policyspace.identify in Python"
        );
    }
    let all = frame.names().into_iter();
    let groups = all.filter_map(|name| name.strip_suffix("/block0_items"));
    for group in groups.map(String::from).collect::<Vec<_>>() {
        let order = texts(&frame, &format!("{group}/axis0"))?;
        let mut columns = Vec::new();
        for block in (0..).map(|number| format!("{group}/block{number}")) {
            let Some(values) = frame.get(&format!("{block}_values")) else {
                break;
            };
            let names = texts(&frame, &format!("{block}_items"))?;
            columns.extend(
                names
                    .iter()
                    .cloned()
                    .zip(split(values, names.len(), reader)?),
            );
        }
        columns.sort_by_key(|(name, _)| order.iter().position(|own| own == name));
        frame.entries.retain(|entry| !within(&entry.name, &group));
        let entry = |(name, content)| Entry::new(&format!("{group}/{name}"), content, false);
        frame.entries.extend(columns.into_iter().map(entry));
    }
    Ok(frame)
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

fn split(block: &Entry, columns: usize, reader: &Reader) -> Result<Vec<Content>> {
    let array: &Shared = match &block.content {
        Content::Array(array) if array.shape().width == columns => array,
        // To leave these out would make whatever tracks them look used.
        _ => {
            return Ok(vec![
                Content::Faulty(format!("it holds {PICKLED}"));
                columns
            ]);
        }
    };
    let mut stored = reader.spool.arrays(columns, 1, WAITING_BYTES);
    for_each_row(
        array.as_ref(),
        "splitting columns",
        &reader.monitor,
        |_, row| {
            let mut cells = stored.iter_mut().zip(row);
            cells.try_for_each(|(column, &value)| column.push(&[value]))
        },
    )?;
    let finished = stored
        .into_iter()
        .map(|own| own.finish(array.shape().kind.clone()));
    finished.map(|own| own.map(Content::Array)).collect()
}

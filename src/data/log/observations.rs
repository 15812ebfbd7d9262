//! A log as an audit reads it: all that the policy is given, and no actions.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::cells;
use super::definition::{Log, PLACEHOLDER};
use super::open::{LogSource, allowance};
use super::select::select;
use super::selection::Selection;
use crate::base::error::refuse;
use crate::base::words::list;
use crate::data::formats::array::Kind;
use crate::data::formats::entry::{Content, Entry, IMAGES};
use crate::data::formats::images::Images;
use crate::data::formats::memory::{held, repeated};
use crate::data::formats::spool::Spool;
use crate::data::layouts::frame::Frame;
use crate::data::layouts::{Reader, names, within};
use crate::options::ReadOptions;
use crate::{Monitor, Result};

/// To read so many rows in vain costs less than a further read.
const BRIDGED_ROWS: usize = 16;

/// One array of observations, as a policy or an encoder takes it: whole, and in its own shape.
#[derive(Serialize)]
pub struct Sensor {
    /// The array's name in the log.
    pub name: String,
    /// The name of each column. An image has one, which holds its handle.
    pub labels: Vec<String>,
    /// The dimensions of one row.
    pub axes: Vec<u64>,
    /// `real`, `integer`, `text` or `image`.
    pub kind: &'static str,
    /// For each column whose values are places in a list, that list.
    pub levels: Vec<Option<Vec<String>>>,
}

impl Sensor {
    pub(super) fn of(entry: &Entry) -> Result<Self> {
        let shape = entry.array()?.shape();
        let (kind, levels) = match &shape.kind {
            _ if entry.is_images() => ("image", None),
            Kind::Real => ("real", None),
            Kind::Integer => ("integer", None),
            Kind::Text(levels) => ("text", Some(levels.to_vec())),
        };
        Ok(Self {
            name: entry.name.clone(),
            labels: entry.labels.clone(),
            axes: entry.row_axes().to_vec(),
            levels: vec![levels; shape.width],
            kind,
        })
    }
}

/// The states of a log.
pub struct Observations {
    log: Log,
    /// The images that the handles in its rows refer to.
    pub images: Images,
    sensors: Vec<Sensor>,
    /// The group or array that holds them all, if the layout has one.
    root: Option<String>,
    is_table: bool,
}

impl Observations {
    pub(crate) fn open(
        source: LogSource,
        options: &ReadOptions,
        monitor: &Monitor,
    ) -> Result<Self> {
        let (allowance, images) = (allowance(options)?, Images::default());
        let spool = Spool::new(&allowance);
        let reader = Reader {
            images: Some(&images),
            needs_actions: false,
            ..Reader::new(options, &spool, monitor)
        };
        let (mut frame, paths) = source.read(&reader)?;
        let described = frame
            .entries
            .iter()
            .filter_map(|entry| Sensor::of(entry).ok());
        let mut described: HashMap<_, _> = described
            .map(|sensor| (sensor.name.clone(), sensor))
            .collect();
        set_actions_aside(&mut frame, &reader)?;
        let (groups, is_table) = (frame.features.clone(), frame.is_table);
        let options = ReadOptions {
            actions: Vec::new(),
            ..options.clone()
        };
        let log = Log {
            paths,
            ..select(frame, &options, allowance, monitor)?
        };
        if !log.unread.is_empty() {
            refuse!(
                Input,
                "the images of {} are videos, or in a form that cannot be read here. Open the log with its own \
                 library, as LeRobotDataset does, and pass that. If the policy is not given them, leave them out with [--exclude]",
                list(&log.unread)
            );
        }
        let mut sensors = Vec::new();
        for features in log.features.chunk_by(|a, b| a.sensor == b.sensor) {
            sensors.extend(described.remove(&features[0].sensor).map(|whole| {
                Sensor {
                    labels: features
                        .iter()
                        .map(|feature| feature.name.clone())
                        .collect(),
                    levels: features
                        .iter()
                        .map(|feature| feature.levels.clone())
                        .collect(),
                    ..whole
                }
            }));
        }
        let holds_all = |group: &String| sensors.iter().all(|sensor| within(&sensor.name, group));
        Ok(Self {
            root: groups.into_iter().find(holds_all),
            log,
            images,
            sensors,
            is_table,
        })
    }

    /// Its sensors, and what a report says of it.
    pub fn describe(&self) -> Value {
        let log = &self.log;
        json!({
            "sensors": self.sensors,
            "root": self.root,
            "is_table": self.is_table,
            "rows": log.rows(),
            "has_episodes": log.episodes().is_some(),
            "paths": log.paths,
            "layout": log.layout,
            "left_out": Vec::from_iter(log.left_out.iter().filter(|item| !item.is_quiet)),
        })
    }

    /// For each step among some ascending `rows`: its row, its episode, and the sensors' columns.
    pub fn read(&self, rows: &[usize]) -> Result<Vec<f64>> {
        let log = &self.log;
        let block_rows = log.scan_rows(log.features.len());
        let mut values = Vec::new();
        for near in rows.chunk_by(|a, b| *b <= a + log.chunk_rows().max(BRIDGED_ROWS)) {
            let selection = Selection::from_iter(near.iter().map(|&row| row..row + 1));
            for part in selection.cut_at_multiples(block_rows) {
                let block = log.read(&part)?;
                for (row, features) in block.features.rows().enumerate() {
                    values.extend([block.positions[row] as f64, block.episodes[row] as f64]);
                    values.extend(features);
                }
            }
        }
        Ok(values)
    }
}

/// Replaces the actions by a constant. Images become features, and so do masks, since no action is
/// left for them to fit.
fn set_actions_aside(frame: &mut Frame, reader: &Reader) -> Result<()> {
    let rows = reader.steps(frame);
    let actions = match cells::actions(frame, reader.options) {
        Err(_) if reader.options.actions.is_empty() => Vec::new(),
        actions => actions?,
    };
    for cell in &actions {
        frame.entries[cell.entry].aside = Some("the policy gives the actions");
    }
    if !names_all_inputs(frame, !actions.is_empty()) {
        frame.features.clear();
    }
    for entry in &mut frame.entries {
        entry.is_category = false;
        entry.aside.take_if(|why| *why == IMAGES);
    }
    let constant = repeated(held([0.5], 1, Kind::Real), [rows]);
    frame
        .entries
        .push(Entry::new(PLACEHOLDER, Content::Array(constant), false));
    (frame.actions, frame.discrete) = (vec![PLACEHOLDER.into()], false);
    Ok(())
}

/// Whether the layout's features are all of the policy's inputs. An array called `state` is one
/// input among others if a camera or an instruction lies beside it, or if the log is only a
/// dictionary of observations.
fn names_all_inputs(frame: &Frame, has_actions: bool) -> bool {
    let all = frame.names();
    let is_other_input = |entry: &Entry| {
        let is_usable = entry.aside.is_none() && entry.rows().is_some();
        let is_input =
            entry.is_images() || is_usable && (!has_actions || names::is_instruction(&entry.name));
        is_input
            && !frame.is_named_feature(&entry.name)
            && names::not_a_feature(&entry.name, &all).is_none()
    };
    frame.has_named_features() && !frame.entries.iter().any(is_other_input)
}

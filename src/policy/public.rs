//! A fitted policy, as callers see it.

use std::path::Path;
use std::sync::Arc;

use super::file;
use super::model::{Column, Model};
use crate::Result;
use crate::base::error::refuse;
use crate::base::ranges::ranges;
use crate::base::words::{count, list};
use crate::data::{Block, Columns, Destination, Written};

/// Rows that are predicted together.
const BLOCK_ROWS: usize = 1024;

/// A policy of any family, from [`Report::fitted_policy`](crate::Report::fitted_policy) or from a
/// file of `psi imitate`.
///
/// ```
/// use policyspace::{Log, Monitor, ReadOptions, Settings, identify};
///
/// let log = Log::open(&["data/driver.h5"], &ReadOptions::default())?;
/// let report = identify(&log, &Settings::default(), &Monitor::default())?;
/// let policy = report.fitted_policy()?;
/// let probabilities = policy.predict(&vec![0.0; policy.features().len()])?;
/// assert!((probabilities.iter().sum::<f64>() - 1.0).abs() < 1e-9);
/// # Ok::<(), policyspace::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct FittedPolicy(pub(crate) Arc<Model>);

impl FittedPolicy {
    /// Reads a file of any version.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self(Arc::new(file::read(path.as_ref())?)))
    }

    /// Writes npz, or HDF5 if the name ends in .h5 or .hdf5. The file appears whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_apart_from(path.as_ref(), &[] as &[&Path])
    }

    pub(crate) fn save_apart_from<P: AsRef<Path>>(&self, path: &Path, inputs: &[P]) -> Result<()> {
        Destination::new(path, Written::Policy, inputs)?
            .write(|draft| file::write(&self.0, path, draft))
    }

    /// `boltzmann`, `gaussian` or `neural`.
    pub fn family(&self) -> &str {
        &self.0.family
    }

    /// The columns that [`Self::predict`] takes: all the log's features, whether used or not.
    pub fn features(&self) -> Vec<&str> {
        names(self.columns()[0])
    }

    /// The features that have a value for each action.
    pub fn per_action_features(&self) -> Vec<&str> {
        names(self.columns()[1])
    }

    /// The levels of a category. It is given as its number, or if they are text as a position here.
    pub fn levels(&self, feature: &str) -> Option<&[String]> {
        self.0
            .features
            .iter()
            .find(|column| column.name == feature)?
            .levels
            .as_deref()
    }

    /// The columns that [`Self::predict`] gives: each discrete action, or each dimension of a
    /// continuous one.
    pub fn actions(&self) -> &[String] {
        &self.0.actions
    }

    /// Takes row after row of features, and returns row after row of probabilities or means.
    pub fn predict(&self, features: &[f64]) -> Result<Vec<f64>> {
        self.predict_among(features, &[], &[])
    }

    /// Predicts within a choice set. `per_action` is rows × actions × per-action features, and
    /// `mask` is rows × actions. Either may be empty, and without a mask all actions are on offer.
    pub fn predict_among(
        &self,
        features: &[f64],
        per_action: &[f64],
        mask: &[bool],
    ) -> Result<Vec<f64>> {
        let rows = self.rows_in(features, per_action, mask)?;
        let [states, each] = self.columns();
        let actions = self.actions().len();
        let mut predicted = Vec::with_capacity(rows * actions);
        for some in ranges(rows, BLOCK_ROWS) {
            let mut block = Block {
                positions: some.clone().collect(),
                features: Columns::new(self.0.features.len(), Vec::new()),
                per_action: Columns::new(actions * each.len(), Vec::new()),
                offered: Columns::new(actions.min(mask.len()), Vec::new()),
                ..Block::default()
            };
            for row in some {
                encode(
                    states,
                    &features[row * states.len()..],
                    row,
                    &mut block.features.values,
                )?;
                block.features.values.extend(each.iter().map(|_| 0.0));
                for cell in row * actions..(row + 1) * actions {
                    block
                        .offered
                        .values
                        .extend(mask.get(cell).map(|&offered| f64::from(offered)));
                    match mask.get(cell) {
                        Some(false) => block.per_action.values.extend(each.iter().map(|_| 0.0)),
                        _ => encode(
                            each,
                            &per_action[cell * each.len()..],
                            row,
                            &mut block.per_action.values,
                        )?,
                    }
                }
            }
            predicted.extend(self.0.predict(&block));
        }
        if let Some(cell) = predicted.iter().position(|value| !value.is_finite()) {
            refuse!(
                Input,
                "row {} holds values too large to predict from",
                cell / actions
            );
        }
        Ok(predicted)
    }

    /// The Python package asks this, since it checks text itself.
    #[doc(hidden)]
    pub fn reads(&self, feature: &str) -> bool {
        self.0
            .features
            .iter()
            .any(|column| column.name == feature && column.is_read)
    }

    /// The Python package pickles a policy as this text.
    #[doc(hidden)]
    pub fn to_json(&self) -> String {
        file::to_json(&self.0)
    }

    #[doc(hidden)]
    pub fn from_json(text: &str) -> Result<Self> {
        Ok(Self(Arc::new(
            file::from_json(text).map_err(|why| crate::Error::Input(why.into()))?,
        )))
    }

    /// Returns the state's features, and the per-action ones.
    fn columns(&self) -> [&[Column]; 2] {
        self.0.features.split_at(self.0.terms.states()).into()
    }

    fn rows_in(&self, features: &[f64], per_action: &[f64], mask: &[bool]) -> Result<usize> {
        let [states, each] = self.columns();
        let actions = self.actions().len();
        let rows = features
            .len()
            .checked_div(states.len())
            .unwrap_or_else(|| per_action.len() / (actions * each.len()));
        if features.len() != rows * states.len() {
            refuse!(
                Input,
                "each row must hold {}: {}",
                count(states.len(), "feature"),
                list(names(states))
            );
        }
        if per_action.len() != rows * actions * each.len() {
            refuse!(
                Input,
                "for each of {}, each row must hold these per-action features: {}",
                count(actions, "action"),
                list(names(each))
            );
        }
        if !mask.is_empty() && (mask.len() != rows * actions || !self.0.is_discrete()) {
            refuse!(
                Input,
                "a mask must have a row for each step, and a column for each choice"
            );
        }
        if let Some(row) = mask
            .chunks(actions)
            .position(|flags| !flags.contains(&true))
        {
            refuse!(Input, "the mask offers no action in row {row}");
        }
        Ok(rows)
    }
}

fn names(columns: &[Column]) -> Vec<&str> {
    columns.iter().map(|column| column.name.as_str()).collect()
}

/// Encodes the values as a log would. A feature that the policy does not read may hold anything.
fn encode(columns: &[Column], values: &[f64], row: usize, out: &mut Vec<f64>) -> Result<()> {
    for (column, &value) in columns.iter().zip(values) {
        let Column {
            name,
            levels,
            is_read,
        } = column;
        let encoded = match levels {
            _ if !is_read => 0.0,
            _ if !value.is_finite() => refuse!(Input, "{name} is missing or infinite in row {row}"),
            None => value,
            Some(levels) => match level_of(levels, value) {
                Some(level) => level as f64,
                None => refuse!(
                    Input,
                    "{name} is {value} in row {row}, but the log had only {}",
                    list(levels)
                ),
            },
        };
        out.push(encoded);
    }
    Ok(())
}

fn level_of(levels: &[String], value: f64) -> Option<usize> {
    if levels.iter().all(|level| level.parse::<f64>().is_ok()) {
        return levels.iter().position(|level| level.parse() == Ok(value));
    }
    (0..levels.len()).find(|&level| level as f64 == value)
}

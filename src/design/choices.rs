//! The discrete actions that occur in a log. Several columns make one joint action.

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::Result;
use crate::base::error::refuse;
use crate::base::words::suggest;
use crate::data::{Block, ChoiceSet, Columns, Log};

const MAX_CHOICES: usize = 1024;
/// A linear search beats bisection on the few actions that most logs have.
const FEW_ACTIONS: usize = 16;

/// Each distinct action, lowest first, with the number of steps that took it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ActionCounts(Vec<(Vec<f64>, f64)>);

impl ActionCounts {
    pub fn of(block: &Block) -> Result<Self> {
        let mut counts = Self::default();
        for (row, action) in block.actions.rows().enumerate() {
            counts.add(action, block.weight(row))?;
        }
        Ok(counts)
    }

    /// Adds the actions of the choice set that no step took, for a policy without intercepts. With
    /// an intercept, the best score for such an action is −∞, and it may as well not exist. Without
    /// one, its features still count against it.
    pub fn add_untaken(&mut self, choice_set: &ChoiceSet) -> Result<()> {
        choice_set
            .actions
            .iter()
            .try_for_each(|&action| self.add(&[action], 0.0))
    }

    fn position(&self, action: &[f64]) -> usize {
        match action {
            [single] if self.len() <= FEW_ACTIONS => self
                .0
                .iter()
                .filter(|(known, _)| known[0] < *single)
                .count(),
            _ => self.0.partition_point(|(known, _)| known[..] < *action),
        }
    }

    fn add(&mut self, action: &[f64], count: f64) -> Result<()> {
        let position = self.position(action);
        match self.0.get_mut(position) {
            Some((known, total)) if known == action => *total += count,
            _ => self.0.insert(position, (action.to_vec(), count)),
        }
        if self.len() > MAX_CHOICES {
            refuse!(
                Limit,
                "there are more than {MAX_CHOICES} distinct actions, the limit for choices. \
                 If the action is continuous, use [--policy gaussian]"
            );
        }
        Ok(())
    }

    pub fn merge(&mut self, other: &Self) -> Result<()> {
        other
            .0
            .iter()
            .try_for_each(|(action, count)| self.add(action, *count))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

/// The actions in the order of their labels: the reference first, and then lowest to highest.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Choices {
    sorted: ActionCounts,
    reference: usize,
    pub names: Vec<String>,
    pub counts: Vec<f64>,
    /// Each action's column in the log's choice set, or else its place among the sorted actions.
    pub columns: Vec<usize>,
}

impl Choices {
    pub fn new(sorted: ActionCounts, log: &Log, reference: Option<&str>) -> Result<Self> {
        let name = |action: &[f64]| {
            let shown = action
                .iter()
                .zip(&log.actions)
                .map(|(&value, column)| column.show(value));
            shown.collect::<Vec<_>>().join("|")
        };
        let mut names: Vec<String> = sorted.0.iter().map(|(action, _)| name(action)).collect();
        let column = |(place, (action, _)): (usize, &(Vec<f64>, f64))| {
            log.choice_set
                .as_ref()
                .map_or(place, |choice_set| choice_set.column_of(action[0]))
        };
        let mut columns: Vec<usize> = sorted.0.iter().enumerate().map(column).collect();
        let mut counts: Vec<f64> = sorted.0.iter().map(|(_, count)| *count).collect();
        if let [only] = &names[..] {
            refuse!(
                Input,
                "all {} steps take the same action ({only}), so the log cannot show what the \
                 policy depends on",
                counts[0]
            );
        }
        let typed = reference.unwrap_or(&names[0]);
        let Some(reference) = names.iter().position(|name| name.nfc().eq(typed.nfc())) else {
            let hint = suggest(typed, &names);
            refuse!(
                Usage,
                "[--reference-action {typed}]: no such action occurs. {hint}"
            );
        };
        names[..=reference].rotate_right(1);
        counts[..=reference].rotate_right(1);
        columns[..=reference].rotate_right(1);
        Ok(Self {
            sorted,
            reference,
            names,
            counts,
            columns,
        })
    }

    /// The reference action has the label 0.
    pub fn label(&self, action: &[f64]) -> u32 {
        let position = self.sorted.position(action).min(self.names.len() - 1);
        if position == self.reference {
            return 0;
        }
        (position + usize::from(position < self.reference)) as u32
    }

    pub fn labels(&self, actions: &Columns) -> Vec<u32> {
        actions.rows().map(|action| self.label(action)).collect()
    }
}

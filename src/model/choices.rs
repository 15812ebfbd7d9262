//! The discrete actions that occur in a log. Several columns make one joint choice.

use crate::Result;
use crate::base::error::refuse;
use crate::base::words;
use crate::data::Feature;

const MAX_CHOICES: usize = 1024;

/// How often each action occurs, lowest first.
#[derive(Debug, Clone, Default)]
pub struct ChoiceCounts(Vec<(Vec<f64>, usize)>);

impl ChoiceCounts {
    fn position(&self, action: &[f64]) -> usize {
        // Counting beats bisecting on the few choices that most logs have.
        match (action, self.0.len()) {
            ([single], ..=16) => self
                .0
                .iter()
                .filter(|(known, _)| known[0] < *single)
                .count(),
            _ => self.0.partition_point(|(known, _)| known[..] < *action),
        }
    }

    pub fn add(&mut self, action: &[f64], count: usize) -> Result<()> {
        let position = self.position(action);
        match self.0.get_mut(position) {
            Some((known, total)) if known == action => *total += count,
            _ => self.0.insert(position, (action.to_vec(), count)),
        }
        if self.0.len() > MAX_CHOICES {
            refuse!(
                Limit,
                "there are more than {MAX_CHOICES} distinct actions, the limit for choices. If they are amounts, use --policy gaussian"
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
#[derive(Debug, Clone)]
pub struct Choices {
    sorted: ChoiceCounts,
    reference: usize,
    pub names: Vec<String>,
    pub counts: Vec<usize>,
}

impl Choices {
    pub fn new(sorted: ChoiceCounts, columns: &[Feature], reference: Option<&str>) -> Result<Self> {
        let name = |action: &[f64]| {
            action
                .iter()
                .zip(columns)
                .map(|(&value, column)| column.show(value))
                .collect::<Vec<_>>()
                .join("|")
        };
        let (mut names, mut counts): (Vec<String>, Vec<usize>) = sorted
            .0
            .iter()
            .map(|(action, count)| (name(action), *count))
            .unzip();
        if let [only] = &names[..] {
            refuse!(
                Input,
                "all {} steps take the same action ({only}), so the log cannot show what the policy depends on",
                counts[0]
            );
        }
        let reference = match reference {
            None => 0,
            Some(typed) => match names.iter().position(|name| name == typed) {
                Some(position) => position,
                None => refuse!(
                    Usage,
                    "--reference-action {typed}: no such action occurs. {}",
                    words::suggest(typed, &names)
                ),
            },
        };
        names[..=reference].rotate_right(1);
        counts[..=reference].rotate_right(1);
        Ok(Self {
            sorted,
            reference,
            names,
            counts,
        })
    }

    pub fn label(&self, action: &[f64]) -> u32 {
        let position = self.sorted.position(action).min(self.names.len() - 1);
        if position == self.reference {
            0
        } else {
            (position + usize::from(position < self.reference)) as u32
        }
    }
}

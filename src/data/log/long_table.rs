//! Groups the rows of a long table, which has one for each alternative of each decision.

use std::collections::HashMap;
use std::hash::Hash;

use super::definition::Log;
use super::read::gather;
use crate::Result;
use crate::base::error::refuse;
use crate::data::formats::array::Kind;
use crate::data::layouts::frame::Frame;
use crate::data::layouts::names;

/// So many of the first rows show whether a table is long, and they must hold at least so many
/// decisions.
const ROWS_SEEN: usize = 1 << 16;
const MIN_DECISIONS: usize = 20;
const YES: [&str; 6] = ["yes", "y", "true", "t", "chosen", "1"];
const NO: [&str; 6] = ["no", "n", "false", "f", "not chosen", "0"];

pub struct Groups {
    /// The rows, group after group. It is empty if each group's already lie together.
    pub order: Vec<usize>,
    /// Where each group begins in that order, followed by the number of rows.
    pub starts: Vec<usize>,
}

impl Groups {
    /// Groups consecutive rows that have equal keys.
    pub fn of_runs<K: PartialEq>(rows: usize, key: impl Fn(usize) -> K) -> Self {
        let opens = |&row: &usize| row == 0 || row == rows || key(row) != key(row - 1);
        Self {
            order: Vec::new(),
            starts: (0..=rows).filter(opens).collect(),
        }
    }

    /// Groups equal keys wherever they lie, in the order in which they first appear.
    pub fn of_keys<K: Hash + Eq>(rows: usize, key: impl Fn(usize) -> K) -> Self {
        let mut firsts = HashMap::new();
        let first: Vec<usize> = (0..rows)
            .map(|row| *firsts.entry(key(row)).or_insert(row))
            .collect();
        let mut order: Vec<usize> = (0..rows).collect();
        order.sort_by_key(|&row| first[row]);
        let starts = Self::of_runs(rows, |place| first[order[place]]).starts;
        Self { order, starts }
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn rows_of(&self, group: usize) -> impl Iterator<Item = usize> + Clone {
        (self.starts[group]..self.starts[group + 1])
            .map(|place| self.order.get(place).copied().unwrap_or(place))
    }

    /// The first group that has other than one chosen row, and how many it has. A group with a
    /// missing flag is passed over.
    pub fn first_fault(&self, flags: &[f64]) -> Option<(usize, usize)> {
        let chosen = |group: usize| {
            (
                group,
                self.rows_of(group).map(|row| flags[row]).sum::<f64>(),
            )
        };
        let (group, count) = (0..self.len())
            .map(chosen)
            .find(|&(_, count)| count.is_finite() && count != 1.0)?;
        Some((group, count as usize))
    }

    /// Whether these could well be decisions. An episode may end with its only action, so the
    /// chosen row must not always be the last.
    fn are_decisions(mut self, flags: &[f64]) -> bool {
        // The rows that were seen may end within a decision.
        self.starts.pop();
        let is_last = |group: usize| {
            self.rows_of(group)
                .last()
                .is_some_and(|row| flags[row] == 1.0)
        };
        self.len() >= MIN_DECISIONS
            && self.first_fault(flags).is_none()
            && !(0..self.len()).all(is_last)
    }
}

impl Log {
    /// For each of the first `rows`, 1 if the action flags it and 0 if not. Gives None if the
    /// action is no flag.
    pub(super) fn flags(&self, rows: usize) -> Result<Option<Vec<f64>>> {
        let [action] = &self.actions[..] else {
            return Ok(None);
        };
        let mut flags = gather(&self.action_inputs, 0..rows)?;
        let meaning = |level: &String| {
            let is_among = |words: [&str; 6]| words.contains(&level.to_lowercase().as_str());
            (is_among(YES) || is_among(NO)).then(|| f64::from(is_among(YES)))
        };
        let meanings: Option<Vec<f64>> = match &action.levels {
            Some(levels) => levels.iter().map(meaning).collect(),
            None => Some(vec![0.0, 1.0]),
        };
        for flag in flags.iter_mut().filter(|flag| !flag.is_nan()) {
            let known = meanings
                .as_ref()
                .and_then(|meanings| meanings.get(*flag as usize));
            match known.filter(|_| *flag >= 0.0 && flag.fract() == 0.0) {
                Some(&meaning) => *flag = meaning,
                None => return Ok(None),
            }
        }
        Ok(Some(flags))
    }

    /// Refuses a long table that `--decision` does not declare. Read as steps, it would credit
    /// whatever goes with the number of alternatives, or with the others' features.
    pub(super) fn check_not_long(&self, frame: &Frame) -> Result<()> {
        // Most actions show at once that they are no flags.
        if self.flags(self.rows.min(MIN_DECISIONS))?.is_none() {
            return Ok(());
        }
        let rows = self.rows.min(ROWS_SEEN);
        let Some(flags) = self
            .flags(rows)?
            .filter(|flags| flags.iter().all(|flag| flag.is_finite()))
        else {
            return Ok(());
        };
        for entry in &frame.entries {
            let name = &entry.name;
            let marks_episodes = names::mark(name).is_some()
                || names::is_among(name, self.options.episodes.as_slice());
            let Some(array) = entry.array().ok().filter(|_| !marks_episodes) else {
                continue;
            };
            let shape = array.shape();
            if shape.width > 1 || shape.rows < rows || shape.kind == Kind::Real {
                continue;
            }
            let mut ids = Vec::new();
            array.read(0..rows, &mut ids)?;
            let key = |row: usize| ids[row].to_bits();
            let may_be_scattered = || rows == self.rows && !repeats_a_choice(&ids, &flags);
            if Groups::of_runs(rows, key).are_decisions(&flags)
                || may_be_scattered() && Groups::of_keys(rows, key).are_decisions(&flags)
            {
                refuse!(
                    Input,
                    "the action flags exactly one row for each value of {name}, as in a table with a row \
                     for each alternative. If so, add [--decision={name}]. If the rows are steps, add \
                     [--episodes={name}]"
                );
            }
        }
        Ok(())
    }
}

/// Whether some id has two chosen rows. This quick test spares most columns the grouping.
fn repeats_a_choice(ids: &[f64], flags: &[f64]) -> bool {
    let mut seen = std::collections::HashSet::new();
    ids.iter()
        .zip(flags)
        .any(|(id, &flag)| flag == 1.0 && !seen.insert(id.to_bits()))
}

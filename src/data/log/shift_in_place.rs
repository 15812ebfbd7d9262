//! Shifts a log whose rows lie with workers, and so cannot be copied here.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use super::definition::{Input, Log};
use super::episodes::Episodes;
use crate::base::error::refuse;
use crate::data::formats::array::{SCAN_VALUES, Shared};
use crate::data::formats::stack::{Piece, stack};
use crate::{Error, Monitor, Result};

/// Consecutive rows of one agent in one episode.
struct Run {
    rows: Range<usize>,
    episode: usize,
    agent: u64,
}

impl Log {
    pub(super) fn shift_in_place(&mut self, by: usize, monitor: &Monitor) -> Result<()> {
        let mut runs = self.runs(monitor)?;
        let owners: HashSet<_> = runs.iter().map(|own| (own.episode, own.agent)).collect();
        if self.is_padded || owners.len() < runs.len() {
            refuse!(
                Limit,
                "workers can only apply --shift to episodes that are neither padded nor interleaved. \
                 Save the log one episode after another, or run it on one machine"
            );
        }
        runs.retain(|own| own.rows.len() > by);
        self.keep_shifted(runs.iter().map(|own| own.rows.len() - by).sum(), by)?;
        let states: Vec<_> = runs
            .iter()
            .map(|own| own.rows.start..own.rows.end - by)
            .collect();
        let actions: Vec<_> = runs
            .iter()
            .map(|own| own.rows.start + by..own.rows.end)
            .collect();
        for (inputs, rows) in [
            (&mut self.feature_inputs, &states),
            (&mut self.mask_inputs, &states),
            (&mut self.per_action_inputs, &states),
            (&mut self.action_inputs, &actions),
        ] {
            inputs
                .iter_mut()
                .try_for_each(|Input { array, .. }| keep(array, rows))?;
        }
        self.agents
            .iter_mut()
            .try_for_each(|ids| keep(ids, &actions))?;
        if let Some(episodes) = &mut self.episodes {
            *episodes = Arc::new(renumbered(&runs, by));
        }
        self.shifted_rows = Some(Arc::new(actions.into_iter().collect()));
        Ok(())
    }

    fn runs(&self, monitor: &Monitor) -> Result<Vec<Run>> {
        let mut runs: Vec<Run> = Vec::new();
        for (rows, episode) in self
            .parts(1, SCAN_VALUES)
            .into_iter()
            .flat_map(|part| self.stretches(part))
        {
            monitor.check()?;
            let mut ids = Vec::new();
            match &self.agents {
                Some(agents) => agents.read(rows.clone(), &mut ids)?,
                None => ids.resize(rows.len(), 0.0),
            }
            for (row, id) in rows.zip(ids) {
                let agent = (id + 0.0).to_bits();
                match runs.last_mut() {
                    Some(last) if (last.episode, last.agent) == (episode, agent) => {
                        last.rows.end += 1
                    }
                    _ => runs.push(Run {
                        rows: row..row + 1,
                        episode,
                        agent,
                    }),
                }
            }
        }
        Ok(runs)
    }
}

fn keep(array: &mut Shared, rows: &[Range<usize>]) -> Result<()> {
    let piece = |rows: &Range<usize>| Piece {
        array: array.clone(),
        rows: rows.clone(),
    };
    *array = stack(rows.iter().map(piece).collect()).map_err(Error::Input)?;
    Ok(())
}

/// A short episode leaves no step.
fn renumbered(runs: &[Run], by: usize) -> Episodes {
    let mut episodes = Episodes::default();
    let mut numbers = HashMap::new();
    let mut row = 0;
    for run in runs {
        let number = *numbers.entry(run.episode).or_insert(episodes.count());
        episodes.mark(row, number);
        row += run.rows.len() - by;
    }
    episodes
}

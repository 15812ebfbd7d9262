//! The first steps of episodes, and the steps that led up to any others.

use std::collections::HashMap;

use super::block::{Block, Columns};
use super::definition::Log;
use super::read::{all_finite, are_zeros, gather};
use super::selection::Selection;
use crate::Result;

/// Episodes are left out, rather than cut to fewer rows than this.
const MIN_ROWS: usize = 64;

impl Log {
    /// Chooses about `wanted` of the kept rows: the first ones of evenly spaced episodes.
    pub(crate) fn openings(&self, wanted: usize) -> Selection {
        let kept = self.kept();
        if kept.rows() <= wanted + wanted / 4 {
            return kept;
        }
        let ranks = self.episode_ranks(kept.ranges());
        let lengths = Vec::from_iter(ranks.windows(2).map(|ends| ends[1] - ends[0]));
        let episodes = lengths.iter().filter(|&&length| length > 0).count();
        let most = (wanted / episodes).max(MIN_ROWS);
        let total: usize = lengths.iter().map(|&length| length.min(most)).sum();
        // A stride could fall in step with a design that cycles through its settings.
        let is_chosen = |episode: usize| {
            (episode as f64 * std::f64::consts::GOLDEN_RATIO).fract() * (total as f64)
                < wanted as f64
        };
        let mut room = Vec::from_iter(
            (0..lengths.len()).map(|episode| most * usize::from(is_chosen(episode))),
        );
        let stretches = kept.ranges().flat_map(|rows| self.stretches(rows));
        stretches
            .map(|(rows, episode)| {
                let taken = rows.len().min(room[episode]);
                room[episode] -= taken;
                rows.start..rows.start + taken
            })
            .collect()
    }

    pub(crate) fn has_rewards(&self) -> bool {
        !self.reward_inputs.is_empty()
    }

    /// Visits the complete steps of a block's episodes in the file's order, from their start to the
    /// block's last row, even those that a filter or the lags leave out. Their lags hold zeros.
    /// Each step's reward comes with them, and is zero if the log has none.
    pub(crate) fn replay(
        &self,
        block: &Block,
        mut visit: impl FnMut(Block, Vec<f64>),
    ) -> Result<()> {
        let mut ends: HashMap<usize, usize> = HashMap::new();
        for (&episode, &position) in block.episodes.iter().zip(&block.positions) {
            let end = ends.entry(episode).or_default();
            *end = (position + 1).max(*end);
        }
        let wanted: Selection = self
            .stretches(0..self.rows)
            .filter_map(|(rows, episode)| Some(rows.start..rows.end.min(*ends.get(&episode)?)))
            .filter(|rows| !rows.is_empty())
            .collect();
        let width = self.features.len();
        for piece in wanted.cut_at_multiples(self.scan_rows(width)) {
            let stored = self.stored(&piece)?;
            let mut steps = stored.filtered(|row| {
                let (position, features) = (stored.positions[row], stored.features.row(row));
                self.steps.as_ref().is_none_or(|all| all.contains(position))
                    && !(self.is_padded && are_zeros(features))
                    && all_finite(features)
                    && all_finite(stored.actions.row(row))
            });
            let mut spread = vec![0.0; steps.rows() * width];
            for (out, row) in spread.chunks_exact_mut(width).zip(steps.features.rows()) {
                let present = out.iter_mut().step_by(1 + self.lags.states);
                present.zip(row).for_each(|(out, value)| *out = *value);
            }
            steps.features = Columns::new(width, spread);
            let span = piece.span();
            let all = gather(&self.reward_inputs, span.clone())?;
            let reward = |position: &usize| {
                all.get(position - span.start)
                    .filter(|reward| reward.is_finite())
            };
            let rewards =
                Vec::from_iter(steps.positions.iter().map(|at| *reward(at).unwrap_or(&0.0)));
            visit(steps, rewards);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use crate::base::random::stream;
    use crate::{Column, Log, ReadOptions};

    #[test]
    fn openings_and_replays_start_at_each_episodes_first_row() {
        for seed in 0..20 {
            let mut random = stream(seed, &[]);
            let (rows, episodes) = (3000, random.random_range(1..40));
            let ids =
                Vec::from_iter((0..rows).map(|_| f64::from(random.random_range(0..episodes))));
            let columns = ["x", "actions", "episodes", "reward"]
                .map(|name| Column::integer(name, 1, ids.clone()).unwrap());
            let log = Log::from_columns(columns.into(), &ReadOptions::default()).unwrap();
            let leading_to = |some: &[usize]| {
                let leads = |&row: &usize| some.iter().any(|&at| row <= at && ids[row] == ids[at]);
                Vec::from_iter((0..rows).filter(leads))
            };

            let openings = log.openings(600);
            let chosen = Vec::from_iter(openings.positions());
            assert!((400..800).contains(&chosen.len()), "{}", chosen.len());
            assert_eq!(chosen, leading_to(&chosen));

            let block = log.read(&openings).unwrap().filtered(|row| row % 97 == 0);
            let mut replayed = Vec::new();
            log.replay(&block, |steps, rewards| {
                assert_eq!(rewards, steps.actions.values);
                replayed.extend(steps.positions);
            })
            .unwrap();
            assert_eq!(replayed, leading_to(&block.positions));
        }
    }
}

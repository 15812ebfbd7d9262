//! Adds each step's earlier states and actions to its features, a block at a time.

use super::block::{Block, Columns};
use super::definition::{Feature, Lags, Log, Timing};
use super::read::are_zeros;
use super::scans::distinct_numbers;
use super::selection::Selection;
use crate::base::error::refuse;
use crate::base::words::count;
use crate::data::formats::account::LeftOut;
use crate::data::layouts::frame::Caution;
use crate::{Monitor, Result};

/// The unit that holds every lag of the action.
const PREVIOUS_ACTIONS: &str = "previous actions";

fn lagged(feature: &Feature, steps: usize) -> Feature {
    Feature {
        name: match steps {
            0 => feature.name.clone(),
            _ => format!("{}[t-{steps}]", feature.name),
        },
        timing: Timing::State(steps),
        ..feature.clone()
    }
}

impl Log {
    /// Adds the lags that `--lags` asks for.
    pub(super) fn add_tested_lags(&mut self, lags: usize, monitor: &Monitor) -> Result<()> {
        let both = Lags {
            states: lags,
            actions: lags,
        };
        self.add_lags(both, self.discrete, monitor)?;
        let opening = self.opening_rows();
        if opening == self.step_count() {
            refuse!(
                Input,
                "[--lags {lags}] leaves no rows, since no episode has more than {}",
                count(lags, "step")
            );
        }
        self.left_out.push(LeftOut::new(
            count(opening, "row"),
            "they open an episode, and only serve as lags",
        ));
        if self.episodes.is_none() {
            self.cautions.push(Caution::LagsWithoutEpisodes);
        }
        Ok(())
    }

    /// The same log, which must have no lags yet, with these. `is_discrete` says whether earlier
    /// actions are read as categories.
    pub(crate) fn lagged(&self, lags: Lags, is_discrete: bool, monitor: &Monitor) -> Result<Self> {
        let mut log = self.clone();
        log.add_lags(lags, is_discrete, monitor)?;
        log.rebroadcast()
    }

    /// Each feature is followed by its lags, then come those of the actions, and any per-action
    /// features stay last.
    pub(super) fn add_lags(
        &mut self,
        lags: Lags,
        is_discrete: bool,
        monitor: &Monitor,
    ) -> Result<()> {
        let states = self
            .features
            .partition_point(|feature| feature.timing != Timing::PerAction);
        let per_action = self.features.split_off(states);
        let of_feature = |feature| (0..=lags.states).map(move |steps| lagged(feature, steps));
        let mut features: Vec<Feature> = self.features.iter().flat_map(of_feature).collect();
        let mut lagged_actions = Vec::new();
        for (action, (array, column)) in self.actions.iter().zip(self.action_columns()) {
            let is_numbered = is_discrete && action.levels.is_none();
            let numbers = is_numbered
                .then(|| distinct_numbers(&action.name, array, column, self.rows, monitor));
            let numbers = numbers.transpose()?;
            let levels = numbers
                .as_ref()
                .map(|numbers| numbers.iter().map(f64::to_string).collect());
            features.extend((1..=lags.actions).map(|steps| Feature {
                sensor: PREVIOUS_ACTIONS.into(),
                unit: PREVIOUS_ACTIONS.into(),
                levels: levels.clone().or(action.levels.clone()),
                timing: Timing::Action(steps),
                ..lagged(action, steps)
            }));
            lagged_actions.push(numbers);
        }
        self.lagged_actions = lagged_actions;
        features.extend(per_action);
        self.features = features;
        self.lags = lags;
        Ok(())
    }

    /// Counts the steps that open an episode, and so lack some of their lags.
    fn opening_rows(&self) -> usize {
        let deepest = self.lags.deepest();
        if deepest == 0 {
            return 0;
        }
        let ranks = match &self.steps {
            Some(steps) => self.episode_ranks(steps.ones().map(|row| row..row + 1)),
            None => self.episode_ranks(std::iter::once(0..self.rows)),
        };
        ranks
            .windows(2)
            .map(|pair| deepest.min(pair[1] - pair[0]))
            .sum()
    }

    /// Keeps the rows of a stored block that have all their lags, and adds the lags to their
    /// features.
    pub(super) fn with_lags(&self, block: &Block) -> Result<Block> {
        let (lags, deepest) = (self.lags, self.lags.deepest());
        let is_step = |row: &usize| self.steps.as_ref().is_none_or(|steps| steps.contains(*row));
        let mut kept = Vec::new();
        let mut sources = Vec::new();
        for (row, &position) in block.positions.iter().enumerate() {
            match &self.episodes {
                Some(episodes) => {
                    sources.extend(episodes.before(position).filter(is_step).take(deepest))
                }
                None => sources.extend((0..position).rev().filter(is_step).take(deepest)),
            }
            if sources.len() == (kept.len() + 1) * deepest {
                kept.push(row);
            }
            sources.truncate(kept.len() * deepest);
        }
        let earlier = self.stored_at(&sources)?;
        for source in &mut sources {
            *source = earlier
                .positions
                .partition_point(|position| position < source);
        }
        let is_padding = |&row: &usize| self.is_padded && are_zeros(earlier.features.row(row));
        let steps = kept.into_iter().zip(sources.chunks_exact(deepest));
        let steps: Vec<(usize, &[usize])> = steps
            .filter(|(_, sources)| !sources.iter().any(is_padding))
            .collect();
        let width = block.features.width * (1 + lags.states) + block.actions.width * lags.actions;
        let mut values = Vec::with_capacity(steps.len() * width);
        for &(row, sources) in &steps {
            for (column, &now) in block.features.row(row).iter().enumerate() {
                values.push(now);
                let states = sources[..lags.states].iter();
                values.extend(states.map(|&source| earlier.features.row(source)[column]));
            }
            for (column, levels) in self.lagged_actions.iter().enumerate() {
                let sources = sources[..lags.actions].iter();
                let actions = sources.map(|&source| earlier.actions.row(source)[column]);
                values.extend(actions.map(|action| match levels {
                    Some(levels) if action.is_finite() => {
                        levels.partition_point(|&level| level < action) as f64
                    }
                    _ => action,
                }));
            }
        }
        Ok(Block {
            features: Columns::new(width, values),
            ..block.picked(steps.iter().map(|(row, _)| *row))
        })
    }

    /// Reads each of some rows once, in the log's order. Interleaved episodes may put them far
    /// apart.
    fn stored_at(&self, positions: &[usize]) -> Result<Block> {
        let mut sorted = positions.to_vec();
        sorted.sort_unstable();
        sorted.dedup();
        let wanted: Selection = sorted.into_iter().map(|row| row..row + 1).collect();
        let step = self.scan_rows(self.features.len());
        let mut block = Block::default();
        for piece in wanted.cut_at_multiples(step) {
            block.append(self.stored(&piece)?);
        }
        Ok(block)
    }
}

//! Summarises each step's history, which is all that its episode has shown up to that step.

use std::collections::HashMap;

use super::cases::{Cases, action_columns};
use crate::Result;
use crate::base::linalg::Matrix;
use crate::data::Timing;
use crate::design::ActionKind;

/// Each series gives this many lags, and moving averages over about these numbers of steps.
const LAGS: usize = 4;
const HORIZONS: [f64; 3] = [4.0, 16.0, 64.0];
/// The others are its first value, its sum and its mean.
const SUMMARIES: usize = LAGS + HORIZONS.len() + 3;
/// Slow summaries could tell a few episodes apart by chance, so each series needs this many.
const EPISODES_PER_SERIES: usize = 8;
const MAX_SERIES: usize = 16;

pub struct History {
    /// The summaries, as cases × columns.
    pub columns: Matrix,
    /// The number of steps that each case's episode had taken.
    pub elapsed: Vec<usize>,
}

/// What one series has shown so far in an episode.
#[derive(Clone, Default)]
struct Summary {
    lags: [f64; LAGS],
    averages: [f64; HORIZONS.len()],
    first: f64,
    sum: f64,
}

impl Summary {
    fn add(&mut self, value: f64, elapsed: usize) {
        if elapsed == 0 {
            self.first = value;
        }
        self.lags.rotate_right(1);
        self.lags[0] = value;
        for (average, horizon) in self.averages.iter_mut().zip(HORIZONS) {
            *average += (value - *average) / horizon;
        }
        self.sum += value;
    }

    fn values(&self, elapsed: usize) -> impl Iterator<Item = f64> {
        let whole = [self.first, self.sum, self.sum / elapsed.max(1) as f64];
        self.lags.into_iter().chain(self.averages).chain(whole)
    }
}

impl History {
    /// Follows the actions, and the strongest of the terms that `varies` within episodes.
    pub fn new(cases: &Cases, varies: impl Fn(usize) -> bool) -> Result<Self> {
        let Cases { data, block, .. } = cases;
        let design = &data.hypotheses.design;
        let series = (cases.episodes().count() / EPISODES_PER_SERIES).clamp(2, MAX_SERIES);
        let mut terms = cases.terms.clone();
        terms.retain(|&term| data.timing(term) == Timing::State(0) && varies(term));
        let actions = cases.actions().ncols();
        // A discrete action's indicators count as one series, since it takes all to tell the action.
        let (outputs, counted) = match data.encoding.action_kind {
            ActionKind::Discrete => (actions.min(MAX_SERIES / 2), 1),
            ActionKind::Continuous => [actions.min(series / 2); 2].into(),
        };
        terms.truncate((series - counted).min(MAX_SERIES - outputs));
        let series = outputs + terms.len();

        let mut waiting = Vec::from_iter(block.positions.iter().copied().zip(0..));
        waiting.sort_unstable();
        let mut waiting = waiting.into_iter().peekable();
        let mut episodes: HashMap<usize, (usize, Vec<Summary>)> = HashMap::new();
        let mut history = Self {
            columns: Matrix::zeros(cases.len(), series * SUMMARIES),
            elapsed: vec![0; cases.len()],
        };
        data.executor.log.replay(block, |steps| {
            let actions = action_columns(data, &steps.actions);
            let states = data.encoding.terms.expand(steps.features);
            for (row, (position, episode)) in steps.positions.iter().zip(steps.episodes).enumerate()
            {
                let (elapsed, summaries) = episodes
                    .entry(episode)
                    .or_insert_with(|| (0, vec![Summary::default(); series]));
                while let Some((_, case)) = waiting.next_if(|(at, _)| at <= position) {
                    history.elapsed[case] = *elapsed;
                    let values = summaries.iter().flat_map(|one| one.values(*elapsed));
                    for (column, value) in values.enumerate() {
                        history.columns[(case, column)] = value;
                    }
                }
                let of_state = terms.iter().map(|&term| {
                    (states.row(row)[term] - design.centre[term]) / design.scale[term]
                });
                let values = (0..outputs)
                    .map(|output| actions[(row, output)])
                    .chain(of_state);
                for (summary, value) in summaries.iter_mut().zip(values) {
                    summary.add(value, *elapsed);
                }
                *elapsed += 1;
            }
        })?;
        Ok(history)
    }
}

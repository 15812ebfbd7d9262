//! Summarises each step's history, which is all that its episode has shown up to that step.

use std::iter::repeat_n;

use super::cases::Cases;
use super::replay::replay;
use crate::Result;
use crate::base::linalg::Matrix;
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
    /// The term that each column summarises, or None for the action and the reward.
    pub reads: Vec<Option<usize>>,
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
    /// Follows the actions, any reward, and the first of the `varying` terms.
    pub fn new(cases: &Cases, varying: &[usize]) -> Result<Self> {
        let series = (cases.episodes().count() / EPISODES_PER_SERIES).clamp(2, MAX_SERIES);
        let actions = cases.actions().ncols();
        // A discrete action's indicators count as one series, since it takes all to tell the action.
        let (outputs, counted) = match cases.data.encoding.action_kind {
            ActionKind::Discrete => (actions.min(MAX_SERIES / 2), 1),
            ActionKind::Continuous => [actions.min(series / 2); 2].into(),
        };
        let room = (series - counted).min(MAX_SERIES - outputs);
        let terms = &varying[..varying.len().min(room)];
        let rewards = usize::from(cases.data.executor.log.has_rewards());
        let series = outputs + terms.len() + rewards;
        let mut history = Self {
            columns: Matrix::zeros(cases.len(), series * SUMMARIES),
            elapsed: vec![0; cases.len()],
            reads: repeat_n(None, outputs)
                .chain(terms.iter().copied().map(Some))
                .chain(repeat_n(None, rewards))
                .flat_map(|read| repeat_n(read, SUMMARIES))
                .collect(),
        };
        let start = (0, vec![Summary::default(); series]);
        replay(cases, terms, start, |(elapsed, summaries), step| {
            for &case in step.cases {
                history.elapsed[case] = *elapsed;
                let values = summaries.iter().flat_map(|one| one.values(*elapsed));
                for (column, value) in values.enumerate() {
                    history.columns[(case, column)] = value;
                }
            }
            let values = step.actions[..outputs].iter().chain(step.state);
            for (summary, &value) in summaries.iter_mut().zip(values) {
                summary.add(value, *elapsed);
            }
            *elapsed += 1;
        })?;
        Ok(history)
    }
}

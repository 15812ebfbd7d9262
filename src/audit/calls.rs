//! Packs trials into batched calls of the policy, as a randomised experiment.
//!
//! A trial compares the policy's answers to a logged state and to one swap of it. Each row of a
//! batch keeps its state through a series of calls, and meets its swaps and the unswapped state in
//! its own random order. So neither its position in the batch, nor its neighbours, nor any drift of
//! the policy can favour one of them.

use std::ops::Range;

use rand::RngExt;
use rand::seq::SliceRandom;

use super::subject::{Subject, Swaps};
use super::target::{Pair, Target};
use crate::base::random::{Random, stream};
use crate::base::ranges::ranges;
use crate::options::{AuditSettings, Returns};
use crate::{Monitor, Result};

/// By default a batch holds about this many numbers, within the limits on its rows below.
const BATCH_VALUES: usize = 1 << 22;
const MIN_BATCH: usize = 8;
const MAX_BATCH: usize = 1024;
/// A policy with memory gets smaller batches, since each row is then a whole episode.
const MAX_BATCH_WITH_MEMORY: usize = 128;
/// A log that marks no episodes is replayed in segments of this many steps.
const SEGMENT_STEPS: usize = 256;

/// One row of a batch holds a state and its donor, and the targets that are swapped in turn.
pub struct Row {
    pub pair: Pair,
    pub targets: Vec<usize>,
}

/// One row's answers in a series: first to the unswapped state, and then to each swap. With memory,
/// each answer holds all the steps of a segment.
pub type Series = Vec<Vec<f64>>;

pub struct Batcher<'a> {
    pub subject: &'a mut dyn Subject,
    pub monitor: &'a Monitor,
    pub batch: usize,
    pub calls: usize,
    /// The kind of answer and its relative rounding error are those of the last call.
    pub returns: Returns,
    pub epsilon: f64,
    pub random: Random,
    /// These are the first step of each episode, and then the number of steps in the log.
    starts: Vec<usize>,
    /// A policy with memory is replayed through these ranges of steps. Without memory there are
    /// none.
    pub segments: Vec<Range<usize>>,
    /// These steps, or starts of segments, have not been drawn since the last shuffle.
    waiting: Vec<usize>,
    /// For each row and feature, this is 1 if a donor of the last series differed there.
    differs: Vec<u8>,
    /// Without memory the batch stays the same through a series, so it is loaded only once.
    is_loaded: bool,
}

impl<'a> Batcher<'a> {
    pub fn new(
        subject: &'a mut dyn Subject,
        settings: &AuditSettings,
        monitor: &'a Monitor,
    ) -> Self {
        let setup = subject.setup();
        let mut starts = vec![0];
        for length in &setup.lengths {
            starts.push(starts[starts.len() - 1] + length);
        }
        let segments = match (setup.has_memory, setup.has_episodes) {
            (false, _) => Vec::new(),
            (true, true) => starts
                .windows(2)
                .map(|bounds| bounds[0]..bounds[1])
                .collect(),
            (true, false) => ranges(setup.steps(), SEGMENT_STEPS).collect(),
        };
        let most = if setup.has_memory {
            MAX_BATCH_WITH_MEMORY
        } else {
            MAX_BATCH
        };
        let usual = (BATCH_VALUES / setup.state_size.max(1)).clamp(MIN_BATCH, most);
        Self {
            batch: settings.batch_size.unwrap_or(usual),
            calls: 0,
            returns: Returns::Continuous,
            epsilon: 0.0,
            random: stream(settings.seed, &[]),
            waiting: Vec::new(),
            differs: Vec::new(),
            is_loaded: false,
            subject,
            monitor,
            starts,
            segments,
        }
    }

    /// Returns the most calls that one answer to a batch takes.
    pub fn longest_trial(&self) -> usize {
        self.segments.iter().map(Range::len).max().unwrap_or(1)
    }

    /// Draws states without replacement, so that all are tried before any is tried twice.
    pub fn draw(&mut self) -> Pair {
        /// A longer log is sampled with replacement.
        const MAX_SHUFFLED: usize = 1 << 20;
        let steps = self.starts[self.starts.len() - 1];
        if self.waiting.is_empty() && !self.segments.is_empty() {
            self.waiting
                .extend(self.segments.iter().map(|segment| segment.start));
            self.waiting.shuffle(&mut self.random);
        } else if self.waiting.is_empty() && steps <= MAX_SHUFFLED {
            self.waiting.extend(0..steps);
            self.waiting.shuffle(&mut self.random);
        }
        let step = self
            .waiting
            .pop()
            .unwrap_or_else(|| self.random.random_range(0..steps));
        let donor = self.random.random_range(0..steps);
        // Only a donor that is aligned in time can swap a cue at an episode's start, and only one
        // that is not can swap a clock.
        let is_aligned = !self.segments.is_empty() && self.random.random();
        let donor = if is_aligned {
            self.segment_of(donor).start
        } else {
            donor
        };
        Pair { step, donor }
    }

    /// Returns the steps that are replayed with this one, which without memory is itself alone.
    pub fn segment_of(&self, step: usize) -> Range<usize> {
        let at = self.segments.partition_point(|segment| segment.end <= step);
        self.segments.get(at).cloned().unwrap_or(step..step + 1)
    }

    /// Returns the fraction of its episode that lies before a step.
    pub fn progress_at(&self, step: usize) -> f64 {
        let end = self.starts.partition_point(|&start| start <= step);
        (step - self.starts[end - 1]) as f64 / (self.starts[end] - self.starts[end - 1]) as f64
    }

    /// Says whether a row's donor differed from its state in a target, during the last series.
    pub fn has_differed(&self, row: usize, target: &Target) -> bool {
        let features = self.differs.len() / self.batch;
        target
            .features
            .iter()
            .any(|feature| self.differs[row * features + feature] != 0)
    }

    /// Runs the given number of `series`, and returns the answers as `[series][row]`. Each row
    /// fills `draws` positions of the batch, whose sampled actions make up one answer.
    pub fn ask(
        &mut self,
        rows: &[Row],
        targets: &[Target],
        draws: usize,
        series: usize,
    ) -> Result<Vec<Vec<Series>>> {
        self.is_loaded = false;
        self.differs.clear();
        (0..series)
            .map(|_| self.series(rows, targets, draws))
            .collect()
    }

    fn series(&mut self, rows: &[Row], targets: &[Target], draws: usize) -> Result<Vec<Series>> {
        let calls = 1 + rows.iter().map(|row| row.targets.len()).max().unwrap_or(0);
        let mut orders = vec![Vec::from_iter(0..calls); rows.len()];
        for order in &mut orders {
            order.shuffle(&mut self.random);
        }
        let lengths = Vec::from_iter(rows.iter().map(|row| self.segment_of(row.pair.step).len()));
        let mut answers = vec![vec![Vec::new(); calls]; rows.len()];
        // With one seed for all its calls, noise that can be seeded cancels exactly.
        let seed = self.random.random();
        for call in 0..calls {
            let swapped = |row: usize| {
                Some(&targets[*rows[row].targets.get(orders[row][call].checked_sub(1)?)?])
            };
            let swaps =
                self.swaps((0..rows.len() * draws).map(|position| swapped(position / draws)));
            self.subject.restart(seed)?;
            for time in 0..lengths.iter().copied().max().unwrap_or(0) {
                self.load(rows, draws, time)?;
                self.monitor.check()?;
                let actions = self.subject.ask(&swaps)?;
                (self.returns, self.epsilon) = (actions.returns, actions.epsilon);
                self.calls += 1;
                self.monitor.advance(1);
                let by_row = actions
                    .values
                    .chunks(actions.values.len() / self.batch * draws);
                for (row, values) in by_row
                    .take(rows.len())
                    .enumerate()
                    .filter(|(row, _)| time < lengths[*row])
                {
                    answers[row][orders[row][call]].extend(values);
                }
            }
        }
        Ok(answers)
    }

    fn swaps<'t>(&self, targets: impl Iterator<Item = Option<&'t Target>>) -> Swaps {
        let features = self.subject.setup().extremes.len();
        let mut swaps = Swaps {
            features: vec![0; self.batch * features],
            regions: Vec::new(),
        };
        for (position, target) in targets
            .enumerate()
            .filter_map(|(position, target)| Some((position, target?)))
        {
            match target.region {
                Some(region) => swaps.regions.push((position, target.features[0], region)),
                None => target
                    .features
                    .iter()
                    .for_each(|feature| swaps.features[position * features + feature] = 1),
            }
        }
        swaps
    }

    /// Every batch is full, since a compiled policy may take only one size. A segment that has
    /// ended repeats its last step, and a donor's segment wraps around.
    fn load(&mut self, rows: &[Row], draws: usize, time: usize) -> Result<()> {
        if std::mem::replace(&mut self.is_loaded, self.segments.is_empty()) {
            return Ok(());
        }
        let at_time = |position: usize| {
            let Pair { step, donor } = rows[position / draws % rows.len()].pair;
            let (segment, donor_segment) = (self.segment_of(step), self.segment_of(donor));
            let donor =
                donor_segment.start + (donor - donor_segment.start + time) % donor_segment.len();
            ((step + time).min(segment.end - 1), donor)
        };
        let (steps, donors): (Vec<_>, Vec<_>) = (0..self.batch).map(at_time).unzip();
        let differs = self.subject.load(&steps, &donors)?;
        self.differs.resize(differs.len(), 0);
        self.differs
            .iter_mut()
            .zip(differs)
            .for_each(|(ever, now)| *ever |= now);
        Ok(())
    }
}

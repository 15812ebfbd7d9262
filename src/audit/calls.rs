//! Packs trials into calls of the policy.
//!
//! Each row of a batch keeps its state through a series of calls, and meets its swaps and the plain state
//! in an order of its own, drawn at random. So neither its place in the batch, nor its neighbours, nor
//! any drift of the policy can favour one of them.

use std::ops::Range;

use rand::RngExt;
use rand::seq::SliceRandom;

use super::subject::{Subject, Swaps};
use super::target::{Pair, Target};
use crate::base::random::{Random, stream};
use crate::base::ranges::ranges;
use crate::options::{AuditSettings, Returns};
use crate::{Monitor, Result};

/// A batch holds about so many numbers, within these limits on its rows.
const BATCH_VALUES: usize = 1 << 22;
const LEAST_BATCH: usize = 8;
const MOST_BATCH: usize = 1024;
/// Each row is then a whole episode.
const MOST_BATCH_WITH_MEMORY: usize = 128;
/// A log that marks no episodes is replayed in stretches of so many steps.
const STRETCH_STEPS: usize = 256;

/// A pair, and the targets that are swapped in it, one at a time.
pub struct Row {
    pub pair: Pair,
    pub targets: Vec<usize>,
}

/// One row's answers: first to the plain state, and then to each swap. Each runs step after step.
pub type Series = Vec<Vec<f64>>;

pub struct Caller<'a> {
    pub subject: &'a mut dyn Subject,
    pub monitor: &'a Monitor,
    pub batch: usize,
    pub calls: usize,
    /// As of the last call.
    pub returns: Returns,
    pub epsilon: f64,
    pub random: Random,
    /// Where each episode starts, and where the last ends.
    starts: Vec<usize>,
    /// With memory, what is replayed.
    pub stretches: Vec<Range<usize>>,
    /// The steps or stretches that have not had their turn since they were last shuffled.
    waiting: Vec<usize>,
    /// For each row and feature, whether a donor of the last series differed there.
    differs: Vec<u8>,
    /// Whether those are still the subject's batch.
    is_loaded: bool,
}

impl<'a> Caller<'a> {
    pub fn new(
        subject: &'a mut dyn Subject,
        settings: &AuditSettings,
        monitor: &'a Monitor,
    ) -> Self {
        let setup = subject.setup();
        let mut starts = vec![0];
        setup
            .lengths
            .iter()
            .for_each(|own| starts.push(starts[starts.len() - 1] + own));
        let stretches = match (setup.has_memory, setup.has_episodes) {
            (false, _) => Vec::new(),
            (true, true) => starts.windows(2).map(|own| own[0]..own[1]).collect(),
            (true, false) => ranges(setup.steps(), STRETCH_STEPS).collect(),
        };
        let most = if setup.has_memory {
            MOST_BATCH_WITH_MEMORY
        } else {
            MOST_BATCH
        };
        let usual = (BATCH_VALUES / setup.state_size.max(1)).clamp(LEAST_BATCH, most);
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
            stretches,
        }
    }

    /// The calls that one answer to a batch takes at most.
    pub fn longest_trial(&self) -> usize {
        self.stretches.iter().map(Range::len).max().unwrap_or(1)
    }

    /// Every state has its turn before any has a second.
    pub fn draw(&mut self) -> Pair {
        /// A longer log is drawn from with replacement.
        const MOST_SHUFFLED: usize = 1 << 20;
        let steps = self.starts[self.starts.len() - 1];
        if self.waiting.is_empty() && !self.stretches.is_empty() {
            self.waiting
                .extend(self.stretches.iter().map(|own| own.start));
            self.waiting.shuffle(&mut self.random);
        } else if self.waiting.is_empty() && steps <= MOST_SHUFFLED {
            self.waiting.extend(0..steps);
            self.waiting.shuffle(&mut self.random);
        }
        let step = self
            .waiting
            .pop()
            .unwrap_or_else(|| self.random.random_range(0..steps));
        let donor = self.random.random_range(0..steps);
        // Only a donor in step can swap a cue at an episode's start, and only one out of step a clock.
        let is_in_step = !self.stretches.is_empty() && self.random.random();
        let donor = if is_in_step {
            self.stretch_of(donor).start
        } else {
            donor
        };
        Pair { step, donor }
    }

    /// The steps that are replayed with this one, or itself alone.
    pub fn stretch_of(&self, step: usize) -> Range<usize> {
        let at = self.stretches.partition_point(|own| own.end <= step);
        self.stretches.get(at).cloned().unwrap_or(step..step + 1)
    }

    /// The share of its episode that lies before a step.
    pub fn progress_at(&self, step: usize) -> f64 {
        let end = self.starts.partition_point(|&own| own <= step);
        (step - self.starts[end - 1]) as f64 / (self.starts[end] - self.starts[end - 1]) as f64
    }

    /// Whether a row's donor differed in a target, in the last series.
    pub fn has_differed(&self, row: usize, target: &Target) -> bool {
        let features = self.differs.len() / self.batch;
        target
            .features
            .iter()
            .any(|own| self.differs[row * features + own] != 0)
    }

    /// So many `series` for each row. A row fills as many places of the batch as it takes `draws`, which
    /// then make up one answer.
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
        let calls = 1 + rows.iter().map(|own| own.targets.len()).max().unwrap_or(0);
        let mut orders = vec![Vec::from_iter(0..calls); rows.len()];
        orders
            .iter_mut()
            .for_each(|own| own.shuffle(&mut self.random));
        let lengths = Vec::from_iter(rows.iter().map(|own| self.stretch_of(own.pair.step).len()));
        let mut answers = vec![vec![Vec::new(); calls]; rows.len()];
        // With one seed for all its calls, noise that can be seeded cancels exactly.
        let seed = self.random.random();
        for call in 0..calls {
            let swapped = |row: usize| {
                Some(&targets[*rows[row].targets.get(orders[row][call].checked_sub(1)?)?])
            };
            let swaps = self.swaps((0..rows.len() * draws).map(|place| swapped(place / draws)));
            self.subject.restart(seed)?;
            for time in 0..lengths.iter().copied().max().unwrap_or(0) {
                self.load(rows, draws, time)?;
                self.monitor.check()?;
                let actions = self.subject.ask(&swaps)?;
                (self.returns, self.epsilon) = (actions.returns, actions.epsilon);
                self.calls += 1;
                self.monitor.advance(1);
                let each = actions
                    .values
                    .chunks(actions.values.len() / self.batch * draws);
                for (row, values) in each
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
        for (place, target) in targets
            .enumerate()
            .filter_map(|(place, own)| Some((place, own?)))
        {
            match target.region {
                Some(region) => swaps.regions.push((place, target.features[0], region)),
                None => target
                    .features
                    .iter()
                    .for_each(|own| swaps.features[place * features + own] = 1),
            }
        }
        swaps
    }

    /// Every batch is full, since a compiled policy may take only one size. A stretch that has ended
    /// repeats its last step, and a donor's runs round.
    fn load(&mut self, rows: &[Row], draws: usize, time: usize) -> Result<()> {
        if std::mem::replace(&mut self.is_loaded, self.stretches.is_empty()) {
            return Ok(());
        }
        let at_time = |place: usize| {
            let Pair { step, donor } = rows[place / draws % rows.len()].pair;
            let [own, theirs] = [step, donor].map(|own| self.stretch_of(own));
            let donor = theirs.start + (donor - theirs.start + time) % theirs.len();
            ((step + time).min(own.end - 1), donor)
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

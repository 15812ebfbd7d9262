//! Tests targets sequentially, in rounds that double the trials, until each one's verdict is
//! decided and its effect is measured.

use std::collections::HashSet;

use super::calls::{Batcher, Row, Series};
use super::comparison::{Comparison, Metric};
use super::evidence::EProcess;
use super::moments::ActionMoments;
use super::target::{PHASES, Pair, Scale, Target, TrialStats};
use crate::Result;
use crate::base::error::refuse;
use crate::options::{AuditSettings, Returns};

/// A sampled discrete action is drawn this many times, to estimate its probabilities.
const DRAWS: usize = 32;
/// A target that shows nothing in noise gets further rounds, in which each answer is a mean of
/// draws. A batch then holds only this many pairs.
const AVERAGED_ROWS: usize = 8;
const AVERAGED_TRIALS_PER_ROUND: usize = 48;
const MAX_AVERAGED_ROUNDS: usize = 8;
/// A trial is worth replicating if its score exceeds this many standard deviations of the scores.
const REPLICATION_Z: f64 = 4.0;
/// These limit the numbers that one series holds, and the swaps that share one unswapped answer.
const MAX_VALUES: usize = 1 << 22;
const MAX_SWAPS: usize = 63;

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    /// The pairs are drawn at random, and so give unbiased estimates of effects.
    Estimate,
    /// The pairs take extreme donors, to find a rare change.
    Search,
    /// The pairs repeat a change, to test it.
    Replicate,
}

pub struct SequentialTest<'a> {
    pub batcher: Batcher<'a>,
    pub(super) settings: &'a AuditSettings,
    pub moments: ActionMoments,
    /// Whether the policy has answered one state in two ways.
    pub is_random: bool,
    /// The call at which it did so, if it had seemed deterministic until then.
    pub turned_random: Option<usize>,
    /// Whether the calls have run out.
    pub is_spent: bool,
    /// Whether each answer is now a mean of draws.
    is_averaging: bool,
    /// The numbers in one answer to one step.
    width: usize,
    /// The bits of each discrete action that has occurred.
    seen_actions: HashSet<u64>,
}

impl<'a> SequentialTest<'a> {
    /// Two answers to one batch show what the policy returns, and whether it samples.
    pub fn new(batcher: Batcher<'a>, settings: &'a AuditSettings) -> Result<Self> {
        let least = 6 * batcher.longest_trial();
        if settings.max_calls.is_some_and(|limit| limit < least) {
            refuse!(
                Usage,
                "[--max-calls] must be at least {least}, for the first test of any unit"
            );
        }
        let mut test = Self {
            batcher,
            settings,
            moments: ActionMoments::default(),
            is_random: false,
            turned_random: None,
            is_spent: false,
            is_averaging: false,
            width: 1,
            seen_actions: HashSet::new(),
        };
        let batcher = &mut test.batcher;
        let rows = Vec::from_iter((0..batcher.batch).map(|_| Row {
            pair: batcher.draw(),
            targets: Vec::new(),
        }));
        let answers = batcher.ask(&rows, &[], 1, 2)?;
        test.width = answers[0][0][0].len() / batcher.segment_of(rows[0].pair.step).len();
        test.observe(&answers[0]);
        let metric = test.metric();
        let unused = &mut vec![0.0; test.width];
        let steps = |series: usize| {
            answers[series]
                .iter()
                .flat_map(|row| row[0].chunks(test.width))
        };
        if steps(0)
            .zip(steps(1))
            .any(|(one, other)| metric.compare([one, one, other, other], unused).noise > 0.0)
        {
            test.switch_to_stochastic(&mut [])?;
            test.turned_random = None;
        }
        Ok(test)
    }

    pub fn scale(&self) -> Scale<'_> {
        Scale {
            returns: self.batcher.returns,
            moments: &self.moments,
            action_count: self.seen_actions.len().max(self.width).max(2),
            segments: self.batcher.segments.len(),
        }
    }

    fn metric(&self) -> Metric<'_> {
        Metric {
            returns: self.batcher.returns,
            epsilon: self.batcher.epsilon,
            deviations: &self.moments.deviations,
        }
    }

    /// Returns the number of sampled actions that make up one answer.
    pub(super) fn draws(&self) -> usize {
        match self.is_random && self.batcher.returns == Returns::Discrete {
            true => DRAWS.min(self.batcher.batch),
            false if self.is_averaging => self.batcher.batch / AVERAGED_ROWS,
            false => 1,
        }
    }

    /// Returns the number of pairs that one batch holds.
    pub(super) fn rows(&self) -> usize {
        self.batcher.batch / self.draws()
    }

    /// Runs rounds until no target needs more trials, or the calls run out.
    pub fn run_rounds(&mut self, targets: &mut [Target]) -> Result<()> {
        // The first round asks everything twice, so that a few calls already prove the plain cases.
        let mut is_first = true;
        while !self.is_spent {
            let wanted = targets
                .iter()
                .map(|target| self.trials_wanted(target))
                .enumerate();
            let mut wanted = Vec::from_iter(wanted.filter(|(_, trials)| *trials > 0));
            if wanted.is_empty() {
                break;
            }
            wanted.sort_by_key(|(index, _)| !targets[*index].is_forbidden);
            for &(index, _) in &wanted {
                targets[index].stats.looks += 1;
            }
            self.try_random_pairs(wanted, targets, is_first)?;
            if std::mem::take(&mut is_first) {
                self.try_extremes(targets)?;
            }
            self.replicate_strongest(targets)?;
        }
        self.try_averages(targets)
    }

    /// Looks for shifts that are small beside the noise. A score's mean grows with the square of
    /// the shift over the noise, so m draws for each answer are worth m² trials of one draw.
    fn try_averages(&mut self, targets: &mut [Target]) -> Result<()> {
        if !self.is_random || self.draws() > 1 || self.batcher.batch < 2 * AVERAGED_ROWS {
            return Ok(());
        }
        let mut earlier = Vec::new();
        for (index, target) in targets.iter_mut().enumerate() {
            target.strongest = None;
            let is_open = !target.is_significant() && !self.is_decided(target, 1.0);
            if is_open && target.has_differed && target.region.is_none() {
                target.evidence.rebalance();
                let stats = std::mem::take(&mut target.stats);
                target.stats.looks = stats.looks;
                earlier.push((index, stats));
            }
        }
        let mut open = Vec::from_iter(earlier.iter().map(|&(index, _)| index));
        self.is_averaging = true;
        for _ in 0..MAX_AVERAGED_ROUNDS {
            let mut wanted = Vec::new();
            for &index in &open {
                targets[index].stats.looks += 1;
                wanted.push((index, AVERAGED_TRIALS_PER_ROUND));
            }
            self.try_random_pairs(wanted, targets, false)?;
            self.replicate_strongest(targets)?;
            // A target goes on while its mean score is positive.
            open.retain(|&index| {
                !targets[index].is_significant() && targets[index].stats.scores.mean > 0.0
            });
        }
        self.is_averaging = false;
        // The means measure a small effect better, but the earlier trials bound a rare one better.
        for (index, stats) in earlier {
            if !targets[index].is_significant() {
                targets[index].stats = stats;
            }
        }
        Ok(())
    }

    /// Returns how many swaps each row can take, within `--max-calls` and the limits on a series.
    fn swaps_allowed(&mut self, series: usize) -> usize {
        let trial_calls = self.batcher.longest_trial();
        let left = self
            .settings
            .max_calls
            .map_or(usize::MAX, |limit| limit - self.batcher.calls);
        let affordable = (left / (series * trial_calls)).saturating_sub(1);
        self.is_spent |= affordable == 0;
        affordable
            .min((MAX_VALUES / (self.batcher.batch * trial_calls * self.width)).clamp(1, MAX_SWAPS))
    }

    /// `wanted` lists each target's index and number of trials, in order of priority.
    fn try_random_pairs(
        &mut self,
        mut wanted: Vec<(usize, usize)>,
        targets: &mut [Target],
        is_first: bool,
    ) -> Result<()> {
        while !wanted.is_empty() {
            let series = 1 + usize::from(is_first || self.is_random);
            let total: usize = wanted.iter().map(|(_, trials)| trials).sum();
            let swaps = total
                .div_ceil(self.rows())
                .min(wanted.len())
                .min(self.swaps_allowed(series));
            if swaps == 0 {
                break;
            }
            let taken = (swaps * self.rows() * wanted.len())
                .div_ceil(total)
                .clamp(swaps, wanted.len());
            let mut turns = (0..taken).cycle();
            let mut rows = Vec::new();
            for _ in 0..self.rows() {
                let chosen = Vec::from_iter(turns.by_ref().take(swaps));
                for &at in &chosen {
                    wanted[at].1 = wanted[at].1.saturating_sub(1);
                }
                rows.push(Row {
                    pair: self.batcher.draw(),
                    targets: chosen.into_iter().map(|at| wanted[at].0).collect(),
                });
            }
            self.try_rows(&rows, targets, Purpose::Estimate, series)?;
            wanted.retain(|&(_, trials)| trials > 0);
        }
        Ok(())
    }

    /// Takes each feature's least and greatest values as donors. A rare flag, or a threshold that
    /// few states pass, shows only with those.
    fn try_extremes(&mut self, targets: &mut [Target]) -> Result<()> {
        let mut pairs = Vec::new();
        let is_open =
            |(_, target): &(usize, &Target)| !target.is_significant() && target.region.is_none();
        for (index, target) in targets.iter().enumerate().filter(is_open) {
            let extremes = &self.batcher.subject.setup().extremes;
            let donors = Vec::from_iter(
                target
                    .features
                    .iter()
                    .filter_map(|&feature| extremes[feature])
                    .flatten(),
            );
            let trials = EProcess::repeats_needed(target.ln_level)
                .max(donors.len())
                .min(self.batcher.batch.max(2));
            for donor in donors.into_iter().cycle().take(trials) {
                pairs.push((
                    index,
                    Pair {
                        donor,
                        ..self.batcher.draw()
                    },
                ));
            }
        }
        self.try_pairs(&pairs, targets, Purpose::Search)
    }

    /// Repeats each undecided target's strongest trial. One change may be chance, but one that
    /// replicates is significant.
    fn replicate_strongest(&mut self, targets: &mut [Target]) -> Result<()> {
        let mut pairs = Vec::new();
        for (index, target) in targets.iter_mut().enumerate() {
            let noise = if self.is_random && !self.is_averaging {
                REPLICATION_Z * target.stats.scores.variance().sqrt()
            } else {
                0.0
            };
            if let Some((_, pair)) = target
                .strongest
                .take()
                .filter(|&(score, _)| score > noise && !target.is_significant())
            {
                let repeats =
                    EProcess::repeats_needed(target.ln_level) << usize::from(self.is_random);
                pairs.extend(std::iter::repeat_n((index, pair), repeats));
            }
        }
        self.try_pairs(&pairs, targets, Purpose::Replicate)
    }

    fn try_pairs(
        &mut self,
        mut pairs: &[(usize, Pair)],
        targets: &mut [Target],
        purpose: Purpose,
    ) -> Result<()> {
        loop {
            let series = 1 + usize::from(purpose == Purpose::Replicate || self.is_random);
            if pairs.is_empty() || self.swaps_allowed(series) == 0 {
                return Ok(());
            }
            let batch;
            (batch, pairs) = pairs.split_at(self.rows().min(pairs.len()));
            let rows = Vec::from_iter(batch.iter().map(|&(index, pair)| Row {
                pair,
                targets: vec![index],
            }));
            self.try_rows(&rows, targets, purpose, series)?;
        }
    }

    /// One series is enough to measure a deterministic policy's effects. The test needs two.
    fn try_rows(
        &mut self,
        rows: &[Row],
        targets: &mut [Target],
        purpose: Purpose,
        series: usize,
    ) -> Result<()> {
        let draws = self.draws();
        let answers = self.batcher.ask(rows, targets, draws, series)?;
        let (first, second) = (&answers[0], &answers[series - 1]);
        if purpose == Purpose::Estimate && !self.is_averaging {
            self.observe(first);
        }
        let mut has_varied = false;
        for (position, row) in rows.iter().enumerate() {
            let pair = row.pair;
            for (slot, &index) in (1..).zip(&row.targets) {
                let target = &mut targets[index];
                target.has_differed |= self.batcher.has_differed(position * draws, target);
                let compared = [
                    &first[position][0],
                    &first[position][slot],
                    &second[position][0],
                    &second[position][slot],
                ];
                let stats = (purpose == Purpose::Estimate).then_some(&mut target.stats);
                let trial = self.compare(compared.map(Vec::as_slice), pair.step, stats);
                has_varied |=
                    trial.noise > 0.0 || purpose == Purpose::Replicate && trial.distance == 0.0;
                if purpose != Purpose::Estimate && !self.is_random {
                    target.stats.largest_searched = target.stats.largest_searched.max(trial.size);
                }
                if series == 2 {
                    target.evidence.add(trial.score);
                }
                if purpose != Purpose::Replicate
                    && trial.score > target.strongest.map_or(0.0, |(score, _)| score)
                {
                    target.strongest = Some((trial.score, pair));
                }
            }
        }
        targets.iter_mut().for_each(|target| target.evidence.look());
        if has_varied && !self.is_random {
            self.switch_to_stochastic(targets)?;
        }
        Ok(())
    }

    /// Averages the comparisons over a trial's steps, the first of which is step `first` of the
    /// log.
    fn compare(
        &self,
        answers: [&[f64]; 4],
        first: usize,
        mut stats: Option<&mut TrialStats>,
    ) -> Comparison {
        let (metric, width) = (self.metric(), self.width * self.draws());
        let steps = answers[0].len() / width;
        let mut mean = Comparison::default();
        let mut unused = Vec::new();
        for time in 0..steps {
            let by_dimension = stats
                .as_mut()
                .map_or(&mut unused, |stats| &mut stats.by_dimension);
            by_dimension.resize(self.width, 0.0);
            let step = metric.compare(
                answers.map(|answer| &answer[time * width..][..width]),
                by_dimension,
            );
            mean.distance += step.distance / steps as f64;
            mean.score += step.score / steps as f64;
            mean.size += step.size / steps as f64;
            mean.squares += step.squares / steps as f64;
            mean.noise += step.noise / steps as f64;
            if let Some(stats) = &mut stats {
                stats.by_phase[(self.batcher.progress_at(first + time) * PHASES as f64) as usize]
                    .add(step.size);
            }
        }
        if let Some(stats) = stats {
            stats.add(mean, steps);
        }
        mean
    }

    /// Updates the moments of the actions from the answers to the unswapped states.
    fn observe(&mut self, answers: &[Series]) {
        /// With more distinct actions, the bound on total variation that uses their number is
        /// useless.
        const MAX_SEEN_ACTIONS: usize = 1 << 16;
        let unswapped = Vec::from_iter(answers.iter().map(|row| row[0].as_slice()));
        self.moments.add(&unswapped, self.width);
        if self.batcher.returns == Returns::Discrete && self.seen_actions.len() < MAX_SEEN_ACTIONS {
            self.seen_actions.extend(
                answers
                    .iter()
                    .flatten()
                    .flatten()
                    .map(|action| action.to_bits()),
            );
        }
    }

    /// The e-values so far hold for any policy. The effects counted its noise as change, so they
    /// are estimated afresh.
    fn switch_to_stochastic(&mut self, targets: &mut [Target]) -> Result<()> {
        let calls = self.batcher.calls;
        if self.settings.deterministic {
            refuse!(
                Input,
                "by call {calls} the policy had answered one state in two ways, so it is random. Leave out [--deterministic]"
            );
        }
        (self.is_random, self.turned_random) = (true, Some(calls));
        for target in targets {
            target.stats = TrialStats::default();
        }
        Ok(())
    }
}

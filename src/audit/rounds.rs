//! Tries targets in rounds that double, each for as long as its verdict or its effect is open.

use std::collections::HashSet;

use super::calls::{Caller, Row, Series};
use super::comparison::{Comparison, Metric};
use super::evidence::Evidence;
use super::spread::Spread;
use super::target::{PHASES, Pair, Scale, Tally, Target};
use crate::Result;
use crate::base::error::refuse;
use crate::options::{AuditSettings, Returns};

/// The batches of steps that a target gets at most: to measure its effect, to find any, and to decide the gate.
const BATCHES_TO_MEASURE: usize = 4;
const BATCHES_TO_FIND: usize = 20;
const BATCHES_FOR_GATE: usize = 4096;
/// A region only colours a map, and gets one part in so many of that.
const REGION_PARTS: usize = 8;
/// A small log has only so many pairs worth trying on a deterministic policy.
const DONORS_PER_STATE: usize = 10;
const LEAST_PAIRS: usize = 2048;
/// With memory, every stretch gets a turn, up to so many.
const MOST_COVERED: usize = 256;
/// An interval is narrow enough if it reaches this far, or this share of the effect.
const REACH: f64 = 0.025;
const RELATIVE_REACH: f64 = 0.05;
/// Sampled choices are asked for this often, to estimate their probabilities.
const DRAWS: usize = 32;
/// They then get so many times the batches.
const BATCHES_FOR_DRAWS: usize = 4;
/// A score stands out from the noise by this many deviations.
const LEAD_DEVIATIONS: f64 = 4.0;
/// The answers that are held at once, and the swaps that share one plain answer.
const MOST_VALUES: usize = 1 << 22;
const MOST_SWAPS: usize = 63;

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    /// The pairs are drawn at random, and so measure effects.
    Survey,
    /// They are chosen to provoke a change.
    Search,
    /// They repeat a change.
    Repeat,
}

pub struct Examiner<'a> {
    pub caller: Caller<'a>,
    settings: &'a AuditSettings,
    pub spread: Spread,
    /// Whether the policy has answered one state in two ways.
    pub is_random: bool,
    /// The call by which it did, if it had seemed deterministic.
    pub turned_random: Option<usize>,
    /// Whether the calls have run out.
    pub is_spent: bool,
    /// The numbers in one answer to one step.
    width: usize,
    choices: HashSet<u64>,
}

impl<'a> Examiner<'a> {
    /// Two answers to one batch show what the policy returns, and whether it samples.
    pub fn new(caller: Caller<'a>, settings: &'a AuditSettings) -> Result<Self> {
        let least = 6 * caller.longest_trial();
        if settings.max_calls.is_some_and(|own| own < least) {
            refuse!(
                Usage,
                "--max-calls must be at least {least}, for the first test of any unit"
            );
        }
        let mut examiner = Self {
            caller,
            settings,
            spread: Spread::default(),
            is_random: false,
            turned_random: None,
            is_spent: false,
            width: 1,
            choices: HashSet::new(),
        };
        let caller = &mut examiner.caller;
        let rows = Vec::from_iter((0..caller.batch).map(|_| Row {
            pair: caller.draw(),
            targets: Vec::new(),
        }));
        let answers = caller.ask(&rows, &[], 1, 2)?;
        examiner.width = answers[0][0][0].len() / caller.stretch_of(rows[0].pair.step).len();
        examiner.observe(&answers[0]);
        let metric = examiner.metric();
        let unused = &mut vec![0.0; examiner.width];
        let steps = |series: usize| {
            answers[series]
                .iter()
                .flat_map(|own| own[0].chunks(examiner.width))
        };
        if steps(0)
            .zip(steps(1))
            .any(|(one, other)| metric.compare([one, one, other, other], unused).noise > 0.0)
        {
            examiner.take_for_random(&mut [])?;
            examiner.turned_random = None;
        }
        Ok(examiner)
    }

    pub fn scale(&self) -> Scale<'_> {
        Scale {
            returns: self.caller.returns,
            spread: &self.spread,
            choices: self.choices.len().max(self.width).max(2),
            stretches: self.caller.stretches.len(),
        }
    }

    fn metric(&self) -> Metric<'_> {
        Metric {
            returns: self.caller.returns,
            epsilon: self.caller.epsilon,
            deviations: &self.spread.deviations,
        }
    }

    fn draws(&self) -> usize {
        match self.is_random && self.caller.returns == Returns::Discrete {
            true => DRAWS.min(self.caller.batch),
            false => 1,
        }
    }

    /// The pairs that one batch holds.
    fn rows(&self) -> usize {
        self.caller.batch / self.draws()
    }

    /// Until every target is settled, or the calls run out.
    pub fn examine(&mut self, targets: &mut [Target]) -> Result<()> {
        // The first round asks everything twice, so that a few calls already prove the plain cases.
        let mut is_first = true;
        while !self.is_spent {
            let wanted = targets
                .iter()
                .map(|own| self.trials_wanted(own))
                .enumerate();
            let mut wanted = Vec::from_iter(wanted.filter(|(_, trials)| *trials > 0));
            if wanted.is_empty() {
                break;
            }
            wanted.sort_by_key(|(index, _)| !targets[*index].is_forbidden);
            wanted
                .iter()
                .for_each(|(index, _)| targets[*index].tally.looks += 1);
            self.survey(wanted, targets, is_first)?;
            if std::mem::take(&mut is_first) {
                self.try_extremes(targets)?;
            }
            self.repeat_leads(targets)?;
        }
        Ok(())
    }

    fn trials_wanted(&self, target: &Target) -> usize {
        let Tally { steps, .. } = target.tally;
        let trials = target.tally.trials();
        if target.features.is_empty() {
            return 0;
        }
        if trials < Evidence::repeats_needed(target.ln_level) {
            return Evidence::repeats_needed(target.ln_level);
        }
        if target.region.is_none() && trials < self.caller.stretches.len().min(MOST_COVERED) {
            return trials;
        }
        let further = self.steps_allowed(target).saturating_sub(steps);
        (further * trials).div_ceil(steps).min(trials)
    }

    fn steps_allowed(&self, target: &Target) -> usize {
        let (scale, least) = (self.scale(), self.settings.min_effect);
        let batch = self.rows()
            * if self.draws() > 1 {
                BATCHES_FOR_DRAWS
            } else {
                1
            };
        let allowed = |batches: usize| {
            batches * batch
                / if target.region.is_some() {
                    REGION_PARTS
                } else {
                    1
                }
        };
        let is_decided = |times: f64| {
            let effect = target.effect_after(times, &scale);
            effect.high < least || target.is_proven() && (least == 0.0 || effect.low > least)
        };
        let effect = target.effect(&scale);
        let for_gate = BATCHES_FOR_GATE
            .max(self.settings.max_calls.unwrap_or(0) / 4)
            .saturating_mul(self.rows());
        if is_decided(1.0) {
            let is_narrow =
                effect.high - effect.low <= 2.0 * REACH.max(RELATIVE_REACH * effect.estimate);
            let is_settled = is_narrow || !target.is_proven();
            // A rare change may still be found, and would bear on the gate.
            let least_batches = if target.is_forbidden && !target.is_proven() {
                BATCHES_TO_FIND
            } else {
                0
            };
            allowed(if is_settled {
                least_batches
            } else {
                BATCHES_TO_MEASURE
            })
        } else if target.is_forbidden
            && target.has_differed
            && is_decided(for_gate as f64 / target.tally.steps as f64)
        {
            for_gate
        } else if self.is_random || !self.caller.stretches.is_empty() {
            allowed(BATCHES_TO_FIND)
        } else {
            let pairs = DONORS_PER_STATE * self.caller.subject.setup().steps();
            allowed(BATCHES_TO_FIND).min(pairs.max(LEAST_PAIRS))
        }
    }

    /// The swaps for each row that the calls still allow.
    fn swaps_allowed(&mut self, series: usize) -> usize {
        let each = self.caller.longest_trial();
        let left = self
            .settings
            .max_calls
            .map_or(usize::MAX, |own| own - self.caller.calls);
        let affordable = (left / (series * each)).saturating_sub(1);
        self.is_spent |= affordable == 0;
        affordable.min((MOST_VALUES / (self.caller.batch * each * self.width)).clamp(1, MOST_SWAPS))
    }

    /// `wanted` gives targets and their trials. Those that come first are done first.
    fn survey(
        &mut self,
        mut wanted: Vec<(usize, usize)>,
        targets: &mut [Target],
        is_first: bool,
    ) -> Result<()> {
        while !wanted.is_empty() {
            let series = 1 + usize::from(is_first || self.is_random);
            let total: usize = wanted.iter().map(|own| own.1).sum();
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
                let own = Vec::from_iter(turns.by_ref().take(swaps));
                own.iter()
                    .for_each(|&at| wanted[at].1 = wanted[at].1.saturating_sub(1));
                rows.push(Row {
                    pair: self.caller.draw(),
                    targets: own.into_iter().map(|at| wanted[at].0).collect(),
                });
            }
            self.try_rows(&rows, targets, Purpose::Survey, series)?;
            wanted.retain(|own| own.1 > 0);
        }
        Ok(())
    }

    /// A rare flag, or a threshold that few states pass, shows only with such donors.
    fn try_extremes(&mut self, targets: &mut [Target]) -> Result<()> {
        let mut pairs = Vec::new();
        let is_open = |own: &(usize, &Target)| !own.1.is_proven() && own.1.region.is_none();
        for (index, target) in targets.iter().enumerate().filter(is_open) {
            let extremes = &self.caller.subject.setup().extremes;
            let donors = Vec::from_iter(
                target
                    .features
                    .iter()
                    .filter_map(|&own| extremes[own])
                    .flatten(),
            );
            let trials = Evidence::repeats_needed(target.ln_level)
                .max(donors.len())
                .min(self.caller.batch.max(2));
            for donor in donors.into_iter().cycle().take(trials) {
                pairs.push((
                    index,
                    Pair {
                        donor,
                        ..self.caller.draw()
                    },
                ));
            }
        }
        self.try_pairs(&pairs, targets, Purpose::Search)
    }

    /// One change may be chance. The same change, time after time, is proof.
    fn repeat_leads(&mut self, targets: &mut [Target]) -> Result<()> {
        let mut pairs = Vec::new();
        for (index, target) in targets.iter_mut().enumerate() {
            let noise = if self.is_random {
                LEAD_DEVIATIONS * target.tally.scores.variance().sqrt()
            } else {
                0.0
            };
            if let Some((_, pair)) = target
                .lead
                .take()
                .filter(|own| own.0 > noise && !target.is_proven())
            {
                let repeats =
                    Evidence::repeats_needed(target.ln_level) << usize::from(self.is_random);
                pairs.extend(std::iter::repeat_n((index, pair), repeats));
            }
        }
        self.try_pairs(&pairs, targets, Purpose::Repeat)
    }

    fn try_pairs(
        &mut self,
        mut pairs: &[(usize, Pair)],
        targets: &mut [Target],
        purpose: Purpose,
    ) -> Result<()> {
        loop {
            let series = 1 + usize::from(purpose == Purpose::Repeat || self.is_random);
            if pairs.is_empty() || self.swaps_allowed(series) == 0 {
                return Ok(());
            }
            let some;
            (some, pairs) = pairs.split_at(self.rows().min(pairs.len()));
            let rows = Vec::from_iter(some.iter().map(|&(index, pair)| Row {
                pair,
                targets: vec![index],
            }));
            self.try_rows(&rows, targets, purpose, series)?;
        }
    }

    /// One series is enough to measure a deterministic policy, and proves nothing.
    fn try_rows(
        &mut self,
        rows: &[Row],
        targets: &mut [Target],
        purpose: Purpose,
        series: usize,
    ) -> Result<()> {
        let draws = self.draws();
        let answers = self.caller.ask(rows, targets, draws, series)?;
        let (first, second) = (&answers[0], &answers[series - 1]);
        if purpose == Purpose::Survey {
            self.observe(first);
        }
        let mut has_varied = false;
        for (
            place,
            Row {
                pair,
                targets: swapped,
            },
        ) in rows.iter().enumerate()
        {
            for (slot, &index) in (1..).zip(swapped) {
                let target = &mut targets[index];
                target.has_differed |= self.caller.has_differed(place * draws, target);
                let own = [
                    &first[place][0],
                    &first[place][slot],
                    &second[place][0],
                    &second[place][slot],
                ];
                let tally = (purpose == Purpose::Survey).then_some(&mut target.tally);
                let trial = self.compare(own.map(Vec::as_slice), pair.step, tally);
                has_varied |=
                    trial.noise > 0.0 || purpose == Purpose::Repeat && trial.distance == 0.0;
                if purpose != Purpose::Survey && !self.is_random {
                    target.tally.provoked = target.tally.provoked.max(trial.size);
                }
                if series == 2 {
                    target.evidence.add(trial.score);
                }
                if purpose != Purpose::Repeat && trial.score > target.lead.map_or(0.0, |own| own.0)
                {
                    target.lead = Some((trial.score, *pair));
                }
            }
        }
        targets.iter_mut().for_each(|own| own.evidence.look());
        if has_varied && !self.is_random {
            self.take_for_random(targets)?;
        }
        Ok(())
    }

    /// The mean over the steps from `first` on.
    fn compare(
        &self,
        answers: [&[f64]; 4],
        first: usize,
        mut tally: Option<&mut Tally>,
    ) -> Comparison {
        let (metric, width) = (self.metric(), self.width * self.draws());
        let steps = answers[0].len() / width;
        let mut mean = Comparison::default();
        let mut unused = Vec::new();
        for time in 0..steps {
            let by_dimension = tally
                .as_mut()
                .map_or(&mut unused, |own| &mut own.by_dimension);
            by_dimension.resize(self.width, 0.0);
            let step = metric.compare(
                answers.map(|own| &own[time * width..][..width]),
                by_dimension,
            );
            mean.distance += step.distance / steps as f64;
            mean.score += step.score / steps as f64;
            mean.size += step.size / steps as f64;
            mean.squares += step.squares / steps as f64;
            mean.noise += step.noise / steps as f64;
            if let Some(tally) = &mut tally {
                tally.by_phase[(self.caller.progress_at(first + time) * PHASES as f64) as usize]
                    .add(step.size);
            }
        }
        if let Some(tally) = tally {
            tally.add(mean, steps);
        }
        mean
    }

    /// Takes note of the answers to the plain states.
    fn observe(&mut self, answers: &[Series]) {
        /// Beyond these, the bound that their number gives is of no use.
        const MOST_CHOICES: usize = 1 << 16;
        let plain = Vec::from_iter(answers.iter().map(|own| own[0].as_slice()));
        self.spread.add(&plain, self.width);
        if self.caller.returns == Returns::Discrete && self.choices.len() < MOST_CHOICES {
            self.choices
                .extend(answers.iter().flatten().flatten().map(|own| own.to_bits()));
        }
    }

    /// The evidence so far holds for any policy. The effects took its noise for change, and start again.
    fn take_for_random(&mut self, targets: &mut [Target]) -> Result<()> {
        let calls = self.caller.calls;
        if self.settings.deterministic {
            refuse!(
                Input,
                "by call {calls} the policy had answered one state in two ways, so it is random. Leave out --deterministic"
            );
        }
        (self.is_random, self.turned_random) = (true, Some(calls));
        targets
            .iter_mut()
            .for_each(|own| own.tally = Tally::default());
        Ok(())
    }
}

//! Leave-one-covariate-out (LOCO) ablation: trains subsets against the full policy, each until the
//! stopping rule ends it.

use std::collections::BTreeSet;

use super::baseline::Baseline;
use super::rows::Stratum;
use super::schedule::ROUNDS;
use super::trainer::{Ensemble, Trainer};
use crate::Result;
use crate::families::fitted::{Comparison, StoppingDecision, StoppingRule};

const NAME: &str = "networks without some features";
/// After each round but the first, longer training might still take this much off a gap: these
/// multiples of what that round closed, and of what the full policy gained in its last one. Unused
/// inputs lead only by a misfit, which shrinks by about half with each round.
const OF_CLOSED: [f64; ROUNDS - 1] = [3.0, 2.5, 1.0];
const OF_LAST_GAIN: [f64; ROUNDS - 1] = [1.0, 1.0, 0.25];
/// A restart that loses less than this share of a subset's gap has found what the subset did not.
const RESTART_SHARE: f64 = 0.6;
/// Without an input whose events have a chance p, the other rows lose about 1/ln(1/p) of what the events
/// do, at the most.
const OUTSIDE_EVENTS: f64 = 0.25;
const MAX_UNSCREENED: usize = 48;

pub struct Ablation<'a> {
    pub trainer: &'a Trainer<'a>,
    pub baseline: &'a Baseline,
    pub stopping_rule: StoppingRule<'a>,
}

/// A subset has the inputs that it drops, the rank that it loses, and the rows on which it is
/// compared.
pub struct Entry {
    pub dropped: Vec<usize>,
    pub df: usize,
    pub stratum: Stratum,
}

impl Ablation<'_> {
    /// No more than `at_once` ensembles exist together.
    pub fn run(&self, entries: &[Entry], at_once: usize) -> Result<Vec<Comparison>> {
        let mut outcomes = self.screened(entries, at_once)?;
        let open = Vec::from_iter((0..entries.len()).filter(|&index| outcomes[index].is_none()));
        for some in open.chunks(at_once) {
            let trained = self.train(&Vec::from_iter(some.iter().map(|&index| &entries[index])))?;
            for (&at, outcome) in some.iter().zip(trained) {
                outcomes[at] = Some(outcome);
            }
        }
        Ok(outcomes.into_iter().flatten().collect())
    }

    /// This is group testing. Among many subsets, those that lack the least are first scored in
    /// blocks. If a block's inputs can all go at no loss, its outcome stands for each of them, and
    /// bounds what each would lose.
    fn screened(&self, entries: &[Entry], at_once: usize) -> Result<Vec<Option<Comparison>>> {
        let (trainer, parent) = (self.trainer, &self.baseline.parent);
        let mut outcomes = vec![None; entries.len()];
        let is_plain = |&at: &usize| entries[at].stratum == Stratum::All && entries[at].df > 0;
        let mut order = Vec::from_iter((0..entries.len()).filter(is_plain));
        if order.len() <= MAX_UNSCREENED {
            return Ok(outcomes);
        }
        let saliencies = Vec::from_iter(
            entries
                .iter()
                .map(|entry| trainer.saliency(parent, &entry.dropped)),
        );
        order.sort_by(|&a, &b| saliencies[a].total_cmp(&saliencies[b]));
        let blocks = Vec::from_iter(order.chunks(order.len().isqrt()));
        let joined = |block: &&[usize]| {
            let dropped = block
                .iter()
                .flat_map(|&index| entries[index].dropped.iter().copied());
            Entry {
                dropped: Vec::from_iter(BTreeSet::from_iter(dropped)),
                ..entries[block[0]]
            }
        };
        for blocks in blocks.chunks(at_once) {
            let joined = Vec::from_iter(blocks.iter().map(joined));
            let joined = Vec::from_iter(&joined);
            let losses = self.losses(&joined, &mut self.inherited(&joined), None)?;
            for ((block, joined), losses) in blocks.iter().zip(joined).zip(losses) {
                let outcome = self.untrained(joined, losses);
                if outcome.converged && self.standing(&outcome) == StoppingDecision::Futile {
                    for &at in *block {
                        outcomes[at] = Some(Comparison {
                            df: entries[at].df,
                            ..outcome.clone()
                        });
                    }
                }
            }
        }
        Ok(outcomes)
    }

    fn inherited(&self, entries: &[&Entry]) -> Vec<Ensemble> {
        let inherit = |entry: &&Entry| self.trainer.without(&self.baseline.parent, &entry.dropped);
        entries.iter().map(inherit).collect()
    }

    fn train(&self, entries: &[&Entry]) -> Result<Vec<Comparison>> {
        let mut outcomes = self.rounds(entries, self.inherited(entries), None)?;
        let stuck = self.stuck(entries, &outcomes)?;
        let again = Vec::from_iter(stuck.iter().map(|&index| entries[index]));
        let fresh = self.restarts(&again, self.trainer.rows.folds.len());
        let proven =
            |outcome: &Comparison| self.baseline.per_step(&outcome.losses) - outcome.allowance;
        for (entry, restarted) in stuck.into_iter().zip(self.rounds(&again, fresh, Some(0))?) {
            if proven(&restarted) < proven(&outcomes[entry]) {
                outcomes[entry] = restarted;
            }
        }
        Ok(outcomes)
    }

    fn restarts(&self, entries: &[&Entry], folds: usize) -> Vec<Ensemble> {
        let restart = |entry: &&Entry| self.trainer.untrained(folds, &entry.dropped, 0);
        entries.iter().map(restart).collect()
    }

    /// Where a proxy spared the full policy a nonlinear function, the lasso has zeroed that
    /// function's true input, and a subset that inherits those zeros may never recover it. So each
    /// subset that loses is checked by a restart: one network, trained from scratch on the first
    /// fold.
    fn stuck(&self, entries: &[&Entry], outcomes: &[Comparison]) -> Result<Vec<usize>> {
        let loses = |&entry: &usize| {
            let outcome = &outcomes[entry];
            self.standing(outcome) != StoppingDecision::Futile
                && self.baseline.per_step(&outcome.losses) > outcome.allowance
                && !self.trainer.is_papers()
        };
        let losers = Vec::from_iter((0..entries.len()).filter(loses));
        let checked = Vec::from_iter(losers.iter().map(|&index| entries[index]));
        let restarts = self.losses(&checked, &mut self.restarts(&checked, 1), Some(0))?;
        let clusters = self.trainer.rows.folds.clusters_of(0).len();
        let rows: f64 = self.baseline.rows[..clusters].iter().sum();
        let on_first_fold = |losses: &[f64]| losses[..clusters].iter().sum::<f64>() / rows;
        let is_stuck = |(entry, restart): &(usize, Vec<f64>)| {
            // It may be the other folds that are stuck.
            let losses = &outcomes[*entry].losses;
            let gap = on_first_fold(losses).max(self.baseline.per_step(losses));
            on_first_fold(restart) < RESTART_SHARE * gap
        };
        let each = losers.into_iter().zip(restarts);
        Ok(each.filter(is_stuck).map(|(entry, _)| entry).collect())
    }

    fn standing(&self, outcome: &Comparison) -> StoppingDecision {
        if outcome.df > 0 && outcome.converged {
            (self.stopping_rule)(outcome)
        } else {
            StoppingDecision::Futile
        }
    }

    /// Takes ensembles through the later rounds, after the `first` if they have not had it.
    fn rounds(
        &self,
        entries: &[&Entry],
        mut ensembles: Vec<Ensemble>,
        first: Option<usize>,
    ) -> Result<Vec<Comparison>> {
        let losses = self.losses(entries, &mut ensembles, first)?;
        let untrained = |(entry, losses): (&&Entry, Vec<f64>)| self.untrained(entry, losses);
        let mut outcomes = Vec::from_iter(entries.iter().zip(losses).map(untrained));
        let mut open = Vec::from_iter(0..entries.len());
        for round in 1..ROUNDS {
            let is_open = |(entry, _): &(usize, Ensemble)| {
                self.standing(&outcomes[*entry]) == StoppingDecision::Open
            };
            (open, ensembles) = open.into_iter().zip(ensembles).filter(is_open).unzip();
            let training = Vec::from_iter(open.iter().map(|&index| entries[index]));
            let losses = self.losses(&training, &mut ensembles, Some(round))?;
            for (&at, losses) in open.iter().zip(losses) {
                outcomes[at] = self.trained(entries[at], losses, round, &outcomes[at]);
            }
        }
        Ok(outcomes)
    }

    fn losses(
        &self,
        entries: &[&Entry],
        ensembles: &mut [Ensemble],
        round: Option<usize>,
    ) -> Result<Vec<Vec<f64>>> {
        let strata = Vec::from_iter(entries.iter().map(|entry| entry.stratum));
        let sums = self.trainer.sums(ensembles, round, NAME, &strata)?;
        let losses = |(sums, stratum): (&Vec<f64>, Stratum)| {
            self.baseline.losses(stratum, round.unwrap_or(0), sums)
        };
        Ok(sums.iter().zip(strata).map(losses).collect())
    }

    /// Training may close the whole of this gap, so it can only clear a subset.
    fn untrained(&self, entry: &Entry, losses: Vec<f64>) -> Comparison {
        let baseline = self.baseline;
        Comparison {
            seed_deviation: baseline.seed_deviation(entry.stratum, &self.trainer.rows.folds),
            allowance: f64::INFINITY,
            least_allowance: self.allowance(entry, ROUNDS - 1, 0.0),
            unmeasured: f64::from(entry.stratum != Stratum::All) * OUTSIDE_EVENTS,
            df: entry.df,
            converged: baseline.per_step(&losses).is_finite(),
            losses,
        }
    }

    fn trained(
        &self,
        entry: &Entry,
        losses: Vec<f64>,
        round: usize,
        before: &Comparison,
    ) -> Comparison {
        let gap = self.baseline.per_step(&losses);
        let closed = (self.baseline.per_step(&before.losses) - gap).max(0.0);
        Comparison {
            allowance: self.allowance(entry, round, closed),
            converged: gap.is_finite(),
            losses,
            ..*before
        }
    }

    fn allowance(&self, entry: &Entry, round: usize, closed: f64) -> f64 {
        OF_CLOSED[round - 1] * closed
            + OF_LAST_GAIN[round - 1] * self.baseline.last_gain(entry.stratum)
            + self.baseline.shortcut(entry.stratum)
    }
}

//! Trains subsets against the full policy, each for as long as its verdict is open.

use super::baseline::Baseline;
use super::coach::{Coach, Team};
use super::schedule::ROUNDS;
use crate::families::fitted::{Comparison, IsDecided};
use crate::{Monitor, Result};

/// What longer training might still take off a gap, after each round but the first: these multiples
/// of what that round closed, and of what the full policy gained in its last one. Unused inputs
/// lead only by a misfit, which shrinks by about half with each round.
const OF_CLOSED: [f64; ROUNDS - 1] = [3.0, 2.5, 1.0];
const OF_LAST_GAIN: [f64; ROUNDS - 1] = [1.0, 1.0, 0.25];
/// On a short log, a shortcut such as the last action leads however long the networks train, because
/// it spares them weights. A gap must also exceed this many rows' share, at most `MOST_SHORTCUT`,
/// of what the full policy's weights cost: its overfit, and a part of its penalty.
const SHORTCUT_ROWS: f64 = 450.0;
const MOST_SHORTCUT: f64 = 0.3;
const OF_PENALTY: f64 = 0.25;

pub struct Contest<'a> {
    pub coach: &'a Coach,
    pub baseline: &'a Baseline,
    pub is_decided: IsDecided<'a>,
    pub monitor: &'a Monitor,
}

/// A subset: the inputs that it drops, and the rank that it loses.
pub struct Entry {
    pub dropped: Vec<usize>,
    pub df: usize,
}

impl Contest<'_> {
    /// A subset's outcome does not depend on which others it runs beside.
    pub fn run(&self, entries: &[Entry]) -> Result<Vec<Comparison>> {
        let Self {
            coach, baseline, ..
        } = self;
        let start = |entry: &Entry| coach.without(&baseline.parent, &entry.dropped);
        let mut teams: Vec<Team> = entries.iter().map(start).collect();
        coach.score(&mut teams)?;
        let untrained = |(team, entry): (&Team, &Entry)| self.untrained(team, entry.df);
        let mut outcomes: Vec<Comparison> = teams.iter().zip(entries).map(untrained).collect();
        let mut open: Vec<usize> = (0..entries.len()).collect();
        for round in 1..ROUNDS {
            let is_open = |(entry, _): &(usize, Team)| {
                let outcome = &outcomes[*entry];
                outcome.df > 0 && outcome.converged && !(self.is_decided)(outcome)
            };
            let before = open.len();
            (open, teams) = open.into_iter().zip(teams).filter(is_open).unzip();
            self.monitor
                .forgo((before - open.len()) * coach.steps_in(round..ROUNDS));
            coach.train(&mut teams, round)?;
            for (&entry, team) in open.iter().zip(&teams) {
                outcomes[entry] = self.trained(team, round, &outcomes[entry]);
            }
        }
        Ok(outcomes)
    }

    fn losses(&self, team: &Team, round: usize) -> Vec<f64> {
        let sums = self.coach.rows.folds.sums(|row| team.scores[row].into());
        self.baseline.losses(round, &sums)
    }

    /// Training may close the whole of this gap, so it can only clear a subset.
    fn untrained(&self, team: &Team, df: usize) -> Comparison {
        let losses = self.losses(team, 0);
        Comparison {
            luck: self.baseline.luck(&self.coach.rows.folds),
            allowance: f64::INFINITY,
            df,
            converged: self.baseline.per_step(&losses).is_finite(),
            losses,
        }
    }

    fn shortcut(&self) -> f64 {
        let Self {
            coach, baseline, ..
        } = self;
        let share = (SHORTCUT_ROWS / coach.rows.len() as f64).min(MOST_SHORTCUT);
        share * (baseline.overfit + OF_PENALTY * coach.penalty(&baseline.finished))
    }

    fn trained(&self, team: &Team, round: usize, before: &Comparison) -> Comparison {
        let baseline = self.baseline;
        let losses = self.losses(team, round);
        let gap = baseline.per_step(&losses);
        let closed = (baseline.per_step(&before.losses) - gap).max(0.0);
        let unfinished =
            OF_CLOSED[round - 1] * closed + OF_LAST_GAIN[round - 1] * baseline.last_gain();
        Comparison {
            allowance: unfinished + self.shortcut(),
            converged: gap.is_finite(),
            losses,
            ..*before
        }
    }
}

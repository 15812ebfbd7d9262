//! Trains subsets against the full policy, each for as long as its verdict is open.

use super::baseline::Baseline;
use super::coach::{Coach, Team};
use super::schedule::ROUNDS;
use crate::families::fitted::{Comparison, Referee, Standing};
use crate::{Monitor, Result};

/// What longer training might still take off a gap, after each round but the first: these multiples
/// of what that round closed, and of what the full policy gained in its last one. Unused inputs
/// lead only by a misfit, which shrinks by about half with each round.
const OF_CLOSED: [f64; ROUNDS - 1] = [3.0, 2.5, 1.0];
const OF_LAST_GAIN: [f64; ROUNDS - 1] = [1.0, 1.0, 0.25];
/// A scout that loses less than this share of a subset's gap has found what the subset did not.
const SCOUTED_SHARE: f64 = 0.6;

pub struct Contest<'a> {
    pub coach: &'a Coach,
    pub baseline: &'a Baseline,
    pub referee: Referee<'a>,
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
        let coach = self.coach;
        let inherit = |entry: &Entry| coach.without(&self.baseline.parent, &entry.dropped);
        let mut teams: Vec<Team> = entries.iter().map(inherit).collect();
        coach.score(&mut teams)?;
        let mut outcomes = self.rounds(teams, entries.iter().map(|entry| entry.df))?;

        let stuck = self.stuck(entries, &outcomes)?;
        let afresh =
            |&entry: &usize| coach.untrained(coach.rows.folds.len(), &entries[entry].dropped);
        let mut rivals: Vec<Team> = stuck.iter().map(afresh).collect();
        self.monitor
            .expect(rivals.len() * coach.steps_in(0..ROUNDS));
        coach.train(&mut rivals, 0)?;
        let rivals = self.rounds(rivals, stuck.iter().map(|&entry| entries[entry].df))?;
        let proven = |own: &Comparison| self.baseline.per_step(&own.losses) - own.allowance;
        for (entry, rival) in stuck.into_iter().zip(rivals) {
            if proven(&rival) < proven(&outcomes[entry]) {
                outcomes[entry] = rival;
            }
        }
        Ok(outcomes)
    }

    /// Where a decoy spared the full policy a curve, the lasso has zeroed the curve's own input,
    /// and a subset that inherits those zeros may never recover it. So each that loses is checked
    /// by a scout: one network, trained from nothing on the first fold.
    fn stuck(&self, entries: &[Entry], outcomes: &[Comparison]) -> Result<Vec<usize>> {
        let coach = self.coach;
        let loses = |&entry: &usize| {
            let own = &outcomes[entry];
            self.standing(own) != Standing::Hopeless
                && self.baseline.per_step(&own.losses) > own.allowance
        };
        let losers: Vec<usize> = (0..entries.len()).filter(loses).collect();
        let scout = |&entry: &usize| coach.untrained(1, &entries[entry].dropped);
        let mut scouts: Vec<Team> = losers.iter().map(scout).collect();
        self.monitor
            .forgo((entries.len() - losers.len()) * coach.schedule.steps[0]);
        coach.train(&mut scouts, 0)?;
        let clusters = coach.rows.folds.clusters[0].len();
        let rows: f64 = self.baseline.rows[..clusters].iter().sum();
        let on_first_fold = |losses: &[f64]| losses[..clusters].iter().sum::<f64>() / rows;
        let is_stuck = |(entry, scout): &(usize, Team)| {
            // It may be the other folds that are stuck.
            let losses = &outcomes[*entry].losses;
            let gap = on_first_fold(losses).max(self.baseline.per_step(losses));
            on_first_fold(&self.losses(scout, 0)) < SCOUTED_SHARE * gap
        };
        Ok(losers
            .into_iter()
            .zip(scouts)
            .filter(is_stuck)
            .map(|(entry, _)| entry)
            .collect())
    }

    fn standing(&self, outcome: &Comparison) -> Standing {
        if outcome.df > 0 && outcome.converged {
            (self.referee)(outcome)
        } else {
            Standing::Hopeless
        }
    }

    /// Takes teams that have been scored through the rounds after the first.
    fn rounds(
        &self,
        mut teams: Vec<Team>,
        dfs: impl Iterator<Item = usize>,
    ) -> Result<Vec<Comparison>> {
        let coach = self.coach;
        let untrained = |(team, df): (&Team, usize)| self.untrained(team, df);
        let mut outcomes: Vec<Comparison> = teams.iter().zip(dfs).map(untrained).collect();
        let mut open: Vec<usize> = (0..teams.len()).collect();
        for round in 1..ROUNDS {
            let is_open =
                |(entry, _): &(usize, Team)| self.standing(&outcomes[*entry]) == Standing::Open;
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

    /// A scout has scores for its own fold alone.
    fn losses(&self, team: &Team, round: usize) -> Vec<f64> {
        let score = |row: usize| team.scores.get(row).map_or(0.0, |&score| score.into());
        let sums = self.coach.rows.folds.sums(score);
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

    fn trained(&self, team: &Team, round: usize, before: &Comparison) -> Comparison {
        let baseline = self.baseline;
        let losses = self.losses(team, round);
        let gap = baseline.per_step(&losses);
        let closed = (baseline.per_step(&before.losses) - gap).max(0.0);
        let unfinished =
            OF_CLOSED[round - 1] * closed + OF_LAST_GAIN[round - 1] * baseline.last_gain();
        Comparison {
            allowance: unfinished + baseline.shortcut,
            converged: gap.is_finite(),
            losses,
            ..*before
        }
    }
}

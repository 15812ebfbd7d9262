//! Runs a study's cases many times over, in parallel.

use rand::RngExt;
use rayon::prelude::*;

use crate::base::random::stream;
use crate::sim::Random;
use crate::{Monitor, Result};

/// Independent repetitions.
pub struct Runs<'a> {
    pub count: usize,
    pub seed: u64,
    pub monitor: &'a Monitor,
}

impl Runs<'_> {
    /// For each case, the outcome of each run. A run gets the same random numbers in every case, so
    /// the cases are compared on the same agents.
    pub(super) fn over<C: Sync, T: Send>(
        &self,
        cases: &[C],
        run: impl Fn(&C, Random) -> Result<T> + Sync,
    ) -> Result<Vec<Vec<T>>> {
        let total = cases.len() * self.count;
        self.monitor.begin("runs finished:", Some(total as u64));
        let one = |case: &C, index: usize| {
            self.monitor.check()?;
            let seed = stream(self.seed, &[index as u64]).random();
            let outcome = run(case, Random::new(seed));
            self.monitor.advance(1);
            outcome
        };
        let of_case = |case: &C| {
            let indices = (0..self.count).into_par_iter().with_max_len(1);
            indices.map(|index| one(case, index)).collect()
        };
        cases.par_iter().with_max_len(1).map(of_case).collect()
    }
}

//! One network on all the rows, which reads only some units.

use super::coach::Coach;
use super::rows::Rows;
use super::schedule::ROUNDS;
use crate::Result;
use crate::compute::Perceptron;
use crate::design::{Dataset, Subset};
use crate::policy::{Amount, Network};

/// It trains from nothing, since the full policy may have leaned on what it lacks.
pub fn train_clone(
    data: &Dataset,
    shape: Perceptron,
    seed: u64,
    kept: &Subset,
) -> Result<(Network, Vec<Amount>)> {
    let coach = Coach::new(Rows::new(data, shape, 1)?, seed);
    let inputs = &coach.rows.inputs;
    let mut teams = [coach.untrained(1, &inputs.dropped(&data.hypotheses, kept))];
    let steps = coach.steps_in(0..ROUNDS) as u64;
    data.executor
        .monitor()
        .begin("training the policy, step", Some(steps));
    for round in 0..ROUNDS {
        coach.train(&mut teams, round)?;
    }
    Ok((coach.network(&teams[0].states[0]), coach.rows.amounts))
}

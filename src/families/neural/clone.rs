//! One network on all the rows, which reads only some units.

use super::rows::Rows;
use super::schedule::ROUNDS;
use super::start::{Started, start};
use crate::Result;
use crate::compute::Perceptron;
use crate::design::{Dataset, Subset};
use crate::policy::{ContinuousAction, Network};

/// It trains from nothing, since the full policy may have leaned on what it lacks.
pub fn train_clone(
    data: &Dataset,
    shape: Perceptron,
    seed: u64,
    kept: &Subset,
) -> Result<(Network, Vec<ContinuousAction>)> {
    let rows = Rows::new(data, shape, 1)?;
    let (dropped, amounts) = (rows.inputs.dropped(&data.hypotheses, kept), rows.amounts());
    let Started {
        trainer, ensemble, ..
    } = start(rows, seed, &dropped, true)?;
    let mut ensembles = [ensemble];
    for round in 1..ROUNDS {
        trainer.train(&mut ensembles, round, "the policy", None)?;
    }
    Ok((trainer.network(&ensembles[0].states[0]), amounts))
}

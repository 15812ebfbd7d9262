//! Standardised rows for the paper's networks, shuffled.

use rand::seq::SliceRandom;

use crate::Result;
use crate::base::random::stream;
use crate::compute::{Network, Readout, Resident};
use crate::design::Dataset;
use crate::families::neural::gathered::{self, Gathered};
use crate::policy::Input;

pub struct NetworkRows {
    pub resident: Resident,
    pub network: Network,
    pub rows: usize,
    /// See [`Gathered::steps`].
    pub steps: usize,
}

impl NetworkRows {
    pub fn new(data: &Dataset, network: Network, seed: u64) -> Result<Self> {
        let terms: Vec<Input> = (0..data.terms())
            .map(|term| gathered::standardised(&data.hypotheses.design, term))
            .collect();
        let gathered = Gathered::new(data, &terms, network.row_width(), usize::MAX)?;
        let moments = &data.survey.moments;
        let standardised = |(&amount, &dimension): (&f64, &usize)| {
            let column = data.terms() + dimension;
            ((amount - moments.mean[column]) / moments.deviation(column)) as f32
        };
        let inputs = gathered.inputs.chunks_exact(terms.len());
        let actions = gathered
            .actions
            .chunks_exact(network.row_width() - network.inputs);
        let mut rows: Vec<(&[f32], &[f64])> = inputs.zip(actions).collect();
        rows.shuffle(&mut stream(seed, &[0]));
        let mut values = Vec::with_capacity(rows.len() * network.row_width());
        for (inputs, action) in rows {
            values.extend(inputs);
            values.push(1.0);
            match network.readout {
                Readout::Softmax => values.push(action[0] as f32),
                Readout::Normal => {
                    values.extend(action.iter().zip(&data.survey.varying).map(standardised))
                }
            }
        }
        Ok(Self {
            resident: Resident::new(&data.executor.backend, values)?,
            network,
            rows: gathered.rows(),
            steps: gathered.steps,
        })
    }
}

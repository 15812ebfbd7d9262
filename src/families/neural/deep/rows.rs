//! A log's rows, prepared and made resident.

use super::actions::Dimension;
use super::folds::Folds;
use super::inputs::Inputs;
use crate::Result;
use crate::base::linalg::Matrix;
use crate::compute::{Likelihood, Perceptron, Resident};
use crate::design::Dataset;
use crate::families::neural::gathered::Gathered;
use crate::policy::Amount;

/// The longest training draws each of this many rows only a few times, so more would not help.
const MOST_ROWS: usize = 1 << 19;

pub struct Rows {
    pub resident: Resident,
    pub perceptron: Perceptron,
    pub inputs: Inputs,
    pub folds: Folds,
    /// See [`CrossFitted::starts`](crate::families::residuals::CrossFitted::starts).
    pub starts: Vec<((usize, usize), usize)>,
    /// Of the inputs.
    pub second_moments: Matrix,
    /// What each dimension of a continuous action was divided by.
    pub deviations: Vec<f64>,
    /// What that added to the log-likelihood.
    pub scaling_gain: f64,
    /// The way back to each dimension's own units.
    pub amounts: Vec<Amount>,
    /// See [`Gathered::steps`].
    pub steps: usize,
}

impl Rows {
    /// `shape` has an input for every term, including any that never vary.
    pub fn new(data: &Dataset, shape: Perceptron, folds: usize) -> Result<Self> {
        let inputs = Inputs::new(data);
        let perceptron = Perceptron {
            inputs: inputs.len(),
            ..shape
        };
        let mut gathered = Gathered::new(data, &inputs.sources, perceptron.row_width(), MOST_ROWS)?;
        inputs.prepare(&mut gathered.inputs);
        let dimensions = dimensions(data, &gathered.actions);
        let folds = Folds::new(&gathered.episodes, folds);
        let mut values = Vec::with_capacity(gathered.rows() * perceptron.row_width());
        for &row in &folds.order {
            values.extend(&gathered.inputs[row * inputs.len()..][..inputs.len()]);
            values.push(1.0);
            match perceptron.likelihood {
                Likelihood::Choices(_) | Likelihood::Offered(_) => {
                    let targets =
                        &gathered.actions[row * perceptron.targets()..][..perceptron.targets()];
                    values.extend(targets.iter().map(|&own| own as f32));
                }
                Likelihood::Amounts(_) => {
                    values.extend(dimensions.iter().flat_map(|own| own.targets[row]))
                }
            }
        }
        let mut starts = Vec::new();
        for (fold, clusters) in folds.clusters.iter().enumerate() {
            let firsts = clusters.iter().map(|own| folds.order[own.start]);
            starts.extend(
                firsts.map(|row| ((gathered.episodes[row], gathered.positions[row]), fold)),
            );
        }
        starts.sort_unstable();
        Ok(Self {
            starts,
            resident: Resident::new(&data.executor.backend, values)?,
            second_moments: inputs.second_moments(&gathered.inputs),
            deviations: dimensions.iter().map(|own| own.deviation).collect(),
            scaling_gain: dimensions.iter().map(Dimension::scaling_gain).sum(),
            amounts: dimensions.iter().map(|own| own.amount).collect(),
            steps: gathered.steps,
            perceptron,
            inputs,
            folds,
        })
    }

    pub fn len(&self) -> usize {
        self.folds.order.len()
    }

    /// Whether each network is scored on rows that it never saw.
    pub fn is_cross_fitted(&self) -> bool {
        self.folds.len() > 1
    }
}

fn dimensions(data: &Dataset, actions: &[f64]) -> Vec<Dimension> {
    let varying = &data.survey.varying;
    let read = |(column, &dimension): (usize, &usize)| {
        let own: Vec<f64> = actions
            .iter()
            .skip(column)
            .step_by(varying.len())
            .copied()
            .collect();
        Dimension::new(&own, data.encoding.bounds.get(dimension))
    };
    varying.iter().enumerate().map(read).collect()
}

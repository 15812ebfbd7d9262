//! Clones a Gaussian policy. Each dimension is least squares on the action over its deviation.

use serde::{Deserialize, Serialize};

use super::noise::VARIANCE_FLOOR;
use crate::Result;
use crate::base::error::refuse_first;
use crate::base::linalg::{Matrix, Vector};
use crate::compute::{Backend, Moments, Statistic, statistic};
use crate::data::{Block, Selection};
use crate::design::Dataset;
use crate::families::cloning::{Cloned, FreeTerms, Imitation, Regulariser};
use crate::families::proximal::{Quadratic, maximise};
use crate::options::Method;

/// This ridge is just enough to choose among dependent terms.
const PRIOR: f64 = 1e-13;

pub struct Cloner {
    pub family: &'static str,
    /// This is the known noise, and is empty if that is to be estimated.
    pub sigma: Vec<f64>,
}

impl Imitation for Cloner {
    fn check(&self, method: Method) -> Result<()> {
        refuse_first(&[(
            method.rewards_entropy(),
            "an entropy bonus would only widen a Gaussian policy's noise; it is offered for \
             discrete actions",
        )])
    }

    fn fit(
        &self,
        data: &Dataset,
        rows: &Selection,
        free: FreeTerms,
        regulariser: Regulariser,
    ) -> Result<Cloned> {
        let width = free.width();
        let standardising = Standardised::new(data, free);
        let moments = data
            .executor
            .fold("fitting the policy", &standardising, rows)?;
        let second = moments.sums_of_products() / moments.steps.max(1.0);
        let penalty = regulariser.penalty(width, 1, PRIOR);
        let mut weights = Matrix::zeros(width, standardising.actions.len());
        let mut sigma = Vec::new();
        let mut all_converged = true;
        for (dimension, action) in standardising.actions.iter().enumerate() {
            let evaluate =
                |weights: &Vector| half_squared_error(&second, width + dimension, weights);
            let (best, converged) = maximise(|weights| Ok(evaluate(weights)), &penalty)?;
            let variance = (-2.0 * evaluate(&best).value).max(VARIANCE_FLOOR);
            let known = self.sigma.iter().cycle().nth(dimension).copied();
            sigma.push(known.unwrap_or(variance.sqrt() * action.deviation));
            weights.set_column(dimension, &(best * action.deviation));
            weights[(width - 1, dimension)] += action.centre;
            all_converged &= converged;
        }
        Ok(Cloned {
            family: self.family.into(),
            outputs: data.encoding.action_names.clone(),
            weights: standardising.free.in_log_units(&weights),
            sigma,
            converged: all_converged,
        })
    }
}

/// Returns −E((a − w·x)²)/2, where x is the leading columns of the moments `second`, and a is the
/// column `action`.
fn half_squared_error(second: &Matrix, action: usize, weights: &Vector) -> Quadratic {
    let width = weights.len();
    let curvature = second.view((0, 0), (width, width)).into_owned();
    let across: Vector = second.column(action).rows(0, width).into_owned();
    let gradient = &across - &curvature * weights;
    Quadratic {
        value: 0.5 * ((across + &gradient).dot(weights) - second[(action, action)]),
        gradient,
        curvature,
    }
}

/// The moments of the free terms, and then of the standardised actions.
#[derive(Serialize, Deserialize)]
struct Standardised {
    free: FreeTerms,
    actions: Vec<ActionUnits>,
}

#[derive(Serialize, Deserialize)]
struct ActionUnits {
    centre: f64,
    deviation: f64,
}

impl Standardised {
    fn new(data: &Dataset, free: FreeTerms) -> Self {
        let moments = &data.survey.moments;
        let units = |column: usize| {
            let deviation = moments.deviation(column);
            // A constant action is cloned as that constant, intercept or none.
            let is_centred = data.encoding.intercept || deviation == 0.0;
            ActionUnits {
                centre: if is_centred {
                    moments.mean[column]
                } else {
                    0.0
                },
                deviation,
            }
        };
        Self {
            free,
            actions: (data.terms()..moments.width()).map(units).collect(),
        }
    }

    fn width(&self) -> usize {
        self.free.width() + self.actions.len()
    }
}

statistic!(Standardised);

impl Statistic for Standardised {
    type Value = Moments;

    fn zero(&self) -> Moments {
        Moments::empty(self.width())
    }

    fn of(&self, block: Block, backend: &Backend) -> Result<Moments> {
        let mut block = self.free.encoding.encode(block)?;
        for (action, units) in block
            .actions
            .values
            .iter_mut()
            .zip(self.actions.iter().cycle())
        {
            *action = if units.deviation > 0.0 {
                (*action - units.centre) / units.deviation
            } else {
                0.0
            };
        }
        let terms = self.free.values(&block.features);
        backend.weighted_moments(
            &block,
            &[(&terms, self.free.width()), block.actions.table()],
        )
    }

    fn merge(&self, total: &mut Moments, later: Moments) -> Result<()> {
        total.merge(&later);
        Ok(())
    }

    fn size(&self) -> Option<usize> {
        Some(self.width().pow(2))
    }
}

//! The Gaussian family's limits, cost and description.

use super::cloning::Cloner;
use super::fit::GaussianFit;
use super::sweep;
use crate::base::error::refuse_first;
use crate::base::words::count;
use crate::design::{ActionKind, Dataset, Hypotheses};
use crate::families::cloning::Imitation;
use crate::families::family::{
    Capabilities, Description, Family, TRY_EXCLUDING, UnitLimit, Workload,
};
use crate::families::fitted::Fitted;
use crate::families::request::Request;
use crate::{Covariance, Result};

/// Up to this many features, moments cost less than moving the rows to a device.
const FREE_FEATURES: f64 = 128.0;
const FLOPS_PER_SUBSET: f64 = 200.0;

pub struct Gaussian {
    sigma: Vec<f64>,
    covariance: Covariance,
}

impl Gaussian {
    pub const NAME: &str = "gaussian";

    pub fn new(request: &Request) -> Self {
        Self {
            sigma: request.sigma.clone(),
            covariance: request.covariance,
        }
    }

    pub fn check_options(request: &Request) -> Result<()> {
        let full = request.has_full_covariance();
        refuse_first(&[
            (
                full && request.tests_each_action,
                "[--covariance full] ties the action dimensions together, so it cannot test action \
                 or parameter units",
            ),
            (
                full && !request.sigma.is_empty(),
                "[--sigma] fixes the noise and [--covariance full] estimates it; give one of them",
            ),
        ])
    }

    pub fn description(data: &Dataset) -> Description {
        Description {
            phrase: format!(
                "Gaussian in {}",
                count(data.hypotheses.outputs, "action dimension")
            ),
            outputs: data.output_names(),
            reference_action: None,
            weight_meaning: "The change in each action, in standard deviations of its noise,"
                .into(),
            weights_scale_with_noise: true,
            joint_weights: data.hypotheses.design.width(),
            if_noiseless: Some("If the noise is known, give [--sigma]."),
            if_unconverged: TRY_EXCLUDING,
        }
    }
}

impl Family for Gaussian {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    fn action_kind(&self) -> ActionKind {
        ActionKind::Continuous
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            revisits_rows: false,
            ..Capabilities::LINEAR
        }
    }

    fn rough_flops(&self, workload: Workload) -> f64 {
        let Workload {
            rows,
            features,
            subsets,
        } = workload;
        rows * features * (features - FREE_FEATURES).max(0.0) + FLOPS_PER_SUBSET * subsets
    }

    fn exhaustive_limit(&self, keeps_every_fit: bool) -> UnitLimit {
        if keeps_every_fit {
            UnitLimit::KEPT
        } else {
            sweep::LIMIT
        }
    }

    fn can_sweep(&self, hypotheses: &Hypotheses) -> bool {
        sweep::swept_units(hypotheses).is_some()
    }

    fn describe(&self, data: &Dataset) -> Description {
        Self::description(data)
    }

    fn fit<'a>(&self, data: &'a Dataset, _hold_out: bool) -> Result<Box<dyn Fitted + 'a>> {
        Ok(Box::new(GaussianFit::new(
            data,
            &self.sigma,
            self.covariance,
        )?))
    }

    fn imitation(&self) -> Option<Box<dyn Imitation>> {
        Some(Box::new(Cloner {
            family: Self::NAME,
            sigma: self.sigma.clone(),
        }))
    }
}

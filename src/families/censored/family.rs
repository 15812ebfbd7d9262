//! The Tobit family's limits and cost. Reports call it Gaussian.

use super::fit::CensoredFit;
use crate::Result;
use crate::base::error::refuse_first;
use crate::design::{ActionKind, Dataset, Encoding};
use crate::families::concave;
use crate::families::family::{Capabilities, Description, Family, Workload};
use crate::families::fitted::Fitted;
use crate::families::gaussian::Gaussian;
use crate::families::request::Request;

pub struct Censored {
    sigma: Vec<f64>,
}

impl Censored {
    pub fn new(request: &Request) -> Self {
        Self {
            sigma: request.sigma.clone(),
        }
    }

    pub fn check_options(request: &Request) -> Result<()> {
        refuse_first(&[(
            request.has_full_covariance() && request.is_bounded(),
            "bounded actions are fitted a dimension at a time; leave out [--covariance full]",
        )])
    }
}

impl Family for Censored {
    fn name(&self) -> &'static str {
        Gaussian::NAME
    }

    fn action_kind(&self) -> ActionKind {
        ActionKind::Continuous
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::LINEAR
    }

    fn rough_flops(&self, workload: Workload) -> f64 {
        concave::rough_flops(workload)
    }

    fn flops_per_subset(&self, data: &Dataset) -> Option<f64> {
        Some(concave::flops_per_subset(data))
    }

    /// Each dimension is fitted by itself.
    fn joint_weights(&self, encoding: &Encoding, _outputs: usize) -> usize {
        encoding.terms.len()
    }

    fn describe(&self, data: &Dataset) -> Description {
        Gaussian::description(data)
    }

    fn fit<'a>(&self, data: &'a Dataset, _hold_out: bool) -> Result<Box<dyn Fitted + 'a>> {
        Ok(Box::new(CensoredFit::new(data, &self.sigma)?))
    }
}

//! The family, as the plan sees it.

use super::cloning::Cloner;
use super::fit::BoltzmannFit;
use crate::Result;
use crate::design::{ActionKind, Dataset, Encoding, check_parameters};
use crate::families::cloning::Imitation;
use crate::families::concave;
use crate::families::family::{Capabilities, Description, Family, TRY_EXCLUDING, Workload};
use crate::families::fitted::Fitted;

pub struct Boltzmann;

impl Boltzmann {
    pub const NAME: &str = "boltzmann";
}

impl Family for Boltzmann {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    fn action_kind(&self) -> ActionKind {
        ActionKind::Choices
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            takes_bounds: false,
            ..Capabilities::LINEAR
        }
    }

    fn rough_flops(&self, workload: Workload) -> f64 {
        concave::rough_flops(workload)
    }

    fn flops_per_subset(&self, data: &Dataset) -> Option<f64> {
        Some(concave::flops_per_subset(data))
    }

    fn check_size(&self, encoding: &Encoding, outputs: usize) -> Result<()> {
        let width = encoding.terms.len() + usize::from(encoding.intercept);
        let made_of = format!("{width} weights for each of {outputs} actions");
        check_parameters((width * outputs) as f64, &made_of)
    }

    fn joint_weights(&self, encoding: &Encoding, outputs: usize) -> usize {
        (encoding.terms.len() + usize::from(encoding.intercept)) * outputs
    }

    fn describe(&self, data: &Dataset) -> Description {
        let actions = &data.survey.choices.names;
        Description {
            phrase: format!("Boltzmann over {} actions", actions.len()),
            outputs: data.output_names(),
            reference_action: Some(actions[0].clone()),
            weight_meaning: format!("The change in log-odds against action {}", actions[0]),
            weights_scale_with_noise: false,
            joint_weights: data.hypotheses.design.width() * data.hypotheses.outputs,
            if_noiseless: None,
            if_unconverged: TRY_EXCLUDING,
        }
    }

    fn fit<'a>(&self, data: &'a Dataset, _hold_out: bool) -> Result<Box<dyn Fitted + 'a>> {
        Ok(Box::new(BoltzmannFit::new(data)?))
    }

    fn imitation(&self) -> Option<Box<dyn Imitation>> {
        Some(Box::new(Cloner { family: Self::NAME }))
    }
}

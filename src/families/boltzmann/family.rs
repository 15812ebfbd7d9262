//! The Boltzmann family's limits, cost and description.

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
        ActionKind::Discrete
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
        let width = width(encoding);
        let made_of = format!("{width} weights for each of {outputs} actions");
        check_parameters(self.joint_weights(encoding, outputs) as f64, &made_of)
    }

    fn joint_weights(&self, encoding: &Encoding, outputs: usize) -> usize {
        width(encoding) * outputs + encoding.terms.shared().len()
    }

    fn describe(&self, data: &Dataset) -> Description {
        let actions = &data.survey.choices.names;
        let has_own_weights = data.hypotheses.design.width() > 0;
        let choice_set = data.executor.log.choice_set.as_ref();
        let among = match choice_set {
            Some(choice_set) if !choice_set.are_named => {
                format!("up to {} alternatives", actions.len())
            }
            _ if data.is_masked() => format!("those on offer of {} actions", actions.len()),
            _ => format!("{} actions", actions.len()),
        };
        let against = if has_own_weights {
            format!(" against action {}", actions[0])
        } else {
            String::new()
        };
        Description {
            phrase: format!("Boltzmann over {among}"),
            outputs: if has_own_weights {
                data.output_names()
            } else {
                vec!["every action".into()]
            },
            reference_action: has_own_weights.then(|| actions[0].clone()),
            weight_meaning: format!("The change in log-odds{against}"),
            weights_scale_with_noise: false,
            joint_weights: data.hypotheses.weights(),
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

/// Counts the weights that each action has to itself.
fn width(encoding: &Encoding) -> usize {
    encoding.terms.shared().start + usize::from(encoding.intercept)
}

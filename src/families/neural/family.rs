//! The family, as the plan sees it.

use super::fit::NeuralFit;
use crate::Result;
use crate::base::error::{refuse, refuse_first};
use crate::base::words::count;
use crate::compute::{Network, Readout};
use crate::design::{ActionKind, Dataset, Encoding, check_parameters};
use crate::families::family::{Capabilities, Description, Family, UnitLimit, Workload};
use crate::families::fitted::Fitted;
use crate::families::request::Request;

const DEFAULT_HIDDEN: usize = 16;
const MOST_HIDDEN: usize = 256;
const LEAST_ROWS: usize = 100;
/// Training takes a fixed number of steps, whatever the log's length.
const FLOPS_PER_SUBSET_AND_FEATURE: f64 = 4e8;
/// Each subset trains two networks.
const LIMIT: UnitLimit = UnitLimit {
    most: 10,
    instead: "Use --rule simplified, or gather features with --group",
};

pub struct Neural {
    action_kind: ActionKind,
    hidden: usize,
    seed: u64,
}

impl Neural {
    pub fn new(request: &Request, action_kind: ActionKind) -> Self {
        Self {
            action_kind,
            hidden: request.hidden.unwrap_or(DEFAULT_HIDDEN),
            seed: request.seed,
        }
    }

    pub fn check_options(request: &Request) -> Result<()> {
        let hidden = request.hidden.unwrap_or(DEFAULT_HIDDEN);
        let shapes_the_noise =
            request.has_full_covariance() || request.is_bounded() || !request.sigma.is_empty();
        refuse_first(&[
            (
                !(1..=MOST_HIDDEN).contains(&hidden),
                "--hidden must be from 1 to 256",
            ),
            (
                request.has_basis,
                "--policy neural learns its own basis; leave out --basis",
            ),
            (
                request.tests_each_action,
                "a network shares its weights among actions, so --policy neural tests features or \
                 sensors only",
            ),
            (
                request.asks_posterior,
                "--rule bayesian needs a linear policy; try it with --basis",
            ),
            (
                request.asks_pruning,
                "pruning is not exact for networks; use --search exhaustive",
            ),
            (
                shapes_the_noise || !request.intercept,
                "--policy neural takes none of --covariance full, --sigma, --bounds, --squash and \
                 --no-intercept",
            ),
        ])
    }

    /// `outputs` leaves out the reference action, which a network scores too.
    fn network(&self, terms: usize, outputs: usize) -> Network {
        let (readout, outputs) = match self.action_kind {
            ActionKind::Choices => (Readout::Softmax, outputs + 1),
            ActionKind::Amounts => (Readout::Normal, outputs),
        };
        Network {
            readout,
            inputs: terms + 1,
            hidden: self.hidden,
            outputs,
        }
    }
}

impl Family for Neural {
    fn name(&self) -> &'static str {
        "neural"
    }

    fn action_kind(&self) -> ActionKind {
        self.action_kind
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            monotone: false,
            exact_refits: false,
            scores: false,
            takes_bounds: false,
        }
    }

    fn rough_flops(&self, workload: Workload) -> f64 {
        workload.subsets * workload.features * FLOPS_PER_SUBSET_AND_FEATURE
    }

    fn exhaustive_limit(&self, _keeps_every_fit: bool) -> UnitLimit {
        LIMIT
    }

    fn check_size(&self, encoding: &Encoding, outputs: usize) -> Result<()> {
        let terms = encoding.terms.len();
        let made_of = format!("{} hidden units on {terms} inputs", self.hidden);
        check_parameters(self.network(terms, outputs).parameters() as f64, &made_of)
    }

    fn check(&self, data: &Dataset) -> Result<()> {
        let rows = data.rows();
        if rows < LEAST_ROWS {
            refuse!(
                Input,
                "too few rows: --policy neural needs at least {LEAST_ROWS}, and the log has {rows}"
            );
        }
        Ok(())
    }

    fn describe(&self, data: &Dataset) -> Description {
        let joint_outputs = match self.action_kind {
            ActionKind::Choices => data.hypotheses.outputs,
            ActionKind::Amounts => 1,
        };
        Description {
            phrase: format!("neural, with {}", count(self.hidden, "hidden unit")),
            outputs: (0..self.hidden)
                .map(|unit| format!("hidden {unit}"))
                .collect(),
            reference_action: None,
            weight_meaning: "The change in each hidden unit's input".into(),
            weights_scale_with_noise: false,
            joint_weights: data.hypotheses.design.width() * joint_outputs,
            if_noiseless: None,
            if_unconverged: "Try another --seed, or a different --hidden.",
        }
    }

    fn fit<'a>(&self, data: &'a Dataset, hold_out: bool) -> Result<Box<dyn Fitted + 'a>> {
        let network = self.network(data.terms(), data.hypotheses.outputs);
        Ok(Box::new(NeuralFit::new(
            data, network, self.seed, hold_out,
        )?))
    }
}

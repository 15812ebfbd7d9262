//! The neural family's architecture, limits, cost and description.

use super::fit::NetworkFit;
use super::rows::Rows;
use super::schedule::ROUNDS;
use super::start::{Started, start};
use crate::Result;
use crate::base::error::{refuse, refuse_first};
use crate::base::words::count;
use crate::compute::{Activation, Likelihood, Perceptron, Work};
use crate::design::{ActionKind, Dataset, Encoding, Subset};
use crate::families::family::{Capabilities, Description, Family, UnitLimit, Workload};
use crate::families::fitted::Fitted;
use crate::families::request::Request;
use crate::policy::{Body, ContinuousAction, Model, Network};

/// The width and the depth, for the held-out test and for the paper's.
const DEEP: (usize, usize) = (64, 2);
const PAPERS: (usize, usize) = (16, 1);
const MAX_HIDDEN: usize = 256;
const MAX_LAYERS: usize = 8;
/// This limits the discrete actions or the dimensions, since one thread of a GPU visits all of a
/// row's.
const MAX_OUTPUTS: usize = 1024;
/// This limits actions × per-action terms. Unlike a conditional logit, a network shares nothing
/// among the actions, and must learn each apart.
const MAX_CHOICE_SET_INPUTS: usize = 256;
const MIN_ROWS: usize = 100;
/// With fewer rows, a network would miss so much that a doubtful linear answer is more use.
const MIN_ROWS_AS_FALLBACK: usize = 1000;
const MIN_ROWS_PER_TERM: usize = 10;
/// Training takes about the same number of steps, whatever the log's length.
const DEEP_FLOPS_PER_SUBSET: f64 = 4e10;
/// The full policy trains for as long as this many subsets.
const DEEP_FULL_POLICY: f64 = 4.0;
const LIMIT: UnitLimit = UnitLimit {
    most: 10,
    instead: "Leave out [--search exhaustive], or gather features with [--group]",
};

pub struct Neural {
    action_kind: ActionKind,
    hidden: usize,
    layers: usize,
    /// This applies to the networks that are tested. A clone always has rectifiers.
    activation: Activation,
    /// The choice set has this many actions, if the log has one.
    actions: usize,
    is_masked: bool,
    seed: u64,
}

impl Neural {
    pub fn new(request: &Request, action_kind: ActionKind) -> Self {
        let (hidden, layers) = if request.asks_ratio { PAPERS } else { DEEP };
        let layers = request.layers.unwrap_or(layers);
        let has_choice_set = request.is_masked || request.has_per_action;
        Self {
            action_kind,
            hidden: request.hidden.unwrap_or(hidden),
            layers,
            activation: match request.asks_ratio && layers == 1 && !has_choice_set {
                true => Activation::Tanh,
                false => Activation::Rectifier,
            },
            actions: request.choice_set_actions,
            is_masked: request.is_masked,
            seed: request.seed,
        }
    }

    pub fn check_shape(request: &Request) -> Result<()> {
        let is_beyond =
            |size: Option<usize>, most: usize| size.is_some_and(|size| size == 0 || size > most);
        refuse_first(&[
            (
                is_beyond(request.hidden, MAX_HIDDEN),
                "[--hidden] must be from 1 to 256",
            ),
            (
                is_beyond(request.layers, MAX_LAYERS),
                "[--layers] must be from 1 to 8",
            ),
        ])
    }

    pub fn check_options(request: &Request) -> Result<()> {
        let shapes_the_noise = request.has_full_covariance() || !request.sigma.is_empty();
        refuse_first(&[
            (
                request.has_basis,
                "[--policy neural] learns its own basis; leave out [--basis]",
            ),
            (
                request.tests_each_action,
                "a network shares its weights among actions, so [--policy neural] tests features or \
                 sensors only",
            ),
            (
                request.asks_posterior && (request.asks_ratio || request.asks_every_subset),
                "[--rule bayesian] weighs a network's sets by their held-out fits; leave out [--test lr] and [--search]",
            ),
            (
                request.asks_pruning,
                "pruning is not exact for networks; leave out [--search]",
            ),
            (
                shapes_the_noise || !request.intercept,
                "[--policy neural] takes none of [--covariance full], [--sigma] and [--no-intercept]",
            ),
        ])
    }

    pub fn check_choice_set(&self, encoding: &Encoding) -> Result<()> {
        let inputs = self.actions * encoding.terms.shared().len();
        if inputs > MAX_CHOICE_SET_INPUTS {
            refuse!(
                Limit,
                "a network would read {inputs} per-action values in each row, and the limit is \
                 {MAX_CHOICE_SET_INPUTS}. Use [--policy boltzmann], perhaps with [--basis]"
            );
        }
        Ok(())
    }

    pub fn rows_needed_as_fallback(terms: usize) -> usize {
        MIN_ROWS_AS_FALLBACK.max(MIN_ROWS_PER_TERM * terms)
    }

    /// `outputs` leaves out the reference action, which a network scores too.
    fn perceptron(&self, terms: usize, outputs: usize) -> Perceptron {
        Perceptron {
            inputs: terms,
            hidden: self.hidden,
            layers: self.layers,
            has_linear_path: false,
            activation: Activation::Rectifier,
            likelihood: match self.action_kind {
                ActionKind::Discrete if self.is_masked => Likelihood::Offered(outputs + 1),
                ActionKind::Discrete => Likelihood::Discrete(outputs + 1),
                ActionKind::Continuous => Likelihood::Continuous(outputs),
            },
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
            revisits_rows: true,
        }
    }

    fn rough_flops(&self, workload: Workload) -> f64 {
        (workload.subsets + DEEP_FULL_POLICY) * DEEP_FLOPS_PER_SUBSET
    }

    fn work(&self) -> Work {
        Work::Training
    }

    fn exhaustive_limit(&self, _keeps_every_fit: bool) -> UnitLimit {
        LIMIT
    }

    fn check_size(&self, encoding: &Encoding, outputs: usize) -> Result<()> {
        self.check_choice_set(encoding)?;
        if outputs > MAX_OUTPUTS {
            refuse!(
                Limit,
                "a network would have {outputs} outputs, and the limit is {MAX_OUTPUTS}. Fit \
                 fewer with [--actions]"
            );
        }
        Ok(())
    }

    fn check(&self, data: &Dataset) -> Result<()> {
        let rows = data.rows();
        if rows < MIN_ROWS {
            refuse!(
                Input,
                "too few rows: [--policy neural] needs at least {MIN_ROWS}, and the log has {rows}"
            );
        }
        Ok(())
    }

    fn describe(&self, data: &Dataset) -> Description {
        let joint_outputs = match self.action_kind {
            ActionKind::Discrete => data.hypotheses.outputs,
            ActionKind::Continuous => 1,
        };
        let joint_weights = data.hypotheses.design.width() * joint_outputs;
        let units = count(self.hidden, "hidden unit");
        Description {
            phrase: format!("neural, with {} of {units}", count(self.layers, "layer")),
            outputs: (0..self.hidden)
                .map(|unit| format!("hidden {unit}"))
                .collect(),
            reference_action: None,
            weight_meaning: String::new(),
            weights_scale_with_noise: false,
            joint_weights,
            if_noiseless: None,
            if_unconverged: "Try another [--seed], or a different [--hidden].",
        }
    }

    /// The networks of a test each lack a fold, so a new one is trained on all the rows.
    fn policy(&self, data: &Dataset, _: Option<&dyn Fitted>, kept: &Subset) -> Result<Model> {
        self.check(data)?;
        let shape = self.perceptron(data.terms(), data.hypotheses.outputs);
        let (network, continuous) = train_clone(data, shape, self.seed, kept)?;
        Ok(Model::new(
            self.name(),
            data,
            kept,
            Body::Network(network),
            continuous,
        ))
    }

    fn fit<'a>(&self, data: &'a Dataset, hold_out: bool) -> Result<Box<dyn Fitted + 'a>> {
        let shape = Perceptron {
            activation: self.activation,
            ..self.perceptron(data.terms(), data.hypotheses.outputs)
        };
        Ok(Box::new(NetworkFit::new(data, shape, self.seed, hold_out)?))
    }
}

/// Trains one network on all the rows, which reads only some units. It trains from scratch, since
/// the full policy may have leaned on what it lacks.
fn train_clone(
    data: &Dataset,
    shape: Perceptron,
    seed: u64,
    kept: &Subset,
) -> Result<(Network, Vec<ContinuousAction>)> {
    let rows = Rows::new(data, shape, 1)?;
    let (dropped, continuous) = (
        rows.inputs.dropped(&data.hypotheses, kept),
        rows.continuous(),
    );
    let Started {
        trainer, ensemble, ..
    } = start(rows, seed, &dropped, true)?;
    let mut ensembles = [ensemble];
    for round in 1..ROUNDS {
        trainer.train(&mut ensembles, round, "the policy", None)?;
    }
    Ok((trainer.network(&ensembles[0].states[0]), continuous))
}

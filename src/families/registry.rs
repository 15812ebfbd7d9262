//! Chooses the family for a request and a log.

use super::boltzmann::Boltzmann;
use super::censored::Censored;
use super::family::Family;
use super::gaussian::Gaussian;
use super::neural::Neural;
use super::request::Request;
use crate::base::error::{refuse, refuse_first};
use crate::base::words::count;
use crate::data::WholeNumbers;
use crate::design::{ActionKind, Encoding};
use crate::{Log, Policy, Result};

/// Refuses options that suit no log.
pub fn check_options(request: &Request) -> Result<()> {
    Gaussian::check_options(request)?;
    Censored::check_options(request)?;
    if request.policy == Policy::Neural {
        Neural::check_options(request)?;
    } else if !request.allows_fallback() {
        refuse_first(&[
            (
                request.hidden.is_some(),
                "[--hidden] needs [--policy neural]",
            ),
            (
                request.layers.is_some(),
                "[--layers] needs [--policy neural]",
            ),
        ])?;
    }
    Neural::check_shape(request)
}

/// Whether `--policy neural` would be accepted beside the other options.
pub fn takes_network(request: &Request) -> bool {
    Neural::check_options(request).is_ok()
}

/// The family that a run falls back on if the linear one turns out not to fit, or why there is
/// none.
pub enum Fallback {
    Ready(Box<dyn Family>),
    /// The log has fewer rows than this.
    TooFewRows(usize),
    /// A network could not take so many actions' features.
    TooWide,
    /// A network was tried, and did no better.
    Worse,
    /// A network was tried, and may have confirmed less.
    Weaker,
    /// The options hold the run to its family, or it has already fallen back.
    Barred,
}

impl Fallback {
    pub fn new(request: &Request, encoding: &Encoding, outputs: usize, rows: usize) -> Self {
        if request.allows_fallback() {
            Self::if_asked(request, encoding, outputs, rows)
        } else {
            Self::Barred
        }
    }

    /// Answers as if the options allowed a fallback.
    pub fn if_asked(request: &Request, encoding: &Encoding, outputs: usize, rows: usize) -> Self {
        let neural = Neural::new(request, encoding.action_kind);
        let needed = Neural::rows_needed_as_fallback(encoding.terms.len());
        if neural.check_choice_set(encoding).is_err() {
            Self::TooWide
        } else if neural.check_size(encoding, outputs).is_err() {
            Self::Barred
        } else if rows < needed {
            Self::TooFewRows(needed)
        } else {
            Self::Ready(Box::new(neural))
        }
    }

    pub fn is_ready(&self) -> bool {
        matches!(self, Self::Ready(_))
    }
}

pub fn network(request: &Request, kind: ActionKind) -> Box<dyn Family> {
    Box::new(Neural::new(request, kind))
}

/// The setting that holds a run to the linear family.
pub fn linear_policy(kind: ActionKind) -> Policy {
    match kind {
        ActionKind::Discrete => Policy::Boltzmann,
        ActionKind::Continuous => Policy::Gaussian,
    }
}

/// Whether [`Family::imitation`] allows for all that is asked.
pub fn is_plain(request: &Request) -> bool {
    let has_choice_set = request.is_masked || request.has_per_action;
    let is_shaped = request.has_basis || request.is_bounded() || request.has_full_covariance();
    request.policy != Policy::Neural && !has_choice_set && !is_shaped
}

/// The setting that asks for a network.
pub const NETWORK: Policy = Policy::Neural;

/// `clipped` says whether some action is ever at its bounds, which only a survey can tell.
pub fn choose(request: &Request, log: &Log, clipped: bool) -> Result<Box<dyn Family>> {
    let kind = match request.policy {
        Policy::Boltzmann => ActionKind::Discrete,
        Policy::Gaussian => ActionKind::Continuous,
        _ if log.whole_numbers == Some(WholeNumbers::RealsAsDiscrete)
            && describes_continuous(request) =>
        {
            ActionKind::Continuous
        }
        _ if log.discrete => ActionKind::Discrete,
        _ => ActionKind::Continuous,
    };
    match kind {
        ActionKind::Discrete => check_discrete(request, log)?,
        ActionKind::Continuous => check_continuous(request, log)?,
    }
    Ok(match kind {
        _ if request.policy == Policy::Neural => Box::new(Neural::new(request, kind)),
        ActionKind::Discrete => Box::new(Boltzmann),
        ActionKind::Continuous if clipped => Box::new(Censored::new(request)),
        ActionKind::Continuous => Box::new(Gaussian::new(request)),
    })
}

/// The family that a log gets when none is asked for.
pub fn default_name(log: &Log) -> &'static str {
    if log.discrete {
        Boltzmann::NAME
    } else {
        Gaussian::NAME
    }
}

fn describes_continuous(request: &Request) -> bool {
    !request.sigma.is_empty() || request.is_bounded() || request.has_full_covariance()
}

fn check_discrete(request: &Request, log: &Log) -> Result<()> {
    if !describes_continuous(request) {
        return Ok(());
    }
    let remedy = if log.has_text_actions() {
        "".into()
    } else {
        message!(". If the action is continuous, add [--policy gaussian]")
    };
    refuse!(
        Usage,
        "[--sigma], [--covariance], [--bounds] and [--squash] describe continuous actions, but these are \
         read as choices{remedy}"
    );
}

fn check_continuous(request: &Request, log: &Log) -> Result<()> {
    let options = &log.options;
    if request.has_per_action || options.decision.is_some() || !options.mask.is_empty() {
        refuse!(
            Usage,
            "[--mask], [--per-action] and [--decision] describe choices, which [--policy gaussian] does not make"
        );
    }
    if let Some(text) = log.actions.iter().find(|action| action.levels.is_some()) {
        refuse!(
            Usage,
            "{} holds labels, which a Gaussian policy cannot produce. Test discrete and continuous actions apart, with [--actions]",
            text.name
        );
    }
    if request.reference_action.is_some() {
        refuse!(
            Usage,
            "[--reference-action] needs discrete actions. If these are choices, add [--policy \
             boltzmann]"
        );
    }
    for (option, given) in [
        ("--sigma", request.sigma.len()),
        ("--bounds", request.bounds.len()),
    ] {
        if given > 1 && given != log.actions.len() {
            let dimensions = count(log.actions.len(), "dimension");
            refuse!(
                Usage,
                "[{option}] has {given} values, but the action has {dimensions}"
            );
        }
    }
    Ok(())
}

//! The choice between the linear policy and a neural network.
//!
//! A run starts with the linear policy. If the options and the log allow a network, it moves on
//! when
//!
//! - the linear policy is too large to fit ([`Candidate::fit`]),
//! - its residuals show nonlinearity or heteroskedasticity ([`Candidate::after_misfit`]), or
//! - challenging its claims reveals either of those ([`Candidate::after_objections`]).
//!
//! Only in the second case may it go back, which it does when the network
//!
//! - predicts held-out rows worse than the linear policy would ([`Candidate::fit`]),
//! - is no better than a linear policy, and claims nothing ([`Candidate::must_claim`]), or
//! - misses a per-action feature ([`Candidate::answer`]). Then the linear policy is run too, and its
//!   report is kept if it [`confirms_more`].

use std::ops::ControlFlow::{self, Break, Continue};

use crate::compute::Devices;
use crate::design::ActionKind;
use crate::diagnostics::{
    Check, Context, Finding, Remedy, Standard, curved_units, diagnose_fit, followed_units,
};
use crate::families::{Fallback, Fitted, HeldOut};
use crate::plan::Plan;
use crate::report::{Report, UnitResult, Verdict, gpu_lost, gpu_unavailable, matrices_refused};
use crate::{Error, Result};

/// Where weights diverge, every subset takes dozens of Newton steps, each cubic in their number.
const MAX_DIVERGING_WEIGHTS: usize = 1000;

/// How an attempt with one family ends.
pub enum Outcome {
    Answered(Answer),
    /// The linear policy cannot be trusted on this log.
    NeedsNetwork {
        /// Its units are those in which the actions follow a curve.
        finding: Box<Finding>,
        may_go_back: bool,
        /// The linear policy's log-likelihood on new rows, if a network's is comparable with it.
        to_beat: Option<f64>,
    },
    /// The network did no better than the linear policy that it was to replace.
    NetworkLost,
}

pub struct Answer {
    report: Box<Report>,
    /// The units that the residuals of a network on per-action features still follow.
    missed: Vec<usize>,
}

/// The family that is being attempted.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    /// The plan on the log's own features, without lags for the agent's memory.
    pub markov: &'a Plan<'a>,
    /// Whether this is a network from which the run may return to the linear policy.
    may_go_back: bool,
}

/// Calls `attempt` up to three times: for the linear policy, a network, and the linear policy
/// again. A network starts without the linear policy's lags, which may only have made up for a
/// curve.
pub fn choose_family(
    mut plan: Plan,
    mut findings: Vec<Finding>,
    devices: &Devices,
    attempt: impl Fn(Candidate, Vec<Finding>) -> Result<Outcome>,
) -> Result<Report> {
    let (mut gpu_failure, mut losses, mut refusal) = (None, Vec::new(), None);
    let mut may_go_back = false;
    let mut of_network: Option<Answer> = None;
    let mut report = loop {
        let candidate = Candidate {
            markov: &plan,
            may_go_back,
        };
        let outcome = attempt(candidate, findings.clone());
        losses.extend(plan.data.executor.backend.losses());
        refusal = refusal.or(plan.data.executor.backend.refused_matrices());
        let reason_to_go_back = match outcome {
            Err(error) => break of_network.ok_or(error)?.report,
            Ok(Outcome::NeedsNetwork {
                finding,
                may_go_back: is_reversible,
                to_beat,
            }) => {
                gpu_failure = plan.move_on(finding.cause.clone(), to_beat, devices)?;
                findings.push(finding.remedied());
                may_go_back = is_reversible;
                continue;
            }
            Ok(Outcome::NetworkLost) => Fallback::Worse,
            Ok(Outcome::Answered(answer))
                if answer.report.complete && !answer.missed.is_empty() =>
            {
                of_network = Some(answer);
                Fallback::Weaker
            }
            Ok(Outcome::Answered(Answer { report, .. })) => match of_network {
                Some(network) if !confirms_more(&report, &network) => break network.report,
                _ => break report,
            },
        };
        plan = plan.on(plan.data.executor.log)?;
        plan.successor = reason_to_go_back;
        may_go_back = false;
        // The finding that asked for the network is no longer remedied.
        findings.pop();
    };
    report.warn_once(gpu_failure.as_ref().map(gpu_unavailable));
    report.warn_once(losses.first().map(gpu_lost));
    report.warn_once(refusal.map(matrices_refused));
    Ok(*report)
}

impl Candidate<'_> {
    /// Whether the run can still move on to a network.
    pub fn has_network(self) -> bool {
        self.markov.successor.is_ready()
    }

    fn is_markov(self, plan: &Plan) -> bool {
        std::ptr::eq(plan, self.markov)
    }

    /// Fits the full policy, and ends the attempt if that already shows the other family to be
    /// better.
    pub fn fit<'p>(self, plan: &'p Plan) -> Result<ControlFlow<Outcome, Box<dyn Fitted + 'p>>> {
        let Plan { data, family, .. } = plan;
        let too_large = |cause: &str| {
            let finding = Finding::failed(Check::Nonlinearity, cause.into(), "", Vec::new());
            Ok(Break(Outcome::network_for_good(Box::new(finding))))
        };
        let fitted = match family.fit(data, plan.test.holds_out()) {
            Err(Error::Limit(_)) if self.has_network() => {
                return too_large("its weights are too many to fit exactly");
            }
            fitted => fitted?,
        };
        let summary = fitted.summary();
        if self.has_network()
            && summary.separation.is_some()
            && family.describe(data).joint_weights > MAX_DIVERGING_WEIGHTS
        {
            return too_large("its weights are many, and the log sets no limit to some of them");
        }
        if self.is_markov(plan)
            && let Some(departure) = &plan.departure
            && let Some(to_beat) = departure.to_beat
            && summary.log_likelihood < to_beat
        {
            return Ok(Break(Outcome::NetworkLost));
        }
        Ok(Continue(fitted))
    }

    /// The held-out test is weaker than a linear policy's tests. So a network that predicts no
    /// better than a linear policy stays only if it claims something.
    pub fn must_claim(self, plan: &Plan, fitted: &dyn Fitted) -> bool {
        self.may_go_back
            && self.is_markov(plan)
            && fitted
                .held_out()
                .is_some_and(HeldOut::is_no_better_than_linear)
    }

    /// Moves on because a diagnostic of the linear policy's residuals has failed.
    pub fn after_misfit(
        self,
        plan: &Plan,
        fitted: &dyn Fitted,
        finding: &Finding,
        context: Option<&Context>,
    ) -> Outcome {
        Outcome::NeedsNetwork {
            finding: with_curved_units(finding, context),
            may_go_back: true,
            to_beat: expected_on_new_rows(plan, fitted).filter(|_| self.is_markov(plan)),
        }
    }

    /// Moves on if challenging the claims has revealed a shape that the linear policy lacks.
    pub fn after_objections(self, objections: &[Finding], context: &Context) -> Option<Outcome> {
        let finding = objections.iter().find(|finding| {
            finding.is_suspected
                && matches!(
                    finding.check,
                    Check::Nonlinearity | Check::Heteroskedasticity
                )
        })?;
        self.has_network()
            .then(|| Outcome::network_for_good(with_curved_units(finding, Some(context))))
    }

    pub fn standard(self) -> Standard {
        match self.markov.successor {
            Fallback::Weaker => Standard::Strict,
            _ if self.markov.settings.names_policy() => Standard::Trusting,
            _ => Standard::Usual,
        }
    }

    /// A network learns each action's weights separately, and so can miss a weak per-action feature
    /// whose weight all the actions share. Its residuals then still follow that feature.
    pub fn answer(self, report: Report, context: Option<&Context>) -> Outcome {
        let Plan {
            data, forbidden, ..
        } = self.markov;
        // Only the policy that predicts better can show a forbidden unit to be absent.
        let may_have_missed =
            self.may_go_back && forbidden.is_empty() && !data.encoding.terms.shared().is_empty();
        let missed = match context {
            Some(context) if may_have_missed => {
                followed_units(context, self.markov.criteria.significance)
            }
            _ => Vec::new(),
        };
        let report = Box::new(report);
        Outcome::Answered(Answer { report, missed })
    }
}

impl Outcome {
    fn network_for_good(finding: Box<Finding>) -> Self {
        Self::NeedsNetwork {
            finding,
            may_go_back: false,
            to_beat: None,
        }
    }

    /// See [`Candidate::must_claim`].
    pub fn or_lost_if_empty(self, must_claim: bool) -> Self {
        match &self {
            Self::Answered(answer) if must_claim && is_empty(&answer.report) => Self::NetworkLost,
            _ => self,
        }
    }
}

fn is_empty(report: &Report) -> bool {
    report.complete && report.one_of.is_empty() && report.identified.iter().all(Vec::is_empty)
}

fn with_curved_units(finding: &Finding, context: Option<&Context>) -> Box<Finding> {
    Box::new(Finding {
        units: context.map(curved_units).unwrap_or_default(),
        ..finding.clone()
    })
}

/// Estimates a linear policy's log-likelihood on new rows, if a network's is on the same scale.
/// Akaike's estimate is a nat less for each weight, and twice that leaves room for dependent steps.
fn expected_on_new_rows(Plan { data, .. }: &Plan, fitted: &dyn Fitted) -> Option<f64> {
    let summary = fitted.summary();
    let is_comparable = data.encoding.action_kind == ActionKind::Discrete
        && summary.separation.is_none()
        && data.executor.log.weighting.is_none();
    is_comparable.then(|| summary.log_likelihood - 2.0 * data.hypotheses.weights() as f64)
}

/// Whether the linear policy confirms every unit that the network does, and more. Each further unit
/// must be one that the network has missed, with an effect that the network's interval allows.
fn confirms_more(linear: &Report, Answer { report, missed }: &Answer) -> bool {
    let is_used = |unit: &UnitResult| unit.verdict == Verdict::Used;
    let pairs = linear.units.iter().zip(&report.units).enumerate();
    let mut differing = pairs
        .filter(|(_, (linear, network))| is_used(linear) != is_used(network))
        .peekable();
    differing.peek().is_some()
        && differing.all(|(unit, (linear, network))| {
            is_used(linear) && missed.contains(&unit) && linear.effect <= network.effect_high
        })
}

/// Whether a run would move on to a network, as far as the diagnostics can tell without any test.
pub fn leaves_family(plan: &Plan) -> Result<bool> {
    if !plan.successor.is_ready() {
        return Ok(plan.departure.is_some());
    }
    let fitted = plan.family.fit(&plan.data, false)?;
    let (_, findings) = diagnose_fit(&plan.data, fitted.as_ref());
    let asks_for_network =
        |finding: &Finding| finding.stands() && finding.remedy == Remedy::Network;
    Ok(findings.iter().any(asks_for_network))
}

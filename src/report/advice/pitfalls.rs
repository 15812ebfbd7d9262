//! Warnings about common pitfalls: an action copied from the state, a policy that drifts, and
//! ordinal actions that were read as categories.

use super::names::{actions, features};
use crate::Policy;
use crate::base::words::capitalised;
use crate::data::WholeNumbers;
use crate::diagnostics::{Check, copies, is_linear_gaussian};
use crate::report::analysis::Analysis;
use crate::report::warning::Warning;

pub fn copied_action(Analysis { data, .. }: &Analysis) -> Option<Warning> {
    let copies = copies(data);
    let message = format!(
        "The values of {} merely repeat those of {}, so that alone explains them. Check that the \
         action is what the agent commanded, and not the state that it then reached.",
        actions(data, copies.iter().map(|copy| copy.dimension)),
        features(data, copies.iter().map(|copy| copy.term))
    );
    (!copies.is_empty()).then(|| Warning::new("copied_action", message))
}

pub fn changing_policy(analysis: &Analysis) -> Option<Warning> {
    let change = analysis.standing(Check::Drift)?;
    let message = message!(
        "{}. That happens in a replay buffer, or when rows are sorted, and any feature that drifts \
         with it predicts the action. {}.",
        capitalised(&change.cause),
        change.advice
    );
    Some(Warning::new("changing_policy", message))
}

pub fn whole_numbers(Analysis { plan, data, .. }: &Analysis) -> Option<Warning> {
    let (settings, log) = (plan.settings, data.executor.log);
    let is_free = settings.reference_action.is_none()
        && settings.hidden.is_none()
        && settings.layers.is_none();
    if settings.policy != Policy::Auto
        || log.whole_numbers != Some(WholeNumbers::OrderedChoices)
        || log.actions.len() > 1
    {
        return None;
    }
    // Real numbers leave the run free to move on to a network.
    let remedy = if is_free && is_linear_gaussian(data) {
        message!("use [--policy gaussian]")
    } else {
        "store it as real numbers".into()
    };
    let message = message!(
        "The {} whole values of {} were fitted as discrete actions, but they look ordered. If it \
         is continuous, {remedy}, which needs far fewer rows.",
        data.survey.choices.names.len(),
        actions(data, [0])
    );
    Some(Warning::new("whole_numbers", message))
}

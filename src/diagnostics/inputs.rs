//! Checks whether the features are what the agent saw when it acted. No test can make up for it if
//! not.

use super::copied_actions::difference;
use super::finding::{Check, Finding, all_units};
use super::reverse_causation::computed_from_action;
use crate::base::words::list;
use crate::data::Caution;
use crate::design::Dataset;

const UNREAD_INPUTS: Check = Check::Other("unread_inputs");
const LEAKAGE: Check = Check::Other("leakage");
const ALIGNMENT: Check = Check::Other("alignment");

/// Any feature that tracks a camera predicts the action of an agent that sees only the camera.
pub fn unread_inputs(data: &Dataset) -> Finding {
    let unread = &data.executor.log.unread;
    if unread.is_empty() {
        return Finding::passed(UNREAD_INPUTS);
    }
    let cause = format!(
        "the agent may see {}, which cannot be read, and any feature may only track that",
        list(unread)
    );
    let advice = message!(
        "If it sees no images, say so with [--exclude] {}",
        unread.join(",")
    );
    Finding::failed(UNREAD_INPUTS, cause, advice, all_units(data))
}

/// A target or a cost that the logger computed from the action predicts it, and hides what the agent
/// saw.
pub fn leakage(data: &Dataset) -> Finding {
    if !data.executor.log.options.features.is_empty() {
        return Finding::passed(LEAKAGE);
    }
    let name = |term: usize| data.encoding.terms.name(term);
    let (leaked, relation) = if let Some([sum, base]) = difference(data) {
        let relation = format!("exactly {} plus a multiple of the action", name(base));
        (name(sum), relation)
    } else if let Some(term) = computed_from_action(data) {
        let relation = "an exact function of the action and the other features";
        (name(term), relation.into())
    } else {
        return Finding::passed(LEAKAGE);
    };
    let cause = format!("{leaked} is {relation}, and may have been computed from the action");
    let advice = message!(
        "If it was, [--exclude] {leaked} and its like. If the agent reads it, list the inputs in [--features]"
    );
    Finding::failed(LEAKAGE, cause, advice, all_units(data))
}

/// A state that was recorded after the action shows the action's effects, and not its causes.
pub fn alignment(data: &Dataset) -> Finding {
    let log = data.executor.log;
    let cause = log.cautions.iter().find_map(|caution| match caution {
        Caution::RecordedLate(group) => {
            Some(format!("{} records {group} after the action", log.layout))
        }
        Caution::OpensWithZeros => Some("the actions may all be stored one row late".into()),
        _ => None,
    });
    let advice = message!("Add [--shift 1], or [--shift 0] if this copy is aligned");
    cause.map_or(Finding::passed(ALIGNMENT), |cause| {
        Finding::failed(ALIGNMENT, cause, advice, all_units(data))
    })
}

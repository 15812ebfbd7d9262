//! Whether the features are what the agent saw when it acted. No test can make up for it if not.

use super::copied_actions::difference;
use super::finding::{Check, Finding};
use crate::base::words::list;
use crate::data::Caution;
use crate::design::Dataset;

fn all_units(data: &Dataset) -> Vec<usize> {
    (0..data.hypotheses.units.len()).collect()
}

/// Any feature that tracks a camera predicts the action of an agent that sees only the camera.
pub fn unread_inputs(data: &Dataset) -> Finding {
    let unread = &data.executor.log.unread;
    if unread.is_empty() {
        return Finding::passed(Check::UnreadInputs);
    }
    let cause = format!(
        "the agent may see {}, which cannot be read, and any feature may only track that",
        list(unread)
    );
    let advice = format!(
        "If it sees no images, say so with --exclude {}",
        unread.join(",")
    );
    Finding::failed(Check::UnreadInputs, cause, &advice, all_units(data))
}

/// A target that the logger computed from the action explains it exactly, and hides what the agent saw.
pub fn leakage(data: &Dataset) -> Finding {
    let is_vouched_for = !data.executor.log.options.features.is_empty();
    let Some(terms) = (!is_vouched_for).then(|| difference(data)).flatten() else {
        return Finding::passed(Check::Leakage);
    };
    let [sum, base] = terms.map(|own| data.encoding.terms.name(own));
    let cause = format!(
        "{sum} is exactly {base} plus a multiple of the action, and may have been computed from it"
    );
    let advice = format!(
        "If it was, --exclude {sum} and its like. If the agent reads it, list the inputs in --features"
    );
    Finding::failed(Check::Leakage, cause, &advice, all_units(data))
}

pub fn alignment(data: &Dataset) -> Finding {
    let log = data.executor.log;
    let cause = log.cautions.iter().find_map(|caution| match caution {
        Caution::RecordedLate(group) => {
            Some(format!("{} records {group} after the action", log.layout))
        }
        Caution::OpensWithZeros => Some("the actions may all be stored one row late".into()),
        _ => None,
    });
    let advice = "Add --shift 1, or --shift 0 if this copy is aligned";
    cause.map_or(Finding::passed(Check::Alignment), |cause| {
        Finding::failed(Check::Alignment, cause, advice, all_units(data))
    })
}

//! The warning that a network's claims leave much unexplained.

use super::groups::as_with;
use crate::Rule;
use crate::report::analysis::Analysis;
use crate::report::warning::Warning;

/// Of all that the features explain.
const NOTABLE_SHORTFALL: f64 = 0.05;

pub fn low_power(analysis: &Analysis) -> Option<Warning> {
    let Analysis { plan, decision, .. } = analysis;
    let remainder = &decision.remainder;
    let applies = plan.test.holds_out() && plan.settings.rule == Rule::Simplified;
    if !applies || remainder.share <= NOTABLE_SHORTFALL {
        return None;
    }
    let groups = remainder.one_of.iter().map(|group| group.ones().collect());
    let groups: Vec<Vec<usize>> = groups.collect();
    let message = format!(
        "The units called used miss {:.0}% of what all the features explain. The rest lies in groups whose \
         members stand in for each other, so a longer log may not single them out. Test each group as one unit{}.",
        100.0 * remainder.share,
        as_with(analysis, &groups)
    );
    Some(Warning::new("low_power", message))
}

//! Turns the findings of the diagnostics into what a run does about them. Nothing here reads a log
//! or a fit.

use crate::diagnostics::{Check, Finding, Inflation, Remedy};

/// Where sign flips are impossible, λ is assumed to be inflated by at most this factor.
const MAX_ASSUMED: f64 = 10.0;
/// A network can absorb memory unnoticed, so a curve must be this many times as evident to come
/// first.
const CURVE_HANDICAP: f64 = 2.0;

/// Returns the findings that ask for another model, in the order in which to try them.
///
/// A curve makes residuals persist, and memory makes them curve. So the more evident of the two is
/// mended first, and the other is looked for again in the new model.
pub fn revisions(findings: &[Finding], has_network: bool) -> Vec<&Finding> {
    let priority = |finding: &Finding| match (&finding.remedy, finding.check) {
        _ if !finding.stands() => None,
        (Remedy::AddLags(_), _) => Some(finding.statistic),
        (Remedy::Network, Check::Nonlinearity) if has_network => {
            Some(finding.statistic / CURVE_HANDICAP)
        }
        (Remedy::Network, _) if has_network => Some(0.0),
        _ => None,
    };
    let mut asking: Vec<(&Finding, f64)> = findings
        .iter()
        .filter_map(|finding| Some((finding, priority(finding)?)))
        .collect();
    asking.sort_by(|a, b| b.1.total_cmp(&a.1));
    asking.into_iter().map(|(finding, _)| finding).collect()
}

/// Returns the worst inflation that any diagnostic found for a unit's λ. Sign flips need rows that
/// are in order, and without them λ is divided by its bound.
pub fn inflation(findings: &[Finding], unit: usize, can_flip: bool) -> Inflation {
    let each = findings.iter().filter_map(|finding| match &finding.remedy {
        Remedy::Calibrate(each) => Some(each[unit]),
        _ => None,
    });
    let mut worst = each.fold(Inflation::NONE, Inflation::or);
    if let Some(bound) = worst.bound.take_if(|_| !can_flip) {
        worst.discount = worst.discount.max(bound.min(MAX_ASSUMED));
    }
    worst
}

/// Whether every unit takes sign flips, whatever its own scores show.
pub fn distrusts_all(findings: &[Finding]) -> bool {
    findings
        .iter()
        .any(|finding| finding.stands() && finding.is_widespread)
}

/// Returns the weights of the χ² variables that λ is a sum of, or none if they are all 1.
pub fn noise_spectrum(findings: &[Finding]) -> Vec<f64> {
    let weights = findings.iter().find_map(|finding| match &finding.remedy {
        Remedy::Reweight(weights) => Some(weights.clone()),
        _ => None,
    });
    weights.unwrap_or_default()
}

fn withholds(finding: &Finding) -> bool {
    finding.stands() && matches!(finding.remedy, Remedy::Withhold | Remedy::FilterRows(_))
}

/// Returns the finding for which a unit may not be called used.
pub fn objection_to_use(findings: &[Finding], unit: usize) -> Option<&Finding> {
    findings
        .iter()
        .find(|finding| withholds(finding) && finding.units.contains(&unit))
}

/// Returns the finding for which a unit may not be called absent. A bias can hide an effect as well
/// as make one, and no retest looks for that.
pub fn objection_to_absence(findings: &[Finding], unit: usize) -> Option<&Finding> {
    let objects = |finding: &&Finding| match &finding.remedy {
        Remedy::Calibrate(_) | Remedy::Reweight(_) => false,
        Remedy::FilterRows(filter) if finding.is_remedied => filter.may_hide_use(),
        _ => finding.stands(),
    };
    findings
        .iter()
        .filter(objects)
        .find(|finding| finding.units.contains(&unit))
}

/// Whether a failure leaves the answer doubtful: it withholds claims, or the policy that was fitted
/// is not the agent's. Sign flips make up for noise that depends on the state.
pub fn is_doubt(finding: &Finding, took_flips: bool) -> bool {
    let is_misfit = match finding.check {
        Check::Nonlinearity | Check::Drift => true,
        Check::Heteroskedasticity => !took_flips,
        _ => false,
    };
    withholds(finding) || finding.stands() && is_misfit
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Lags;
    use crate::diagnostics::RowFilter;

    fn failed(check: Check, statistic: f64, remedy: Remedy) -> Finding {
        Finding {
            statistic,
            remedy,
            ..Finding::failed(check, String::new(), "", vec![0])
        }
    }

    fn remedied(finding: Finding) -> Finding {
        Finding {
            is_remedied: true,
            ..finding
        }
    }

    #[test]
    fn the_more_evident_of_memory_and_a_curve_is_mended_first() {
        let lags = Remedy::AddLags(Lags {
            states: 0,
            actions: 2,
        });
        let findings = |curve: f64| {
            [
                failed(Check::Heteroskedasticity, 900.0, Remedy::Network),
                failed(Check::Memory, 100.0, lags.clone()),
                failed(Check::Nonlinearity, curve, Remedy::Network),
                failed(Check::Drift, 900.0, Remedy::Retest),
            ]
        };
        let order = |curve: f64, has_network: bool| {
            let findings = findings(curve);
            Vec::from_iter(
                revisions(&findings, has_network)
                    .iter()
                    .map(|finding| finding.check),
            )
        };
        let [memory, curve, noise] = [
            Check::Memory,
            Check::Nonlinearity,
            Check::Heteroskedasticity,
        ];
        assert_eq!(order(150.0, true), [memory, curve, noise]);
        assert_eq!(order(300.0, true), [curve, memory, noise]);
        assert_eq!(order(300.0, false), [memory]);
        assert_eq!(order(0.0, true), [memory, noise]);
        assert!(revisions(&findings(300.0).map(remedied), true).is_empty());
    }

    #[test]
    fn a_unit_takes_the_worst_of_its_inflations() {
        let calibrating = |inflation: Inflation| {
            failed(
                Check::Other("sparsity"),
                1.0,
                Remedy::Calibrate(vec![Inflation::NONE, inflation]),
            )
        };
        let findings = [
            calibrating(Inflation {
                bound: Some(f64::INFINITY),
                ..Inflation::NONE
            }),
            calibrating(Inflation {
                bound: Some(3.0),
                discount: 1.2,
                time: 7.0,
                is_fixed: false,
            }),
        ];
        assert_eq!(inflation(&findings, 0, true), Inflation::NONE);
        let [flipped, unordered] = [true, false].map(|can_flip| inflation(&findings, 1, can_flip));
        assert_eq!(
            (flipped.bound, flipped.discount, flipped.time),
            (Some(f64::INFINITY), 1.2, 7.0)
        );
        assert_eq!((unordered.bound, unordered.discount), (None, MAX_ASSUMED));
    }

    #[test]
    fn each_remedy_leaves_the_right_claims_standing() {
        let filtered = |filter| {
            failed(
                Check::Other("action_repeat"),
                1.0,
                Remedy::FilterRows(filter),
            )
        };
        // The three flags say whether the unit may be called used, whether it may be called absent,
        // and whether the answer is free of doubt.
        for (finding, wanted) in [
            (
                failed(Check::Other("unread_inputs"), 0.0, Remedy::Withhold),
                [true; 3],
            ),
            (
                failed(Check::Other("unread_inputs"), 1.0, Remedy::Withhold),
                [false; 3],
            ),
            (filtered(RowFilter::FirstCopies), [false; 3]),
            (remedied(filtered(RowFilter::FirstCopies)), [true; 3]),
            (remedied(filtered(RowFilter::Changes)), [true, false, true]),
            (
                failed(Check::Nonlinearity, 1.0, Remedy::Network),
                [true, false, false],
            ),
            (
                remedied(failed(Check::Nonlinearity, 1.0, Remedy::Network)),
                [true; 3],
            ),
            (
                failed(Check::Memory, 1.0, Remedy::Retest),
                [true, false, true],
            ),
            (
                failed(Check::Other("sparsity"), 1.0, Remedy::Calibrate(Vec::new())),
                [true; 3],
            ),
        ] {
            let findings = [finding];
            let allowed = |unit| {
                [
                    objection_to_use(&findings, unit).is_none(),
                    objection_to_absence(&findings, unit).is_none(),
                ]
            };
            let [used, absent] = allowed(0);
            assert_eq!(
                [used, absent, !is_doubt(&findings[0], false)],
                wanted,
                "{findings:?}"
            );
            assert_eq!(allowed(1), [true; 2]);
        }
    }
}

//! From the findings of the checks to what a run does about them. Nothing here reads a log or a fit.

use crate::diagnostics::{Check, Finding, Inflation, Remedy};

/// In place of an inflation that has no bound, where there are no signs to flip.
const MOST_ASSUMED: f64 = 10.0;
/// A network can absorb memory unnoticed, so a curve must be this many times as evident to come first.
const CURVE_HANDICAP: f64 = 2.0;

/// The findings that ask for another model, by their places, in the order in which to try them.
///
/// A curve makes residuals persist, and memory makes them curve. So the more evident of the two is
/// mended first, and the other is looked for again in the new model.
pub fn revisions(findings: &[Finding], has_network: bool) -> Vec<usize> {
    let priority = |finding: &Finding| match (&finding.remedy, finding.check) {
        _ if !finding.stands() => None,
        (Remedy::AddLags(_), _) => Some(finding.statistic),
        (Remedy::Network, Check::Nonlinearity) if has_network => {
            Some(finding.statistic / CURVE_HANDICAP)
        }
        (Remedy::Network, _) if has_network => Some(0.0),
        _ => None,
    };
    let each = findings.iter().enumerate();
    let mut asking: Vec<(usize, f64)> = each
        .filter_map(|(at, own)| Some((at, priority(own)?)))
        .collect();
    asking.sort_by(|a, b| b.1.total_cmp(&a.1));
    asking.into_iter().map(|(at, _)| at).collect()
}

/// How a unit's λ is read. Sign flips need rows that are in order; without them the worst is assumed.
pub fn inflation(findings: &[Finding], unit: usize, can_flip: bool) -> Inflation {
    let each = findings.iter().filter_map(|finding| match &finding.remedy {
        Remedy::Calibrate(each) => Some(each[unit]),
        _ => None,
    });
    let mut worst = each.fold(Inflation::NONE, Inflation::or);
    if let Some(bound) = worst.bound.take_if(|_| !can_flip) {
        worst.discount = worst.discount.max(bound.min(MOST_ASSUMED));
    }
    worst
}

/// Whether every unit takes sign flips, whatever its own scores show.
pub fn distrusts_all(findings: &[Finding]) -> bool {
    findings.iter().any(|own| own.stands() && own.is_widespread)
}

/// The weights of the χ² variables that λ is a sum of, or none if they are all 1.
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

/// The reason that a unit may not be called used.
pub fn objection_to_use(findings: &[Finding], unit: usize) -> Option<&Finding> {
    findings
        .iter()
        .find(|own| withholds(own) && own.units.contains(&unit))
}

/// The reason that a unit may not be called absent. A bias can hide an effect as well as make one,
/// and no retest looks for that.
pub fn objection_to_absence(findings: &[Finding], unit: usize) -> Option<&Finding> {
    let objects = |finding: &&Finding| match &finding.remedy {
        Remedy::Calibrate(_) | Remedy::Reweight(_) => false,
        Remedy::FilterRows(filter) if finding.is_remedied => filter.may_hide_use(),
        _ => finding.stands(),
    };
    findings
        .iter()
        .filter(objects)
        .find(|own| own.units.contains(&unit))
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
        assert_eq!(revisions(&findings(150.0), true), [1, 2, 0]);
        assert_eq!(revisions(&findings(300.0), true), [2, 1, 0]);
        assert_eq!(revisions(&findings(300.0), false), [1]);
        assert_eq!(revisions(&findings(0.0), true), [1, 0]);
        assert!(revisions(&findings(300.0).map(remedied), true).is_empty());
    }

    #[test]
    fn a_unit_takes_the_worst_of_its_inflations() {
        let calibrating = |own: Inflation| {
            failed(
                Check::Sparsity,
                1.0,
                Remedy::Calibrate(vec![Inflation::NONE, own]),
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
        assert_eq!((unordered.bound, unordered.discount), (None, MOST_ASSUMED));
    }

    #[test]
    fn each_remedy_leaves_the_right_claims_standing() {
        let filtered = |filter| failed(Check::ActionRepeat, 1.0, Remedy::FilterRows(filter));
        // Whether the unit may be called used, whether absent, and whether the answer is free of doubt.
        for (finding, wanted) in [
            (
                failed(Check::UnreadInputs, 0.0, Remedy::Withhold),
                [true; 3],
            ),
            (
                failed(Check::UnreadInputs, 1.0, Remedy::Withhold),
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
                failed(Check::Sparsity, 1.0, Remedy::Calibrate(Vec::new())),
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

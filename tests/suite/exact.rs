//! Stored logs with exact values, from a slow f64 reference that agrees with statsmodels to six decimals.
//!
//! They cover twins, the dummy trap, wild scales, tiny noise, separation and clipped actions.

use std::path::Path;

use serde::Deserialize;

use crate::support::*;

#[derive(Clone, Deserialize)]
struct Case {
    file: String,
    flags: String,
    log_likelihood: Option<f64>,
    /// Each unit's λ and df.
    tests: Vec<(f64, usize)>,
    /// The sets, as positions among the units.
    identified: Vec<Vec<usize>>,
    /// Under separation, λ is held to a multiple of its usual tolerance.
    slack: Option<f64>,
}

#[test]
fn every_backend_gives_the_reference_values() {
    let cases: Vec<Case> = serde_json::from_str(include_str!("../exact/values.json")).unwrap();
    for (mut case, backend) in backends()
        .iter()
        .flat_map(|backend| cases.iter().map(move |case| (case.clone(), backend)))
    {
        println!("{} {} on {backend}", case.file, case.flags);
        let flags = format!("{} --backend {backend}", case.flags);
        let report = run_file(&Path::new("tests/exact").join(&case.file), &flags).unwrap();

        let (wanted, dfs): (Vec<f64>, Vec<usize>) = case.tests.into_iter().unzip();
        assert_statistics(&statistics(&report), &wanted, case.slack.unwrap_or(1.0));
        assert_eq!(
            Vec::from_iter(report.units.iter().filter_map(|unit| unit.df)),
            dfs
        );
        if let Some(wanted) = case.log_likelihood {
            assert!((report.log_likelihood - wanted).abs() <= 0.05 + 1e-6 * wanted.abs());
        }

        let position = |name: &String| {
            report
                .units
                .iter()
                .position(|unit| unit.name == *name)
                .unwrap()
        };
        let mut sets = Vec::from_iter(
            report
                .identified
                .iter()
                .map(|set| Vec::from_iter(set.iter().map(position))),
        );
        sets.sort();
        case.identified.sort();
        assert!(report.complete && sets == case.identified, "{report}");
    }
}

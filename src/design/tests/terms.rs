use std::collections::HashSet;

use serde_json::json;

use super::{assert_close, assert_refused, block_of, colour, number};
use crate::data::{Block, Columns, Feature, Timing};
use crate::design::{Terms, mean_and_deviation};
use crate::{Basis, Result};

fn expand(terms: &Terms, row: &[f64]) -> Vec<f64> {
    terms.expand(Columns::new(row.len(), row.to_vec())).values
}

fn on_numbers(count: usize, basis: Basis) -> Result<Terms> {
    let features = Vec::from_iter((0..count).map(|index| number(&format!("x{index}"))));
    Terms::with_basis(&features, true, basis, &block_of(count, &vec![1.0; count]))
}

#[test]
fn the_first_level_has_an_indicator_only_without_an_intercept() {
    let features = [number("x"), colour()];
    let terms = Terms::plain(&features, true).unwrap();
    assert_eq!(terms.names(), ["x", "colour=green", "colour=red"]);
    assert_eq!(expand(&terms, &[7.0, 0.0]), [7.0, 0.0, 0.0]);
    assert_eq!(expand(&terms, &[7.0, 2.0]), [7.0, 0.0, 1.0]);

    let terms = Terms::plain(&features, false).unwrap();
    assert_eq!(expand(&terms, &[7.0, 0.0]), [7.0, 1.0, 0.0, 0.0]);
}

#[test]
fn a_polynomial_multiplies_standardised_features() {
    // Both means are 2, and the deviations are 1 and 2.
    let sample = block_of(2, &[1.0, 0.0, 3.0, 4.0]);
    let features = [number("x"), number("y")];
    let terms = Terms::with_basis(&features, true, Basis::Poly(2), &sample).unwrap();
    assert_eq!(terms.names(), ["x", "y", "x*x", "x*y", "y*y"]);
    assert_close(&expand(&terms, &[4.0, 8.0]), &[2.0, 3.0, 4.0, 6.0, 9.0]);
    assert_eq!(Vec::from_iter(terms.reads(3)), [1, 0]);

    // Centring would bring back the intercept.
    let terms = Terms::with_basis(&features, false, Basis::Poly(2), &sample).unwrap();
    assert_close(&expand(&terms, &[3.0, 8.0]), &[3.0, 4.0, 9.0, 12.0, 16.0]);
}

#[test]
fn a_polynomial_has_each_monomial_once() {
    // There are C(features + degree, degree) − 1 of them.
    for (features, degree, monomials) in [(1, 5, 5), (3, 1, 3), (3, 3, 19), (4, 4, 69), (6, 2, 27)]
    {
        let names = on_numbers(features, Basis::Poly(degree)).unwrap().names();
        assert_eq!(names.len(), monomials);
        assert_eq!(HashSet::<String>::from_iter(names).len(), monomials);
    }
}

#[test]
fn levels_of_one_category_never_multiply() {
    let sample = block_of(2, &[0.0, 1.0, 1.0, 3.0]);
    let terms = Terms::with_basis(&[colour(), number("x")], true, Basis::Poly(2), &sample).unwrap();
    assert_eq!(
        terms.names()[3..],
        ["colour=green*x", "colour=red*x", "x*x"]
    );
}

#[test]
fn radial_functions_lie_at_quantiles_and_a_flag_gets_none() {
    let rows = Vec::from_iter((0..100).flat_map(|row| [f64::from(row), f64::from(row % 2)]));
    let features = [number("x"), number("flag")];
    let terms = Terms::with_basis(&features, true, Basis::Rbf(2), &block_of(2, &rows)).unwrap();
    assert_eq!(terms.names(), ["x", "x:rbf0", "x:rbf1", "flag"]);
    // The centres are 25 and 75. The second's width is half of the way from 25 to 98.
    let second = (-0.5 * (50.0_f64 / 36.5).powi(2)).exp();
    assert_close(&expand(&terms, &[25.0, 1.0]), &[25.0, 1.0, second, 1.0]);
}

#[test]
fn per_action_terms_are_scaled_by_the_actions_on_offer() {
    let price = Feature {
        timing: Timing::PerAction,
        ..number("price")
    };
    // Among the first two actions, the price has mean 10 and deviation 2.
    let sample = Block {
        per_action: Columns::new(3, vec![8.0, 12.0, 0.0, 12.0, 8.0, 0.0]),
        offered: Columns::new(3, vec![1.0, 1.0, 0.0, 1.0, 1.0, 0.0]),
        ..block_of(2, &[1.0, 0.0, 3.0, 0.0])
    };
    let terms = Terms::with_basis(&[number("x"), price], true, Basis::Poly(2), &sample).unwrap();
    assert_eq!(terms.names(), ["x", "x*x", "price", "price*price"]);
    assert_eq!(terms.shared(), 2..4);
    assert_close(&expand(&terms, &[5.0, 0.0]), &[3.0, 9.0, 0.0, 0.0]);
    let shared = terms.expand_shared(Columns::new(3, vec![14.0, 10.0, 4.0]), 2);
    assert_eq!(shared.width, 6);
    assert_close(&shared.values, &[2.0, 4.0, 0.0, 0.0, -3.0, 9.0]);
}

#[test]
fn a_basis_may_have_up_to_4096_terms() {
    assert_eq!(on_numbers(89, Basis::Poly(2)).unwrap().len(), 4094);
    assert_refused(on_numbers(90, Basis::Poly(2)), "4185 terms");
    assert!(on_numbers(2, Basis::Rbf(2047)).is_ok());
    assert_refused(on_numbers(2, Basis::Rbf(2048)), "4098 terms");
    assert_refused(on_numbers(9, Basis::Poly(usize::MAX)), "over 1e15 terms");
}

#[test]
fn terms_from_a_policy_file_may_only_read_what_comes_before_them() {
    let saved = |feature: usize, times: usize| {
        let line = json!({"line": {"centre": 1.0, "scale": 2.0}});
        let all = json!([
            {"name": "x", "feature": 0, "transform": line, "times": null},
            {"name": "x*y", "feature": feature, "transform": {"level": 1.0}, "times": times},
        ]);
        serde_json::from_value::<Terms>(json!({"all": all, "own": 2, "states": 2})).unwrap()
    };
    assert!(saved(1, 0).are_sound(2));
    assert_eq!(expand(&saved(1, 0), &[7.0, 1.0]), [3.0, 3.0]);
    assert!(!saved(2, 0).are_sound(2));
    assert!(!saved(1, 1).are_sound(2));
    assert!(!saved(1, 0).are_sound(3));
}

#[test]
fn a_deviation_neither_overflows_nor_underflows() {
    for scale in [1e-300, 1.0, 1e300] {
        let values = [2.0, 4.0, 4.0, 4.0, 5.0, 5.0, 7.0, 9.0].map(|value| value * scale);
        let (mean, deviation) = mean_and_deviation(&values);
        assert_close(&[mean / scale, deviation / scale], &[5.0, 2.0]);
    }
}

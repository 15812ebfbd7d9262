//! Tests whether a unit's weight varies among the rows, without knowing whose rows they are.
//!
//! Weights of opposite signs cancel in a pooled fit, but leave residuals that grow with the unit.
//! This is Chesher's score test for neglected heterogeneity (1984).

use std::cell::LazyCell;

use super::context::{Context, View};
use super::contribution::Contribution;
use super::finding::Check;
use super::retest::Claim;
use super::rivals::Rivals;
use super::score_test::z_score;
use crate::base::chi_square::normal_critical;
use crate::base::linalg::Matrix;
use crate::design::ActionKind;

/// Values are clipped at this many standard deviations, so that a few outliers cannot decide.
const CLIP: f64 = 4.0;
/// The claim's level is already spent on its mean weight, so this test adds only a small share.
const SHARE_OF_LEVEL: f64 = 0.01;

/// Gives the test of whether a claim's weights vary.
pub fn random_slopes<'a>(context: &'a Context<'a>) -> impl Fn(&Claim) -> bool {
    let View {
        cases, residual, ..
    } = &context.views[0];
    let rivals = LazyCell::new(|| Rivals::new(cases, &|_| false, false));
    // A discrete action has no variance of its own to show it.
    let has_spread = context.data.encoding.action_kind == ActionKind::Continuous;
    let squares = |columns: &Matrix| {
        let mut sums = Matrix::zeros(cases.len(), 1);
        for column in columns.column_iter() {
            let variance = column.variance().max(f64::MIN_POSITIVE);
            sums += column.map(|value| (value * value / variance).min(CLIP * CLIP));
        }
        cases.centred(sums)
    };
    move |claim| {
        let claimed = has_spread.then(|| Contribution::new(context, cases, &claim.kept));
        let Some(claimed) = claimed.flatten() else {
            return false;
        };
        // The noise may depend on the other units, or on the past.
        let left = |columns: &Matrix| {
            let active = [Check::Nonlinearity, Check::Memory];
            rivals.left(columns, &claimed.variables, &active)
        };
        let direction = left(&squares(&left(&cases.centred(claimed.isolated.clone()))));
        let excess = left(&squares(residual));
        let expected = direction.norm_squared() * excess.variance();
        let z = z_score(cases, direction.as_slice(), excess.as_slice(), expected);
        z > normal_critical(claim.ln_level + SHARE_OF_LEVEL.ln())
    }
}

//! Finds influential observations: steps that may decide a test by themselves.

use super::basis::{MIN_DISTINCT, ninth_decile, sorted_sample};
use super::context::View;
use super::contribution::Target;
use super::resets::lags_cross_reset;
use crate::data::Timing;
use crate::design::ActionKind;

#[derive(Default)]
pub struct Influential {
    /// For each step, the variables that hold a code for a missing reading there. None stands for
    /// an extreme residual, or for lags that cross a reset.
    causes: Vec<Vec<Option<usize>>>,
}

impl Influential {
    pub fn new(
        View {
            cases, residual, ..
        }: &View,
    ) -> Self {
        /// A residual is extreme from this multiple of the ninth decile, which is six standard
        /// deviations of normal noise.
        const EXTREME: f64 = 3.6;
        if cases.offers.is_some() {
            return Self::default();
        }
        let mut causes = vec![Vec::new(); cases.steps()];
        for variable in 0..cases.leading() {
            let is_state = matches!(cases.data.timing(cases.terms[variable]), Timing::State(_));
            let values = cases.variable(variable);
            for code in codes(values).into_iter().filter(|_| is_state) {
                let coded = causes
                    .iter_mut()
                    .zip(values)
                    .filter(|(_, value)| **value == code);
                coded.for_each(|(of_step, _)| of_step.push(Some(variable)));
            }
        }
        let is_continuous = cases.data.encoding.action_kind == ActionKind::Continuous;
        for column in residual.column_iter().filter(|_| is_continuous) {
            let limit = EXTREME * ninth_decile(column.abs().as_slice());
            let extreme = causes
                .iter_mut()
                .zip(&column)
                .filter(|(_, value)| value.abs() > limit);
            extreme.for_each(|(of_step, _)| of_step.push(None));
        }
        let crossing = causes
            .iter_mut()
            .zip(lags_cross_reset(cases))
            .filter(|&(_, crosses)| crosses);
        crossing.for_each(|(of_step, _)| of_step.push(None));
        Self { causes }
    }

    pub fn is_empty(&self) -> bool {
        self.causes.iter().all(Vec::is_empty)
    }

    /// Returns the steps that are not influential for a claim, if some are influential and most are
    /// not.
    pub fn others(&self, Target { variables, .. }: &Target) -> Option<Vec<usize>> {
        // A claim may rest on its own variables' codes.
        let is_external =
            |cause: &Option<usize>| cause.is_none_or(|variable| !variables.contains(&variable));
        let all = self.causes.len();
        let stays =
            Vec::from_iter((0..all).filter(|&step| !self.causes[step].iter().any(is_external)));
        (stays.len() < all && 2 * stays.len() >= all).then_some(stays)
    }
}

/// Returns the one or two values that recur in a variable that is otherwise continuous.
fn codes(values: &[f64]) -> Vec<f64> {
    /// A code comes this many times as often as the third commonest value, in at most a third of
    /// the rows.
    const STANDS_OUT: usize = 4;
    let sorted = sorted_sample(values);
    let mut runs: Vec<&[f64]> = sorted.chunk_by(|a, b| a == b).collect();
    if runs.len() < MIN_DISTINCT {
        return Vec::new();
    }
    runs.select_nth_unstable_by_key(2, |run| std::cmp::Reverse(run.len()));
    let is_code =
        |run: &&&[f64]| (STANDS_OUT * runs[2].len()..=sorted.len() / 3).contains(&run.len());
    runs[..2].iter().filter(is_code).map(|run| run[0]).collect()
}

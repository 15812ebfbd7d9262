//! Steps that may decide a test by themselves.

use super::basis::sorted_sample;
use super::context::View;
use super::contribution::Target;
use crate::data::Timing;
use crate::design::ActionKind;

const LEAST_DISTINCT: usize = 20;

#[derive(Default)]
pub struct Influential {
    /// For each step, the variables that hold a code there. None stands for its residual.
    causes: Vec<Vec<Option<usize>>>,
    /// The continuous variables, if lags may reach across resets that the log does not mark.
    may_jump: Vec<usize>,
}

impl Influential {
    pub fn new(
        View {
            cases, residual, ..
        }: &View,
    ) -> Self {
        /// In multiples of the residuals' ninth decile, which makes six deviations of normal noise.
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
                coded.for_each(|(own, _)| own.push(Some(variable)));
            }
        }
        let has_amounts = cases.data.encoding.action_kind == ActionKind::Amounts;
        for own in residual.column_iter().filter(|_| has_amounts) {
            let limit = EXTREME * ninth_decile(own.abs().as_slice());
            let extreme = causes
                .iter_mut()
                .zip(&own)
                .filter(|(_, value)| value.abs() > limit);
            extreme.for_each(|(own, _)| own.push(None));
        }
        let log = cases.data.executor.log;
        let may_hide_resets = log.lags.deepest() > 0 && log.episodes() <= Some(1);
        let may_jump = (0..cases.leading())
            .filter(|&own| may_hide_resets && is_continuous(cases.variable(own)));
        Self {
            causes,
            may_jump: may_jump.collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.causes.iter().all(Vec::is_empty)
    }

    /// The other steps, if some of a claim's are influential and most are not.
    pub fn others(&self, Target { own, direction, .. }: &Target) -> Option<Vec<usize>> {
        /// In multiples of the ninth decile, which makes four deviations of a normal variable.
        const JUMP: f64 = 2.4;
        // A claim may rest on its own variables' codes.
        let is_foreign =
            |cause: &Option<usize>| cause.is_none_or(|variable| !own.contains(&variable));
        let all = self.causes.len();
        let mut stays =
            Vec::from_iter((0..all).filter(|&step| !self.causes[step].iter().any(is_foreign)));
        // After a reset the lags are another episode's, and a feature that jumps stands in for them.
        if own.iter().any(|variable| self.may_jump.contains(variable)) {
            let sizes = Vec::from_iter(direction.row_iter().map(|row| row.norm()));
            let limit = JUMP * ninth_decile(&sizes);
            stays.retain(|&step| sizes[step] <= limit);
        }
        (stays.len() < all && 2 * stays.len() >= all).then_some(stays)
    }
}

fn ninth_decile(values: &[f64]) -> f64 {
    let sorted = sorted_sample(values);
    sorted[sorted.len() * 9 / 10]
}

/// Flags and rare events are used through their few unusual rows.
fn is_continuous(values: &[f64]) -> bool {
    let sorted = sorted_sample(values);
    let runs = || sorted.chunk_by(|a, b| a == b);
    runs().count() >= LEAST_DISTINCT && runs().all(|own| 2 * own.len() < sorted.len())
}

/// The one or two values that recur in a variable that is otherwise continuous.
fn codes(values: &[f64]) -> Vec<f64> {
    /// A code comes this many times as often as the third commonest value, in at most a third of the rows.
    const STANDS_OUT: usize = 4;
    let sorted = sorted_sample(values);
    let mut runs: Vec<&[f64]> = sorted.chunk_by(|a, b| a == b).collect();
    if runs.len() < LEAST_DISTINCT {
        return Vec::new();
    }
    runs.select_nth_unstable_by_key(2, |own| std::cmp::Reverse(own.len()));
    let is_code =
        |own: &&&[f64]| (STANDS_OUT * runs[2].len()..=sorted.len() / 3).contains(&own.len());
    runs[..2].iter().filter(is_code).map(|own| own[0]).collect()
}

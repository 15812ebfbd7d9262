//! Decides how many more trials each target gets, from what its trials have shown so far.

use super::evidence::EProcess;
use super::rounds::SequentialTest;
use super::target::Target;

/// A target gets at most this many batches of steps: to measure a known effect, to find any effect,
/// and to decide the `--forbid` gate.
const BATCHES_TO_MEASURE: usize = 4;
const BATCHES_TO_FIND: usize = 20;
const BATCHES_FOR_GATE: usize = 4096;
/// A region only colours a heat map, so its budget is divided by this.
const REGION_DIVISOR: usize = 8;
/// A small log has only so many pairs worth trying on a deterministic policy.
const DONORS_PER_STATE: usize = 10;
const MIN_PAIRS: usize = 2048;
/// With memory, every segment is tried once, up to this many.
const MAX_COVERED: usize = 256;
/// An interval is narrow enough if its half-width is below the first, or below the second as a
/// fraction of the effect.
const HALF_WIDTH: f64 = 0.025;
const RELATIVE_HALF_WIDTH: f64 = 0.05;
/// The draws leave room for fewer states in a batch, so the budget is multiplied by this.
const BATCHES_FOR_DRAWS: usize = 4;

impl SequentialTest<'_> {
    /// Says whether the verdict would be decided after `times` as many trials.
    pub(super) fn is_decided(&self, target: &Target, times: f64) -> bool {
        let least = self.settings.min_effect;
        let effect = target.effect_after(times, &self.scale());
        effect.high < least || target.is_significant() && (least == 0.0 || effect.low > least)
    }

    /// Returns the size of a target's next round, which at most doubles its trials.
    pub(super) fn trials_wanted(&self, target: &Target) -> usize {
        let steps = target.stats.steps;
        let trials = target.stats.trials();
        if target.features.is_empty() {
            return 0;
        }
        if trials < EProcess::repeats_needed(target.ln_level) {
            return EProcess::repeats_needed(target.ln_level);
        }
        if target.region.is_none() && trials < self.batcher.segments.len().min(MAX_COVERED) {
            return trials;
        }
        let further = self.steps_allowed(target).saturating_sub(steps);
        (further * trials).div_ceil(steps).min(trials)
    }

    /// Returns a target's budget of steps, given what its trials have shown so far.
    fn steps_allowed(&self, target: &Target) -> usize {
        let rows = self.rows();
        let for_draws = if self.draws() > 1 {
            BATCHES_FOR_DRAWS
        } else {
            1
        };
        let divisor = if target.region.is_some() {
            REGION_DIVISOR
        } else {
            1
        };
        let allowed = |batches: usize| batches * rows * for_draws / divisor;
        let effect = target.effect(&self.scale());
        let for_gate = BATCHES_FOR_GATE
            .max(self.settings.max_calls.unwrap_or(0) / 4)
            .saturating_mul(rows);
        if self.is_decided(target, 1.0) {
            let is_narrow = effect.high - effect.low
                <= 2.0 * HALF_WIDTH.max(RELATIVE_HALF_WIDTH * effect.estimate);
            let is_settled = is_narrow || !target.is_significant();
            // A rare change may still be found, and would bear on the gate.
            let least_batches = if target.is_forbidden && !target.is_significant() {
                BATCHES_TO_FIND
            } else {
                0
            };
            allowed(if is_settled {
                least_batches
            } else {
                BATCHES_TO_MEASURE
            })
        } else if target.is_forbidden
            && target.has_differed
            && self.is_decided(target, for_gate as f64 / target.stats.steps as f64)
        {
            for_gate
        } else if self.is_random || !self.batcher.segments.is_empty() {
            allowed(BATCHES_TO_FIND)
        } else {
            let pairs = DONORS_PER_STATE * self.batcher.subject.setup().steps();
            allowed(BATCHES_TO_FIND).min(pairs.max(MIN_PAIRS))
        }
    }
}

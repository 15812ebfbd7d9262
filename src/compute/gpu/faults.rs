//! Injects device faults, for tests.

use super::device::{Fault, Gpu};
use super::dispatch::Output;
use crate::Result;
use crate::base::monitor::lock;
use crate::compute::{Counters, Phase};

impl Gpu {
    /// The fault occurs once, after skipping this many chances.
    pub fn inject(&self, fault: Fault, chances: usize) {
        *lock(&self.fault) = Some((fault, chances));
    }

    pub fn has_triggered(&self) -> bool {
        lock(&self.fault).is_none()
    }

    pub(super) fn triggers(&self, chance: Fault) -> bool {
        let mut injected = lock(&self.fault);
        match &mut *injected {
            Some((fault, 0)) if *fault == chance => injected.take().is_some(),
            Some((fault, chances)) if *fault == chance => {
                *chances -= 1;
                false
            }
            _ => false,
        }
    }

    pub(super) fn miscompiled(&self, source: String) -> String {
        match *lock(&self.fault) {
            Some((Fault::Miscompiled(from, to), _)) => source.replace(from, to),
            _ => source,
        }
    }

    pub fn offers_matrices(&self) -> bool {
        self.matrices.is_some()
    }

    pub fn contents(&self, buffer: &wgpu::Buffer, words: usize) -> Result<Vec<f32>> {
        let output = Output::new(buffer.clone(), words);
        self.run(&[], output, &Counters::default(), Phase::Upload)
    }

    pub fn lose(&self) {
        self.device.destroy();
    }

    /// Clears the failure, so that one device with its compiled kernels can serve for many faults.
    pub fn clear_failure(&self) {
        *lock(&self.failure) = None;
        *lock(&self.scratch) = Default::default();
    }
}

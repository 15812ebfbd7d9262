//! Decides when cooperative matrices may replace the plain products of a gradient pass, or of
//! training.

use wgpu::ErrorFilter;

use super::device::Gpu;
use super::kernel::{Kernel, Product};
use super::matrices::{Matrices, fits_halves};
use crate::base::monitor::lock;
use crate::compute::{Head, Layout, Pass, TrainingConfig};
use crate::{Monitor, Result};

/// Narrower products wait on memory, and smaller ones are mostly padding.
const MIN_WIDTH: usize = 128;
const MIN_SERIES: usize = 64;

impl Gpu {
    /// Every factor must fit f16. A softmax's residuals are bounded by the rows' counts, which each
    /// slab checks.
    pub fn matrices_for(&self, layout: Layout, pass: Pass) -> Option<Matrices> {
        let Pass::Gradient { steps, .. } = pass else {
            return None;
        };
        // A software adapter only emulates the matrix units, and slowly.
        let is_suited = self.adapter.hardware
            && layout.head == Head::Softmax
            && layout.width >= MIN_WIDTH
            && pass.members(layout) * layout.outputs >= MIN_SERIES
            && steps.iter().all(|&step| fits_halves(step as f32));
        let offered = self.matrices.filter(|_| is_suited && self.takes_matrices)?;
        let kernels = [Product::Scores, Product::Gradient]
            .map(|product| Kernel::Cooperative(product, layout, offered));
        self.are_proven(&kernels, || self.reduces_alike(layout, offered))
            .then_some(offered)
    }

    pub fn matrices_for_training(
        &self,
        config: &TrainingConfig,
        networks: usize,
    ) -> Option<Matrices> {
        let matrices = self.matrices.filter(|_| self.spreading.takes_matrices)?;
        let arena = config.arena();
        let kernel = Kernel::CooperativeLayer {
            state: arena.state_size,
            matrices,
        };
        let trial = || self.trains_alike(config, Some(matrices), &Monitor::default());
        let is_used = self
            .schedule(&arena, networks, Some(matrices))
            .is_cooperative();
        (is_used && self.are_proven(&[kernel], trial)).then_some(matrices)
    }

    /// Driver support is new, so these kernels must first compile, and then pass a self-test.
    fn are_proven(&self, kernels: &[Kernel], trial: impl Fn() -> Result<bool>) -> bool {
        let verdict = || self.compiles(kernels) && trial().unwrap_or(false);
        *lock(&self.trials).entry(kernels[0]).or_insert_with(verdict)
    }

    /// Whether cooperative matrices have failed their self-test in any kernel.
    pub fn has_refused_matrices(&self) -> bool {
        lock(&self.trials).values().any(|is_proven| !is_proven)
    }

    /// A failure here does not count against the device.
    fn compiles(&self, kernels: &[Kernel]) -> bool {
        let invalid = self.device.push_error_scope(ErrorFilter::Validation);
        let refused = self.device.push_error_scope(ErrorFilter::Internal);
        for &kernel in kernels {
            drop(self.pipeline(kernel));
        }
        let errors = [refused, invalid].map(|scope| pollster::block_on(scope.pop()));
        errors.iter().all(Option::is_none)
    }
}

//! When cooperative matrices may stand in for the plain products of a gradient pass, or of training.

use wgpu::ErrorFilter;

use super::device::Gpu;
use super::kernel::{Kernel, Product};
use super::matrices::{Matrices, fits_halves};
use super::pass::DevicePass;
use super::self_test::agree;
use super::slab::Slab;
use crate::base::monitor::lock;
use crate::base::random::stream;
use crate::compute::synthetic::{normals, random_rows};
use crate::compute::{Counters, Course, Head, Layout, Pass, Phase};
use crate::{Monitor, Result};

/// Narrower products wait on memory, and smaller ones are mostly padding.
const LEAST_WIDTH: usize = 128;
const LEAST_SERIES: usize = 64;
/// Of the largest result: a tenth of the relative tolerance on λ.
const TRIAL_TOLERANCE: f64 = 1e-5;

impl Gpu {
    /// A softmax's residuals are bounded by the rows' counts, and each slab vouches for those.
    pub(super) fn matrices_for(&self, layout: Layout, pass: Pass) -> Option<Matrices> {
        let Pass::Gradient { steps, .. } = pass else {
            return None;
        };
        // A software adapter only imitates the units, and slowly.
        let is_suited = self.adapter.hardware
            && layout.head == Head::Softmax
            && layout.width >= LEAST_WIDTH
            && pass.members(layout) * layout.outputs >= LEAST_SERIES
            && steps.iter().all(|&step| fits_halves(step as f32));
        let offered = self.matrices.filter(|_| is_suited && self.takes_matrices)?;
        let kernels = [Product::Scores, Product::Gradient]
            .map(|own| Kernel::Cooperative(own, layout, offered));
        self.are_proven(&kernels, || self.passes_trial(layout, offered))
            .then_some(offered)
    }

    pub fn matrices_for_training(&self, course: &Course, networks: usize) -> Option<Matrices> {
        let matrices = self.matrices.filter(|_| self.spreading.takes_matrices)?;
        let arena = course.arena();
        let kernel = Kernel::CooperativeLayer {
            state: arena.state_size,
            matrices,
        };
        let trial = || self.trains_alike(course, Some(matrices), &Monitor::default());
        let is_used = self
            .schedule(&arena, networks, Some(matrices))
            .is_cooperative();
        (is_used && self.are_proven(&[kernel], trial)).then_some(matrices)
    }

    /// Drivers' support is young, so kernels must first compile, and then pass their trial.
    fn are_proven(&self, kernels: &[Kernel], trial: impl Fn() -> Result<bool>) -> bool {
        let verdict = || self.compiles(kernels) && trial().unwrap_or(false);
        *lock(&self.trials).entry(kernels[0]).or_insert_with(verdict)
    }

    /// Whether they have failed their trial in any kernel.
    pub fn has_refused_matrices(&self) -> bool {
        lock(&self.trials).values().any(|is_proven| !is_proven)
    }

    /// Whether they repeat the plain kernels' result.
    fn passes_trial(&self, layout: Layout, matrices: Matrices) -> Result<bool> {
        const ROWS: usize = 150;
        const MEMBERS: usize = 35;
        let random = &mut stream(0, &[]);
        let rows = random_rows(layout, ROWS, random);
        let pass = Pass::Gradient {
            anchor: &normals(layout.parameters(), 1.0, random),
            steps: &normals(MEMBERS * layout.parameters(), 1.0, random),
        };
        let slab = self.slab(layout, [ROWS].into_iter())?;
        self.fill(&slab, 0, &rows)?;
        let wanted = self.in_one_go(layout, pass, &slab, None)?;
        let got = self.in_one_go(layout, pass, &slab, Some(matrices))?;
        Ok(agree(&got, &wanted, TRIAL_TOLERANCE))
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

    fn in_one_go(
        &self,
        layout: Layout,
        pass: Pass,
        slab: &Slab,
        matrices: Option<Matrices>,
    ) -> Result<Vec<f64>> {
        let on_device = DevicePass::new(self, layout, pass, matrices)?;
        let dispatches = on_device.dispatches(slab, 0..slab.quads, false);
        let pending = self.submit(&dispatches, &on_device.totals)?;
        let totals = self.wait(pending, &Counters::default(), Phase::Gradient)?;
        let mut results = vec![0.0; pass.members(layout) * pass.stride(layout)];
        on_device.add_to(&mut results, &totals);
        Ok(results)
    }
}

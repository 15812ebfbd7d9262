//! Runs a pass over slabs of rows, with several submissions in flight so that the device stays
//! busy.

use std::collections::VecDeque;

use super::device::Gpu;
use super::dispatch::Pending;
use super::matrices::Matrices;
use super::pass::DevicePass;
use super::slab::Slab;
use super::sum::FAN_IN;
use crate::base::ranges::ranges;
use crate::compute::{Counters, Layout, Pass, Phase};
use crate::{Monitor, Result};

/// This many submissions stay on the device, so that it has work while a result is being read.
const IN_FLIGHT: usize = 2;

/// A pass under way.
pub struct Reduction<'a> {
    gpu: &'a Gpu,
    monitor: &'a Monitor,
    counters: &'a Counters,
    phase: Phase,
    pass: DevicePass<'a>,
    /// The submissions that have added to the device's totals since the last readback. A wide
    /// policy's totals are large, so they are read only after [`FAN_IN`] submissions, which rounds
    /// like one more level of the reduction tree.
    unread: usize,
    in_flight: VecDeque<Pending>,
    results: &'a mut [f64],
}

impl Gpu {
    /// Returns the most members of a pass whose weights and gradients fit one scratch buffer.
    pub fn most_members(&self, layout: Layout) -> usize {
        (self.scratch_words() / (2 * layout.parameters())).max(1)
    }

    /// Starts a pass that adds to `results`, member after member.
    pub fn reduction<'a>(
        &'a self,
        layout: Layout,
        pass: Pass<'a>,
        matrices: Option<Matrices>,
        results: &'a mut [f64],
        monitor: &'a Monitor,
        counters: &'a Counters,
    ) -> Result<Reduction<'a>> {
        Ok(Reduction {
            gpu: self,
            monitor,
            counters,
            phase: pass.phase(),
            pass: DevicePass::new(self, layout, pass, matrices)?,
            unread: 0,
            in_flight: VecDeque::new(),
            results,
        })
    }

    /// Runs a whole pass outside any run, for self-tests and timings.
    pub(super) fn reduce(
        &self,
        layout: Layout,
        pass: Pass,
        matrices: Option<Matrices>,
        slabs: &[&Slab],
    ) -> Result<Vec<f64>> {
        let mut results = vec![0.0; pass.members(layout) * pass.stride(layout)];
        let (monitor, counters) = (Monitor::default(), Counters::default());
        let mut reduction =
            self.reduction(layout, pass, matrices, &mut results, &monitor, &counters)?;
        for (index, slab) in slabs.iter().enumerate() {
            reduction.add(slab, index + 1 == slabs.len())?;
        }
        Ok(results)
    }
}

impl Reduction<'_> {
    /// The results are complete once the last slab has been added.
    pub fn add(&mut self, slab: &Slab, is_last: bool) -> Result<()> {
        for quads in ranges(slab.quads, self.pass.most_quads()) {
            self.monitor.check()?;
            let is_final = is_last && quads.end == slab.quads;
            let dispatches = self.pass.dispatches(slab, quads, self.unread > 0);
            self.unread = (self.unread + 1) % FAN_IN;
            let is_read = is_final || self.unread == 0;
            let outputs = if is_read { &self.pass.totals[..] } else { &[] };
            let pending = self.gpu.submit(&dispatches, outputs)?;
            self.in_flight.push_back(pending);
            self.collect(if is_final { 0 } else { IN_FLIGHT })?;
        }
        Ok(())
    }

    /// Adds the oldest results, until only `leave` submissions are in flight.
    fn collect(&mut self, leave: usize) -> Result<()> {
        let oldest = self.in_flight.len().saturating_sub(leave);
        for pending in self.in_flight.drain(..oldest) {
            let totals = self.gpu.wait(pending, self.counters, self.phase)?;
            if !totals.is_empty() {
                self.pass.add_to(self.results, &totals);
            }
        }
        Ok(())
    }
}

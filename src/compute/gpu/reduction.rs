//! Takes a pass through slabs of rows, and keeps the device busy meanwhile.

use std::collections::VecDeque;

use super::device::Gpu;
use super::dispatch::Pending;
use super::pass::DevicePass;
use super::slab::Slab;
use super::sum::FAN_IN;
use crate::base::ranges::ranges;
use crate::compute::{Counters, Layout, Pass, Phase};
use crate::{Monitor, Result};

/// Submissions left on the device, so that it has work while a result is being read.
const IN_FLIGHT: usize = 2;

/// A pass under way.
pub struct Reduction<'a> {
    gpu: &'a Gpu,
    monitor: &'a Monitor,
    counters: &'a Counters,
    phase: Phase,
    pass: DevicePass<'a>,
    /// Submissions that have added to the device's totals since those were read. A wide policy's
    /// are large, so they are read only after as many as one more level of the tree would add.
    unread: usize,
    in_flight: VecDeque<Pending>,
    results: &'a mut [f64],
}

impl Gpu {
    /// The most members of a pass whose weights, and gradients, fit one temporary buffer.
    pub fn most_members(&self, layout: Layout) -> usize {
        (self.scratch_words() / (2 * layout.parameters())).max(1)
    }

    /// It adds to `results`, member after member.
    pub fn reduction<'a>(
        &'a self,
        layout: Layout,
        pass: Pass<'a>,
        results: &'a mut [f64],
        monitor: &'a Monitor,
        counters: &'a Counters,
    ) -> Result<Reduction<'a>> {
        Ok(Reduction {
            gpu: self,
            monitor,
            counters,
            phase: pass.phase(),
            pass: DevicePass::new(self, layout, pass, self.matrices_for(layout, pass))?,
            unread: 0,
            in_flight: VecDeque::new(),
            results,
        })
    }
}

impl Reduction<'_> {
    /// The results are whole once the last slab has been added.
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

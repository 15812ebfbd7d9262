//! Keeps as many rows as the budget allows, on the host or the device, and streams the rest.

use std::ops::Range;
use std::sync::OnceLock;

use rayon::prelude::*;

use super::cpu::{self, Real};
use super::gpu::{Gpu, Slab};
use super::{Backend, Layout, Pass, Phase, Rows};
use crate::Result;
use crate::base::ordered::{add_into, in_order, wave_size};
use crate::base::ranges::ranges;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Precision {
    /// On the chosen backend.
    Single,
    /// Always on the CPU.
    Double,
}

/// Reads a range of the rows. It may return fewer, where some are dropped.
type Load<'a> = Box<dyn Fn(Range<usize>) -> Result<Rows<f64>> + Send + Sync + 'a>;

pub struct Store<'a> {
    pub layout: Layout,
    pub backend: Backend,
    parts: Vec<Range<usize>>,
    load: Load<'a>,
    budget: usize,
    single: Vec<OnceLock<Rows<f32>>>,
    double: Vec<OnceLock<Rows<f64>>>,
    slabs: Vec<(Range<usize>, OnceLock<Slab>)>,
}

impl<'a> Store<'a> {
    /// `budget` is the number of bytes that may stay in memory between passes.
    pub fn new(
        backend: &Backend,
        layout: Layout,
        parts: Vec<Range<usize>>,
        budget: usize,
        load: impl Fn(Range<usize>) -> Result<Rows<f64>> + Send + Sync + 'a,
    ) -> Self {
        let part_bytes =
            parts.iter().map(Range::len).max().unwrap_or(1) * (layout.width + 2) * size_of::<f32>();
        let singles = parts.len().min(budget / part_bytes);
        let doubles = parts
            .len()
            .min((budget - singles * part_bytes) / (2 * part_bytes));
        let slab_bytes = backend
            .gpu
            .as_ref()
            .map_or(0, |gpu| gpu.slab_bytes().min((budget / 4).max(1 << 22)));
        let slabs = ranges(parts.len(), (slab_bytes / part_bytes).max(1))
            .map(|parts| (parts, OnceLock::new()))
            .collect();
        let (single, double) = (
            vec![OnceLock::new(); singles],
            vec![OnceLock::new(); doubles],
        );
        Self {
            layout,
            backend: backend.clone(),
            parts,
            load: Box::new(load),
            budget,
            single,
            double,
            slabs,
        }
    }

    /// The pass's results, member after member, summed over all rows.
    pub fn reduce(&self, pass: Pass, precision: Precision) -> Result<Vec<f64>> {
        let rows: usize = self.parts.iter().map(Range::len).sum();
        self.backend.counters.add_work(
            pass.phase(),
            rows * pass.members(self.layout),
            pass.flops(self.layout),
        );
        match (precision, &self.backend.gpu) {
            (Precision::Single, Some(gpu)) => self.on_device(gpu, pass),
            (Precision::Single, None) => self.on_host(&self.single, pass, cpu::narrow),
            (Precision::Double, _) => self.on_host(&self.double, pass, |rows| rows),
        }
    }

    fn on_host<T: Real>(
        &self,
        held: &[OnceLock<Rows<T>>],
        pass: Pass,
        convert: fn(Rows<f64>) -> Rows<T>,
    ) -> Result<Vec<f64>> {
        let counters = &self.backend.counters;
        let kernel = cpu::Kernel::<T>::new(self.layout, pass);
        let mut total = vec![0.0; pass.members(self.layout) * pass.stride(self.layout)];
        // With a few large parts the kernel spreads its batch over the cores, and is timed as a whole.
        let alone = self.parts.len() < rayon::current_num_threads();
        let run = |rows: &Rows<T>| match alone {
            true => counters.time(pass.phase(), || kernel.reduce(rows, true)),
            false => counters.time_shared(pass.phase(), || kernel.reduce(rows, false)),
        };
        let reduce = |&part: &usize| {
            self.backend.monitor.check()?;
            if let Some(rows) = held.get(part).and_then(OnceLock::get) {
                return Ok(run(rows));
            }
            let rows = counters.time_shared(Phase::Reading, || {
                (self.load)(self.parts[part].clone()).map(convert)
            })?;
            Ok(match held.get(part) {
                Some(slot) => run(slot.get_or_init(|| rows)),
                None => run(&rows),
            })
        };
        let parts: Vec<usize> = (0..self.parts.len()).collect();
        in_order(&parts, wave_size(total.len()), reduce, |part| {
            add_into(&mut total, &part);
            Ok(())
        })?;
        Ok(total)
    }

    /// While the device reduces one slab, the cores read the next.
    fn on_device(&self, gpu: &Gpu, pass: Pass) -> Result<Vec<f64>> {
        let counters = &self.backend.counters;
        let mut reduction = gpu.reduction(self.layout, pass, &self.backend.monitor, counters)?;
        let mut spare = self.budget;
        for (parts, slot) in &self.slabs {
            let streamed;
            let slab = match slot.get() {
                Some(slab) => slab,
                None => {
                    let pack = |rows: &Range<usize>| {
                        Ok(Slab::pack(&(self.load)(rows.clone())?, self.layout.width))
                    };
                    let packed: Vec<Vec<f32>> = counters.time(Phase::Reading, || {
                        self.parts[parts.clone()]
                            .par_iter()
                            .map(pack)
                            .collect::<Result<_>>()
                    })?;
                    let slab = counters.time(Phase::Upload, || {
                        gpu.upload_slab(&packed, self.layout.width)
                    })?;
                    if slab.bytes() <= spare && gpu.has_room() {
                        slot.get_or_init(|| slab)
                    } else {
                        streamed = slab;
                        &streamed
                    }
                }
            };
            spare = spare.saturating_sub(slab.bytes());
            reduction.add(slab)?;
        }
        reduction.finish()
    }
}

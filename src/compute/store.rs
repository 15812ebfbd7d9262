//! Keeps as many rows as the budget allows, on the host or the device, and streams the rest.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::backend::Backend;
use super::counters::Phase;
use super::cpu::{self, Real};
use super::executor::Executor;
use super::gpu::{Gpu, Slab};
use super::rows::{Layout, Pass, Rows};
use super::statistic::{Portable, Preparation};
use crate::Result;
use crate::base::ordered::{add_into, in_order, wave_size};
use crate::base::ranges::ranges;
use crate::data::Selection;

/// Fewer rows than this do not pay for a kernel's set-up.
const LEAST_PART_ROWS: usize = 256;
/// Each core sums a run of parts into a result of its own. The larger that is, the longer the run.
const VALUES_PER_PART: usize = 1 << 15;
const LONGEST_RUN: usize = 4;
/// A larger result exists only once. The cores share it out, and take the parts together.
const MOST_COPIED_VALUES: usize = 1 << 21;
/// Several slabs are in transit at once.
const SLABS_IN_BUDGET: usize = 4;
/// Smaller uploads do not pay for a submission.
const LEAST_SLAB_BYTES: usize = 1 << 22;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Precision {
    /// On the chosen device.
    Single,
    /// Always on the CPU.
    Double,
}

/// Prepared rows, for the repeated passes of an optimiser.
pub struct Store<'a> {
    pub layout: Layout,
    pub executor: Executor<'a>,
    preparation: Arc<dyn Preparation>,
    /// Rows of the log, or of `given`.
    parts: Vec<Selection>,
    given: Option<Rows<f64>>,
    budget: usize,
    single: Vec<OnceLock<Rows<f32>>>,
    double: Vec<OnceLock<Rows<f64>>>,
    /// Each slab with the parts that it holds.
    slabs: Vec<(Range<usize>, OnceLock<Slab>)>,
}

impl<'a> Executor<'a> {
    /// Some of the log's rows. `budget` is the number of bytes that may stay between passes.
    pub fn store<P>(&self, preparation: Arc<P>, rows: &Selection, budget: usize) -> Store<'a>
    where
        P: Preparation + Portable,
    {
        Store::new(self, preparation, self.parts(rows), None, budget)
    }

    /// Rows that stand for the log and are already in memory, such as a sample or its distinct
    /// rows.
    pub fn store_given<P>(&self, preparation: Arc<P>, rows: Rows<f64>) -> Store<'a>
    where
        P: Preparation + Portable,
    {
        let part_rows = self.capacity().block_values / preparation.layout().row_values();
        let parts = Selection::of(0..rows.len()).cut_at_multiples(part_rows.max(LEAST_PART_ROWS));
        Store::new(self, preparation, parts, Some(rows), usize::MAX)
    }
}

impl<'a> Store<'a> {
    pub(super) fn new(
        executor: &Executor<'a>,
        preparation: Arc<dyn Preparation>,
        parts: Vec<Selection>,
        given: Option<Rows<f64>>,
        budget: usize,
    ) -> Self {
        let layout = preparation.layout();
        let part_rows = parts.iter().map(Selection::rows).max().unwrap_or(1);
        let part_bytes = part_rows * layout.row_values() * size_of::<f32>();
        let singles = parts.len().min(budget / part_bytes);
        let spare = budget - singles * part_bytes;
        let doubles = parts.len().min(spare / (2 * part_bytes));
        let affordable = (budget / SLABS_IN_BUDGET).max(LEAST_SLAB_BYTES);
        let gpu = executor.backend.gpu.as_ref();
        let slab_bytes = gpu.map_or(0, |gpu| gpu.slab_bytes().min(affordable));
        let slabs = ranges(parts.len(), (slab_bytes / part_bytes).max(1));
        Self {
            layout,
            executor: executor.clone(),
            preparation,
            slabs: slabs.map(|parts| (parts, OnceLock::new())).collect(),
            parts,
            given,
            budget,
            single: vec![OnceLock::new(); singles],
            double: vec![OnceLock::new(); doubles],
        }
    }

    /// Other rows of the log, prepared alike, for a single pass.
    pub fn streaming(&self, rows: &Selection) -> Self {
        let parts = self.executor.parts(rows);
        Self::new(&self.executor, self.preparation.clone(), parts, None, 0)
    }

    /// The pass's results, member after member, summed over all rows.
    pub fn reduce(&self, pass: Pass, precision: Precision) -> Result<Vec<f64>> {
        let backend = &self.executor.backend;
        let rows: usize = self.parts.iter().map(Selection::rows).sum();
        let visits = rows * pass.members(self.layout);
        backend
            .counters
            .add_work(pass.phase(), visits, pass.flops(self.layout));
        match (precision, &backend.gpu) {
            (Precision::Single, Some(gpu)) => self.on_device(gpu, pass),
            (Precision::Single, None) => self.on_host(&self.single, pass, cpu::narrow),
            (Precision::Double, _) => self.on_host(&self.double, pass, |rows| rows),
        }
    }

    /// The steps with this label, or all of them.
    pub fn count(&self, only: Option<u32>) -> Result<f64> {
        let mut total = 0.0;
        for part in &self.parts {
            self.executor.monitor().check()?;
            let rows = self.load(part)?;
            let labelled = rows.labels.iter().zip(&rows.counts);
            let passing = labelled.filter(|(label, _)| only.is_none_or(|only| **label == only));
            total += passing.map(|(_, count)| count).sum::<f64>();
        }
        Ok(total)
    }

    fn load(&self, part: &Selection) -> Result<Rows<f64>> {
        if let Some(given) = &self.given {
            return Ok(given.slice(part.span()).to_rows());
        }
        self.preparation.rows(self.executor.log.read(part)?)
    }

    fn on_host<T: Real>(
        &self,
        held: &[OnceLock<Rows<T>>],
        pass: Pass,
        convert: fn(Rows<f64>) -> Rows<T>,
    ) -> Result<Vec<f64>> {
        let counters = &self.executor.backend.counters;
        let kernel = cpu::Kernel::<T>::new(self.layout, pass);
        let fetch = |&part: &usize| {
            self.executor.monitor().check()?;
            let slot = held.get(part);
            if let Some(rows) = slot.and_then(OnceLock::get) {
                return Ok(Cow::Borrowed(rows));
            }
            let load = || self.load(&self.parts[part]).map(convert);
            let rows = counters.time_shared(Phase::Reading, load)?;
            Ok(match slot {
                Some(slot) => Cow::Borrowed(slot.get_or_init(|| rows)),
                None => Cow::Owned(rows),
            })
        };
        let add = |rows: &Rows<T>, sums: &mut [f64], spread: bool| {
            if spread {
                counters.time(pass.phase(), || kernel.add(rows, sums, true));
            } else {
                counters.time_shared(pass.phase(), || kernel.add(rows, sums, false));
            }
        };
        let values = pass.members(self.layout) * pass.stride(self.layout);
        let mut total = vec![0.0; values];
        let parts: Vec<usize> = (0..self.parts.len()).collect();
        let threads = rayon::current_num_threads();
        if values > MOST_COPIED_VALUES {
            in_order(&parts, threads, fetch, |rows| {
                add(&rows, &mut total, true);
                Ok(())
            })?;
            return Ok(total);
        }
        let runs: Vec<&[usize]> = parts
            .chunks(values.div_ceil(VALUES_PER_PART).clamp(1, LONGEST_RUN))
            .collect();
        let of_run = |run: &&[usize]| {
            let mut sums = vec![0.0; values];
            for part in *run {
                add(&*fetch(part)?, &mut sums, runs.len() < threads);
            }
            Ok(sums)
        };
        in_order(&runs, wave_size(values), of_run, |sums| {
            add_into(&mut total, &sums);
            Ok(())
        })?;
        Ok(total)
    }

    fn on_device(&self, gpu: &Gpu, pass: Pass) -> Result<Vec<f64>> {
        let stride = pass.stride(self.layout);
        let mut total = vec![0.0; pass.members(self.layout) * stride];
        let members = gpu.most_members(self.layout);
        let batches = pass.batches(self.layout, members);
        for (batch, results) in batches.zip(total.chunks_mut(members * stride)) {
            self.through_slabs(gpu, batch, results)?;
        }
        Ok(total)
    }

    /// While the device copies and reduces one slab, the cores read the next.
    fn through_slabs(&self, gpu: &Gpu, pass: Pass, results: &mut [f64]) -> Result<()> {
        let Backend {
            monitor, counters, ..
        } = &self.executor.backend;
        let mut reduction = gpu.reduction(self.layout, pass, results, monitor, counters)?;
        let mut spare = self.budget;
        for (parts, slot) in &self.slabs {
            let streamed;
            let slab = match slot.get() {
                Some(slab) => slab,
                None => {
                    let slab = self.upload(gpu, &self.parts[parts.clone()])?;
                    if slab.bytes() <= spare && gpu.has_room() {
                        slot.get_or_init(|| slab)
                    } else {
                        streamed = slab;
                        &streamed
                    }
                }
            };
            spare = spare.saturating_sub(slab.bytes());
            reduction.add(slab, parts.end == self.parts.len())?;
        }
        Ok(())
    }

    fn upload(&self, gpu: &Gpu, parts: &[Selection]) -> Result<Slab> {
        let counters = &self.executor.backend.counters;
        let slab = gpu.slab(self.layout, parts.iter().map(Selection::rows))?;
        let fill = |(index, part): (usize, &Selection)| {
            let rows = counters.time_shared(Phase::Reading, || self.load(part))?;
            counters.time_shared(Phase::Upload, || gpu.fill(&slab, index, &rows))
        };
        parts.par_iter().enumerate().try_for_each(fill)?;
        Ok(slab)
    }
}

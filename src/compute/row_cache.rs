//! Caches as many prepared rows as the budget allows, on the host or the GPU, and streams the rest.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use serde::{Deserialize, Serialize};

use super::backend::Backend;
use super::counters::Phase;
use super::cpu::{self, Real};
use super::executor::Executor;
use super::gpu::{Format, Gpu, Projection, Slab};
use super::rows::{Layout, Pass, Rows};
use super::statistic::Preparation;
use super::team::{RoundingOffset, Team};
use crate::Result;
use crate::base::ordered::{add_into, in_order, wave_size};
use crate::base::ranges::ranges;
use crate::data::Selection;

/// Each core sums a run of parts into its private result. The larger that result, the longer the
/// run.
const VALUES_PER_PART: usize = 1 << 15;
const LONGEST_RUN: usize = 4;
/// A larger result is not copied for each core. The cores split it, and work on one part together.
const MAX_COPIED_VALUES: usize = 1 << 21;
/// Several slabs are in transit at once.
const SLABS_IN_BUDGET: usize = 4;
/// Smaller uploads do not pay for a submission.
const MIN_SLAB_BYTES: usize = 1 << 22;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Precision {
    /// Runs on the chosen device.
    Single,
    /// Always runs on the CPU.
    Double,
}

/// With several devices, each gets about this many slabs or more, so that their speeds can be matched.
const SLABS_PER_DEVICE: usize = 8;

/// The prepared rows on this machine. A part is one block of rows, and a slab is a GPU buffer of
/// several parts.
pub struct RowCache {
    layout: Layout,
    preparation: Arc<dyn Preparation>,
    /// These index the log, or `given` if there is one.
    parts: Vec<Selection>,
    given: Option<Rows<f64>>,
    budget: usize,
    single: Vec<OnceLock<Rows<f32>>>,
    double: Vec<OnceLock<Rows<f64>>>,
    /// The parts that each slab holds, and a place for it on each device.
    slabs: Vec<(Range<usize>, Vec<OnceLock<Slab>>)>,
    offset: RoundingOffset,
    /// Row caches with the same preparation can share it.
    pub projection: Arc<OnceLock<Result<Projection>>>,
}

impl RowCache {
    pub fn new(
        backend: &Backend,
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
        let gpus = backend.team.as_ref().map_or(&[][..], |team| &team.gpus);
        let affordable = (budget / SLABS_IN_BUDGET / gpus.len().max(1)).max(MIN_SLAB_BYTES);
        let slab_bytes = gpus
            .iter()
            .map(|gpu| gpu.slab_bytes().min(affordable))
            .min();
        let mut slab_parts = slab_bytes.unwrap_or(0) / part_bytes;
        if gpus.len() > 1 {
            slab_parts = slab_parts.min(parts.len() / (SLABS_PER_DEVICE * gpus.len()));
        }
        let places = || gpus.iter().map(|_| OnceLock::new()).collect();
        Self {
            layout,
            preparation,
            slabs: ranges(parts.len(), slab_parts.max(1))
                .map(|parts| (parts, places()))
                .collect(),
            offset: backend
                .team
                .as_ref()
                .map(|team| team.next_offset())
                .unwrap_or_default(),
            projection: Arc::default(),
            parts,
            given,
            budget,
            single: vec![OnceLock::new(); singles],
            double: vec![OnceLock::new(); doubles],
        }
    }

    /// Returns the pass's results, member after member, summed over all rows.
    pub fn reduce(
        &self,
        executor: &Executor,
        pass: Pass,
        precision: Precision,
    ) -> Result<Vec<f64>> {
        let backend = &executor.backend;
        let rows: usize = self.parts.iter().map(Selection::rows).sum();
        let visits = rows * pass.members(self.layout);
        backend
            .counters
            .add_work(pass.phase(), visits, pass.flops(self.layout));
        match (precision, &backend.team) {
            (Precision::Single, Some(team)) => self.on_team(executor, team, pass),
            (Precision::Single, None) => self.on_host(executor, &self.single, pass, cpu::narrow),
            (Precision::Double, _) => self.on_host(executor, &self.double, pass, |rows| rows),
        }
    }

    /// Counts the steps that have this label, or all steps.
    pub fn count(&self, executor: &Executor, only: Option<u32>) -> Result<f64> {
        let mut total = 0.0;
        for part in &self.parts {
            executor.monitor().check()?;
            let rows = self.load(executor, part)?;
            let labelled = rows.labels.iter().zip(&rows.counts);
            let passing = labelled.filter(|(label, _)| only.is_none_or(|only| **label == only));
            total += passing.map(|(_, count)| count).sum::<f64>();
        }
        Ok(total)
    }

    fn load(&self, executor: &Executor, part: &Selection) -> Result<Rows<f64>> {
        if let Some(given) = &self.given {
            return Ok(given.slice(part.span()).to_rows());
        }
        self.preparation.rows(executor.log.read(part)?)
    }

    fn on_host<T: Real>(
        &self,
        executor: &Executor,
        held: &[OnceLock<Rows<T>>],
        pass: Pass,
        convert: fn(Rows<f64>) -> Rows<T>,
    ) -> Result<Vec<f64>> {
        let counters = &executor.backend.counters;
        let kernel = cpu::Kernel::<T>::new(self.layout, pass);
        let fetch = |&part: &usize| {
            executor.monitor().check()?;
            let slot = held.get(part);
            if let Some(rows) = slot.and_then(OnceLock::get) {
                return Ok(Cow::Borrowed(rows));
            }
            let load = || self.load(executor, &self.parts[part]).map(convert);
            let rows = counters.time_shared(Phase::Reading, load)?;
            Ok(match slot {
                Some(slot) => Cow::Borrowed(slot.get_or_init(|| rows)),
                None => Cow::Owned(rows),
            })
        };
        let add = |rows: &Rows<T>, sums: &mut [f64], parallel: bool| {
            if parallel {
                counters.time(pass.phase(), || kernel.add(rows, sums, true));
            } else {
                counters.time_shared(pass.phase(), || kernel.add(rows, sums, false));
            }
        };
        let values = pass.members(self.layout) * pass.stride(self.layout);
        let mut total = vec![0.0; values];
        let parts: Vec<usize> = (0..self.parts.len()).collect();
        let threads = rayon::current_num_threads();
        if values > MAX_COPIED_VALUES {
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

    fn on_team(&self, executor: &Executor, team: &Team, pass: Pass) -> Result<Vec<f64>> {
        let stride = pass.stride(self.layout);
        let values = pass.members(self.layout) * stride;
        let on_device = |device: usize, slabs: Range<usize>| {
            let gpu = &team.gpus[device];
            let mut total = vec![0.0; values];
            let members = gpu.most_members(self.layout);
            let batches = pass.batches(self.layout, members);
            for (batch, results) in batches.zip(total.chunks_mut(members * stride)) {
                self.through_slabs(executor, (device, gpu), slabs.clone(), batch, results)?;
            }
            Ok(total)
        };
        let shares = team.share(0..self.slabs.len(), self.offset, &on_device)?;
        Ok(added(shares.into_iter().map(|(_, sums)| sums), values))
    }

    /// While the device copies and reduces one slab, the cores read the next.
    fn through_slabs(
        &self,
        executor: &Executor,
        (device, gpu): (usize, &Gpu),
        slabs: Range<usize>,
        pass: Pass,
        results: &mut [f64],
    ) -> Result<()> {
        let Backend {
            monitor, counters, ..
        } = &executor.backend;
        gpu.test_pass(self.layout, pass)?;
        let mut reduction = gpu.reduction(
            self.layout,
            pass,
            gpu.matrices_for(self.layout, pass),
            results,
            monitor,
            counters,
        )?;
        let mut spare = self.budget / self.slabs.len() * slabs.len();
        for index in slabs.clone() {
            let (parts, places) = &self.slabs[index];
            let place = &places[device];
            let streamed;
            let slab = match place.get() {
                Some(slab) => slab,
                None => {
                    let slab = self.upload(executor, gpu, &self.parts[parts.clone()])?;
                    if slab.bytes() <= spare && gpu.has_room(slab.bytes()) {
                        place.get_or_init(|| slab)
                    } else {
                        streamed = slab;
                        &streamed
                    }
                }
            };
            spare = spare.saturating_sub(slab.bytes());
            reduction.add(slab, index + 1 == slabs.end)?;
        }
        Ok(())
    }

    fn upload(&self, executor: &Executor, gpu: &Gpu, parts: &[Selection]) -> Result<Slab> {
        let counters = &executor.backend.counters;
        let slab = gpu.slab(self.layout, parts.iter().map(Selection::rows))?;
        let uploaded = executor
            .backend
            .uploaded
            .as_ref()
            .filter(|_| self.given.is_none());
        let left = match uploaded.zip(self.preparation.as_affine()) {
            Some((uploaded, rows)) => {
                let project = || gpu.projection(rows.affine(), Format::of_slab(self.layout.width));
                let projection = self
                    .projection
                    .get_or_init(project)
                    .as_ref()
                    .map_err(Clone::clone)?;
                uploaded.fill(&slab, parts, (projection, rows), counters)?
            }
            None => (0..parts.len()).collect(),
        };
        let fill = |index: usize| {
            let rows =
                counters.time_shared(Phase::Reading, || self.load(executor, &parts[index]))?;
            counters.time_shared(Phase::Upload, || gpu.fill(&slab, index, &rows))
        };
        left.into_par_iter().try_for_each(fill)?;
        Ok(slab)
    }
}

/// Adds vectors of length `values`, entry by entry.
pub fn added(mut lists: impl Iterator<Item = Vec<f64>>, values: usize) -> Vec<f64> {
    let mut total = lists.next().unwrap_or_else(|| vec![0.0; values]);
    lists.for_each(|list| add_into(&mut total, &list));
    total
}

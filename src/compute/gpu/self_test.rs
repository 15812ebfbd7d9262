//! Checks each kernel against its twin on the CPU, before its first use.
//!
//! A driver compiles every shape of a kernel anew, and may get any of them wrong. So each shape is
//! checked, on a little random work, and a device that fails is not used again.

use std::slice::from_ref;

use super::affine::{Format, Transfer};
use super::device::Gpu;
use super::dispatch::Output;
use super::kernel::{Kernel, RowKernel};
use super::matrices::Matrices;
use super::slab::QUAD;
use super::tiles::Series;
use super::training::Trainer;
use crate::base::linalg::Matrix;
use crate::base::monitor::lock;
use crate::base::random::{Random, stream};
use crate::compute::synthetic::{network_rows, normals, random_prefix, random_rows, random_state};
use crate::compute::training::{Pace, Trainee, TrainingConfig};
use crate::compute::{Affine, Counters, Layout, Pass, Phase, Prefix, compressed, cpu};
use crate::{Monitor, Result};

/// This leaves the last quad partly empty.
const ROWS: usize = 70;
/// This is enough for several tiles, and for cooperative matrices.
const MAX_STEPS: usize = 64;
/// Tolerances are relative to the largest result. The error of f32 is about a hundredth of this
/// one.
const TOLERANCE: f64 = 1e-4;
/// This is a tenth of the relative tolerance on λ.
const COOPERATIVE_TOLERANCE: f64 = 1e-5;
/// The moments are summed exactly, to 31 bits of each value.
const MOMENTS_TOLERANCE: f64 = 1e-7;
/// Each result of an affine map is a short sum.
const AFFINE_TOLERANCE: f64 = 1e-5;
/// At first Adam follows each gradient's sign, which rounding can flip. The step after these also
/// updates the eigenbases, and so runs every operation.
const WARM_UP_STEPS: usize = 95;
/// This is relative to the distance that the weights move.
const TRAINING_TOLERANCE: f64 = 0.02;
/// A sweep may pass on any set whose loss is within this share of its limit.
const SWEEP_MARGIN: f64 = 1e-3;

/// NaN agrees with nothing.
fn agree(got: &[f64], wanted: &[f64], tolerance: f64) -> bool {
    let largest = wanted.iter().map(|value| value.abs()).fold(0.0, f64::max);
    let is_near = |(got, wanted): (&f64, &f64)| (got - wanted).abs() <= tolerance * largest;
    got.iter().zip(wanted).all(is_near)
}

impl Gpu {
    fn test_once(&self, kernel: Kernel, test: impl Fn(&mut Random) -> Result<bool>) -> Result<()> {
        if lock(&self.tested).contains(&kernel) {
            return Ok(());
        }
        if !test(&mut stream(0, &[]))? {
            let name = kernel.name();
            return Err(self.failed(format!("its {name} kernel gives wrong numbers")));
        }
        lock(&self.tested).insert(kernel);
        Ok(())
    }

    /// Tests all the kernels that a pass of this shape uses.
    pub fn test_pass(&self, layout: Layout, like: Pass) -> Result<()> {
        let members = like.members(layout);
        let is_narrow = |members: usize| Series::narrow(layout, members).is_some();
        let (kernel, members) = match like {
            Pass::Information { .. } => (RowKernel::Information, 1),
            _ if is_narrow(members) => (RowKernel::Narrow, members),
            _ if is_narrow(MAX_STEPS) => (RowKernel::Gradient, members),
            _ => (RowKernel::Gradient, members.min(MAX_STEPS)),
        };
        self.test_once(Kernel::OverRows(kernel, layout), |random| {
            let rows = random_rows(layout, ROWS, random);
            let anchor = &normals(layout.parameters(), 1.0, random);
            let steps = &normals(members * layout.parameters(), 0.5, random);
            let pass = match kernel {
                RowKernel::Information => Pass::Information { points: anchor },
                _ => Pass::Gradient { anchor, steps },
            };
            // Taking the rows twice also tests adding to earlier totals.
            let slab = self.slab_of(layout, &rows)?;
            let got = self.reduce(layout, pass, self.matrices_for(layout, pass), &[&slab; 2])?;
            let mut wanted = vec![0.0; got.len()];
            cpu::Kernel::new(layout, pass).add(&rows, &mut wanted, false);
            wanted.iter_mut().for_each(|sum| *sum *= 2.0);
            // The information's entries may be far smaller than ℓ.
            let end = members * (1 + layout.parameters());
            Ok([0..end, end..got.len()]
                .into_iter()
                .all(|range| agree(&got[range.clone()], &wanted[range], TOLERANCE)))
        })
    }

    /// Whether cooperative matrices reproduce the plain kernels' gradient pass.
    pub(super) fn reduces_alike(&self, layout: Layout, matrices: Matrices) -> Result<bool> {
        const ROWS: usize = 150;
        const MEMBERS: usize = 35;
        let random = &mut stream(0, &[]);
        let slab = self.slab_of(layout, &random_rows(layout, ROWS, random))?;
        let pass = Pass::Gradient {
            anchor: &normals(layout.parameters(), 1.0, random),
            steps: &normals(MEMBERS * layout.parameters(), 1.0, random),
        };
        let wanted = self.reduce(layout, pass, None, &[&slab])?;
        let got = self.reduce(layout, pass, Some(matrices), &[&slab])?;
        Ok(agree(&got, &wanted, COOPERATIVE_TOLERANCE))
    }

    pub fn test_moments(&self, width: usize) -> Result<()> {
        self.test_once(Kernel::moments(width), |random| {
            let tables = &[(&normals(ROWS * width, 1.0, random)[..], width)];
            let wanted = cpu::moments(ROWS, tables);
            let got = self.moments(&self.upload_fixed(&wanted, tables)?, &Counters::default())?;
            let [got, wanted] = [got, wanted.cross].map(|cross| cross.upper_triangle());
            Ok(agree(got.as_slice(), wanted.as_slice(), MOMENTS_TOLERANCE))
        })
    }

    /// This kernel is not compiled for a shape, so one test serves for all.
    pub fn test_affine(&self) -> Result<()> {
        const INPUTS: usize = 9;
        const WIDTH: usize = 7;
        const REACH: f32 = 1.5;
        self.test_once(Kernel::Affine, |random| {
            let tables = &[(&normals(ROWS * INPUTS, 1.0, random)[..], INPUTS)];
            let matrix = Matrix::from_vec(INPUTS, WIDTH, normals(INPUTS * WIDTH, 0.5, random));
            let affine = Affine::new(
                normals(INPUTS, 1.0, random),
                &matrix,
                &normals(WIDTH, 1.0, random),
            );
            let format = Format {
                reach: REACH,
                ..Format::of_slab(WIDTH)
            };
            let (columns, mapped) = (format.columns as usize, affine.apply(ROWS, tables));
            let fixed = self.upload_fixed(&cpu::extents(ROWS, tables), tables)?;
            let mut transfer = Transfer::new(&fixed);
            let mut wanted = vec![0.0; 2 * ROWS * columns];
            for (rows, first) in [(3..30, 41), (30..31, 7), (33..ROWS, 81)] {
                transfer.add(rows.clone(), first);
                for (row, place) in rows.zip(first..) {
                    transfer.given.push(row as f32 / ROWS as f32);
                    let values = mapped[row * WIDTH..][..WIDTH].iter();
                    let values = values.map(|&value| compressed(value as f32, REACH));
                    for (column, value) in values.chain([row as f32 / ROWS as f32, 1.0]).enumerate()
                    {
                        wanted[(place / QUAD * columns + column) * QUAD + place % QUAD] =
                            value.into();
                    }
                }
            }
            let output = Output::new(self.storage(wanted.len()), wanted.len());
            let dispatch = self.affine_dispatch(
                &self.projection(&affine, format)?,
                &transfer,
                &output.buffer,
            )?;
            let got: Vec<f32> =
                self.run(&[dispatch], output, &Counters::default(), Phase::Upload)?;
            Ok(agree(
                &Vec::from_iter(got.into_iter().map(f64::from)),
                &wanted,
                AFFINE_TOLERANCE,
            ))
        })
    }

    pub fn test_sweep(&self, like: &Prefix) -> Result<()> {
        self.test_once(Kernel::sweep(like), |random| {
            let exact = random_prefix(like.units(), like.outputs(), random);
            let widened = |margin: f64| Prefix {
                maybe: exact
                    .maybe
                    .iter()
                    .map(|limit| limit * (1.0 + margin))
                    .collect(),
                surely: exact
                    .surely
                    .iter()
                    .map(|limit| limit * (1.0 - margin))
                    .collect(),
                ..exact.clone()
            };
            let got = self.sweep(&[widened(SWEEP_MARGIN)], &Counters::default())?;
            let needed = cpu::sweep(from_ref(&exact));
            let allowed = cpu::sweep(&[widened(2.0 * SWEEP_MARGIN)]);
            Ok(needed.iter().all(|found| got.contains(found))
                && got.iter().all(|found| allowed.contains(found)))
        })
    }

    pub fn test_training(&self, like: &TrainingConfig, monitor: &Monitor) -> Result<()> {
        let kernel = Kernel::training(&like.arena(), 0);
        self.test_once(kernel, |_| self.trains_alike(like, None, monitor))
    }

    /// Whether one step of training, and the scores after it, agree with the CPU's.
    pub(super) fn trains_alike(
        &self,
        like: &TrainingConfig,
        matrices: Option<Matrices>,
        monitor: &Monitor,
    ) -> Result<bool> {
        let (arena, random) = (like.arena(), &mut stream(0, &[]));
        let resident = 4 * like.batch;
        let rows = network_rows(like.perceptron, resident, random);
        let (monitor, counters) = (&monitor.silent(), &Counters::default());
        let config = TrainingConfig {
            steps_before: 0,
            paces: vec![Pace::USUAL; WARM_UP_STEPS + 1],
            ridge: Pace::USUAL.rate,
            ..*like
        };
        let trainee = |state: Vec<f32>| Trainee {
            state,
            unseen: 1..ROWS,
            scored: 0..ROWS,
            shuffle: 1,
        };
        let on_cpu =
            |steps, state| cpu::train(&config.part(steps), &trainee(state), &rows, monitor);
        let start = on_cpu(0..WARM_UP_STEPS, random_state(&arena, random))?.state;
        let last = WARM_UP_STEPS..WARM_UP_STEPS + 1;
        let wanted = on_cpu(last.clone(), start.clone())?.state;
        let trainer = Trainer {
            gpu: self,
            rows: &self.upload(&[&rows])?,
            config: &config.part(last),
            resident,
            matrices,
            counters,
            monitor,
        };
        let got = trainer.train(&[trainee(start.clone())])?.remove(0);
        let is_near = |layer: usize| {
            let distance = |other: &[f32]| -> f32 {
                let places = arena.weights(layer).span();
                places.map(|at| (other[at] - wanted[at]).powi(2)).sum()
            };
            f64::from(distance(&got.state) / distance(&start)).sqrt() < TRAINING_TOLERANCE
        };
        let has_learned = (0..like.perceptron.weight_shapes().count()).all(is_near);
        let [got, wanted] = [got.scores, on_cpu(0..0, got.state)?.scores]
            .map(|scores| Vec::from_iter(scores.into_iter().map(f64::from)));
        Ok(has_learned && agree(&got, &wanted, TOLERANCE))
    }
}

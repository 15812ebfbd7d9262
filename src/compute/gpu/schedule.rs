//! Assigns workgroups to each operation of training.
//!
//! A network has one workgroup, which runs many steps in one dispatch. When there are too few
//! networks to fill the device, a long operation gets a dispatch of its own, on several workgroups.

use std::ops::Range;

use super::device::{Gpu, SOFTWARE_ITERATIONS};
use super::instructions::{Instruction, independent_items, instructions, iterations};
use super::matrices::Matrices;
use crate::compute::training::{Arena, Operation, Program, Programs};

/// The sizes of workgroup that training may use. Every device allows the largest.
const GROUPS: [usize; 6] = [8, 16, 32, 64, 128, 256];
/// A product with a shorter side would be mostly padding on cooperative matrices.
const MIN_COOPERATIVE_SIDE: usize = 32;

/// The workgroups that each network gets.
#[derive(Clone, Copy, PartialEq)]
pub enum Workgroups {
    One,
    Several(usize),
    Cooperative(usize, Matrices),
}

/// Consecutive items that one dispatch can run.
pub struct Run {
    pub items: Range<usize>,
    pub iterations: usize,
    pub workgroups: Workgroups,
}

/// Extends the last run, or starts a new one. Runs stay within lavapipe's limit on loops. Other
/// devices lose nothing by that, since it still allows many steps.
pub fn append(runs: &mut Vec<Run>, item: usize, iterations: usize, workgroups: Workgroups) {
    match runs.last_mut() {
        Some(run)
            if [run.workgroups, workgroups] == [Workgroups::One; 2]
                && run.iterations + iterations <= SOFTWARE_ITERATIONS =>
        {
            run.items.end += 1;
            run.iterations += iterations;
        }
        _ => runs.push(Run {
            items: item..item + 1,
            iterations,
            workgroups,
        }),
    }
}

pub struct Schedule {
    /// All the programs, end to end.
    pub code: Vec<Instruction>,
    programs: [Vec<Run>; Program::ALL.len()],
    /// Threads in a workgroup.
    pub group: usize,
}

impl Schedule {
    pub fn runs(&self, program: Program) -> &[Run] {
        &self.programs[program as usize]
    }

    pub fn is_cooperative(&self) -> bool {
        let mut runs = self.programs.iter().flatten();
        runs.any(|run| matches!(run.workgroups, Workgroups::Cooperative(..)))
    }
}

impl Gpu {
    /// Schedules the programs for `networks` networks that train together.
    pub(super) fn schedule(
        &self,
        arena: &Arena,
        networks: usize,
        matrices: Option<Matrices>,
    ) -> Schedule {
        let programs = Programs::new(arena);
        let group = self.training_group(arena, &programs);
        let mut code = Vec::new();
        let programs = Program::ALL.map(|program| {
            let mut runs = Vec::new();
            for &operation in programs.get(program) {
                let count = self.workgroups_for(arena, operation, group, networks);
                let workgroups = match cooperative(arena, operation, matrices) {
                    _ if count == 1 => Workgroups::One,
                    cooperative => cooperative.unwrap_or(Workgroups::Several(count)),
                };
                for (instruction, cost) in instructions(arena, operation, count * group) {
                    append(&mut runs, code.len(), cost, workgroups);
                    code.push(instruction);
                }
            }
            runs
        });
        Schedule {
            code,
            programs,
            group,
        }
    }

    /// Estimates how many times faster each network takes a step than it would on one workgroup.
    pub fn training_speedup(&self, arena: &Arena, networks: usize) -> f64 {
        let (programs, [.., group]) = (Programs::new(arena), GROUPS);
        let (mut alone, mut spread) = (0, 0);
        for &operation in programs.get(Program::Learning) {
            let count = self.workgroups_for(arena, operation, group, networks);
            let dispatch = if count > 1 {
                self.spreading.least_saving
            } else {
                0
            };
            alone += iterations(arena, operation, group);
            spread += iterations(arena, operation, count * group) + dispatch;
        }
        alone as f64 / spread as f64
    }

    /// On a software adapter each thread pays for every instruction, so it gets as few as can
    /// finish the longest one.
    fn training_group(&self, arena: &Arena, programs: &Programs) -> usize {
        let suffices = |&group: &usize| {
            let all = programs.get(Program::UpdatingBases).iter();
            let mut all = all.flat_map(|&operation| instructions(arena, operation, group));
            !self.adapter.hardware && all.all(|(_, cost)| cost <= SOFTWARE_ITERATIONS)
        };
        let [.., largest] = GROUPS;
        GROUPS.into_iter().find(suffices).unwrap_or(largest)
    }

    fn workgroups_for(
        &self,
        arena: &Arena,
        operation: Operation,
        group: usize,
        networks: usize,
    ) -> usize {
        let items = independent_items(arena, operation).map_or(1, |(items, _)| items);
        let count = items
            .div_ceil(group)
            .min(self.enough_threads() / group / networks)
            .max(1);
        let saving =
            iterations(arena, operation, group) - iterations(arena, operation, count * group);
        if saving >= self.spreading.least_saving {
            count
        } else {
            1
        }
    }
}

/// Only the products over a batch qualify, since the optimiser's factors span too many orders of
/// magnitude for f16.
fn cooperative(
    arena: &Arena,
    operation: Operation,
    matrices: Option<Matrices>,
) -> Option<Workgroups> {
    let Operation::Product {
        left, right, out, ..
    } = operation
    else {
        return None;
    };
    let shortest = out.rows.min(out.columns).min(right.rows);
    let matrices =
        matrices.filter(|_| arena.is_of_batch(left) && shortest >= MIN_COOPERATIVE_SIDE)?;
    Some(Workgroups::Cooperative(
        matrices.blocks(out.rows, out.padded_columns()),
        matrices,
    ))
}

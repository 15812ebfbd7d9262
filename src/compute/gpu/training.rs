//! Trains whole networks on the device, for many steps between submissions.

use std::collections::VecDeque;

use bytemuck::{Pod, Zeroable};
use wgpu::{Buffer, BufferUsages as Usage};

use super::device::{Gpu, SUBMISSION_SECONDS, WORD_BYTES};
use super::dispatch::{Dispatch, Output};
use super::kernel::{Kernel, Params};
use super::matrices::Matrices;
use super::schedule::{Run, Schedule, Workgroups, append};
use crate::base::ranges::ranges;
use crate::compute::training::{Arena, Pace, Program, Programs, Trained, Trainee, TrainingConfig};
use crate::compute::{Counters, Phase};
use crate::{Monitor, Result};

/// A step takes one workgroup about the same time however many others run.
const MAX_STEPS_PER_SUBMISSION: usize = 256;
/// The host prepares the next submission meanwhile, and needs a few milliseconds for this many
/// dispatches.
const MAX_DISPATCHES_PER_SUBMISSION: usize = 512;
/// These products run nearer a device's peak than the kernels that its usual limit is set for.
const SUBMISSION_LENGTHS: f64 = 4.0;
/// A workgroup of an unmeasured device is assumed to do this many operations a second.
const MIN_NETWORK_RATE: f64 = 1e10;

/// Some instructions of one step. Its twin is in shaders/training.wgsl.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Piece {
    first: u32,
    end: u32,
    /// The index of the step, or of the batch when scoring.
    number: u32,
    rate: f32,
    lasso: f32,
    ridge: f32,
}

/// One network, with its offsets in words. Its twin is in shaders/arena.wgsl.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Member {
    state_at: u32,
    scores_at: u32,
    work_at: u32,
    training_rows: u32,
    start: u32,
    stride: u32,
    unseen_start: u32,
    unseen_count: u32,
    scored_start: u32,
    scored_count: u32,
}

/// One buffer holds each state with its scores, and then all the working values. What is read
/// back is therefore a prefix.
struct Memory {
    members: usize,
    state: usize,
    scores: usize,
    work: usize,
}

impl Memory {
    fn new(arena: &Arena, trainees: &[Trainee]) -> Self {
        let most_scored = trainees.iter().map(|trainee| trainee.scored.len()).max();
        Self {
            members: trainees.len(),
            state: arena.state_size,
            scores: most_scored.unwrap_or(0).next_multiple_of(arena.batch),
            work: arena.size - arena.state_size,
        }
    }

    fn state_at(&self, member: usize) -> usize {
        member * (self.state + self.scores)
    }

    fn work_at(&self, member: usize) -> usize {
        self.state_at(self.members) + member * self.work
    }

    fn member(
        &self,
        index: usize,
        trainee: &Trainee,
        config: &TrainingConfig,
        resident: usize,
    ) -> Member {
        let draws = config.draws(trainee, resident);
        Member {
            state_at: self.state_at(index) as u32,
            scores_at: (self.state_at(index) + self.state) as u32,
            work_at: self.work_at(index) as u32,
            training_rows: draws.rows as u32,
            start: draws.start as u32,
            stride: draws.stride as u32,
            unseen_start: trainee.unseen.start as u32,
            unseen_count: trainee.unseen.len() as u32,
            scored_start: trainee.scored.start as u32,
            scored_count: trainee.scored.len() as u32,
        }
    }
}

/// Trains networks on resident rows.
pub struct Trainer<'a> {
    pub gpu: &'a Gpu,
    pub rows: &'a Buffer,
    pub resident: usize,
    pub config: &'a TrainingConfig,
    /// The long products use these, if there are any.
    pub matrices: Option<Matrices>,
    pub counters: &'a Counters,
    pub monitor: &'a Monitor,
}

impl Trainer<'_> {
    pub fn train(&self, trainees: &[Trainee]) -> Result<Vec<Trained>> {
        let arena = self.config.arena();
        let each = arena.size + Memory::new(&arena, trainees).scores;
        let mut trained = Vec::new();
        for some in trainees.chunks((self.gpu.scratch_words() / each).max(1)) {
            trained.extend(self.train_together(&arena, some)?);
        }
        Ok(trained)
    }

    fn train_together(&self, arena: &Arena, trainees: &[Trainee]) -> Result<Vec<Trained>> {
        let gpu = self.gpu;
        let layout = Memory::new(arena, trainees);
        let schedule = gpu.schedule(arena, trainees.len(), self.matrices);
        let (memory, members) = self.place(&layout, trainees)?;
        let buffers = [&gpu.upload(&[&schedule.code])?, &members, &memory];

        let scoring = (0..layout.scores / arena.batch)
            .map(|batch| (batch, (Program::Scoring, Pace::default())));
        let steps: Vec<_> = self.config.steps().enumerate().chain(scoring).collect();
        let step_flops = Programs::new(arena).flops(Program::UpdatingScatter);
        let affordable = (self.affordable_flops(trainees.len()) / step_flops as f64) as usize;
        let at_once = affordable
            .min(MAX_DISPATCHES_PER_SUBMISSION / schedule.runs(Program::UpdatingScatter).len())
            .clamp(1, MAX_STEPS_PER_SUBMISSION);
        let mut outputs: Vec<Vec<f32>> = Vec::new();
        let mut in_flight = VecDeque::new();
        for some in ranges(steps.len(), at_once) {
            self.monitor.check()?;
            let dispatches = self.dispatches(
                arena,
                &schedule,
                &steps[some.clone()],
                buffers,
                trainees.len(),
            )?;
            let is_last = some.end == steps.len();
            let states =
                is_last.then(|| Output::new(memory.clone(), layout.state_at(trainees.len())));
            in_flight.push_back((gpu.submit(&dispatches, states.as_slice())?, some.len()));
            for (pending, steps) in in_flight.drain(..in_flight.len() - usize::from(!is_last)) {
                outputs = gpu.wait(pending, self.counters, Phase::Network)?;
                self.monitor.advance(steps * trainees.len());
            }
        }
        let trained = |(member, trainee): (usize, &Trainee)| {
            let (state, scores) = outputs[0][layout.state_at(member)..].split_at(layout.state);
            Trained {
                state: state.to_vec(),
                scores: scores[..trainee.scored.len()].to_vec(),
            }
        };
        Ok(trainees.iter().enumerate().map(trained).collect())
    }

    /// Returns the operations that each network may do in one submission.
    fn affordable_flops(&self, networks: usize) -> f64 {
        let share = SUBMISSION_LENGTHS * self.gpu.flops_per_submission() / networks as f64;
        let rate = self.gpu.rates.map_or(MIN_NETWORK_RATE, |rates| {
            rates.one_network.min(rates.gpu.training / networks as f64)
        });
        share.min(SUBMISSION_SECONDS * rate)
    }

    /// Uploads the networks' memory, and their table of [`Member`]s.
    fn place(&self, layout: &Memory, trainees: &[Trainee]) -> Result<(Buffer, Buffer)> {
        let bytes = WORD_BYTES * layout.work_at(trainees.len());
        let memory = self
            .gpu
            .buffer(bytes, Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST);
        let mut members = Vec::new();
        for (index, trainee) in trainees.iter().enumerate() {
            let offset = (WORD_BYTES * layout.state_at(index)) as u64;
            let state = bytemuck::cast_slice(&trainee.state);
            self.gpu.write(&memory, offset, state);
            members.push(layout.member(index, trainee, self.config, self.resident));
        }
        Ok((memory, self.gpu.upload(&[&members])?))
    }

    /// `buffers` are those of shaders/arena.wgsl.
    fn dispatches(
        &self,
        arena: &Arena,
        schedule: &Schedule,
        steps: &[(usize, (Program, Pace))],
        buffers: [&Buffer; 3],
        networks: usize,
    ) -> Result<Vec<Dispatch>> {
        let (mut pieces, mut runs) = (Vec::new(), Vec::new());
        for &(number, (program, pace)) in steps {
            for run in schedule.runs(program) {
                append(&mut runs, pieces.len(), run.iterations, run.workgroups);
                pieces.push(Piece {
                    first: run.items.start as u32,
                    end: run.items.end as u32,
                    number: number as u32,
                    rate: pace.rate,
                    lasso: pace.lasso,
                    ridge: self.config.ridge,
                });
            }
        }
        let table = self.gpu.upload(&[&pieces])?;
        let interpreter = Kernel::training(arena, schedule.group);
        let dispatch = |Run {
                            items, workgroups, ..
                        }: Run| {
            let (kernel, items, each, further) = match workgroups {
                Workgroups::One => (interpreter, items, 1, vec![&table, self.rows]),
                Workgroups::Several(each) => (interpreter, items, each, vec![&table, self.rows]),
                Workgroups::Cooperative(each, matrices) => {
                    let Piece { first, end, .. } = pieces[items.start];
                    let kernel = Kernel::CooperativeLayer {
                        state: arena.state_size,
                        matrices,
                    };
                    (kernel, first as usize..end as usize, each, Vec::new())
                }
            };
            Dispatch {
                kernel,
                params: Params::new(items, networks, 0).of_tasks(0..each),
                buffers: buffers.into_iter().chain(further).cloned().collect(),
                threads: networks * each * kernel.group(0) as usize,
            }
        };
        Ok(runs.into_iter().map(dispatch).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::super::twins::{assert_twins, training};
    use super::*;

    #[test]
    fn the_shader_lays_out_pieces_and_members_as_rust_does() {
        assert_twins!(training(true), Piece: first, end, number, rate, lasso, ridge);
        assert_twins!(
            training(true),
            Member: state_at, scores_at, work_at, training_rows, start, stride, unseen_start,
            unseen_count, scored_start, scored_count
        );
    }
}

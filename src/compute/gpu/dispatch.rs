//! Runs work that is described as plain data, and brings its result back.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable};
use wgpu::{Buffer, BufferUsages as Usage};

use super::Gpu;
use super::kernel::Kernel;
use crate::Result;
use crate::base::monitor::lock;
use crate::compute::{Counters, Phase};

/// lavapipe silently ends an invocation's loops after 65,535 iterations in all.
const SOFTWARE_ITERATIONS: usize = 50_000;
const MAX_GROUPS: usize = 65_535;

/// Which part of the work one dispatch does. Its twin is in shaders/common.wgsl.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Job {
    pub first: u32,
    pub count: u32,
    pub members: u32,
    pub per_chunk: u32,
}

impl Job {
    pub fn new(range: std::ops::Range<usize>, members: usize, per_chunk: usize) -> Self {
        Self {
            first: range.start as u32,
            count: range.len() as u32,
            members: members as u32,
            per_chunk: per_chunk as u32,
        }
    }
}

pub struct Dispatch {
    pub kernel: Kernel,
    pub job: Job,
    /// Bound from 1 upward.
    pub buffers: Vec<Buffer>,
    pub threads: usize,
}

/// The first `words` of a buffer, to be read after the dispatches.
pub struct Output {
    pub buffer: Buffer,
    pub words: usize,
    pub cleared_first: bool,
}

/// Submitted work.
pub struct Pending {
    submission: wgpu::SubmissionIndex,
    readback: Buffer,
    words: usize,
    mapped: Receiver<Result<(), wgpu::BufferAsyncError>>,
}

/// Small jobs on their way to the device.
#[derive(Default)]
pub struct Batch {
    waiting: Mutex<Vec<(wgpu::CommandBuffer, Sender<Option<wgpu::SubmissionIndex>>)>>,
    turn: Mutex<()>,
}

impl Gpu {
    pub(super) fn buffer(&self, bytes: usize, usage: Usage) -> Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: bytes.max(16) as u64,
            usage,
            mapped_at_creation: false,
        })
    }

    /// One buffer holding the pieces end to end.
    pub(super) fn upload<T: Pod>(&self, pieces: &[&[T]]) -> Result<Buffer> {
        let bytes: usize = pieces.iter().map(|piece| size_of_val(*piece)).sum();
        if bytes > self.binding_bytes {
            return Err(self.failed(format!("{bytes} bytes do not fit one of its buffers")));
        }
        let buffer = self.buffer(bytes, Usage::STORAGE | Usage::UNIFORM | Usage::COPY_DST);
        let mut offset = 0;
        for piece in pieces {
            self.queue
                .write_buffer(&buffer, offset, bytemuck::cast_slice(piece));
            offset += size_of_val(*piece) as u64;
        }
        self.check().map(|()| buffer)
    }

    /// Submissions run in order and each reads its own result, so all can share these buffers.
    pub(super) fn scratch(&self, slot: usize, words: usize) -> Buffer {
        let (bytes, slot) = (4 * words, &mut lock(&self.scratch)[slot]);
        if let Some(buffer) = slot.as_ref().filter(|buffer| buffer.size() >= bytes as u64) {
            return buffer.clone();
        }
        let bytes = bytes.next_power_of_two().min(self.binding_bytes).max(bytes);
        slot.insert(self.buffer(bytes, Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST))
            .clone()
    }

    /// How many steps of `iterations` loop iterations each a thread may take.
    pub(super) fn steps_per_thread(&self, iterations: usize) -> usize {
        if self.adapter.hardware {
            usize::MAX
        } else {
            (SOFTWARE_ITERATIONS / iterations).max(1)
        }
    }

    /// Threads that keep the device busy.
    pub(super) fn enough_threads(&self) -> usize {
        if self.adapter.hardware {
            1 << 17
        } else {
            1 << 8
        }
    }

    /// Long submissions lose the device on some systems, and cannot be interrupted on any.
    pub(super) fn flops_per_submission(&self) -> f64 {
        if self.adapter.hardware { 1e11 } else { 4e9 }
    }

    /// Appends the tree that adds up `chunks` partial results in scratch buffer 0.
    pub(super) fn add_chunks(
        &self,
        dispatches: &mut Vec<Dispatch>,
        partial: Buffer,
        mut chunks: usize,
        words: usize,
    ) -> Output {
        const FAN_IN: usize = 16;
        let mut buffers = vec![partial, self.scratch(1, chunks.div_ceil(FAN_IN) * words)];
        while chunks > 1 {
            let job = Job::new(0..chunks, words, FAN_IN);
            chunks = chunks.div_ceil(FAN_IN);
            dispatches.push(Dispatch {
                kernel: Kernel::new("sum", &[], &[]),
                job,
                buffers: buffers.clone(),
                threads: chunks * words,
            });
            buffers.reverse();
        }
        Output {
            buffer: buffers.swap_remove(0),
            words,
            cleared_first: false,
        }
    }

    pub(super) fn submit(&self, dispatches: &[Dispatch], output: &Output) -> Result<Pending> {
        let bytes = 4 * output.words as u64;
        let timestamps = self
            .device
            .features()
            .contains(wgpu::Features::TIMESTAMP_QUERY)
            .then(|| {
                self.device.create_query_set(&wgpu::QuerySetDescriptor {
                    label: None,
                    ty: wgpu::QueryType::Timestamp,
                    count: 2,
                })
            });
        let readback = self.buffer(bytes as usize + 16, Usage::MAP_READ | Usage::COPY_DST);
        let mut encoder = self.device.create_command_encoder(&Default::default());
        if output.cleared_first {
            encoder.clear_buffer(&output.buffer, 0, Some(bytes));
        }
        let timestamp_writes =
            timestamps
                .as_ref()
                .map(|query_set| wgpu::ComputePassTimestampWrites {
                    query_set,
                    beginning_of_pass_write_index: Some(0),
                    end_of_pass_write_index: Some(1),
                });
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
            label: None,
            timestamp_writes,
        });
        for dispatch in dispatches {
            let (pipeline, job) = (
                self.pipeline(&dispatch.kernel)?,
                self.upload(&[&[dispatch.job]])?,
            );
            let bound = std::iter::once(&job).chain(&dispatch.buffers).zip(0..);
            let entries: Vec<_> = bound
                .map(|(buffer, binding)| wgpu::BindGroupEntry {
                    binding,
                    resource: buffer.as_entire_binding(),
                })
                .collect();
            let layout = pipeline.get_bind_group_layout(0);
            pass.set_pipeline(&pipeline);
            pass.set_bind_group(
                0,
                &self.device.create_bind_group(&wgpu::BindGroupDescriptor {
                    label: None,
                    layout: &layout,
                    entries: &entries,
                }),
                &[],
            );
            let groups = dispatch
                .threads
                .div_ceil(dispatch.kernel.group.unwrap_or(self.tuning.group) as usize);
            let layers = groups.div_ceil(MAX_GROUPS);
            pass.dispatch_workgroups(groups.div_ceil(layers) as u32, layers as u32, 1);
        }
        drop(pass);
        encoder.copy_buffer_to_buffer(&output.buffer, 0, &readback, 0, bytes);
        if let Some(timestamps) = &timestamps {
            let resolved = self.buffer(16, Usage::QUERY_RESOLVE | Usage::COPY_SRC);
            encoder.resolve_query_set(timestamps, 0..2, &resolved, 0);
            encoder.copy_buffer_to_buffer(&resolved, 0, &readback, bytes, 16);
        }
        let commands = encoder.finish();
        self.check()?;
        let small = dispatches
            .iter()
            .all(|dispatch| dispatch.threads < self.enough_threads());
        let submission = if small {
            self.submit_with_others(commands)
        } else {
            self.queue.submit([commands])
        };
        let submission = submission.ok_or_else(|| self.failed("it accepted no work"))?;
        let (sender, mapped) = channel();
        readback.map_async(wgpu::MapMode::Read, .., move |outcome| {
            drop(sender.send(outcome))
        });
        self.check().map(|()| Pending {
            submission,
            readback,
            words: output.words,
            mapped,
        })
    }

    /// Jobs too small to fill the device, such as the passes of many agents, go to it as one batch:
    /// whichever thread has the turn submits all that are waiting.
    fn submit_with_others(&self, commands: wgpu::CommandBuffer) -> Option<wgpu::SubmissionIndex> {
        let (sender, submitted) = channel();
        lock(&self.batch.waiting).push((commands, sender));
        let _turn = lock(&self.batch.turn);
        submitted.try_recv().unwrap_or_else(|_| {
            let (commands, senders): (Vec<_>, Vec<_>) = lock(&self.batch.waiting).drain(..).unzip();
            let submission = self.queue.submit(commands);
            senders
                .iter()
                .for_each(|sender| drop(sender.send(submission.clone())));
            submission
        })
    }

    pub(super) fn wait<T: Pod>(
        &self,
        pending: Pending,
        counters: &Counters,
        kernel: Phase,
    ) -> Result<Vec<T>> {
        let start = Instant::now();
        let wait = wgpu::PollType::Wait {
            submission_index: Some(pending.submission),
            timeout: None,
        };
        self.device.poll(wait).map_err(|cause| self.failed(cause))?;
        pending
            .mapped
            .recv()
            .map_err(|cause| self.failed(cause))?
            .map_err(|cause| self.failed(cause))?;
        self.check()?;
        let view = pending
            .readback
            .get_mapped_range(..)
            .map_err(|cause| self.failed(cause))?;
        let (result, clock) = view.split_at(4 * pending.words);
        let [began, ended]: [u64; 2] = bytemuck::pod_read_unaligned(clock);
        let ticks = Duration::from_nanos(
            (ended.saturating_sub(began) as f64 * f64::from(self.queue.get_timestamp_period()))
                as u64,
        );
        counters.add_time(
            kernel,
            if ticks.is_zero() {
                start.elapsed()
            } else {
                ticks
            },
        );
        Ok(bytemuck::cast_slice(result).to_vec())
    }

    /// Kernels count what they visit, because a driver may cut loops short without a word.
    pub(super) fn check_visited(
        &self,
        mut counts: impl Iterator<Item = f64>,
        expected: usize,
    ) -> Result<()> {
        match counts.find(|&count| count != expected as f64) {
            Some(count) => {
                Err(self.failed(format!("a kernel visited {count} of its {expected} items")))
            }
            None => Ok(()),
        }
    }
}

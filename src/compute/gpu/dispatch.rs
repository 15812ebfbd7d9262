//! Runs work that is described as plain data, and brings its result back.

use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use bytemuck::Pod;
use wgpu::{Buffer, BufferUsages as Usage};

use super::device::Gpu;
use super::kernel::{Kernel, Portion};
use super::scratch::WORD_BYTES;
use crate::Result;
use crate::compute::{Counters, Phase};

/// Workgroups along one dimension of a dispatch.
const MAX_GROUPS: usize = 65_535;

/// The device's clock at the beginning and the end of a pass. It is read back after the result.
type Timestamps = [u64; 2];
const TIMESTAMP_BYTES: usize = size_of::<Timestamps>();

pub struct Dispatch {
    pub kernel: Kernel,
    pub portion: Portion,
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

impl Gpu {
    pub(super) fn submit(&self, dispatches: &[Dispatch], output: &Output) -> Result<Pending> {
        let bytes = WORD_BYTES * output.words + TIMESTAMP_BYTES;
        let readback = self.buffer(bytes, Usage::MAP_READ | Usage::COPY_DST);
        let commands = self.encode(dispatches, output, &readback)?;
        self.check()?;
        let is_small = |dispatch: &Dispatch| dispatch.threads < self.enough_threads();
        let submission = if dispatches.iter().all(is_small) {
            self.batch.submit(&self.queue, commands)
        } else {
            self.queue.submit([commands])
        };
        let submission = submission.ok_or_else(|| self.failed("it accepted no work"))?;
        let (sender, mapped) = channel();
        readback.map_async(wgpu::MapMode::Read, .., move |outcome| {
            drop(sender.send(outcome))
        });
        self.check()?;
        Ok(Pending {
            submission,
            readback,
            words: output.words,
            mapped,
        })
    }

    /// Commands that run the dispatches, and copy the output and any timestamps to `readback`.
    fn encode(
        &self,
        dispatches: &[Dispatch],
        output: &Output,
        readback: &Buffer,
    ) -> Result<wgpu::CommandBuffer> {
        let bytes = (WORD_BYTES * output.words) as u64;
        let queries = self.timestamp_queries();
        let mut encoder = self.device.create_command_encoder(&Default::default());
        if output.cleared_first {
            encoder.clear_buffer(&output.buffer, 0, Some(bytes));
        }
        let around_pass = |query_set| wgpu::ComputePassTimestampWrites {
            query_set,
            beginning_of_pass_write_index: Some(0),
            end_of_pass_write_index: Some(1),
        };
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
            label: None,
            timestamp_writes: queries.as_ref().map(around_pass),
        });
        for dispatch in dispatches {
            self.record(dispatch, &mut pass)?;
        }
        drop(pass);
        encoder.copy_buffer_to_buffer(&output.buffer, 0, readback, 0, bytes);
        if let Some(queries) = &queries {
            let resolved = self.buffer(TIMESTAMP_BYTES, Usage::QUERY_RESOLVE | Usage::COPY_SRC);
            encoder.resolve_query_set(queries, 0..2, &resolved, 0);
            encoder.copy_buffer_to_buffer(&resolved, 0, readback, bytes, TIMESTAMP_BYTES as u64);
        }
        Ok(encoder.finish())
    }

    /// None unless the device was opened with a clock.
    fn timestamp_queries(&self) -> Option<wgpu::QuerySet> {
        let features = self.device.features();
        let timed = features.contains(wgpu::Features::TIMESTAMP_QUERY);
        let descriptor = wgpu::QuerySetDescriptor {
            label: None,
            ty: wgpu::QueryType::Timestamp,
            count: 2,
        };
        timed.then(|| self.device.create_query_set(&descriptor))
    }

    fn record(&self, dispatch: &Dispatch, pass: &mut wgpu::ComputePass) -> Result<()> {
        let pipeline = self.pipeline(dispatch.kernel)?;
        let portion = self.upload(&[&[dispatch.portion]])?;
        let bound = std::iter::once(&portion).chain(&dispatch.buffers).zip(0..);
        let entries: Vec<_> = bound
            .map(|(buffer, binding)| wgpu::BindGroupEntry {
                binding,
                resource: buffer.as_entire_binding(),
            })
            .collect();
        let bindings = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &entries,
        });
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &bindings, &[]);
        let group = dispatch.kernel.group(self.tuning.group);
        let groups = dispatch.threads.div_ceil(group as usize);
        let layers = groups.div_ceil(MAX_GROUPS);
        pass.dispatch_workgroups(groups.div_ceil(layers) as u32, layers as u32, 1);
        Ok(())
    }

    /// The result. `phase` is charged the device's time if that was measured, or else the wait.
    pub(super) fn wait<T: Pod>(
        &self,
        pending: Pending,
        counters: &Counters,
        phase: Phase,
    ) -> Result<Vec<T>> {
        let start = Instant::now();
        let wait = wgpu::PollType::Wait {
            submission_index: Some(pending.submission),
            timeout: None,
        };
        self.device.poll(wait).map_err(|cause| self.failed(cause))?;
        let mapping = pending.mapped.recv().map_err(|cause| self.failed(cause))?;
        mapping.map_err(|cause| self.failed(cause))?;
        self.check()?;
        let view = pending.readback.get_mapped_range(..);
        let view = view.map_err(|cause| self.failed(cause))?;
        let (result, timestamps) = view.split_at(WORD_BYTES * pending.words);
        let measured = self.time_between(bytemuck::pod_read_unaligned(timestamps));
        counters.add_time(phase, measured.unwrap_or_else(|| start.elapsed()));
        Ok(bytemuck::cast_slice(result).to_vec())
    }

    fn time_between(&self, [began, ended]: Timestamps) -> Option<Duration> {
        let ticks = ended.saturating_sub(began) as f64;
        let nanoseconds = (ticks * f64::from(self.queue.get_timestamp_period())) as u64;
        (nanoseconds > 0).then(|| Duration::from_nanos(nanoseconds))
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

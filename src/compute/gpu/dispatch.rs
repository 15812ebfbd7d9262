//! Runs work that is described as plain data, and brings its result back.

use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use bytemuck::Pod;
use wgpu::{Buffer, BufferUsages as Usage, CommandEncoder};

use super::completion::{self, Answer, Call};
use super::device::Gpu;
use super::kernel::{Kernel, Portion};
use super::scratch::WORD_BYTES;
use crate::Result;
use crate::compute::{Counters, Phase};

/// Workgroups along one dimension of a dispatch.
const MAX_GROUPS: usize = 65_535;
/// Any device can bind a buffer from a multiple of this many bytes.
const PORTIONS_APART: usize = 256;

/// The device's clock at the beginning and the end of a pass. It is read back before the completion counts.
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

impl Output {
    fn bytes(&self) -> usize {
        WORD_BYTES * self.words
    }
}

/// Submitted work.
pub struct Pending {
    submission: wgpu::SubmissionIndex,
    calls: Vec<Call>,
    /// The timestamps and the completion counts.
    receipt: Readback,
    outputs: Vec<Readback>,
}

struct Readback {
    buffer: Buffer,
    bytes: usize,
    mapped: Receiver<Result<(), wgpu::BufferAsyncError>>,
}

impl Readback {
    /// Once the commands that fill the buffer have been submitted.
    fn new((buffer, bytes): (Buffer, usize)) -> Self {
        let (sender, mapped) = channel();
        buffer.map_async(wgpu::MapMode::Read, .., move |outcome| {
            drop(sender.send(outcome))
        });
        Self {
            buffer,
            bytes,
            mapped,
        }
    }
}

impl Gpu {
    pub(super) fn submit(&self, dispatches: &[Dispatch], outputs: &[Output]) -> Result<Pending> {
        let readable = |bytes| (self.buffer(bytes, Usage::MAP_READ | Usage::COPY_DST), bytes);
        let receipt = readable(TIMESTAMP_BYTES + dispatches.len() * size_of::<Answer>());
        let readbacks: Vec<_> = outputs.iter().map(Output::bytes).map(readable).collect();
        let mut encoder = self.device.create_command_encoder(&Default::default());
        for output in outputs.iter().filter(|output| output.cleared_first) {
            encoder.clear_buffer(&output.buffer, 0, Some(output.bytes() as u64));
        }
        let calls = self.encode(dispatches, &receipt.0, &mut encoder)?;
        for (output, (readback, bytes)) in outputs.iter().zip(&readbacks) {
            encoder.copy_buffer_to_buffer(&output.buffer, 0, readback, 0, *bytes as u64);
        }
        let commands = encoder.finish();
        self.check()?;
        let is_small = |dispatch: &Dispatch| dispatch.threads < self.enough_threads();
        let submission = if dispatches.iter().all(is_small) {
            self.batch.submit(&self.queue, commands)
        } else {
            self.queue.submit([commands])
        };
        let pending = Pending {
            submission: submission.ok_or_else(|| self.failed("it accepted no work"))?,
            calls,
            receipt: Readback::new(receipt),
            outputs: readbacks.into_iter().map(Readback::new).collect(),
        };
        self.check().map(|()| pending)
    }

    /// Runs the dispatches, and copies any timestamps and the completion counts to `receipt`.
    fn encode(
        &self,
        dispatches: &[Dispatch],
        receipt: &Buffer,
        encoder: &mut CommandEncoder,
    ) -> Result<Vec<Call>> {
        let completion_bytes = dispatches.len() * size_of::<Answer>();
        let completion = self.buffer(completion_bytes, Usage::STORAGE | Usage::COPY_SRC);
        let portions = self.upload(&[&portions(dispatches)])?;
        let queries = self.timestamp_queries();
        let around_pass = |query_set| wgpu::ComputePassTimestampWrites {
            query_set,
            beginning_of_pass_write_index: Some(0),
            end_of_pass_write_index: Some(1),
        };
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
            label: None,
            timestamp_writes: queries.as_ref().map(around_pass),
        });
        let mut calls = Vec::new();
        for (place, dispatch) in dispatches.iter().enumerate() {
            let portion = wgpu::BufferBinding {
                buffer: &portions,
                offset: (place * PORTIONS_APART) as u64,
                size: wgpu::BufferSize::new(PORTIONS_APART as u64),
            };
            calls.push(self.record(dispatch, portion, &completion, &mut pass)?);
        }
        drop(pass);
        let after_timestamps = TIMESTAMP_BYTES as u64;
        encoder.copy_buffer_to_buffer(
            &completion,
            0,
            receipt,
            after_timestamps,
            completion_bytes as u64,
        );
        if let Some(queries) = &queries {
            let resolved = self.buffer(TIMESTAMP_BYTES, Usage::QUERY_RESOLVE | Usage::COPY_SRC);
            encoder.resolve_query_set(queries, 0..2, &resolved, 0);
            encoder.copy_buffer_to_buffer(&resolved, 0, receipt, 0, after_timestamps);
        }
        Ok(calls)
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

    fn record(
        &self,
        dispatch: &Dispatch,
        portion: wgpu::BufferBinding,
        completion: &Buffer,
        pass: &mut wgpu::ComputePass,
    ) -> Result<Call> {
        let pipeline = self.pipeline(dispatch.kernel)?;
        let own = dispatch.buffers.iter().map(Buffer::as_entire_binding);
        let common = [
            (wgpu::BindingResource::Buffer(portion), 0),
            (completion.as_entire_binding(), completion::BINDING),
        ];
        let entries: Vec<_> = own
            .zip(1..)
            .chain(common)
            .map(|(resource, binding)| wgpu::BindGroupEntry { binding, resource })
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
        let across = groups.div_ceil(layers);
        let call = Call {
            kernel: dispatch.kernel.name(),
            groups: (across * layers) as u32,
        };
        #[cfg(test)]
        if self.strikes(super::Fault::Skipped(call.kernel)) {
            return Ok(call);
        }
        pass.dispatch_workgroups(across as u32, layers as u32, 1);
        Ok(call)
    }

    /// Each output, if every dispatch ran. `phase` is charged the device's time if that was
    /// measured, or else the wait.
    pub(super) fn wait<T: Pod>(
        &self,
        pending: Pending,
        counters: &Counters,
        phase: Phase,
    ) -> Result<Vec<Vec<T>>> {
        let start = Instant::now();
        let wait = wgpu::PollType::Wait {
            submission_index: Some(pending.submission),
            timeout: None,
        };
        self.device.poll(wait).map_err(|cause| self.failed(cause))?;
        let receipt: Vec<u64> = self.read(pending.receipt)?;
        let (timestamps, answers) = receipt.split_at(TIMESTAMP_BYTES / size_of::<u64>());
        if let Some(absence) = completion::absence(&pending.calls, bytemuck::cast_slice(answers)) {
            return Err(self.failed(absence));
        }
        let measured = self.time_between([timestamps[0], timestamps[1]]);
        counters.add_time(phase, measured.unwrap_or_else(|| start.elapsed()));
        let outputs = pending.outputs.into_iter();
        outputs.map(|readback| self.read(readback)).collect()
    }

    /// Submits the dispatches, and waits for their one output.
    pub(super) fn run<T: Pod>(
        &self,
        dispatches: &[Dispatch],
        output: Output,
        counters: &Counters,
        phase: Phase,
    ) -> Result<Vec<T>> {
        let pending = self.submit(dispatches, &[output])?;
        Ok(self.wait(pending, counters, phase)?.swap_remove(0))
    }

    fn read<T: Pod>(&self, readback: Readback) -> Result<Vec<T>> {
        let mapping = readback.mapped.recv().map_err(|cause| self.failed(cause))?;
        mapping.map_err(|cause| self.failed(cause))?;
        self.check()?;
        let view = readback.buffer.get_mapped_range(..);
        let view = view.map_err(|cause| self.failed(cause))?;
        Ok(bytemuck::cast_slice(&view[..readback.bytes]).to_vec())
    }

    fn time_between(&self, [began, ended]: Timestamps) -> Option<Duration> {
        let ticks = ended.saturating_sub(began) as f64;
        let nanoseconds = (ticks * f64::from(self.queue.get_timestamp_period())) as u64;
        (nanoseconds > 0).then(|| Duration::from_nanos(nanoseconds))
    }
}

/// Each with its place in the completion counts, and where it can be bound by itself.
fn portions(dispatches: &[Dispatch]) -> Vec<u8> {
    let mut bytes = vec![0; dispatches.len() * PORTIONS_APART];
    for (place, out) in bytes.chunks_exact_mut(PORTIONS_APART).enumerate() {
        let portion = Portion {
            place: place as u32,
            turns: completion::TURNS,
            ..dispatches[place].portion
        };
        out[..size_of::<Portion>()].copy_from_slice(bytemuck::bytes_of(&portion));
    }
    bytes
}

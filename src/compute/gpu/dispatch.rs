//! Submits dispatches to the device, and reads their results back.

use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use bytemuck::Pod;
use wgpu::{Buffer, BufferUsages as Usage, CommandEncoder};

use super::completion::{self, Counts, Expected};
use super::device::{Gpu, WORD_BYTES};
use super::kernel::{Kernel, Params};
use crate::Result;
use crate::compute::{Counters, Phase};

/// One dimension of a dispatch holds at most this many workgroups.
const MAX_GROUPS: usize = 65_535;
/// Any device can bind a buffer from a multiple of this many bytes.
const PARAMS_STRIDE: usize = 256;

/// The device's clock at the beginning and the end of a pass. It is read back before the completion counts.
type Timestamps = [u64; 2];
const TIMESTAMP_BYTES: usize = size_of::<Timestamps>();

pub struct Dispatch {
    pub kernel: Kernel,
    pub params: Params,
    /// These take the bindings from 1 upward.
    pub buffers: Vec<Buffer>,
    pub threads: usize,
}

/// The first `words` of a buffer, to be read after the dispatches.
pub struct Output {
    pub buffer: Buffer,
    pub words: usize,
    cleared_first: bool,
}

impl Output {
    pub fn new(buffer: Buffer, words: usize) -> Self {
        Self {
            buffer,
            words,
            cleared_first: false,
        }
    }

    /// The words are set to zero before the dispatches run.
    pub fn zeroed(buffer: Buffer, words: usize) -> Self {
        Self {
            buffer,
            words,
            cleared_first: true,
        }
    }

    fn bytes(&self) -> usize {
        WORD_BYTES * self.words
    }
}

/// Work that has been submitted and not yet read.
pub struct Pending {
    submission: wgpu::SubmissionIndex,
    expected: Vec<Expected>,
    /// The timestamps and the completion counts.
    status: Readback,
    outputs: Vec<Readback>,
}

struct Readback {
    buffer: Buffer,
    bytes: usize,
    mapped: Receiver<Result<(), wgpu::BufferAsyncError>>,
}

impl Readback {
    /// The commands that fill the buffer must already have been submitted.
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
        let status = readable(TIMESTAMP_BYTES + dispatches.len() * size_of::<Counts>());
        let readbacks: Vec<_> = outputs.iter().map(Output::bytes).map(readable).collect();
        let mut encoder = self.device.create_command_encoder(&Default::default());
        for output in outputs.iter().filter(|output| output.cleared_first) {
            encoder.clear_buffer(&output.buffer, 0, Some(output.bytes() as u64));
        }
        let expected = self.encode(dispatches, &status.0, &mut encoder)?;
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
            expected,
            status: Readback::new(status),
            outputs: readbacks.into_iter().map(Readback::new).collect(),
        };
        self.check().map(|()| pending)
    }

    /// Records the dispatches, and copies any timestamps and the completion counts to `status`.
    fn encode(
        &self,
        dispatches: &[Dispatch],
        status: &Buffer,
        encoder: &mut CommandEncoder,
    ) -> Result<Vec<Expected>> {
        let completion_bytes = dispatches.len() * size_of::<Counts>();
        let completion = self.buffer(completion_bytes, Usage::STORAGE | Usage::COPY_SRC);
        let packed_params = self.upload(&[&packed_params(dispatches)])?;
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
        let mut expected = Vec::new();
        for (place, dispatch) in dispatches.iter().enumerate() {
            let params = wgpu::BufferBinding {
                buffer: &packed_params,
                offset: (place * PARAMS_STRIDE) as u64,
                size: wgpu::BufferSize::new(PARAMS_STRIDE as u64),
            };
            expected.push(self.record(dispatch, params, &completion, &mut pass)?);
        }
        drop(pass);
        let after_timestamps = TIMESTAMP_BYTES as u64;
        encoder.copy_buffer_to_buffer(
            &completion,
            0,
            status,
            after_timestamps,
            completion_bytes as u64,
        );
        if let Some(queries) = &queries {
            let resolved = self.buffer(TIMESTAMP_BYTES, Usage::QUERY_RESOLVE | Usage::COPY_SRC);
            encoder.resolve_query_set(queries, 0..2, &resolved, 0);
            encoder.copy_buffer_to_buffer(&resolved, 0, status, 0, after_timestamps);
        }
        Ok(expected)
    }

    /// Returns `None` unless the device was opened with timestamp queries.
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
        params: wgpu::BufferBinding,
        completion: &Buffer,
        pass: &mut wgpu::ComputePass,
    ) -> Result<Expected> {
        let pipeline = self.pipeline(dispatch.kernel)?;
        let buffers = dispatch.buffers.iter().map(Buffer::as_entire_binding);
        let common = [
            (wgpu::BindingResource::Buffer(params), 0),
            (completion.as_entire_binding(), completion::BINDING),
        ];
        let entries: Vec<_> = buffers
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
        let expected = Expected {
            kernel: dispatch.kernel.name(),
            groups: (across * layers) as u32,
        };
        #[cfg(test)]
        if self.triggers(super::Fault::Skipped(expected.kernel)) {
            return Ok(expected);
        }
        pass.dispatch_workgroups(across as u32, layers as u32, 1);
        Ok(expected)
    }

    /// Returns each output, if every dispatch ran. `phase` is charged the device's time if that was
    /// measured, and otherwise the wait.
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
        let status: Vec<u64> = self.read(pending.status)?;
        let (timestamps, counts) = status.split_at(TIMESTAMP_BYTES / size_of::<u64>());
        if let Some(failure) =
            completion::first_failure(&pending.expected, bytemuck::cast_slice(counts))
        {
            return Err(self.failed(failure));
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

/// Packs each dispatch's parameters at an offset where they can be bound alone, and gives each its
/// index in the completion counts.
fn packed_params(dispatches: &[Dispatch]) -> Vec<u8> {
    let mut bytes = vec![0; dispatches.len() * PARAMS_STRIDE];
    for (place, out) in bytes.chunks_exact_mut(PARAMS_STRIDE).enumerate() {
        let params = Params {
            place: place as u32,
            probe_iterations: completion::PROBE_ITERATIONS,
            ..dispatches[place].params
        };
        out[..size_of::<Params>()].copy_from_slice(bytemuck::bytes_of(&params));
    }
    bytes
}

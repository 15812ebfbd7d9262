//! Opens an adapter, keeps its buffers and pipelines, and turns its failures into errors.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use bytemuck::Pod;
use serde::Serialize;
use wgpu::{Buffer, BufferUsages as Usage, CommandBuffer, Queue, SubmissionIndex};

use super::adapter::Adapter;
use super::kernel::Kernel;
use super::matrices::{self, Matrices};
use crate::base::monitor::lock;
use crate::compute::rates::{Rates, Spreading};
use crate::{Error, Result};

/// lavapipe silently ends an invocation's loops after 65,535 iterations in all.
pub(super) const SOFTWARE_ITERATIONS: usize = 50_000;
/// An empty buffer cannot be bound, so each holds at least one `vec4`.
const MIN_BUFFER_BYTES: usize = 16;
const MEBIBYTE: usize = 1 << 20;
/// Windows resets a device after two seconds, and a kernel may run far below the measured rate.
pub(super) const SUBMISSION_SECONDS: f64 = 0.2;

/// The size of an `f32`, `i32` or `u32`, which is all that kernels write.
pub const WORD_BYTES: usize = 4;

/// Names a scratch buffer. Submissions run in order and each reads back its result, so they all
/// share these buffers.
#[derive(Clone, Copy)]
pub enum Slot {
    /// What a kernel writes: its result, or a partial one for each chunk of rows.
    Results,
    /// The levels of the reduction tree alternate between this and `Results`.
    Sums,
    /// The output of the `predict` kernel.
    Predictions,
    /// Each row's scores and then its residuals, or whatever else passes between two kernels.
    Scores,
}

impl Slot {
    pub const COUNT: usize = 4;
}

/// The largest buffer that each slot has needed so far.
pub type Scratch = [Option<Buffer>; Slot::COUNT];

/// Tile sizes, which `psi bench` can vary.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Tuning {
    /// Threads per workgroup.
    pub group: u32,
    /// The most rows that one thread sums in single precision.
    pub chunk_rows: usize,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            group: 64,
            chunk_rows: 1024,
        }
    }
}

#[cfg(test)]
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// A dispatch of the named kernel is silently skipped.
    Skipped(&'static str),
    /// A buffer cannot be made.
    Refused,
    /// The first text in a shader is compiled as if it were the second.
    Miscompiled(&'static str, &'static str),
}

/// Gathers work that is too small to fill the device, such as the passes of many agents, into one
/// submission.
#[derive(Default)]
pub struct Batch {
    waiting: Mutex<Vec<(CommandBuffer, Sender<Option<SubmissionIndex>>)>>,
    submitting: Mutex<()>,
}

impl Batch {
    /// Whichever thread holds the lock submits all the commands that are waiting.
    pub fn submit(&self, queue: &Queue, commands: CommandBuffer) -> Option<SubmissionIndex> {
        let (sender, submitted) = channel();
        lock(&self.waiting).push((commands, sender));
        let _submitting = lock(&self.submitting);
        if let Ok(submission) = submitted.try_recv() {
            return submission;
        }
        let (commands, senders): (Vec<_>, Vec<_>) = lock(&self.waiting).drain(..).unzip();
        let submission = queue.submit(commands);
        for sender in senders {
            drop(sender.send(submission.clone()));
        }
        submission
    }
}

pub struct Gpu {
    pub adapter: Adapter,
    /// Only hardware is measured.
    pub rates: Option<Rates>,
    pub(super) tuning: Tuning,
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    pub(super) batch: Batch,
    /// The cooperative matrices that the adapter offers, and whether they passed each kernel's
    /// self-test.
    pub(super) matrices: Option<Matrices>,
    pub(super) trials: Mutex<HashMap<Kernel, bool>>,
    /// Whether gradient passes may use cooperative matrices.
    pub(super) takes_matrices: bool,
    pub spreading: Spreading,
    /// The kernels that have agreed with the CPU.
    pub(super) tested: Mutex<HashSet<Kernel>>,
    binding_bytes: usize,
    bytes_copied: AtomicUsize,
    /// Bytes that may be kept before the next probe. No buffer is made during a probe, which might
    /// leave no room for it.
    room: RwLock<usize>,
    pipelines: Mutex<HashMap<Kernel, wgpu::ComputePipeline>>,
    pub(super) scratch: Mutex<Scratch>,
    pub(super) failure: Arc<Mutex<Option<String>>>,
    #[cfg(test)]
    pub(super) fault: Mutex<Option<(Fault, usize)>>,
}

impl Gpu {
    pub(super) fn on(
        adapter: wgpu::Adapter,
        summary: Adapter,
        tuning: Tuning,
        timed: bool,
    ) -> Result<Self> {
        let required_limits = adapter.limits();
        let largest_binding = required_limits.max_storage_buffer_binding_size;
        let binding_bytes = required_limits.max_buffer_size.min(largest_binding) as usize;
        let matrices = Matrices::of(&adapter);
        let mut wanted = wgpu::Features::MEMORY_DECORATION_COHERENT;
        wanted.set(wgpu::Features::TIMESTAMP_QUERY, timed);
        wanted.set(matrices::FEATURES, matrices.is_some());
        let request = adapter.request_device(&wgpu::DeviceDescriptor {
            required_features: adapter.features() & wanted,
            required_limits,
            // SAFETY: cooperative loads and stores, which go unchecked, touch only workgroup
            // memory, at places that no data can move.
            experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
            ..Default::default()
        });
        let (device, queue) = pollster::block_on(request).map_err(|cause| {
            let name = &summary.name;
            Error::Device(message!("cannot open {name}: {cause}. Use [--backend cpu]"))
        })?;

        let failure = Arc::new(Mutex::new(None));
        let on_error = failure.clone();
        let on_loss = failure.clone();
        device.on_uncaptured_error(Arc::new(move |error| {
            lock(&on_error).get_or_insert(error.to_string());
        }));
        device.set_device_lost_callback(move |_, message| {
            lock(&on_loss).get_or_insert(format!("the device was lost. {message}"));
        });
        Ok(Self {
            adapter: summary,
            rates: None,
            tested: Mutex::default(),
            tuning,
            device,
            queue,
            matrices,
            trials: Mutex::default(),
            takes_matrices: true,
            spreading: Spreading::NEVER,
            binding_bytes,
            bytes_copied: AtomicUsize::new(0),
            room: RwLock::default(),
            pipelines: Mutex::default(),
            scratch: Mutex::default(),
            batch: Batch::default(),
            failure,
            #[cfg(test)]
            fault: Mutex::default(),
        })
    }

    pub(super) fn set_group(&mut self, group: u32) {
        if std::mem::replace(&mut self.tuning.group, group) != group {
            lock(&self.pipelines).clear();
        }
    }

    /// The device is not trusted again, and its first failure is the one that is reported.
    pub(super) fn failed(&self, cause: impl std::fmt::Display) -> Error {
        let cause = lock(&self.failure)
            .get_or_insert_with(|| cause.to_string())
            .clone();
        Error::Device(message!(
            "{} failed: {}. Try [--backend cpu], or a smaller [--memory]",
            self.adapter.name,
            cause.trim().trim_end_matches('.')
        ))
    }

    /// Returns an error if the device has ever failed.
    pub fn check(&self) -> Result<()> {
        let failed = lock(&self.failure).is_some();
        if failed { Err(self.failed("")) } else { Ok(()) }
    }

    /// Rows are split across buffers of this size.
    pub fn slab_bytes(&self) -> usize {
        self.binding_bytes.min(64 * MEBIBYTE)
    }

    /// The size at which work is split to keep its temporary buffers small.
    pub(super) fn scratch_bytes(&self) -> usize {
        let mebibytes = if self.adapter.hardware { 256 } else { 16 };
        self.binding_bytes.min(mebibytes * MEBIBYTE)
    }

    pub(super) fn scratch_words(&self) -> usize {
        self.scratch_bytes() / WORD_BYTES
    }

    /// Returns how many steps a thread may take, if each costs `iterations` loop iterations.
    pub(super) fn steps_per_thread(&self, iterations: usize) -> usize {
        if self.adapter.hardware {
            usize::MAX
        } else {
            (SOFTWARE_ITERATIONS / iterations).max(1)
        }
    }

    /// Returns the number of threads that keeps the device busy.
    pub(super) fn enough_threads(&self) -> usize {
        if self.adapter.hardware {
            1 << 17
        } else {
            1 << 8
        }
    }

    /// Long submissions lose the device on some systems, and cannot be interrupted on any.
    pub(super) fn flops_per_submission(&self) -> f64 {
        let most: f64 = if self.adapter.hardware { 1e11 } else { 4e9 };
        self.rates.map_or(most, |rates| {
            most.min(SUBMISSION_SECONDS * rates.gpu.passes)
        })
    }

    /// Whether the device can keep a buffer of this size, and still hold its scratch buffers and a
    /// few slabs in transit. wgpu does not report free memory, so this tries to allocate that much.
    pub fn has_room(&self, bytes: usize) -> bool {
        let mut room = self.room.write().unwrap_or_else(PoisonError::into_inner);
        if let Some(left) = room.checked_sub(bytes) {
            *room = left;
            return true;
        }
        let scope = self.device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
        let sizes = [self.scratch_bytes(); Slot::COUNT]
            .into_iter()
            .chain([self.slab_bytes()]);
        let probes = Vec::from_iter(sizes.map(|size| self.allocate(size, Usage::STORAGE)));
        let is_granted = pollster::block_on(scope.pop()).is_none();
        drop(probes);
        *room = if is_granted { self.slab_bytes() } else { 0 };
        is_granted
    }

    pub(super) fn buffer(&self, bytes: usize, usage: Usage) -> Buffer {
        let _no_probe = self.room.read();
        #[cfg(test)]
        let bytes = if self.triggers(Fault::Refused) {
            usize::MAX / 2
        } else {
            bytes
        };
        self.allocate(bytes, usage)
    }

    fn allocate(&self, bytes: usize, usage: Usage) -> Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: bytes.max(MIN_BUFFER_BYTES) as u64,
            usage,
            mapped_at_creation: false,
        })
    }

    pub(super) fn write(&self, buffer: &Buffer, offset: u64, bytes: &[u8]) {
        self.bytes_copied.fetch_add(bytes.len(), Relaxed);
        self.queue.write_buffer(buffer, offset, bytes);
    }

    /// Counts the bytes copied from the host since the device was opened.
    #[cfg(any(test, feature = "cli"))]
    pub fn bytes_copied(&self) -> usize {
        self.bytes_copied.load(Relaxed)
    }

    /// Uploads the pieces end to end in one buffer.
    pub fn upload<T: Pod>(&self, pieces: &[&[T]]) -> Result<Buffer> {
        let bytes: usize = pieces.iter().map(|piece| size_of_val(*piece)).sum();
        if bytes > self.binding_bytes {
            return Err(self.failed(format!("{bytes} bytes do not fit one of its buffers")));
        }
        let buffer = self.buffer(bytes, Usage::STORAGE | Usage::UNIFORM | Usage::COPY_DST);
        let mut offset = 0;
        for piece in pieces {
            let piece: &[u8] = bytemuck::cast_slice(piece);
            self.write(&buffer, offset, piece);
            offset += piece.len() as u64;
        }
        self.check().map(|()| buffer)
    }

    /// Returns the slot's buffer, grown if it holds fewer than `words`.
    pub(super) fn scratch(&self, slot: Slot, words: usize) -> Buffer {
        let needed = WORD_BYTES * words;
        let kept = &mut lock(&self.scratch)[slot as usize];
        if let Some(buffer) = kept.as_ref().filter(|kept| kept.size() >= needed as u64) {
            return buffer.clone();
        }
        let roomy = needed.next_power_of_two().min(self.binding_bytes);
        let usage = Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST;
        kept.insert(self.buffer(roomy.max(needed), usage)).clone()
    }

    /// Each kernel is compiled once.
    pub(super) fn pipeline(&self, kernel: Kernel) -> Result<wgpu::ComputePipeline> {
        let compile = || {
            let source = kernel.source(self.tuning.group, self.device.features());
            #[cfg(test)]
            let source = self.miscompiled(source);
            kernel.compile(&self.device, source)
        };
        let pipeline = lock(&self.pipelines)
            .entry(kernel)
            .or_insert_with(compile)
            .clone();
        self.check().map(|()| pipeline)
    }
}

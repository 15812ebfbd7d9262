//! Opens an adapter, keeps its buffers and pipelines, and turns its failures into errors.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use bytemuck::Pod;
use serde::Serialize;
use wgpu::{Buffer, BufferUsages as Usage};

use super::adapter::{Adapter, ranked};
use super::batch::Batch;
use super::kernel::Kernel;
use super::matrices::{self, Matrices};
use super::scratch::{Scratch, Slot, WORD_BYTES};
use crate::base::error::refuse;
use crate::base::monitor::lock;
use crate::base::words::count;
use crate::compute::Layout;
use crate::{Error, Result};

/// lavapipe silently ends an invocation's loops after 65,535 iterations in all.
pub(super) const SOFTWARE_ITERATIONS: usize = 50_000;
/// One `vec4`, since an empty buffer cannot be bound.
const LEAST_BUFFER_BYTES: usize = 16;
const MEBIBYTE: usize = 1 << 20;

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
    /// A dispatch of the named kernel is skipped without a word.
    Skipped(&'static str),
    /// A buffer cannot be made.
    Refused,
}

pub struct Gpu {
    pub adapter: Adapter,
    pub(super) tuning: Tuning,
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    pub(super) batch: Batch,
    /// What the adapter offers, and whether that passed its trial for each layout.
    pub(super) matrices: Option<Matrices>,
    pub(super) trials: Mutex<HashMap<Layout, bool>>,
    binding_bytes: usize,
    bytes_copied: AtomicUsize,
    pipelines: Mutex<HashMap<Kernel, wgpu::ComputePipeline>>,
    pub(super) scratch: Mutex<Scratch>,
    pub(super) failure: Arc<Mutex<Option<String>>>,
    #[cfg(test)]
    pub(super) fault: Mutex<Option<(Fault, usize)>>,
}

impl Gpu {
    /// The best adapter of any kind. With `timed`, kernels are timed by timestamp queries where
    /// the device has them.
    pub fn open(tuning: Tuning, timed: bool) -> Result<Self> {
        let Some((adapter, summary)) = ranked().into_iter().next() else {
            refuse!(
                Device,
                "no GPU adapter was found. Install a Vulkan driver (on Debian, mesa-vulkan-drivers \
                 and libvulkan1 give a software one), or use --backend cpu"
            );
        };
        Self::on(adapter, summary, tuning, timed)
    }

    /// The best hardware adapter. It is no failure if there is none.
    pub fn open_hardware() -> Result<Option<Self>> {
        let best = ranked().into_iter().find(|(_, summary)| summary.hardware);
        best.map(|(adapter, summary)| Self::on(adapter, summary, Tuning::default(), false))
            .transpose()
    }

    /// By their positions in the ranking. One that is named twice is opened twice.
    pub fn open_at(positions: &[usize]) -> Result<Vec<Self>> {
        let open = |&position: &usize| {
            // An adapter may give only one device, so each gets a listing of its own.
            let all = ranked();
            let listed = count(all.len(), "adapter");
            let Some((adapter, summary)) = all.into_iter().nth(position) else {
                refuse!(
                    Device,
                    "--devices {position} names no adapter: psi devices lists {listed}, counted from 0"
                );
            };
            Self::on(adapter, summary, Tuning::default(), false)
        };
        positions.iter().map(open).collect()
    }

    fn on(adapter: wgpu::Adapter, summary: Adapter, tuning: Tuning, timed: bool) -> Result<Self> {
        let required_limits = adapter.limits();
        let largest_binding = required_limits.max_storage_buffer_binding_size;
        let binding_bytes = required_limits.max_buffer_size.min(largest_binding) as usize;
        let matrices = Matrices::of(&adapter);
        let mut wanted = wgpu::Features::empty();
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
            Error::Device(format!("cannot open {name}: {cause}. Use --backend cpu"))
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
            tuning,
            device,
            queue,
            matrices,
            trials: Mutex::default(),
            binding_bytes,
            bytes_copied: AtomicUsize::new(0),
            pipelines: Mutex::default(),
            scratch: Mutex::default(),
            batch: Batch::default(),
            failure,
            #[cfg(test)]
            fault: Mutex::default(),
        })
    }

    /// The device is not trusted again, and its first failure is the one that is reported.
    pub(super) fn failed(&self, cause: impl std::fmt::Display) -> Error {
        let cause = lock(&self.failure)
            .get_or_insert_with(|| cause.to_string())
            .clone();
        Error::Device(format!(
            "{} failed: {}. Try --backend cpu, or a smaller --memory",
            self.adapter.name,
            cause.trim().trim_end_matches('.')
        ))
    }

    /// Fails once the device has.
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

    /// The same in words.
    pub(super) fn scratch_words(&self) -> usize {
        self.scratch_bytes() / WORD_BYTES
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

    /// Whether the device could still hold its temporary buffers and a few slabs in transit.
    /// wgpu does not report free memory, so this asks for that much.
    pub fn has_room(&self) -> bool {
        let scope = self.device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
        let probes: Vec<_> = (0..Slot::COUNT)
            .map(|_| self.buffer(self.scratch_bytes(), Usage::STORAGE))
            .collect();
        let refused = pollster::block_on(scope.pop()).is_some();
        drop(probes);
        !refused
    }

    pub(super) fn buffer(&self, bytes: usize, usage: Usage) -> Buffer {
        #[cfg(test)]
        let bytes = if self.strikes(Fault::Refused) {
            usize::MAX / 2
        } else {
            bytes
        };
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: bytes.max(LEAST_BUFFER_BYTES) as u64,
            usage,
            mapped_at_creation: false,
        })
    }

    pub(super) fn write(&self, buffer: &Buffer, offset: u64, bytes: &[u8]) {
        self.bytes_copied.fetch_add(bytes.len(), Relaxed);
        self.queue.write_buffer(buffer, offset, bytes);
    }

    /// From the host, since the device was opened.
    #[cfg(any(test, feature = "cli"))]
    pub fn bytes_copied(&self) -> usize {
        self.bytes_copied.load(Relaxed)
    }

    /// One buffer holding the pieces end to end.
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

    /// The slot's buffer, grown if it holds fewer than `words`.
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
        let compile = || kernel.compile(&self.device, self.tuning.group);
        let pipeline = lock(&self.pipelines)
            .entry(kernel)
            .or_insert_with(compile)
            .clone();
        self.check().map(|()| pipeline)
    }
}

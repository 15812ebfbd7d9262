//! Tells the layers above how to size their work for a device, without naming the device.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Capacity {
    /// The number of values in a block of rows.
    pub block_values: usize,
    /// The number of values in the working state of a batch of subsets.
    pub batch_values: usize,
    /// With two batches under way, the host solves one while the device reduces the other.
    pub batches_in_flight: usize,
    /// Whether single precision is so much faster than double that it is worth going first.
    pub single_goes_first: bool,
    /// Moments resolve each value to this fraction of its column's range. Zero means full f64.
    pub moments_resolution: f64,
    /// The limit on a run's arithmetic, which is some hours of work.
    pub most_flops: f64,
    /// Bytes of rows that the device may hold beside the host's, if no limit is given.
    pub dedicated_memory: Option<usize>,
    /// Whether a thread mostly waits while its work is done, so that more threads than cores pay.
    pub threads_wait: bool,
}

impl Capacity {
    /// Devices that work together take the capacity of the largest, which is also the least exact.
    pub(super) fn of_all(all: &[Self]) -> Self {
        let size = |capacity: &&Self| (capacity.batch_values, capacity.block_values);
        *all.iter().max_by_key(size).unwrap_or(&Self::CPU)
    }

    /// A block fills the CPU's cache.
    pub(super) const CPU: Self = Self {
        block_values: 1 << 16,
        batch_values: 1 << 21,
        batches_in_flight: 1,
        single_goes_first: false,
        moments_resolution: 0.0,
        most_flops: 1e15,
        dedicated_memory: None,
        threads_wait: false,
    };

    /// A block is worth a dispatch, and moments are summed in 31-bit fixed point.
    pub(super) const SOFTWARE_ADAPTER: Self = Self {
        block_values: 1 << 20,
        moments_resolution: 1.0 / (1u64 << 31) as f64,
        threads_wait: true,
        ..Self::CPU
    };

    /// This assumes one large card. Rows for which it has no room are streamed.
    pub(super) const HARDWARE_ADAPTER: Self = Self {
        batch_values: 1 << 24,
        batches_in_flight: 2,
        single_goes_first: true,
        most_flops: 1e17,
        dedicated_memory: Some(32 << 30),
        ..Self::SOFTWARE_ADAPTER
    };
}

//! Opens adapters at their measured settings. One that has not been measured yet is measured first.

use super::adapter::{Adapter, ranked};
use super::cache;
use super::device::{Gpu, Tuning};
use crate::Result;
use crate::base::error::refuse;
use crate::base::words::count;
use crate::compute::rates::Rates;

impl Adapter {
    /// Returns `None` until the adapter has been measured.
    fn known_rates(&self) -> Option<Rates> {
        cache::read(&cache::folder().filter(|_| self.hardware)?, self)
    }
}

fn best() -> Result<(wgpu::Adapter, Adapter)> {
    let Some(best) = ranked().into_iter().next() else {
        refuse!(
            Device,
            "no GPU adapter was found. Install a Vulkan driver (on Debian, mesa-vulkan-drivers \
             and libvulkan1 give a software one), or use [--backend cpu]"
        );
    };
    Ok(best)
}

/// An adapter may give only one device, so the adapters are listed anew for each.
fn at(position: usize) -> Result<(wgpu::Adapter, Adapter)> {
    let all = ranked();
    let listed = count(all.len(), "adapter");
    let Some(found) = all.into_iter().nth(position) else {
        refuse!(
            Device,
            "[--devices {position}] names no adapter: psi devices lists {listed}, counted from 0"
        );
    };
    Ok(found)
}

impl Gpu {
    /// Opens the best adapter of any kind.
    pub fn open() -> Result<Self> {
        let (adapter, summary) = best()?;
        Self::tuned(adapter, summary.known_rates(), summary)
    }

    /// Opens the best adapter at the given settings. With `timed`, kernels are timed by timestamp
    /// queries where the device has them.
    #[cfg(any(test, feature = "cli"))]
    pub fn open_with(tuning: Tuning, timed: bool) -> Result<Self> {
        let (adapter, summary) = best()?;
        Self::on(adapter, summary, tuning, timed)
    }

    /// Opens the best hardware adapter, unless its rates are known and `wanted` rejects them.
    pub fn open_hardware(wanted: &dyn Fn(&Rates) -> bool) -> Result<Option<Self>> {
        let Some((adapter, summary)) = ranked().into_iter().find(|(_, summary)| summary.hardware)
        else {
            return Ok(None);
        };
        let known = summary.known_rates();
        let is_wanted = known.as_ref().is_none_or(wanted);
        is_wanted
            .then(|| Self::tuned(adapter, known, summary))
            .transpose()
    }

    /// Opens the adapter at this position in the ranking.
    pub fn open_at(position: usize) -> Result<Self> {
        let (adapter, summary) = at(position)?;
        Self::tuned(adapter, summary.known_rates(), summary)
    }

    /// Lists every adapter, best first, with any rates. With `measures`, hardware is measured anew.
    #[cfg(feature = "cli")]
    pub fn list(measures: bool) -> Vec<(Adapter, Result<Option<Rates>>)> {
        let rated = |(adapter, summary): (wgpu::Adapter, Adapter)| {
            let rates = match measures && summary.hardware {
                true => Self::tuned(adapter, None, summary.clone()).map(|gpu| gpu.rates),
                false => Ok(summary.known_rates()),
            };
            (summary, rates)
        };
        ranked().into_iter().map(rated).collect()
    }

    /// `auto` never takes a software adapter, so that is not measured.
    fn tuned(adapter: wgpu::Adapter, known: Option<Rates>, summary: Adapter) -> Result<Self> {
        let mut gpu = Self::on(adapter, summary, Tuning::default(), false)?;
        if !gpu.adapter.hardware {
            return Ok(gpu);
        }
        let rates = known.map_or_else(|| gpu.measure(), Ok)?;
        if let Some(folder) = cache::folder().filter(|_| known.is_none()) {
            cache::write(&folder, &gpu.adapter, rates).ok();
        }
        gpu.set_group(rates.group);
        gpu.takes_matrices = rates.takes_matrices;
        gpu.spreading = rates.spreading;
        gpu.rates = Some(rates);
        Ok(gpu)
    }
}

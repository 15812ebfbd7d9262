//! Provides backends to test on, and imitations of devices that a test machine lacks.

use std::io::Write;
use std::sync::{Arc, LazyLock};

use proptest::test_runner::{Config, RngSeed};

use crate::base::wire::{Portable, decode, encode};
use crate::compute::gpu::{Buffer, Gpu, Tuning};
use crate::compute::rates::{Rates, Speeds, Spreading};
use crate::compute::team::Team;
use crate::compute::{Backend, Devices};
use crate::{Error, Monitor, Result};

/// A missing adapter prints a notice, or fails the test if `PSI_REQUIRE_GPU` is set.
static SHARED_GPU: LazyLock<Option<Arc<Gpu>>> = LazyLock::new(|| {
    let skip = |cause: &Error| {
        assert!(std::env::var_os("PSI_REQUIRE_GPU").is_none(), "{cause}");
        // The harness would swallow `eprintln!`.
        writeln!(std::io::stderr(), "SKIPPED on the GPU: {cause}").unwrap();
    };
    let opened = Gpu::open_with(Tuning::default(), false);
    opened.inspect_err(skip).ok().map(Arc::new)
});

static SHARED_HARDWARE: LazyLock<Option<Arc<Gpu>>> = LazyLock::new(|| {
    has_adapter().then(|| Arc::new(open_as_hardware(&|_| true).unwrap().unwrap()))
});

pub fn has_adapter() -> bool {
    SHARED_GPU.is_some()
}

/// Missing cooperative matrices print a notice, or fail the test if `PSI_REQUIRE_MATRICES` is set.
pub fn has_matrices(gpu: &Gpu) -> bool {
    if !gpu.offers_matrices() {
        assert!(std::env::var_os("PSI_REQUIRE_MATRICES").is_none());
        let reason = "the adapter has no cooperative matrices";
        writeln!(std::io::stderr(), "SKIPPED on the GPU: {reason}").unwrap();
    }
    gpu.offers_matrices()
}

/// A card that beats any CPU, even on one network.
pub const FAST: Rates = Rates {
    gpu: Speeds {
        passes: 1e15,
        training: 1e15,
    },
    core: Speeds {
        passes: 1e8,
        training: 1e8,
    },
    one_network: 1e15,
    group: 64,
    takes_matrices: true,
    spreading: Spreading {
        least_saving: 16,
        takes_matrices: true,
    },
};

/// Opens the adapter as hardware with the given rates.
pub fn hardware_with(rates: Rates) -> Option<(Devices, Arc<Gpu>)> {
    let mut gpu = has_adapter().then(|| open_as_hardware(&|_| true).unwrap().unwrap())?;
    gpu.rates = Some(rates);
    gpu.spreading = rates.spreading;
    let gpu = Arc::new(gpu);
    let devices = Devices {
        open: Some(gpu.clone()).into(),
        open_hardware: open_as_hardware,
        ..Devices::default()
    };
    Some((devices, gpu))
}

fn open_as_hardware(_: &dyn Fn(&Rates) -> bool) -> Result<Option<Gpu>> {
    let mut gpu = Gpu::open_with(Tuning::default(), false)?;
    gpu.adapter.hardware = true;
    gpu.adapter.has_dedicated_memory = true;
    gpu.rates = Some(FAST);
    gpu.spreading = FAST.spreading;
    Ok(Some(gpu))
}

/// Returns the CPU, and any adapter both as it is and with work sized as for hardware.
pub fn backends() -> Vec<Backend> {
    let gpus = [&*SHARED_GPU, &*SHARED_HARDWARE].into_iter().flatten();
    let devices = [None].into_iter().chain(gpus.cloned().map(Some));
    devices
        .map(|gpu| Backend::on(gpu, &Monitor::default()))
        .collect()
}

/// Treats whatever adapter there is as hardware.
pub fn pretended_hardware() -> Option<Devices> {
    let devices = Devices {
        open: SHARED_HARDWARE.clone().into(),
        open_hardware: open_as_hardware,
        ..Devices::default()
    };
    has_adapter().then_some(devices)
}

/// A card for one test alone, which may therefore be made to fail.
pub fn exclusive_hardware() -> Option<(Devices, Arc<Gpu>)> {
    hardware_with(FAST)
}

/// Two cards for one test alone, which `auto` takes for a large job. The second is thrice as fast.
pub fn two_cards() -> Option<(Devices, [Arc<Gpu>; 2])> {
    let gpus = has_adapter()
        .then(|| [(); 2].map(|()| Arc::new(open_as_hardware(&|_| true).unwrap().unwrap())))?;
    let mut team = Team::new(gpus.to_vec());
    team.speeds = vec![1.0, 3.0];
    let devices = Devices {
        team: Some((vec![0, 0], Arc::new(team))).into(),
        list_hardware: || vec![0, 0],
        ..pretended_hardware()?
    };
    Some((devices, gpus))
}

/// A machine whose card is listed, and cannot be opened.
pub fn failing_devices() -> Devices {
    Devices {
        open_hardware: |_| Err(Error::Device("the driver is too old".into())),
        ..Devices::default()
    }
}

/// Returns the value as another machine would receive it.
pub fn round_tripped<T: Portable>(value: &T) -> T {
    decode(&encode(value).unwrap()).unwrap()
}

pub fn widened(values: &[f32]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}

pub fn assert_holds(gpu: &Gpu, buffer: &Buffer, values: &[f32]) -> Result<()> {
    assert_close(
        &widened(&gpu.contents(buffer, values.len())?),
        &widened(values),
        1e-5,
    );
    Ok(())
}

pub fn config(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    }
}

#[track_caller]
pub fn assert_close(got: &[f64], wanted: &[f64], tolerance: f64) {
    let scale = wanted.iter().map(|value| value.abs()).fold(1.0, f64::max);
    assert_eq!(got.len(), wanted.len());
    for (index, (got, wanted)) in got.iter().zip(wanted).enumerate() {
        assert!(
            (got - wanted).abs() <= tolerance * scale,
            "entry {index}: {got} against {wanted}"
        );
    }
}

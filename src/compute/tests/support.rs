//! Backends to test on, and stand-ins for devices that a test machine lacks.

use std::io::Write;
use std::sync::{Arc, LazyLock};

use proptest::test_runner::{Config, RngSeed};

use crate::base::random::{Random, normal};
use crate::base::wire::{Portable, decode, encode};
use crate::compute::gpu::{Gpu, Tuning};
use crate::compute::team::Team;
use crate::compute::{Backend, Devices};
use crate::{Error, Monitor, Result};

/// Says so when there is no adapter, and fails where one is required.
static SHARED_GPU: LazyLock<Option<Arc<Gpu>>> = LazyLock::new(|| {
    let skip = |cause: &Error| {
        assert!(std::env::var_os("PSI_REQUIRE_GPU").is_none(), "{cause}");
        // The harness would swallow `eprintln!`.
        writeln!(std::io::stderr(), "SKIPPED on the GPU: {cause}").unwrap();
    };
    let opened = Gpu::open(Tuning::default(), false);
    opened.inspect_err(skip).ok().map(Arc::new)
});

static SHARED_HARDWARE: LazyLock<Option<Arc<Gpu>>> =
    LazyLock::new(|| has_adapter().then(|| Arc::new(open_as_hardware().unwrap().unwrap())));

pub fn has_adapter() -> bool {
    SHARED_GPU.is_some()
}

fn open_as_hardware() -> Result<Option<Gpu>> {
    let mut gpu = Gpu::open(Tuning::default(), false)?;
    gpu.adapter.hardware = true;
    Ok(Some(gpu))
}

/// The CPU, and any adapter both as it is and with work sized as for hardware.
pub fn backends() -> Vec<Backend> {
    let gpus = [&*SHARED_GPU, &*SHARED_HARDWARE].into_iter().flatten();
    let devices = [None].into_iter().chain(gpus.cloned().map(Some));
    devices
        .map(|gpu| Backend::on(gpu, &Monitor::default()))
        .collect()
}

/// Whatever adapter there is, taken for hardware.
pub fn pretended_hardware() -> Option<Devices> {
    let devices = Devices {
        open: SHARED_HARDWARE.clone().into(),
        open_hardware: open_as_hardware,
        ..Devices::default()
    };
    has_adapter().then_some(devices)
}

/// A card for one test alone, which may therefore be made to fail.
pub fn own_hardware() -> Option<(Devices, Arc<Gpu>)> {
    let gpu = has_adapter().then(|| Arc::new(open_as_hardware().unwrap().unwrap()))?;
    let devices = Devices {
        open: Some(gpu.clone()).into(),
        open_hardware: open_as_hardware,
        ..Devices::default()
    };
    Some((devices, gpu))
}

/// Two cards for one test alone, which `auto` takes for a large job. The second is thrice as fast.
pub fn two_cards() -> Option<(Devices, [Arc<Gpu>; 2])> {
    let gpus =
        has_adapter().then(|| [(); 2].map(|()| Arc::new(open_as_hardware().unwrap().unwrap())))?;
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
        open_hardware: || Err(Error::Device("the driver is too old".into())),
        ..Devices::default()
    }
}

/// The value as another machine would receive it.
pub fn travelled<T: Portable>(value: &T) -> T {
    decode(&encode(value).unwrap()).unwrap()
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

/// Values that single precision holds exactly.
pub fn normals(count: usize, scale: f64, random: &mut Random) -> Vec<f64> {
    let draw = |_| f64::from((scale * normal(random)) as f32);
    (0..count).map(draw).collect()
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

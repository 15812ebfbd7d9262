//! Tests which device a run gets, and for how long.

use std::sync::Arc;

use super::support::{
    FAST, failing_devices, hardware_with, has_adapter, pretended_hardware, two_cards,
};
use crate::compute::rates::{Rates, Speeds};
use crate::compute::{Activation, Arena, Likelihood, MIN_BATCH, Perceptron};
use crate::compute::{Backend, Chosen, DeviceRequest, Devices, Work};
use crate::{Device, Error, Monitor, Result};

const SMALL: f64 = 1e6;
const LARGE: f64 = 1e12;
const VAST: f64 = 1e14;

fn choose(devices: &Devices, device: Device, flops: f64) -> Chosen {
    devices
        .choose(&DeviceRequest::of(device, flops), &Monitor::default())
        .unwrap()
}

fn use_once(backend: &Backend) -> Result<()> {
    backend.moments(2, &[(&[1.0, 2.0], 1)]).map(drop)
}

#[test]
fn auto_takes_hardware_for_large_jobs_alone() {
    let Some(devices) = pretended_hardware() else {
        return;
    };
    assert_eq!(choose(&devices, Device::Auto, SMALL).backend.kind(), "cpu");
    assert_eq!(choose(&devices, Device::Auto, LARGE).backend.kind(), "gpu");
    assert_eq!(choose(&devices, Device::Cpu, LARGE).backend.kind(), "cpu");
}

#[test]
fn a_failure_to_open_is_passed_on_only_where_the_gpu_was_wanted() {
    let devices = failing_devices();
    let large = choose(&devices, Device::Auto, LARGE);
    assert!(large.failure.is_some() && large.backend.kind() == "cpu");
    assert!(choose(&devices, Device::Auto, SMALL).failure.is_none());
    let no_card = Devices::without_hardware();
    assert!(choose(&no_card, Device::Auto, LARGE).failure.is_none());
}

#[test]
fn the_gpu_is_shared_between_runs_and_released_with_its_owner() {
    if !has_adapter() {
        return;
    }
    let devices = Devices::default();
    let first = Arc::downgrade(
        &choose(&devices, Device::Gpu, SMALL)
            .backend
            .team
            .unwrap()
            .gpus[0],
    );
    let second = choose(&devices, Device::Gpu, SMALL).backend;
    use_once(&second).unwrap();
    assert!(Arc::ptr_eq(
        &first.upgrade().unwrap(),
        &second.team.as_ref().unwrap().gpus[0]
    ));
    drop(second);
    drop(devices);
    assert!(first.upgrade().is_none());
}

#[test]
fn a_lost_device_is_an_error_and_the_next_run_opens_another() {
    if !has_adapter() {
        return;
    }
    let devices = Devices::default();
    let backend = choose(&devices, Device::Gpu, SMALL).backend;
    use_once(&backend).unwrap();
    backend.team.as_ref().unwrap().gpus[0].lose();
    let error = use_once(&backend).unwrap_err();
    assert!(matches!(error, Error::Device(_)), "{error}");
    assert!(error.to_string().contains("--backend cpu"), "{error}");
    use_once(&choose(&devices, Device::Gpu, SMALL).backend).unwrap();
}

#[test]
fn auto_takes_every_card_for_the_largest_jobs_alone() {
    let Some((devices, _)) = two_cards() else {
        return;
    };
    let cards = |flops| {
        choose(&devices, Device::Auto, flops)
            .backend
            .team
            .unwrap()
            .gpus
            .len()
    };
    assert_eq!([cards(LARGE), cards(VAST)], [1, 2]);
}

#[test]
fn a_team_shares_work_by_speed() {
    let Some((devices, _)) = two_cards() else {
        return;
    };
    let (_, team) = devices.team.into_inner().unwrap().unwrap();
    for _ in 0..8 {
        let shares = team.share(0..16, team.next_offset(), &|device, _| Ok(device));
        assert_eq!(shares.unwrap(), [(0..4, 0), (4..16, 1)]);
    }
}

#[test]
fn auto_follows_the_rates_for_each_kind_of_work_and_each_round() {
    let core = FAST.core.training;
    let Some((devices, _)) = hardware_with(Rates {
        gpu: Speeds {
            passes: core / 2.0,
            ..FAST.gpu
        },
        one_network: core / 2.0,
        ..FAST
    }) else {
        return;
    };
    let backend = |device, work| {
        let device_request = DeviceRequest {
            work,
            ..DeviceRequest::of(device, LARGE)
        };
        devices
            .choose(&device_request, &Monitor::default())
            .unwrap()
            .backend
    };
    assert_eq!(backend(Device::Auto, Work::Passes).kind(), "cpu");
    let takes = |device, hidden, networks| {
        let perceptron = Perceptron {
            inputs: 8,
            hidden,
            layers: 2,
            has_linear_path: false,
            activation: Activation::Rectifier,
            likelihood: Likelihood::Discrete(2),
        };
        let arena = Arena::new(perceptron, MIN_BATCH);
        backend(device, Work::Training)
            .team_for(&arena, networks)
            .is_some()
    };
    assert!(
        !takes(Device::Auto, 16, 1) && takes(Device::Auto, 16, 4096) && takes(Device::Gpu, 16, 1)
    );
    assert!(
        takes(Device::Auto, 256, 1),
        "a wide network is spread over workgroups"
    );
}

//! Sizes up a job, to choose a device and to refuse at once what could not finish.

use super::is_exhaustive;
use crate::base::error::refuse;
use crate::base::words;
use crate::fit::{Space, Steps, Survey};
use crate::model::{Family, Units};
use crate::rules::{MAX_KEPT_UNITS, MAX_SWEPT_UNITS};
use crate::{Log, Policy, Result, Rule, Settings, Unit};

/// Each subset trains two networks.
const MAX_NEURAL_UNITS: usize = 10;
/// Some hours on a few cores, and on one large card.
const MAX_HOST_FLOPS: f64 = 1e15;
const MAX_DEVICE_FLOPS: f64 = 1e17;
/// Gradient passes per subset, at four flops for each row and parameter.
const FLOPS_PER_WEIGHT: f64 = 5.0 * 4.0;

/// Known before any row is read, and so only a guess.
pub fn rough_flops(log: &Log, settings: &Settings) -> f64 {
    let (rows, features) = (log.rows() as f64, log.features.len() as f64);
    let subsets = match settings.rule {
        _ if is_exhaustive(settings) => features.min(32.0).exp2(),
        Rule::Simplified => features,
        _ => 4.0 * features,
    };
    let moments_only = Family::of(log, settings).is_ok_and(|family| family == Family::Gaussian)
        && settings.bounds.is_empty();
    match settings.policy {
        Policy::Neural => subsets * features * 4e8,
        // Moments cost less than moving the rows, unless there are very many features.
        _ if moments_only => rows * features * (features - 128.0).max(0.0) + 200.0 * subsets,
        _ => rows * subsets * 3.0 * features * FLOPS_PER_WEIGHT,
    }
}

pub fn check_before_reading(steps: &Steps) -> Result<()> {
    if matches!(steps.settings.unit, Unit::Feature | Unit::Sensor) {
        check_units(
            steps,
            Units::new(&steps.log.features, &steps.terms, &[], steps.settings)?.len(),
            steps.family == Family::Gaussian,
        )?;
    }
    Ok(())
}

fn check_units(steps: &Steps, units: usize, from_moments: bool) -> Result<()> {
    let settings = steps.settings;
    let (most, instead) = match settings.policy {
        Policy::Neural => (
            MAX_NEURAL_UNITS,
            "Use --rule simplified, or gather features with --group",
        ),
        _ if from_moments && settings.rule == Rule::Combinatorial => {
            (MAX_SWEPT_UNITS, "--search pruned gives the same answer")
        }
        _ => (MAX_KEPT_UNITS, "Use --search pruned"),
    };
    if is_exhaustive(settings) && units > most {
        refuse!(
            Limit,
            "an exhaustive search of {units} units means 2^{units} fits; the limit for this policy is {most} units. {instead}"
        );
    }
    Ok(())
}

pub fn check_rows(steps: &Steps, survey: &Survey, space: &Space) -> Result<()> {
    if survey.rows() <= space.design.width() {
        let (rows, terms) = (
            words::count(survey.rows(), "row"),
            words::count(steps.terms.len(), "feature"),
        );
        refuse!(
            Input,
            "too few rows: a policy on {terms} would fit any actions in {rows} exactly. Log more steps, or test fewer --features"
        );
    } else if space.design.width() == 0 {
        refuse!(
            Input,
            "every feature is always zero, and --no-intercept leaves nothing else to fit"
        );
    }
    Ok(())
}

pub fn check_search(steps: &Steps, survey: &Survey, space: &Space) -> Result<()> {
    let (settings, units) = (steps.settings, space.units.len());
    let from_moments = steps.family == Family::Gaussian && !survey.is_censored();
    check_units(steps, units, from_moments)?;
    if !is_exhaustive(settings) || from_moments || settings.policy == Policy::Neural {
        return Ok(());
    }
    let subsets = settings.max_fits.unwrap_or(u64::MAX).min(1 << units) as f64;
    let flops =
        subsets * (survey.rows() * space.design.width() * space.outputs) as f64 * FLOPS_PER_WEIGHT;
    let most = if steps.backend.is_hardware_gpu() {
        MAX_DEVICE_FLOPS
    } else {
        MAX_HOST_FLOPS
    };
    if flops > most {
        refuse!(
            Limit,
            "an exhaustive search of 2^{units} subsets on {} rows needs about {flops:.0e} operations; the limit here is {most:.0e}. Use --search pruned",
            survey.rows()
        );
    }
    Ok(())
}

//! Chooses the search over subsets, estimates its cost, and refuses one that could not finish.

use super::requests::request_for;
use crate::base::error::refuse;
use crate::base::message::Message;
use crate::compute::DeviceRequest;
use crate::design::Dataset;
use crate::families::{self, Family, MAX_KEPT_UNITS, Workload};
use crate::inference::Procedure;
use crate::rules::{Criteria, FitBudget, SetRule};
use crate::{Log, Result, Rule, Search, Settings};

/// The most subsets that a result file holds.
pub const MAX_SAVED_SUBSETS: usize = 1 << 20;
/// This bounds a search whose length is not known beforehand.
const DEFAULT_MAX_FITS: u64 = 100_000;
/// This bounds a search that cannot prune, where each fit is a training run.
const COSTLY_FITS_PER_UNIT: usize = 10;
/// A pruned search usually takes about this many.
const FITS_PER_UNIT: f64 = 4.0;
/// So many fits may narrow down the groups in `one_of`: where a fit is cheap, and where it is a
/// training run.
const GROUP_FITS: usize = 64;
const COSTLY_GROUP_FITS: usize = 8;
/// Dropping a large group takes about weights³ operations, and all such fits may take this many.
const GROUP_FLOPS: f64 = 1e11;
/// No exhaustive search goes further.
const MAX_UNITS: f64 = 32.0;

/// The work is estimated before any row is read, so it is only a guess.
pub fn first_request(log: &Log, settings: &Settings) -> Result<DeviceRequest> {
    let request = request_for(settings, log);
    let family = families::choose(&request, log, request.is_bounded())?;
    Ok(device_request_of(family.as_ref(), log, settings))
}

pub fn device_request_of(family: &dyn Family, log: &Log, settings: &Settings) -> DeviceRequest {
    let features = log.features.len() as f64;
    let subsets = match settings.rule {
        Rule::Simplified => features,
        _ if is_exhaustive(settings, family, log.features.len()) => features.min(MAX_UNITS).exp2(),
        _ => FITS_PER_UNIT * features,
    };
    let flops = family.rough_flops(Workload {
        // A value for each action takes as much work as a row of its own.
        rows: log.kept().rows() as f64 * (1.0 + log.choice_set_width() as f64 / features),
        features,
        subsets,
    });
    DeviceRequest {
        device: settings.backend,
        adapters: settings.devices.clone(),
        work: family.work(),
        flops,
    }
}

/// Unless it is asked for, a search is exhaustive only where fits do not bound each other and the
/// units are few.
fn is_exhaustive(settings: &Settings, family: &dyn Family, units: usize) -> bool {
    let is_asked = settings.search == Some(Search::Exhaustive);
    let is_affordable = units <= family.exhaustive_limit(true).most;
    let is_needed =
        !family.capabilities().monotone && is_affordable && settings.rule == Rule::Combinatorial;
    settings.rule != Rule::Simplified && (is_asked || is_needed)
}

/// Checks the limits that need only the number of units.
pub fn check_units(settings: &Settings, family: &dyn Family, units: usize) -> Result<()> {
    if is_exhaustive(settings, family, units) {
        check_exhaustive_units(settings, family, units)?;
    }
    Ok(())
}

pub fn criteria(
    settings: &Settings,
    data: &Dataset,
    family: &dyn Family,
    test: &dyn Procedure,
) -> Result<Criteria> {
    let units = data.hypotheses.units.len();
    let capabilities = family.capabilities();
    let exhaustive = is_exhaustive(settings, family, units);
    let can_prune = capabilities.monotone && !test.holds_out();
    let is_asked = settings.search == Some(Search::Exhaustive);
    let max_fits = settings.max_fits.unwrap_or(if exhaustive {
        u64::MAX
    } else if !can_prune {
        (COSTLY_FITS_PER_UNIT * units) as u64
    } else {
        DEFAULT_MAX_FITS
    });
    if exhaustive {
        check_exhaustive_units(settings, family, units)?;
        check_sweep(data, family, max_fits)?;
        check_flops(data, family, max_fits)?;
    }
    let set_rule = match settings.rule {
        Rule::Simplified => None,
        Rule::Combinatorial if exhaustive && test.holds_out() && !is_asked => {
            Some(SetRule::Supersets)
        }
        Rule::Combinatorial if exhaustive => Some(SetRule::Exhaustive {
            keeps_every_fit: settings.keep_subsets && 1 << units <= MAX_SAVED_SUBSETS,
            max_pruned_fits: settings.max_fits.unwrap_or(DEFAULT_MAX_FITS) as usize,
        }),
        Rule::Combinatorial if can_prune => Some(SetRule::Pruned),
        Rule::Combinatorial => Some(SetRule::Backward),
        Rule::Bayesian if test.holds_out() => Some(SetRule::Implied),
        Rule::Bayesian => Some(SetRule::Bayesian { exhaustive }),
    };
    let max_group_fits = if capabilities.monotone {
        let weights = family.describe(data).joint_weights as f64;
        let affordable = (GROUP_FLOPS / weights.powi(3)) as usize;
        affordable.clamp(COSTLY_GROUP_FITS, GROUP_FITS.max(units))
    } else {
        COSTLY_GROUP_FITS
    };
    Ok(Criteria {
        significance: settings.significance,
        correction: settings.correction,
        set_rule,
        max_fits: max_fits as usize,
        exact_refits: capabilities.exact_refits,
        holds_out: test.holds_out(),
        effort: FitBudget {
            // Where a large group is costly to drop, a linear policy is quicker to start from the
            // likeliest pairs.
            tree_fits: match capabilities.monotone {
                true if max_group_fits < GROUP_FITS => 0,
                true => max_group_fits,
                false => units.max(GROUP_FITS),
            },
            narrowing_fits: max_group_fits,
            weighs: test.holds_out(),
        },
    })
}

fn check_exhaustive_units(settings: &Settings, family: &dyn Family, units: usize) -> Result<()> {
    let limit = family.exhaustive_limit(settings.rule == Rule::Bayesian);
    if units > limit.most {
        refuse!(
            Limit,
            "an exhaustive search of {units} units means 2^{units} fits; the limit for this policy \
             is {} units. {}",
            limit.most,
            Message::marked(limit.instead)
        );
    }
    Ok(())
}

/// Subsets that are too many to keep must all be swept.
fn check_sweep(data: &Dataset, family: &dyn Family, max_fits: u64) -> Result<()> {
    let units = data.hypotheses.units.len();
    if units <= MAX_KEPT_UNITS {
        return Ok(());
    }
    if !family.can_sweep(&data.hypotheses) {
        refuse!(
            Limit,
            "these units are grouped, tied or per action, so an exhaustive search is limited to \
             {MAX_KEPT_UNITS} of them, not {units}. [--search pruned] gives the same answer"
        );
    }
    if max_fits < 1 << units {
        refuse!(
            Limit,
            "an exhaustive search that [--max-fits] cuts short is limited to {MAX_KEPT_UNITS} units, \
             not {units}. Leave that out, or use [--search pruned]"
        );
    }
    Ok(())
}

fn check_flops(data: &Dataset, family: &dyn Family, max_fits: u64) -> Result<()> {
    let units = data.hypotheses.units.len();
    let subsets = max_fits.min(1 << units) as f64;
    let flops = subsets * family.flops_per_subset(data).unwrap_or(0.0);
    let most = data.executor.capacity().most_flops;
    if flops > most {
        refuse!(
            Limit,
            "an exhaustive search of 2^{units} subsets on {} rows needs about {flops:.0e} \
             operations; the limit here is {most:.0e}. Use [--search pruned]",
            data.rows()
        );
    }
    Ok(())
}

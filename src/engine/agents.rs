//! Identifies each agent of a mixed log, several at a time, and then compares them.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

use crate::base::error::refuse;
use crate::compare::{AgentSample, compare, rows_to_sample};
use crate::compute::{Backend, Devices, Executor};
use crate::design::check_rows;
use crate::plan::{Plan, agents_at_once};
use crate::report::{Agents, Report};
use crate::{Error, Log, Monitor, Result, Settings, pipeline};

/// Each agent's name, and its report or the reason that it has none.
pub type Outcomes = Vec<(String, Result<Report>)>;

/// The settings must be valid.
pub fn identify_locally(
    log: &Log,
    settings: &Settings,
    backend: &Backend,
    devices: &Devices,
    may_add_threads: bool,
) -> Result<Outcomes> {
    let agents = log.split_by_agent(&backend.monitor)?;
    let rows: Vec<usize> = agents.iter().map(|(_, log)| log.rows()).collect();
    let at_once = agents_at_once(log, &rows);
    let outcomes = identify_each(
        &agents,
        &with_samples(settings, log, agents.len()),
        backend,
        devices,
        at_once,
        may_add_threads,
    )?;
    let names = agents.into_iter().map(|(name, _)| name);
    Ok(names.zip(outcomes).collect())
}

/// If there are several `agents`, asks each run to keep a sample of its rows for the comparison.
pub fn with_samples(settings: &Settings, log: &Log, agents: usize) -> Settings {
    let compared_rows = if agents > 1 {
        rows_to_sample(log, agents)
    } else {
        0
    };
    Settings {
        compared_rows,
        ..settings.clone()
    }
}

/// Up to `at_once` agents run together, and share the memory.
pub fn identify_each(
    agents: &[(String, Log)],
    settings: &Settings,
    backend: &Backend,
    devices: &Devices,
    at_once: usize,
    may_add_threads: bool,
) -> Result<Vec<Result<Report>>> {
    let monitor = &backend.monitor;
    monitor.begin("identifying agents", Some(agents.len() as u64));
    let identify = |agent: usize| {
        let plan = Plan::new(&agents[agent].1, settings, backend.silent(), at_once);
        let outcome = plan.and_then(|plan| pipeline::run(plan, devices));
        monitor.advance(1);
        match outcome {
            Err(fatal @ (Error::Device(_) | Error::File { .. } | Error::Interrupted)) => Err(fatal),
            outcome => Ok(outcome),
        }
    };
    let all = || {
        map_with_limit(
            agents.len(),
            at_once.min(rayon::current_num_threads()),
            identify,
        )
    };
    if may_add_threads && backend.capacity().threads_wait {
        let threads = at_once.max(rayon::current_num_threads());
        let pool = ThreadPoolBuilder::new().num_threads(threads).build();
        pool.map_err(|cause| Error::Device(cause.to_string().into()))?
            .install(all)
    } else {
        all()
    }
}

/// Identifies the agents with `identify`, compares them, and gathers their reports.
pub fn conclude(
    log: &Log,
    settings: &Settings,
    identify: impl Fn(&Log) -> Result<Outcomes>,
    monitor: &Monitor,
) -> Result<Agents> {
    let mut named = identify(log)?;
    // An agent may have failed on a missing value. Checking the whole log names that row as the log does.
    if named.iter().any(|(_, outcome)| outcome.is_err()) {
        check_rows(&Executor::new(
            log,
            Backend::cpu(monitor),
            log.options.budget(),
        ))?;
    }
    check_some_answer(&named)?;
    let samples = take_samples(&mut named);
    let unfiltered = log.undoings().into_iter().map(|undoing| {
        let mut outcomes = identify(&log.undone(&undoing, monitor)?)?;
        let mut all: HashMap<_, _> = take_samples(&mut outcomes).into_iter().collect();
        let same: Option<_> = samples
            .iter()
            .map(|(name, _)| all.remove_entry(name))
            .collect();
        Ok(same.unwrap_or_default())
    });
    let comparison = compare(
        &samples,
        unfiltered,
        settings.significance,
        settings.correction,
        log.options.budget(),
        monitor,
    )?;
    Ok(Agents::new(
        log,
        settings,
        named,
        comparison,
        log.rows_without_agent(monitor)?,
    ))
}

fn take_samples(named: &mut Outcomes) -> Vec<(String, AgentSample)> {
    let take = |(name, outcome): &mut (String, Result<Report>)| {
        let sample = outcome.as_mut().ok()?.sample.take()?;
        Some((name.clone(), *sample))
    };
    named.iter_mut().filter_map(take).collect()
}

/// Maps `0..count` in parallel, with at most `limit` items under way. The first error stops the rest.
fn map_with_limit<T: Send>(
    count: usize,
    limit: usize,
    work: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let drain = |_| {
        let claims = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let indices = claims.take_while(|&index| index < count);
        let done: Result<Vec<_>> = indices.map(|index| Ok((index, work(index)?))).collect();
        done.inspect_err(|_| next.store(count, Ordering::Relaxed))
    };
    let drained = (0..limit).into_par_iter().with_max_len(1).map(drain);
    let mut done: Vec<(usize, T)> = drained
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .collect();
    done.sort_by_key(|(index, _)| *index);
    Ok(done.into_iter().map(|(_, value)| value).collect())
}

fn check_some_answer(outcomes: &[(String, Result<Report>)]) -> Result<()> {
    if outcomes.iter().any(|(_, outcome)| outcome.is_ok()) {
        return Ok(());
    }
    match outcomes.first() {
        Some((_, Err(usage @ Error::Usage(_)))) => Err(usage.clone()),
        Some((name, Err(cause))) => {
            refuse!(Input, "no agent could be identified. For {name}: {cause}")
        }
        _ => refuse!(Input, "every row has a gap, so none are left"),
    }
}

//! One answer for each agent in a mixed log.

use rayon::prelude::*;

use super::{advice, identify_on, limits};
use crate::base::error::refuse;
use crate::compute::Backend;
use crate::report::{Agents, LogSummary, command};
use crate::{Error, Log, Monitor, Report, Result, Settings};

/// Agents in flight on a GPU. Their passes reach it in batches, and each waits on it most of the time.
const AGENTS_PER_DEVICE: usize = 64;

/// Identifies each agent of a log that was opened with [`ReadOptions::by`](crate::ReadOptions::by).
/// An agent that cannot be fitted gets its reason, and the others go on.
pub fn identify_agents(log: &Log, settings: &Settings, monitor: &Monitor) -> Result<Agents> {
    settings.validate()?;
    let backend = Backend::new(
        settings.backend,
        limits::rough_flops(log, settings),
        monitor,
    )?;
    let logs = log.split_by_agent(monitor)?;
    monitor.begin("identifying agents", Some(logs.len() as u64));
    let one = |(_, own): &(String, Log)| {
        let outcome = identify_on(own, settings, &backend.silent());
        monitor.advance(1);
        match outcome {
            Err(fatal @ (Error::Device(_) | Error::File { .. } | Error::Interrupted)) => Err(fatal),
            outcome => Ok(outcome),
        }
    };
    let all = || {
        logs.par_iter()
            .with_max_len(1)
            .map(one)
            .collect::<Result<Vec<Result<Report>>>>()
    };
    let outcomes = match backend.is_gpu() {
        true => rayon::ThreadPoolBuilder::new()
            .num_threads(AGENTS_PER_DEVICE)
            .build()
            .map_err(|cause| Error::Device(cause.to_string()))?
            .install(all),
        false => all(),
    }?;
    // A gap is a fault of the log, and its message names the log's own row.
    if outcomes.iter().any(Result::is_err) {
        log.check_rows()?;
    }
    let unnamed = log.rows() - logs.iter().map(|(_, own)| own.rows()).sum::<usize>();
    match outcomes.first() {
        None => refuse!(Input, "every row has a gap, so none are left"),
        Some(Err(cause)) if outcomes.iter().all(Result::is_err) => match cause {
            Error::Usage(_) => return Err(cause.clone()),
            _ => refuse!(
                Input,
                "no agent could be identified. For {}: {cause}",
                logs[0].0
            ),
        },
        _ => {}
    }
    Ok(Agents {
        agents: logs
            .into_iter()
            .map(|(name, _)| name)
            .zip(outcomes)
            .collect(),
        warnings: advice::rows_dropped(unnamed, log.rows())
            .into_iter()
            .collect(),
        log: LogSummary::new(log),
        command: command(log, settings),
    })
}

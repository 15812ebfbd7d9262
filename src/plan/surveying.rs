//! The two looks at a log that come before any fit: a sample, and one whole pass.

use std::sync::Arc;

use super::memory;
use super::requests::{family_request, survey_request, unit_request};
use crate::compute::{Backend, Executor};
use crate::data::Block;
use crate::design::{
    Bounds, Dataset, Design, Encoding, Hypotheses, Memory, Survey, Terms, Units, outputs_in, sample,
};
use crate::families::{self, Family};
use crate::{Log, Result, Settings};

pub struct Sampled<'a> {
    executor: Executor<'a>,
    pub(super) encoding: Arc<Encoding>,
    sample: Block,
    /// As far as a sample can tell.
    pub(super) family: Box<dyn Family>,
    memory: Memory,
}

pub struct Surveyed<'a> {
    pub data: Dataset<'a>,
    pub family: Box<dyn Family>,
}

impl<'a> Sampled<'a> {
    /// For one of `runs` that share the log's memory. The settings must be valid.
    pub fn new(log: &'a Log, settings: &Settings, backend: Backend, runs: usize) -> Result<Self> {
        let request = family_request(settings);
        let family = families::choose(&request, log, false)?;
        let memory = memory::share_out(log, runs, backend.capacity(), request.has_basis);
        let executor = Executor::new(log, backend, memory::bytes_for_run(log, runs));
        let sample_for = |terms: &Terms| sample(&executor.on_host(), terms.len());
        let mut terms = Terms::plain(&log.features, request.intercept)?;
        let mut logged = sample_for(&terms)?;
        if let Some(basis) = settings.basis {
            terms = Terms::with_basis(&log.features, request.intercept, basis, &logged.features)?;
            logged = sample_for(&terms)?;
        }
        let encoding = Arc::new(Encoding {
            terms,
            intercept: request.intercept,
            action_kind: family.action_kind(),
            action_names: log
                .actions
                .iter()
                .map(|action| action.name.clone())
                .collect(),
            bounds: Bounds::of(&request.bounds, request.squashed, &logged.actions),
        });
        Ok(Self {
            executor: executor.for_width(encoding.terms.len()),
            sample: encoding.encode(logged)?,
            encoding,
            family,
            memory,
        })
    }

    pub fn survey(self, settings: &Settings) -> Result<Surveyed<'a>> {
        let Self {
            executor,
            encoding,
            sample,
            family,
            memory,
        } = self;
        let log = executor.log;
        family.check_size(&encoding, outputs_in(&sample, encoding.action_kind)?)?;
        let survey = Survey::new(&executor, &encoding, &survey_request(settings))?;
        let family = families::choose(&family_request(settings), log, survey.reaches_bounds())?;
        let outputs = survey.outputs(&encoding);
        let weighted_outputs = outputs.iter().filter(|output| output.row.is_some()).count();
        family.check_size(&encoding, weighted_outputs)?;
        let hypotheses = Hypotheses {
            units: Units::new(
                &log.features,
                &encoding.terms,
                &outputs,
                &unit_request(settings),
            )?,
            design: Design::new(&survey.moments, encoding.terms.len(), encoding.intercept),
            outputs: weighted_outputs,
        };
        let data = Dataset {
            executor,
            encoding,
            sample,
            survey,
            hypotheses,
            memory,
        };
        Ok(Surveyed { data, family })
    }
}

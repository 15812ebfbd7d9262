//! The two looks at a log that come before any fit: a sample, and one whole pass.

use std::sync::Arc;

use super::memory;
use super::requests::{request_for, survey_request, unit_request};
use crate::compute::{Backend, Executor};
use crate::data::Block;
use crate::design::{
    Bounds, Dataset, Design, Encoding, Hypotheses, Memory, Survey, Terms, Units, check_room,
    outputs_in, sample,
};
use crate::families::{self, Fallback, Family, Request};
use crate::{Log, Result, Settings};

/// So many rows show the range of each feature.
const EXAMPLES: usize = 256;
/// The survey may keep rows in this share of the memory for stored rows. The rest is for those that
/// a GPU prepares from them.
const KEPT_SHARE: f64 = 0.875;

pub struct Sampled<'a> {
    executor: Executor<'a>,
    pub(super) encoding: Arc<Encoding>,
    sample: Block,
    examples: Block,
    /// The survey may change it, since a sample cannot show whether actions ever reach their
    /// bounds.
    pub(super) family: Box<dyn Family>,
    memory: Memory,
}

pub struct Surveyed<'a> {
    pub data: Dataset<'a>,
    pub family: Box<dyn Family>,
    /// It is set if the linear family was too large to be tried.
    pub departure: Option<Departure>,
}

/// The family that a run has switched from, and why.
#[derive(Clone)]
pub struct Departure {
    pub family: &'static str,
    pub cause: String,
    /// The run goes back if its successor's held-out log-likelihood is below this.
    pub to_beat: Option<f64>,
}

impl<'a> Sampled<'a> {
    /// Samples the log for one of `runs` that share its memory. The settings must be valid.
    pub fn new(log: &'a Log, settings: &Settings, backend: Backend, runs: usize) -> Result<Self> {
        let request = request_for(settings, log);
        let family = families::choose(&request, log, false)?;
        let memory = memory::share_out(log, runs, backend.capacity(), request.has_basis);
        let executor = Executor::new(log, backend, memory::bytes_for_run(log, runs));
        let sample_for =
            |terms: &Terms| sample(&executor.on_host(), terms.len() + log.choice_set_width());
        // Alternatives that have no names have no intercepts.
        let intercept = request.intercept
            && log
                .choice_set
                .as_ref()
                .is_none_or(|choice_set| choice_set.are_named);
        let mut terms = Terms::plain(&log.features, intercept)?;
        let mut logged = sample_for(&terms)?;
        if let Some(basis) = settings.basis {
            terms = Terms::with_basis(&log.features, intercept, basis, &logged)?;
            logged = sample_for(&terms)?;
        }
        let encoding = Arc::new(Encoding {
            terms,
            intercept,
            action_kind: family.action_kind(),
            action_names: log
                .actions
                .iter()
                .map(|action| action.name.clone())
                .collect(),
            bounds: Bounds::of(&request.bounds, request.squashed, &logged.actions),
        });
        encoding.check_bounds(&logged.actions)?;
        let actions = log
            .choice_set
            .as_ref()
            .map_or(0, |choice_set| choice_set.actions.len());
        let shared_values = actions * encoding.terms.shared().len();
        Ok(Self {
            executor: executor.for_width(
                encoding.terms.len() + shared_values.saturating_sub(log.choice_set_width()),
            ),
            examples: logged.picked((0..logged.rows()).step_by(logged.rows() / EXAMPLES + 1)),
            sample: encoding.encode(logged)?,
            encoding,
            family,
            memory,
        })
    }

    pub fn survey(self, settings: &Settings) -> Result<Surveyed<'a>> {
        let Self {
            mut executor,
            encoding,
            sample,
            examples,
            family,
            mut memory,
        } = self;
        let log = executor.log;
        let request = request_for(settings, log);
        let sampled_outputs = outputs_in(&sample, encoding.action_kind)?;
        within_size(
            family,
            &request,
            &encoding,
            sampled_outputs,
            (log.weighting.map_or(1.0, |weighting| weighting.mean) * log.kept().rows() as f64)
                as usize,
            log.options.memory,
        )?;
        let survey_request = survey_request(settings);
        let if_clipped = families::choose(&request, log, request.is_bounded())?;
        let revisits_rows = if_clipped.capabilities().revisits_rows;
        // A run that names no policy may switch to a network, which revisits rows.
        let budget = (KEPT_SHARE * memory.stored_rows as f64) as usize;
        let kept = (revisits_rows || !settings.names_policy())
            .then(|| executor.keep_surveyed_rows(encoding.measured_columns(), budget))
            .flatten();
        // Rows go to a device only once.
        let surveyor = if revisits_rows && kept.is_none() {
            executor.on_host()
        } else {
            executor.clone()
        };
        let survey = Survey::new(&surveyor, &encoding, &survey_request)?;
        let family = families::choose(&request, log, survey.reaches_bounds())?;
        let outputs = survey.outputs(&encoding);
        let weighted_outputs = outputs.iter().filter(|output| output.row.is_some()).count();
        let (family, departure) = within_size(
            family,
            &request,
            &encoding,
            weighted_outputs,
            survey.rows(),
            log.options.memory,
        )?;
        let hypotheses = Hypotheses {
            units: Units::new(
                &log.features,
                &encoding.terms,
                &outputs,
                &unit_request(settings, log),
            )?,
            design: Design::new(&survey.moments, encoding.terms.len(), encoding.intercept),
            shared: Design::new(&survey.shared, encoding.terms.shared().len(), false),
            outputs: weighted_outputs,
        };
        drop(surveyor);
        let is_kept = |_: &usize| {
            !family.capabilities().revisits_rows
                || executor.keep_rows_for(&hypotheses.design.affine())
        };
        memory.stored_rows -= kept.filter(is_kept).unwrap_or(0);
        let data = Dataset {
            executor,
            encoding,
            sample,
            examples,
            survey,
            hypotheses,
            memory,
        };
        Ok(Surveyed {
            data,
            family,
            departure,
        })
    }
}

/// The family, or its successor if it is too large. A log with fewer rows than the linear policy
/// has weights is too small for either, and is refused.
fn within_size(
    family: Box<dyn Family>,
    request: &Request,
    encoding: &Encoding,
    outputs: usize,
    rows: usize,
    memory: Option<u64>,
) -> Result<(Box<dyn Family>, Option<Departure>)> {
    let terms = encoding.terms.len();
    check_room(terms, 0, rows, memory)?;
    let has_room = |()| check_room(terms, family.joint_weights(encoding, outputs), rows, memory);
    let Err(too_large) = family.check_size(encoding, outputs).and_then(has_room) else {
        return Ok((family, None));
    };
    let weights = terms * outputs;
    match Fallback::new(request, encoding, outputs, rows) {
        Fallback::Ready(successor) if rows >= weights => {
            let departure = Departure {
                family: family.name(),
                cause: format!("its {weights} weights are too many to fit exactly"),
                to_beat: None,
            };
            Ok((successor, Some(departure)))
        }
        _ => Err(too_large),
    }
}

//! The first pass over a log, which finds its moments and the actions that occur.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::choices::{ActionCounts, Choices};
use super::encoding::{ActionKind, Encoding};
use super::recurrences::Recurrences;
use super::size::check_parameters;
use super::units::Output;
use crate::Result;
use crate::base::error::refuse;
use crate::base::words::count;
use crate::compute::statistic;
use crate::compute::{Backend, Executor, Moments, Side, Statistic};
use crate::data::{Block, Log, Timing};

/// With fewer rows, an intercept and one slope fit any actions.
const MIN_ROWS: usize = 3;
/// Whole numbers with more values than this, each seen only a few times, look like a continuous
/// action.
const PLAUSIBLE_ACTIONS: usize = 50;
const MIN_ROWS_PER_ACTION: usize = 10;

const SUMMING_ERROR: f64 = 1e-12;
/// An action that changes in even one step of a billion correlates less with its last value.
const HELD_CORRELATION: f64 = 1.0 - 1e-11;

pub struct SurveyRequest<'a> {
    pub reference_action: Option<&'a str>,
    /// Whether the caller named the policy. Otherwise the action's kind is a guess from its type.
    pub kind_is_certain: bool,
}

pub struct Survey {
    /// The moments of the terms, and then of any continuous actions.
    pub moments: Moments,
    /// The moments of the shared terms, each less its mean over the actions on offer in its row.
    pub shared: Moments,
    /// It is empty if the actions are continuous.
    pub choices: Choices,
    /// The continuous action dimensions that vary. Each is an output of the policy.
    pub varying: Vec<usize>,
    /// For each bounded dimension, the steps strictly inside its bounds and those beyond them.
    pub inside: Vec<f64>,
    pub beyond: Vec<f64>,
    pub recurrences: Recurrences,
}

/// A lower bound on the number of a policy's outputs. With it, most policies that are too large are
/// refused before the whole log is read.
pub fn outputs_in(sample: &Block, kind: ActionKind) -> Result<usize> {
    let actions = &sample.actions;
    let varies = |&dimension: &usize| {
        let first = actions.values[dimension];
        actions.column(dimension).any(|action| action != first)
    };
    Ok(match kind {
        _ if sample.rows() == 0 => 0,
        ActionKind::Discrete => ActionCounts::of(sample)?.len() - 1,
        ActionKind::Continuous => (0..actions.width).filter(varies).count(),
    })
}

impl Survey {
    pub fn new(
        executor: &Executor,
        encoding: &Arc<Encoding>,
        request: &SurveyRequest,
    ) -> Result<Self> {
        let pass = FirstPass {
            encoding: encoding.clone(),
            log_rows: executor.log.rows(),
        };
        check_parameters(pass.dimensions() as f64, "one for each action dimension")?;
        let mut totals = executor.fold("reading", &pass, &executor.all_rows())?;
        check_moments(&totals.moments, encoding)?;
        let shared = &totals.shared;
        if let Some(column) = (0..shared.width()).find(|&column| !shared.range(column).is_finite())
        {
            let name = encoding.terms.name(encoding.terms.shared().start + column);
            refuse!(Input, "{name} holds values too large to add up; rescale it");
        }
        let terms = encoding.terms.len();
        let varies = |dimension: &usize| totals.moments.range(terms + dimension).is_normal();
        let mut survey = Self {
            varying: (0..pass.dimensions()).filter(varies).collect(),
            choices: Choices::default(),
            moments: totals.moments,
            shared: totals.shared,
            inside: totals.inside,
            beyond: totals.beyond,
            recurrences: totals.recurrences,
        };
        match encoding.action_kind {
            ActionKind::Continuous => {
                survey.check_continuous(encoding)?;
                survey.set_aside_held_dimensions(executor.log, encoding);
            }
            ActionKind::Discrete => {
                let log = executor.log;
                if let Some(choice_set) = log
                    .choice_set
                    .as_ref()
                    .filter(|choice_set| choice_set.features > 0 && !encoding.intercept)
                {
                    totals.choices.add_untaken(choice_set)?;
                }
                let choices = Choices::new(totals.choices, log, request.reference_action)?;
                if !request.kind_is_certain && log.choice_set.is_none() {
                    check_plausible(&choices, survey.rows(), executor.log.has_text_actions())?;
                }
                survey.choices = choices;
            }
        }
        Ok(survey)
    }

    /// A dimension that always equals its last value, as a parked arm's does, says nothing beyond the
    /// agent's memory. Its likelihood has no maximum, and would only add noise to every test.
    fn set_aside_held_dimensions(&mut self, log: &Log, encoding: &Encoding) {
        let is_last_action = |&term: &usize| {
            let mut features = encoding.terms.reads(term);
            features.all(|feature| matches!(log.features[feature].timing, Timing::Action(1)))
        };
        let terms = encoding.terms.len();
        let last_actions = Vec::from_iter((0..terms).filter(is_last_action));
        let changes = |&dimension: &usize| {
            let repeats = |&last: &usize| {
                self.moments.correlation(last, terms + dimension) > HELD_CORRELATION
            };
            !last_actions.iter().any(repeats)
        };
        let changing = Vec::from_iter(self.varying.iter().copied().filter(changes));
        // Under `--lags`, copying the last action is itself a finding.
        if !changing.is_empty() && !log.tests_lags() {
            self.varying = changing;
        }
    }

    fn check_continuous(&self, encoding: &Encoding) -> Result<()> {
        if self.varying.is_empty() {
            let within = if encoding.bounds.is_empty() {
                "".into()
            } else {
                message!(" within [--bounds]")
            };
            refuse!(
                Input,
                "the action never changes{within}, so the log cannot show what the policy depends \
                 on"
            );
        }
        Ok(())
    }

    pub fn rows(&self) -> usize {
        self.moments.steps.round() as usize
    }

    /// Whether some action that varies is ever at its bounds.
    pub fn reaches_bounds(&self) -> bool {
        let mut inside = self
            .varying
            .iter()
            .filter_map(|&dimension| self.inside.get(dimension));
        // The two sums of weights may round differently.
        inside.any(|&inside| inside < self.moments.steps * (1.0 - SUMMING_ERROR))
    }

    /// The outputs are the discrete actions other than the reference, or the continuous dimensions.
    pub fn outputs(&self, encoding: &Encoding) -> Vec<Output> {
        let names = match encoding.action_kind {
            ActionKind::Discrete => &self.choices.names[1..],
            ActionKind::Continuous => &encoding.action_names,
        };
        let row_of = |index: usize| match encoding.action_kind {
            ActionKind::Discrete => Some(index),
            ActionKind::Continuous => self.varying.binary_search(&index).ok(),
        };
        let output = |(index, name): (usize, &String)| Output {
            name: name.clone(),
            row: row_of(index),
        };
        names.iter().enumerate().map(output).collect()
    }
}

fn check_moments(moments: &Moments, encoding: &Encoding) -> Result<()> {
    if moments.rows == 0 {
        refuse!(
            Input,
            "every row has a gap, so none are left. Leave out the emptiest columns with [--exclude]"
        );
    }
    if (moments.steps as usize) < MIN_ROWS {
        refuse!(
            Input,
            "too few rows: nothing can be tested on {}",
            count(moments.steps as usize, "row")
        );
    }
    let overflows = |&column: &usize| !(moments.range(column) + moments.mean[column]).is_finite();
    if let Some(column) = (0..moments.width()).find(overflows) {
        let name = match column.checked_sub(encoding.terms.len()) {
            Some(dimension) => &encoding.action_names[dimension],
            None => encoding.terms.name(column),
        };
        refuse!(Input, "{name} holds values too large to add up; rescale it");
    }
    Ok(())
}

fn check_plausible(choices: &Choices, rows: usize, are_text: bool) -> Result<()> {
    let values = choices.names.len();
    if values > PLAUSIBLE_ACTIONS.max(rows / MIN_ROWS_PER_ACTION) {
        let remedy = if are_text {
            message!("If they are choices all the same, use [--policy boltzmann]")
        } else {
            message!("If it is continuous, use [--policy gaussian]; [--policy boltzmann] insists")
        };
        refuse!(
            Input,
            "the action takes {values} values in {}, too many for choices. {remedy}",
            count(rows, "row")
        );
    }
    Ok(())
}

#[derive(Serialize, Deserialize)]
struct FirstPass {
    encoding: Arc<Encoding>,
    log_rows: usize,
}

#[derive(Serialize, Deserialize)]
struct Totals {
    moments: Moments,
    choices: ActionCounts,
    shared: Moments,
    inside: Vec<f64>,
    beyond: Vec<f64>,
    recurrences: Recurrences,
}

impl FirstPass {
    /// The number of action columns that have moments.
    fn dimensions(&self) -> usize {
        self.width() - self.encoding.terms.len()
    }

    fn width(&self) -> usize {
        self.encoding.measured_columns()
    }

    /// For each bounded dimension, the weighted number of actions that pass.
    fn count(&self, block: &Block, passes: impl Fn(usize, f64) -> bool) -> Vec<f64> {
        let of_dimension = |dimension: usize| {
            let actions = block.actions.column(dimension).enumerate();
            let passing = actions.filter(|&(_, action)| passes(dimension, action));
            passing.fold(0.0, |steps, (row, _)| steps + block.weight(row))
        };
        (0..self.encoding.bounds.len()).map(of_dimension).collect()
    }
}

statistic!(FirstPass);

impl Statistic for FirstPass {
    type Value = Totals;

    fn zero(&self) -> Totals {
        Totals {
            moments: Moments::empty(self.width()),
            shared: Moments::empty(self.encoding.terms.shared().len()),
            choices: ActionCounts::default(),
            inside: vec![0.0; self.encoding.bounds.len()],
            beyond: vec![0.0; self.encoding.bounds.len()],
            recurrences: Recurrences::default(),
        }
    }

    fn of(&self, logged: Block, backend: &Backend) -> Result<Totals> {
        let bounds = &self.encoding.bounds;
        let is_beyond = |dimension: usize, action| bounds[dimension].excludes(action);
        let beyond = self.count(&logged, is_beyond);
        let block = self.encoding.encode(logged)?;
        let is_inside = |dimension: usize, action| bounds[dimension].side(action) == Side::Inside;
        let inside = self.count(&block, is_inside);
        let tables = block.tables();
        let (measured, choices) = match self.encoding.action_kind {
            ActionKind::Discrete => (&tables[..1], ActionCounts::of(&block)?),
            ActionKind::Continuous => (&tables[..], ActionCounts::default()),
        };
        let moments = backend.survey(&block, measured)?;
        let width = self.encoding.terms.shared().len();
        let contrasts = contrasts(&block, width);
        let shared = backend.moments(
            contrasts.len().checked_div(width).unwrap_or(0),
            &[(&contrasts, width)],
        )?;
        Ok(Totals {
            moments,
            shared,
            choices,
            inside,
            beyond,
            recurrences: Recurrences::of(&block, self.log_rows),
        })
    }

    fn merge(&self, total: &mut Totals, later: Totals) -> Result<()> {
        total.moments.merge(&later.moments);
        total.shared.merge(&later.shared);
        for dimension in 0..total.inside.len() {
            total.inside[dimension] += later.inside[dimension];
            total.beyond[dimension] += later.beyond[dimension];
        }
        total.recurrences.merge(later.recurrences);
        total.choices.merge(&later.choices)
    }

    fn size(&self) -> Option<usize> {
        Some(2 * self.width().pow(2))
    }
}

/// For each action on offer in each row, its `width` shared terms less their mean over those.
fn contrasts(block: &Block, width: usize) -> Vec<f64> {
    let mut contrasts = Vec::with_capacity(block.per_action.values.len());
    let mut mean = vec![0.0; width];
    for (row, values) in block.per_action.rows().enumerate() {
        let each = values.chunks_exact(width).enumerate();
        let mut offered = each
            .filter(|&(action, _)| block.offers(row, action))
            .map(|(_, terms)| terms)
            .peekable();
        let start = contrasts.len();
        // The first action's terms are subtracted first, so that a term that is the same for all
        // becomes exactly zero.
        let origin = offered.peek().copied().unwrap_or_default();
        for terms in offered {
            contrasts.extend(
                terms
                    .iter()
                    .zip(origin)
                    .map(|(value, origin)| value - origin),
            );
        }
        let of_row = &mut contrasts[start..];
        let share = width as f64 / of_row.len() as f64;
        mean.fill(0.0);
        for values in of_row.chunks_exact(width) {
            mean.iter_mut()
                .zip(values)
                .for_each(|(mean, value)| *mean += share * value);
        }
        for values in of_row.chunks_exact_mut(width) {
            values
                .iter_mut()
                .zip(&mean)
                .for_each(|(value, mean)| *value -= mean);
        }
    }
    contrasts
}

//! The first pass over a log: moments, and which actions occur.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::choices::{ChoiceCounts, Choices};
use super::encoding::{ActionKind, Encoding};
use super::recurrences::Recurrences;
use super::size::check_parameters;
use super::units::Output;
use crate::Result;
use crate::base::error::refuse;
use crate::base::words::count;
use crate::compute::statistic;
use crate::compute::{Backend, Executor, Moments, Side, Statistic};
use crate::data::Block;

/// With fewer, an intercept and one slope fit any actions.
const LEAST_ROWS: usize = 3;
/// Whole numbers with more values than this, each seen only a few times, look like amounts.
const PLAUSIBLE_CHOICES: usize = 50;
const LEAST_ROWS_PER_CHOICE: usize = 10;

const SUMMING_ERROR: f64 = 1e-12;

pub struct SurveyRequest<'a> {
    pub reference_action: Option<&'a str>,
    /// Whether the caller named the policy. Otherwise the action's kind is a guess from its type.
    pub kind_is_certain: bool,
}

pub struct Survey {
    /// Of the terms, and then of any continuous actions.
    pub moments: Moments,
    /// Of the shared terms, less their mean over the actions on offer in the same row.
    pub shared: Moments,
    /// Empty if the actions are amounts.
    pub choices: Choices,
    /// The continuous action dimensions that vary. Each is an output of the policy.
    pub varying: Vec<usize>,
    /// For each bounded dimension, the steps strictly inside its bounds and those beyond them.
    pub inside: Vec<f64>,
    pub beyond: Vec<f64>,
    pub recurrences: Recurrences,
}

/// A lower bound on a policy's outputs, from the sample. It already shows most that are too large.
pub fn outputs_in(sample: &Block, kind: ActionKind) -> Result<usize> {
    let actions = &sample.actions;
    let varies = |&dimension: &usize| {
        let first = actions.values[dimension];
        actions.column(dimension).any(|action| action != first)
    };
    Ok(match kind {
        _ if sample.rows() == 0 => 0,
        ActionKind::Discrete => ChoiceCounts::of(sample)?.len() - 1,
        ActionKind::Continuous => (0..actions.width).filter(varies).count(),
    })
}

impl Survey {
    pub fn new(
        executor: &Executor,
        encoding: &Arc<Encoding>,
        request: &SurveyRequest,
    ) -> Result<Self> {
        let tallying = Tallying(encoding.clone(), executor.log.rows());
        check_parameters(
            tallying.dimensions() as f64,
            "one for each action dimension",
        )?;
        let mut tally = executor.fold("reading", &tallying, &executor.all_rows())?;
        check_moments(&tally.moments, encoding)?;
        let shared = &tally.shared;
        if let Some(column) = (0..shared.width()).find(|&own| !shared.range(own).is_finite()) {
            let name = encoding.terms.name(encoding.terms.shared().start + column);
            refuse!(Input, "{name} holds values too large to add up; rescale it");
        }
        let terms = encoding.terms.len();
        let varies = |dimension: &usize| tally.moments.range(terms + dimension).is_normal();
        let mut survey = Self {
            varying: (0..tallying.dimensions()).filter(varies).collect(),
            choices: Choices::default(),
            moments: tally.moments,
            shared: tally.shared,
            inside: tally.inside,
            beyond: tally.beyond,
            recurrences: tally.recurrences,
        };
        match encoding.action_kind {
            ActionKind::Continuous => survey.check_continuous(encoding)?,
            ActionKind::Discrete => {
                let log = executor.log;
                if let Some(choice_set) = log
                    .choice_set
                    .as_ref()
                    .filter(|choice_set| choice_set.features > 0 && !encoding.intercept)
                {
                    tally.choices.add_untaken(choice_set)?;
                }
                let choices = Choices::new(tally.choices, log, request.reference_action)?;
                if !request.kind_is_certain && log.choice_set.is_none() {
                    check_plausible(&choices, survey.rows(), executor.log.has_text_actions())?;
                }
                survey.choices = choices;
            }
        }
        Ok(survey)
    }

    fn check_continuous(&self, encoding: &Encoding) -> Result<()> {
        if self.varying.is_empty() {
            let within = if encoding.bounds.is_empty() {
                ""
            } else {
                " within --bounds"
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

    /// Each action but the reference, or each dimension.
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
            "every row has a gap, so none are left. Leave out the emptiest columns with --exclude"
        );
    }
    if (moments.steps as usize) < LEAST_ROWS {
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
    if values > PLAUSIBLE_CHOICES.max(rows / LEAST_ROWS_PER_CHOICE) {
        let remedy = if are_text {
            "If they are choices all the same, use --policy boltzmann"
        } else {
            "If it is an amount, use --policy gaussian; --policy boltzmann insists"
        };
        refuse!(
            Input,
            "the action takes {values} values in {}, too many for choices. {remedy}",
            count(rows, "row")
        );
    }
    Ok(())
}

/// With the rows of the whole log.
#[derive(Serialize, Deserialize)]
struct Tallying(Arc<Encoding>, usize);

#[derive(Serialize, Deserialize)]
struct Tally {
    moments: Moments,
    choices: ChoiceCounts,
    shared: Moments,
    inside: Vec<f64>,
    beyond: Vec<f64>,
    recurrences: Recurrences,
}

impl Tallying {
    /// The action columns that have moments.
    fn dimensions(&self) -> usize {
        self.width() - self.0.terms.len()
    }

    fn width(&self) -> usize {
        self.0.measured_columns()
    }

    /// For each bounded dimension, the actions that pass.
    fn count(&self, block: &Block, passes: impl Fn(usize, f64) -> bool) -> Vec<f64> {
        let of_dimension = |dimension: usize| {
            let actions = block.actions.column(dimension).enumerate();
            let passing = actions.filter(|&(_, action)| passes(dimension, action));
            passing.fold(0.0, |steps, (row, _)| steps + block.weight(row))
        };
        (0..self.0.bounds.len()).map(of_dimension).collect()
    }
}

statistic!(Tallying);

impl Statistic for Tallying {
    type Value = Tally;

    fn zero(&self) -> Tally {
        Tally {
            moments: Moments::empty(self.width()),
            shared: Moments::empty(self.0.terms.shared().len()),
            choices: ChoiceCounts::default(),
            inside: vec![0.0; self.0.bounds.len()],
            beyond: vec![0.0; self.0.bounds.len()],
            recurrences: Recurrences::default(),
        }
    }

    fn of(&self, logged: Block, backend: &Backend) -> Result<Tally> {
        let bounds = &self.0.bounds;
        let is_beyond = |dimension: usize, action| bounds[dimension].excludes(action);
        let beyond = self.count(&logged, is_beyond);
        let block = self.0.encode(logged)?;
        let is_inside = |dimension: usize, action| bounds[dimension].side(action) == Side::Inside;
        let inside = self.count(&block, is_inside);
        let tables = block.tables();
        let (measured, choices) = match self.0.action_kind {
            ActionKind::Discrete => (&tables[..1], ChoiceCounts::of(&block)?),
            ActionKind::Continuous => (&tables[..], ChoiceCounts::default()),
        };
        let moments = backend.survey(&block, measured)?;
        let width = self.0.terms.shared().len();
        let contrasts = contrasts(&block, width);
        let shared = backend.moments(
            contrasts.len().checked_div(width).unwrap_or(0),
            &[(&contrasts, width)],
        )?;
        Ok(Tally {
            moments,
            shared,
            choices,
            inside,
            beyond,
            recurrences: Recurrences::of(&block, self.1),
        })
    }

    fn merge(&self, total: &mut Tally, later: Tally) -> Result<()> {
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
            .map(|(_, own)| own)
            .peekable();
        let start = contrasts.len();
        // About one of them, a term that is the same for all is exactly zero.
        let origin = offered.peek().copied().unwrap_or_default();
        for own in offered {
            contrasts.extend(own.iter().zip(origin).map(|(value, origin)| value - origin));
        }
        let own = &mut contrasts[start..];
        let share = width as f64 / own.len() as f64;
        mean.fill(0.0);
        for values in own.chunks_exact(width) {
            mean.iter_mut()
                .zip(values)
                .for_each(|(mean, value)| *mean += share * value);
        }
        for values in own.chunks_exact_mut(width) {
            values
                .iter_mut()
                .zip(&mean)
                .for_each(|(value, mean)| *value -= mean);
        }
    }
    contrasts
}

//! The first pass over a log: moments, and which actions occur.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::choices::{ChoiceCounts, Choices};
use super::encoding::{ActionKind, Encoding};
use super::size::check_parameters;
use super::units::Output;
use crate::Result;
use crate::base::error::refuse;
use crate::base::words::count;
use crate::compute::{Backend, Executor, Moments, Side, Statistic};
use crate::data::{Block, Columns};

/// With fewer, an intercept and one slope fit any actions.
const LEAST_ROWS: usize = 3;
/// Whole numbers with more values than this, each seen only a few times, look like amounts.
const PLAUSIBLE_CHOICES: usize = 50;
const LEAST_ROWS_PER_CHOICE: usize = 10;

pub struct SurveyRequest<'a> {
    pub reference_action: Option<&'a str>,
    /// Whether the caller named the policy. Otherwise the action's kind is a guess from its type.
    pub kind_is_certain: bool,
}

pub struct Survey {
    /// Of the terms, and then of any continuous actions.
    pub moments: Moments,
    /// Empty if the actions are amounts.
    pub choices: Choices,
    /// The continuous action dimensions that vary. Each is an output of the policy.
    pub varying: Vec<usize>,
    /// For each bounded dimension, the rows strictly inside its bounds and those beyond them.
    pub inside: Vec<usize>,
    pub beyond: Vec<usize>,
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
        ActionKind::Choices => ChoiceCounts::of(actions)?.len() - 1,
        ActionKind::Amounts => (0..actions.width).filter(varies).count(),
    })
}

impl Survey {
    pub fn new(
        executor: &Executor,
        encoding: &Arc<Encoding>,
        request: &SurveyRequest,
    ) -> Result<Self> {
        let tallying = Tallying(encoding.clone());
        check_parameters(
            tallying.dimensions() as f64,
            "one for each action dimension",
        )?;
        let tally = executor.fold("reading", &tallying, &executor.all_rows())?;
        check_moments(&tally.moments, encoding)?;
        let terms = encoding.terms.len();
        let varies = |dimension: &usize| tally.moments.range(terms + dimension).is_normal();
        let mut survey = Self {
            varying: (0..tallying.dimensions()).filter(varies).collect(),
            choices: Choices::default(),
            moments: tally.moments,
            inside: tally.inside,
            beyond: tally.beyond,
        };
        match encoding.action_kind {
            ActionKind::Amounts => survey.check_amounts(encoding)?,
            ActionKind::Choices => {
                let columns = &executor.log.actions;
                let choices = Choices::new(tally.choices, columns, request.reference_action)?;
                if !request.kind_is_certain {
                    check_plausible(&choices, survey.rows(), executor.log.has_text_actions())?;
                }
                survey.choices = choices;
            }
        }
        Ok(survey)
    }

    fn check_amounts(&self, encoding: &Encoding) -> Result<()> {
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
        self.moments.rows
    }

    /// Whether some action that varies is ever at its bounds.
    pub fn reaches_bounds(&self) -> bool {
        let mut inside = self
            .varying
            .iter()
            .filter_map(|&dimension| self.inside.get(dimension));
        inside.any(|&inside| inside < self.rows())
    }

    /// Each action but the reference, or each dimension.
    pub fn outputs(&self, encoding: &Encoding) -> Vec<Output> {
        let names = match encoding.action_kind {
            ActionKind::Choices => &self.choices.names[1..],
            ActionKind::Amounts => &encoding.action_names,
        };
        let row_of = |index: usize| match encoding.action_kind {
            ActionKind::Choices => Some(index),
            ActionKind::Amounts => self.varying.binary_search(&index).ok(),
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
    if moments.rows < LEAST_ROWS {
        refuse!(
            Input,
            "too few rows: nothing can be tested on {}",
            count(moments.rows, "row")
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

#[derive(Serialize, Deserialize)]
struct Tallying(Arc<Encoding>);

#[derive(Serialize, Deserialize)]
struct Tally {
    moments: Moments,
    choices: ChoiceCounts,
    inside: Vec<usize>,
    beyond: Vec<usize>,
}

impl Tallying {
    /// The action columns that have moments.
    fn dimensions(&self) -> usize {
        match self.0.action_kind {
            ActionKind::Choices => 0,
            ActionKind::Amounts => self.0.action_names.len(),
        }
    }

    fn width(&self) -> usize {
        self.0.terms.len() + self.dimensions()
    }

    /// For each bounded dimension, the actions that pass.
    fn count(&self, actions: &Columns, passes: impl Fn(usize, f64) -> bool) -> Vec<usize> {
        let of_dimension = |dimension: usize| {
            actions
                .column(dimension)
                .filter(|&action| passes(dimension, action))
                .count()
        };
        (0..self.0.bounds.len()).map(of_dimension).collect()
    }
}

impl Statistic for Tallying {
    type Value = Tally;

    fn zero(&self) -> Tally {
        Tally {
            moments: Moments::empty(self.width()),
            choices: ChoiceCounts::default(),
            inside: vec![0; self.0.bounds.len()],
            beyond: vec![0; self.0.bounds.len()],
        }
    }

    fn of(&self, logged: Block, backend: &Backend) -> Result<Tally> {
        let bounds = &self.0.bounds;
        let is_beyond = |dimension: usize, action| bounds[dimension].excludes(action);
        let beyond = self.count(&logged.actions, is_beyond);
        let block = self.0.encode(logged)?;
        let is_inside = |dimension: usize, action| bounds[dimension].side(action) == Side::Inside;
        let inside = self.count(&block.actions, is_inside);
        let tables = block.tables();
        let (measured, choices) = match self.0.action_kind {
            ActionKind::Choices => (&tables[..1], ChoiceCounts::of(&block.actions)?),
            ActionKind::Amounts => (&tables[..], ChoiceCounts::default()),
        };
        let moments = backend.moments(block.rows(), measured)?;
        Ok(Tally {
            moments,
            choices,
            inside,
            beyond,
        })
    }

    fn merge(&self, total: &mut Tally, later: Tally) -> Result<()> {
        total.moments.merge(&later.moments);
        for dimension in 0..total.inside.len() {
            total.inside[dimension] += later.inside[dimension];
            total.beyond[dimension] += later.beyond[dimension];
        }
        total.choices.merge(&later.choices)
    }

    fn size(&self) -> Option<usize> {
        Some(2 * self.width().pow(2))
    }
}

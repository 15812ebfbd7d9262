//! The first pass over a log: moments, and which actions occur.

use super::Steps;
use crate::base::error::refuse;
use crate::base::ordered::wave_size;
use crate::base::words;
use crate::compute::Moments;
use crate::compute::Side;
use crate::data::Block;
use crate::model::{ChoiceCounts, Choices, Family, check_parameters};
use crate::{Policy, Result};

pub struct Survey {
    /// Of the terms, and then of any continuous actions.
    pub moments: Moments,
    pub choices: Option<Choices>,
    /// The continuous action dimensions that vary. Each is an output of the policy.
    pub varying: Vec<usize>,
    /// For each bounded dimension, the rows strictly inside its bounds and those beyond them.
    pub inside: Vec<usize>,
    pub beyond: Vec<usize>,
}

struct Tally {
    moments: Moments,
    choices: ChoiceCounts,
    inside: Vec<usize>,
    beyond: Vec<usize>,
}

impl Survey {
    pub fn new(steps: &Steps) -> Result<Self> {
        let (terms, dimensions) = (steps.terms.len(), steps.log.actions.len());
        let discrete = steps.family == Family::Boltzmann;
        let check_size = |outputs: usize| {
            let width = terms + usize::from(!steps.settings.no_intercept);
            check_parameters(
                (width * outputs) as f64,
                &format!("{width} weights for each of {outputs} actions"),
            )
        };
        if discrete {
            // The sample already shows most policies that are too large.
            check_size(
                count_choices(&steps.sample, dimensions)?
                    .len()
                    .saturating_sub(1),
            )?;
        } else {
            check_parameters(dimensions as f64, "one for each action dimension")?;
        }
        let width = terms + if discrete { 0 } else { dimensions };
        let none = vec![0; steps.bounds.len()];
        let mut total = Tally {
            moments: Moments::empty(width),
            choices: ChoiceCounts::default(),
            inside: none.clone(),
            beyond: none,
        };
        steps.pass(
            "reading",
            wave_size(2 * width * width),
            |block| tally(steps, block),
            |part| {
                total.moments.merge(&part.moments);
                for (sums, counts) in [
                    (&mut total.inside, part.inside),
                    (&mut total.beyond, part.beyond),
                ] {
                    sums.iter_mut()
                        .zip(counts)
                        .for_each(|(sum, count)| *sum += count);
                }
                total.choices.merge(&part.choices)
            },
        )?;
        let Tally {
            moments,
            choices,
            inside,
            beyond,
        } = total;
        if moments.rows == 0 {
            refuse!(
                Input,
                "every row has a gap, so none are left. Leave out the emptiest columns with --exclude"
            );
        } else if moments.rows < 3 {
            refuse!(
                Input,
                "too few rows: nothing can be tested on {}",
                words::count(moments.rows, "row")
            );
        }
        if let Some(column) =
            (0..width).find(|&column| !(moments.range(column) + moments.mean[column]).is_finite())
        {
            let name = if column < terms {
                steps.terms.name(column)
            } else {
                &steps.log.actions[column - terms].name
            };
            refuse!(Input, "{name} holds values too large to add up; rescale it");
        }
        let choices = discrete
            .then(|| {
                Choices::new(
                    choices,
                    &steps.log.actions,
                    steps.settings.reference_action.as_deref(),
                )
            })
            .transpose()?;
        let varying: Vec<usize> = (0..width - terms)
            .filter(|dimension| moments.range(terms + dimension).is_normal())
            .collect();
        match &choices {
            Some(choices)
                if steps.settings.policy == Policy::Auto
                    && choices.names.len() > 50.max(moments.rows / 10) =>
            {
                refuse!(
                    Input,
                    "the action takes {} values in {}, too many for choices. If it is an amount, use --policy gaussian; --policy boltzmann insists",
                    choices.names.len(),
                    words::count(moments.rows, "row")
                )
            }
            Some(choices) => check_size(choices.names.len() - 1)?,
            None if varying.is_empty() => {
                let within = if steps.bounds.is_empty() {
                    ""
                } else {
                    " within --bounds"
                };
                refuse!(
                    Input,
                    "the action never changes{within}, so the log cannot show what the policy depends on"
                )
            }
            None => {}
        }
        if let Some(&dimension) = varying
            .iter()
            .find(|&&dimension| inside.get(dimension) == Some(&0))
        {
            let name = &steps.log.actions[dimension].name;
            refuse!(
                Input,
                "{name} is at a bound in all {}, so it is a choice and not an amount. Name the other dimensions with --actions, and test this one alone with --policy boltzmann and no --bounds",
                words::count(moments.rows, "row")
            );
        }
        Ok(Self {
            moments,
            choices,
            varying,
            inside,
            beyond,
        })
    }

    pub fn rows(&self) -> usize {
        self.moments.rows
    }

    pub fn is_censored(&self) -> bool {
        self.varying.iter().any(|&dimension| {
            self.inside
                .get(dimension)
                .is_some_and(|&inside| inside < self.rows())
        })
    }

    /// Each action or dimension but the reference, with its row of weights if it has one.
    pub fn outputs(&self, steps: &Steps) -> Vec<(String, Option<usize>)> {
        match &self.choices {
            Some(choices) => choices.names[1..]
                .iter()
                .cloned()
                .zip((0..).map(Some))
                .collect(),
            None => (steps.log.actions.iter().enumerate())
                .map(|(dimension, action)| {
                    (
                        action.name.clone(),
                        self.varying
                            .iter()
                            .position(|&varying| varying == dimension),
                    )
                })
                .collect(),
        }
    }
}

fn count_choices(block: &Block, dimensions: usize) -> Result<ChoiceCounts> {
    let mut counts = ChoiceCounts::default();
    block
        .actions
        .chunks_exact(dimensions)
        .try_for_each(|action| counts.add(action, 1))?;
    Ok(counts)
}

fn tally(steps: &Steps, raw: Block) -> Result<Tally> {
    let dimensions = steps.log.actions.len();
    let count = |block: &Block, holds: &dyn Fn(usize, f64) -> bool| -> Vec<usize> {
        let column = |dimension: usize| block.actions.iter().skip(dimension).step_by(dimensions);
        (0..steps.bounds.len())
            .map(|dimension| {
                column(dimension)
                    .filter(|&&action| holds(dimension, action))
                    .count()
            })
            .collect()
    };
    let beyond = count(&raw, &|dimension, action| {
        steps.bounds[dimension].excludes(action)
    });
    let block = steps.prepare(raw)?;
    let inside = count(&block, &|dimension, action| {
        steps.bounds[dimension].side(action) == Side::Inside
    });
    let tables = steps.tables(&block);
    let (tables, choices) = match steps.family {
        Family::Boltzmann => (&tables[..1], count_choices(&block, dimensions)?),
        Family::Gaussian => (&tables[..], ChoiceCounts::default()),
    };
    Ok(Tally {
        moments: steps.backend.moments(block.rows(), tables)?,
        choices,
        inside,
        beyond,
    })
}

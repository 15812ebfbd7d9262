//! The rows that networks train on, gathered from the log.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::base::linalg::Matrix;
use crate::base::random::GOLDEN_SECTION;
use crate::compute::statistic;
use crate::compute::{Backend, MOST_RESIDENT_VALUES, Statistic};
use crate::data::{Block, copies};
use crate::design::{ActionKind, Choices, Dataset, Design, Encoding, shuffled_within};
use crate::policy::{Input, Source};

/// Rows, however little memory there is.
const LEAST_KEPT: usize = 256;

/// Evenly spaced rows, in the file's order. Weighted rows are drawn in proportion.
#[derive(Default, Serialize, Deserialize)]
pub struct Gathered {
    pub episodes: Vec<usize>,
    pub positions: Vec<usize>,
    /// Row after row of the chosen inputs.
    pub inputs: Vec<f32>,
    /// Row after row of the label and any mask, or of the dimensions that vary.
    pub actions: Vec<f64>,
    /// The steps that they stand for, which are fewer than the log's if it had to be thinned.
    pub steps: usize,
}

impl Gathered {
    /// At most `most_rows`, and no more than fit in memory once each is `row_width` wide.
    pub fn new(
        data: &Dataset,
        inputs: &[Input],
        row_width: usize,
        most_rows: usize,
    ) -> Result<Self> {
        let most_values = MOST_RESIDENT_VALUES.min(data.memory.resident_rows / size_of::<f32>());
        let most_rows = most_rows.min(most_values / row_width).max(LEAST_KEPT);
        let executor = &data.executor;
        let weighting = executor.log.weighting;
        let least_steps_each = weighting
            .filter(|own| !own.is_tally)
            .map_or(1.0, |own| own.mean);
        let steps_each = least_steps_each.max(data.steps() / most_rows as f64);
        let gathering = Gathering {
            encoding: data.encoding.clone(),
            steps_each,
            inputs: inputs.to_vec(),
            choices: data.survey.choices.clone(),
            is_masked: data.is_masked(),
            varying: data.survey.varying.clone(),
        };
        let mut gathered = executor.fold("reading", &gathering, &executor.all_rows())?;
        if weighting.is_some_and(|own| own.is_tally) {
            let order = shuffled_within(&gathered.episodes);
            gathered.episodes = reordered(&gathered.episodes, &order);
            gathered.positions = reordered(&gathered.positions, &order);
            gathered.inputs = reordered(&gathered.inputs, &order);
            gathered.actions = reordered(&gathered.actions, &order);
        }
        gathered.steps = if steps_each > least_steps_each {
            gathered.rows()
        } else {
            data.rows()
        };
        Ok(gathered)
    }

    pub fn rows(&self) -> usize {
        self.episodes.len()
    }
}

fn reordered<T: Copy>(table: &[T], order: &[usize]) -> Vec<T> {
    let width = table.len() / order.len();
    order
        .iter()
        .flat_map(|row| &table[row * width..][..width])
        .copied()
        .collect()
}

pub fn standardised(design: &Design, term: usize) -> Input {
    Input {
        source: Source::Term(term),
        centre: design.centre[term],
        factor: factor(design, term),
    }
}

/// What standardises a term. It is 0 for a constant one.
fn factor(design: &Design, term: usize) -> f64 {
    if design.is_live(term) {
        design.scale[term].recip()
    } else {
        0.0
    }
}

/// From units × (standardised terms, then the bias) to the same on the terms as logged.
pub fn in_log_units(design: &Design, mut layer: Matrix) -> Matrix {
    let bias = layer.ncols() - 1;
    for mut unit in layer.row_iter_mut() {
        for term in 0..bias {
            unit[term] *= factor(design, term);
            unit[bias] -= unit[term] * design.centre[term];
        }
    }
    layer
}

#[derive(Serialize, Deserialize)]
struct Gathering {
    encoding: Arc<Encoding>,
    /// A row is drawn once for this many steps.
    steps_each: f64,
    inputs: Vec<Input>,
    choices: Choices,
    is_masked: bool,
    varying: Vec<usize>,
}

impl Gathering {
    /// It never falls in step with a period in the log, such as the turns of interleaved episodes.
    fn draws(&self, block: &Block, row: usize) -> usize {
        let position = block.positions[row];
        match block.weights.row(row) {
            &[weight] => copies(position, weight, self.steps_each),
            _ => usize::from((position as f64 * GOLDEN_SECTION).fract() < self.steps_each.recip()),
        }
    }
}

statistic!(Gathering);

impl Statistic for Gathering {
    type Value = Gathered;

    fn zero(&self) -> Gathered {
        Gathered::default()
    }

    fn of(&self, block: Block, _: &Backend) -> Result<Gathered> {
        let drawn =
            (0..block.rows()).flat_map(|row| std::iter::repeat_n(row, self.draws(&block, row)));
        let block = self.encoding.encode(block.picked(drawn))?;
        let mut gathered = Gathered::default();
        for (row, action) in block.actions.rows().enumerate() {
            gathered
                .inputs
                .extend(self.inputs.iter().map(|input| input.of(&block, row) as f32));
            let amounts = self.varying.iter().map(|&dimension| action[dimension]);
            match self.encoding.action_kind {
                ActionKind::Choices => gathered.actions.push(self.choices.label(action) as f64),
                ActionKind::Amounts => gathered.actions.extend(amounts),
            }
            if self.is_masked {
                let flags = self
                    .choices
                    .columns
                    .iter()
                    .map(|&own| f64::from(block.offers(row, own)));
                gathered.actions.extend(flags);
            }
        }
        gathered.episodes = block.episodes;
        gathered.positions = block.positions;
        Ok(gathered)
    }

    fn merge(&self, total: &mut Gathered, later: Gathered) -> Result<()> {
        total.episodes.extend(later.episodes);
        total.positions.extend(later.positions);
        total.inputs.extend(later.inputs);
        total.actions.extend(later.actions);
        Ok(())
    }

    fn size(&self) -> Option<usize> {
        None
    }
}

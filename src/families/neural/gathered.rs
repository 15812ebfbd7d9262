//! The rows that networks train on, gathered from the log.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::base::linalg::Matrix;
use crate::base::random::GOLDEN_SECTION;
use crate::compute::{Backend, MOST_RESIDENT_VALUES, Statistic};
use crate::data::Block;
use crate::design::{ActionKind, Choices, Dataset, Design, Encoding};

/// Rows, however little memory there is.
const LEAST_KEPT: usize = 256;

/// Evenly spaced rows, in the file's order.
#[derive(Default, Serialize, Deserialize)]
pub struct Gathered {
    pub episodes: Vec<usize>,
    /// Row after row of the chosen terms, standardised.
    pub inputs: Vec<f32>,
    /// Row after row of the label, or of the dimensions that vary.
    pub actions: Vec<f64>,
}

impl Gathered {
    /// At most `most_rows`, and no more than fit in memory once each is `row_width` wide.
    pub fn new(
        data: &Dataset,
        terms: &[usize],
        row_width: usize,
        most_rows: usize,
    ) -> Result<Self> {
        let design = &data.hypotheses.design;
        let most_values = MOST_RESIDENT_VALUES.min(data.memory.resident_rows / size_of::<f32>());
        let most_rows = most_rows.min(most_values / row_width).max(LEAST_KEPT);
        let scaled = |&term: &usize| Scaled {
            term,
            centre: design.centre[term],
            factor: factor(design, term),
        };
        let gathering = Gathering {
            encoding: data.encoding.clone(),
            kept_share: (most_rows as f64 / data.rows() as f64).min(1.0),
            terms: terms.iter().map(scaled).collect(),
            choices: data.survey.choices.clone(),
            varying: data.survey.varying.clone(),
        };
        let executor = &data.executor;
        executor.fold("reading", &gathering, &executor.all_rows())
    }

    pub fn rows(&self) -> usize {
        self.episodes.len()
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
struct Scaled {
    term: usize,
    centre: f64,
    factor: f64,
}

#[derive(Serialize, Deserialize)]
struct Gathering {
    encoding: Arc<Encoding>,
    kept_share: f64,
    terms: Vec<Scaled>,
    choices: Choices,
    varying: Vec<usize>,
}

impl Gathering {
    /// It never falls in step with a period in the log, such as the turns of interleaved episodes.
    fn keeps(&self, position: usize) -> bool {
        (position as f64 * GOLDEN_SECTION).fract() < self.kept_share
    }
}

impl Statistic for Gathering {
    type Value = Gathered;

    fn zero(&self) -> Gathered {
        Gathered::default()
    }

    fn of(&self, block: Block, _: &Backend) -> Result<Gathered> {
        let kept = block.filtered(|row| self.keeps(block.positions[row]));
        let block = self.encoding.encode(kept)?;
        let mut gathered = Gathered::default();
        for (row, action) in block.features.rows().zip(block.actions.rows()) {
            let standardised = |own: &Scaled| ((row[own.term] - own.centre) * own.factor) as f32;
            gathered.inputs.extend(self.terms.iter().map(standardised));
            let amounts = self.varying.iter().map(|&dimension| action[dimension]);
            match self.encoding.action_kind {
                ActionKind::Choices => gathered.actions.push(self.choices.label(action) as f64),
                ActionKind::Amounts => gathered.actions.extend(amounts),
            }
        }
        gathered.episodes = block.episodes;
        Ok(gathered)
    }

    fn merge(&self, total: &mut Gathered, later: Gathered) -> Result<()> {
        total.episodes.extend(later.episodes);
        total.inputs.extend(later.inputs);
        total.actions.extend(later.actions);
        Ok(())
    }

    fn size(&self) -> Option<usize> {
        None
    }
}

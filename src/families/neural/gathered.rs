//! Reads a log for a network, a chunk at a time. Every row lies in one chunk, and each chunk is spread
//! over the whole log, so that training on one after another is like training on all.

use std::ops::Range;
use std::sync::Arc;

use rand::Rng;
use serde::{Deserialize, Serialize};

use super::folds::Place;
use crate::Result;
use crate::base::random::{GOLDEN_SECTION, stream};
use crate::base::ranges::ranges;
use crate::compute::{Backend, MAX_RESIDENT_VALUES, Statistic, statistic};
use crate::data::{Block, Selection, copies};
use crate::design::{ActionKind, Choices, Dataset, Encoding};
use crate::policy::Input;

/// A chunk has at least this many rows however little memory there is, and no more than the
/// shader's draws can number.
const MIN_ROWS: usize = 1024;
const MAX_ROWS: usize = 1 << 19;
/// A log that is not one chunk is cut into chunks of this share of the memory, since one is held twice
/// while it is prepared, beside those that are kept.
const CHUNK_SHARE: f64 = 0.25;
/// Chunks differ in size, and so are planned this full.
const FILLING: f64 = 0.9;
/// A chunk is made of this many runs of neighbouring rows.
const RUNS: usize = 256;
/// A chunk is read in this many pieces, side by side.
const PIECES: usize = 16;
/// A short table of counts may stand for any number of steps. Beyond these, they are drawn in proportion.
const MAX_COUNTED_STEPS: usize = 1 << 20;

/// One chunk, in the file's order. A weighted row is drawn in proportion to its weight.
#[derive(Default, Serialize, Deserialize)]
pub struct Gathered {
    pub places: Vec<Place>,
    /// Row after row of the chosen inputs.
    pub inputs: Vec<f32>,
    /// Each row has its label and any mask, or else the dimensions that vary.
    pub actions: Vec<f64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Gathering {
    encoding: Arc<Encoding>,
    inputs: Vec<Input>,
    choices: Choices,
    is_masked: bool,
    varying: Vec<usize>,
    are_frequencies: bool,
    /// A weighted row is drawn once for this many steps.
    steps_each: f64,
    run_length: usize,
    chunk: usize,
    pub chunks: usize,
    /// This counts the rows in all the chunks. With weights, it is only about right.
    pub rows: usize,
}

impl Gathering {
    /// The prepared rows will be `row_width` wide.
    pub fn new(data: &Dataset, inputs: &[Input], row_width: usize) -> Self {
        let weighting = data.executor.log.weighting;
        let are_frequencies = weighting.is_some_and(|weighting| weighting.are_frequencies);
        let rows = match are_frequencies {
            true => data.rows().min(data.records().max(MAX_COUNTED_STEPS)),
            false => data.records(),
        };
        let fitting = |share: f64| {
            let values = (share * data.memory.resident_rows as f64) as usize / size_of::<f32>();
            (values.min(MAX_RESIDENT_VALUES) / row_width).clamp(MIN_ROWS, MAX_ROWS)
        };
        let chunks = match rows <= fitting(1.0) {
            true => 1,
            false => (rows as f64 / (FILLING * fitting(CHUNK_SHARE) as f64)).ceil() as usize,
        };
        Self {
            encoding: data.encoding.clone(),
            inputs: inputs.to_vec(),
            choices: data.survey.choices.clone(),
            is_masked: data.is_masked(),
            varying: data.survey.varying.clone(),
            are_frequencies,
            steps_each: data.steps() / rows as f64,
            run_length: rows.div_ceil(chunks * RUNS),
            chunk: 0,
            chunks,
            rows,
        }
    }

    pub fn read(&self, data: &Dataset, chunk: usize) -> Result<Gathered> {
        let log = data.executor.log;
        // A weighted row's draws go to one chunk after another, so each chunk reads all such rows.
        let is_read =
            |run: &Range<usize>| log.weighting.is_some() || self.chunk_of(run.start) == chunk;
        let rows = Selection::from_iter(ranges(log.rows(), self.run_length).filter(is_read));
        let gathering = Self {
            chunk,
            ..self.clone()
        };
        let mut gathered = Gathered::default();
        let pieces = rows.cut_at_multiples(log.rows().div_ceil(PIECES));
        data.executor.fold_each(&gathering, &pieces, |piece| {
            self.merge(&mut gathered, piece)
        })?;
        Ok(gathered)
    }

    /// Assigns a run of rows to a chunk. The golden-ratio sequence never falls in step with a
    /// period in the log, such as the turns of agents.
    fn chunk_of(&self, position: usize) -> usize {
        let run = position / self.run_length;
        ((run as f64 * GOLDEN_SECTION).fract() * self.chunks as f64) as usize
    }

    /// The numbers of a row's draws that lie in this chunk.
    fn draws(&self, block: &Block, row: usize) -> impl Iterator<Item = usize> + use<> {
        let position = block.positions[row];
        let count = match block.weights.row(row) {
            &[weight] => copies(position, weight, self.steps_each),
            _ => 1,
        };
        let first = (self.chunks + self.chunk - self.chunk_of(position)) % self.chunks;
        (first..count).step_by(self.chunks)
    }

    /// Steps that were logged as counts have lost their order, and get one at random.
    fn place(&self, block: &Block, row: usize, draw: usize) -> Place {
        let position = block.positions[row];
        let shuffled = || stream(0, &[position as u64, draw as u64]).next_u32() as usize;
        let step = if self.are_frequencies {
            shuffled()
        } else {
            position
        };
        (block.episodes[row], step)
    }
}

statistic!(Gathering);

impl Statistic for Gathering {
    type Value = Gathered;

    fn zero(&self) -> Gathered {
        Gathered::default()
    }

    fn of(&self, block: Block, _: &Backend) -> Result<Gathered> {
        let mut gathered = Gathered::default();
        let mut drawn = Vec::new();
        for row in 0..block.rows() {
            for draw in self.draws(&block, row) {
                drawn.push(row);
                gathered.places.push(self.place(&block, row, draw));
            }
        }
        let block = self.encoding.encode(block.picked(drawn))?;
        for (row, action) in block.actions.rows().enumerate() {
            gathered
                .inputs
                .extend(self.inputs.iter().map(|input| input.of(&block, row) as f32));
            let continuous = self.varying.iter().map(|&dimension| action[dimension]);
            match self.encoding.action_kind {
                ActionKind::Discrete => gathered.actions.push(self.choices.label(action) as f64),
                ActionKind::Continuous => gathered.actions.extend(continuous),
            }
            if self.is_masked {
                let flags = self
                    .choices
                    .columns
                    .iter()
                    .map(|&column| f64::from(block.offers(row, column)));
                gathered.actions.extend(flags);
            }
        }
        Ok(gathered)
    }

    fn merge(&self, total: &mut Gathered, later: Gathered) -> Result<()> {
        total.places.extend(later.places);
        total.inputs.extend(later.inputs);
        total.actions.extend(later.actions);
        Ok(())
    }

    fn size(&self) -> Option<usize> {
        None
    }
}

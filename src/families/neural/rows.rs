//! A log's rows, prepared for a network. Chunks stay resident as far as the memory goes, and the others
//! are read again whenever they are needed.

use std::ops::Range;
use std::sync::Arc;

use super::actions::Dimension;
use super::folds::Folds;
use super::gathered::{Gathered, Gathering};
use super::inputs::Inputs;
use crate::Result;
use crate::base::linalg::Matrix;
use crate::base::random::GOLDEN_SECTION;
use crate::compute::{Likelihood, MIN_BATCH, Origin, Perceptron, Resident};
use crate::design::Dataset;
use crate::policy::{ContinuousAction, LINEAR_REACH};

/// The rest of the memory is for the chunk that is being read.
const KEPT_SHARE: f64 = 0.5;

pub struct Rows<'a> {
    pub data: &'a Dataset<'a>,
    pub perceptron: Perceptron,
    pub inputs: Inputs,
    pub folds: Folds,
    pub second_moments: Matrix,
    /// Discrete actions have none.
    pub dimensions: Vec<Dimension>,
    /// The rare inputs, and the usual value of each.
    rare: Vec<(usize, f32)>,
    gathering: Gathering,
    kept: Vec<Arc<Chunk>>,
}

/// Its rows lie cluster after cluster.
pub struct Chunk {
    pub resident: Resident,
    /// Where each cluster starts, and where the last one ends.
    starts: Vec<usize>,
    /// For each rare input, the rows in which it is not at its usual value.
    events: Vec<Vec<usize>>,
}

/// The rows that a comparison reads. Rows where a rare input is at its usual value hold next to no
/// evidence on it, and would only add noise.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stratum {
    All,
    /// These are the rows where the rare input with this number leaves its usual value.
    Events(usize),
}

impl Chunk {
    pub fn len(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    pub fn rows_of(&self, clusters: Range<usize>) -> Range<usize> {
        self.starts[clusters.start]..self.starts[clusters.end]
    }

    /// Adds some value of a stratum's rows to the sum of each cluster.
    pub fn add(&self, sums: &mut [f64], stratum: Stratum, value: impl Fn(usize) -> f64) {
        for (sum, ends) in sums.iter_mut().zip(self.starts.windows(2)) {
            *sum += match stratum {
                Stratum::All => (ends[0]..ends[1]).map(&value).sum::<f64>(),
                Stratum::Events(input) => {
                    let rows = &self.events[input];
                    let [start, end] = [0, 1].map(|at| rows.partition_point(|&row| row < ends[at]));
                    rows[start..end].iter().map(|&row| value(row)).sum()
                }
            };
        }
    }
}

impl<'a> Rows<'a> {
    /// `shape` has an input for every term, including any that never vary. All that is learned from
    /// the rows before training is learned from the first chunk.
    pub fn new(data: &'a Dataset, shape: Perceptron, folds: usize) -> Result<Self> {
        let inputs = Inputs::new(data);
        let perceptron = Perceptron {
            inputs: inputs.len(),
            ..shape
        };
        let gathering = Gathering::new(data, &inputs.sources, perceptron.row_width());
        let monitor = data.executor.monitor();
        monitor.begin("reading", None);
        let mut first = gathering.read(data, 0)?;
        inputs.prepare(&mut first.inputs);
        let mut rows = Self {
            folds: Folds::new(&first.places, folds),
            second_moments: inputs.second_moments(&first.inputs),
            dimensions: dimensions(data, &first.actions),
            rare: with_rare_events(&first.inputs, inputs.len()),
            kept: Vec::new(),
            data,
            perceptron,
            inputs,
            gathering,
        };
        rows.kept.push(rows.arranged(first)?);
        let bytes = rows.len() * perceptron.row_width() * size_of::<f32>();
        let share = KEPT_SHARE * data.memory.resident_rows as f64 / bytes as f64;
        for chunk in 1..(share.min(1.0) * rows.chunks() as f64) as usize {
            rows.kept.push(rows.chunk(chunk)?);
        }
        Ok(rows)
    }

    pub fn len(&self) -> usize {
        self.gathering.rows
    }

    pub fn chunks(&self) -> usize {
        self.gathering.chunks
    }

    /// Whether each network is scored on rows that it never saw.
    pub fn is_cross_fitted(&self) -> bool {
        self.folds.len() > 1
    }

    /// Returns the map from each dimension's scores back to its own units.
    pub fn continuous(&self) -> Vec<ContinuousAction> {
        self.dimensions
            .iter()
            .map(|dimension| dimension.inverse_link)
            .collect()
    }

    /// The stratum of each rare input.
    pub fn events(&self) -> impl Iterator<Item = Stratum> + use<> {
        (0..self.rare.len()).map(Stratum::Events)
    }

    pub fn rare_inputs(&self) -> impl Iterator<Item = usize> {
        self.rare.iter().map(|(input, _)| *input)
    }

    /// Chooses the rows on which to compare a policy that lacks some inputs.
    pub fn stratum(&self, dropped: &[usize]) -> Stratum {
        let rare = self.rare.iter().position(|(input, _)| [*input] == dropped);
        rare.map_or(Stratum::All, Stratum::Events)
    }

    pub fn chunk(&self, chunk: usize) -> Result<Arc<Chunk>> {
        if let Some(kept) = self.kept.get(chunk) {
            return Ok(kept.clone());
        }
        let mut gathered = self.gathering.read(self.data, chunk)?;
        self.inputs.prepare(&mut gathered.inputs);
        self.arranged(gathered)
    }

    fn arranged(&self, gathered: Gathered) -> Result<Arc<Chunk>> {
        let Gathered {
            places,
            inputs,
            actions,
        } = gathered;
        let (width, targets) = (self.inputs.len(), actions.len() / places.len().max(1));
        let clusters = places.iter().map(|&place| self.folds.cluster_of(place));
        let mut order = Vec::from_iter(clusters.zip(0..places.len()));
        order.sort_unstable();
        let mut values = Vec::with_capacity(order.len() * self.perceptron.row_width());
        let mut events = vec![Vec::new(); self.rare.len()];
        for (at, &(_, row)) in order.iter().enumerate() {
            let (inputs, action) = (
                &inputs[row * width..][..width],
                &actions[row * targets..][..targets],
            );
            values.extend(inputs);
            values.push(1.0);
            match self.perceptron.likelihood {
                Likelihood::Discrete(_) | Likelihood::Offered(_) => {
                    values.extend(action.iter().map(|&value| value as f32));
                }
                Likelihood::Continuous(_) => {
                    let each = self.dimensions.iter().zip(action);
                    values.extend(each.flat_map(|(dimension, &action)| dimension.target(action)));
                }
            }
            for (events, &(input, usual)) in events.iter_mut().zip(&self.rare) {
                events.extend((inputs[input] != usual).then_some(at));
            }
        }
        let start = |cluster: usize| order.partition_point(|&(other, _)| other < cluster);
        let origin = || Origin {
            affine: self.inputs.affine(self.data.terms()),
            reach: LINEAR_REACH,
            positions: order.iter().map(|&(_, row)| places[row].1).collect(),
        };
        Ok(Arc::new(Chunk {
            resident: Resident::new(&self.data.executor.backend, values)?.with_origin(origin),
            starts: (0..=self.folds.clusters()).map(start).collect(),
            events,
        }))
    }
}

fn dimensions(data: &Dataset, actions: &[f64]) -> Vec<Dimension> {
    let (varying, moments) = (&data.survey.varying, &data.survey.moments);
    let read = |(column, &dimension): (usize, &usize)| {
        let values = Vec::from_iter(actions.iter().skip(column).step_by(varying.len()).copied());
        let ends =
            [&moments.least, &moments.most].map(|extremes| extremes[data.terms() + dimension]);
        Dimension::new(&values, ends, data.encoding.bounds.get(dimension))
    };
    varying.iter().enumerate().map(read).collect()
}

/// Finds the inputs that leave their usual value less than once in a batch.
fn with_rare_events(values: &[f32], width: usize) -> Vec<(usize, f32)> {
    const ROWS_SEEN: usize = 9;
    let rows = Vec::from_iter(values.chunks_exact(width.max(1)));
    let median = |input: usize| {
        let row = |at: usize| ((at as f64 * GOLDEN_SECTION).fract() * rows.len() as f64) as usize;
        let mut seen: [f32; ROWS_SEEN] = std::array::from_fn(|at| rows[row(at)][input]);
        seen.sort_unstable_by(f32::total_cmp);
        seen[ROWS_SEEN / 2]
    };
    let usual = Vec::from_iter((0..width).filter(|_| !rows.is_empty()).map(median));
    let mut events = vec![0; width];
    for row in &rows {
        for ((count, value), usual) in events.iter_mut().zip(*row).zip(&usual) {
            *count += usize::from(value != usual);
        }
    }
    let is_rare = |(input, _): &(usize, f32)| events[*input] * MIN_BATCH < rows.len();
    usual.into_iter().enumerate().filter(is_rare).collect()
}

//! Standardised rows for networks: the training rows shuffled, and then each held-out cluster.

use std::ops::Range;
use std::sync::Arc;

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::base::error::refuse;
use crate::base::random::stream;
use crate::compute::{Backend, Network, Resident, Statistic};
use crate::data::{Block, Log};
use crate::design::{ActionKind, Choices, Clusters, Dataset, Encoding};

/// Training revisits rows at random, so they must lie within one buffer of a device.
const MAX_VALUES: usize = 1 << 24;
/// With fewer episodes, too few would be held out to estimate a variance.
const LEAST_CLUSTERS: usize = 24;
const MOST_CLUSTERS: usize = 300;
/// Where blocks stand in for episodes.
const BLOCK_ROWS: usize = 100;
/// One cluster in this many is held out.
const HELD_OUT_EVERY: usize = 3;
const LEAST_HELD_OUT: usize = 4;

pub struct NetworkRows {
    pub resident: Resident,
    pub network: Network,
    pub rows: usize,
    pub training_rows: usize,
    pub held_out: Vec<Range<usize>>,
}

impl NetworkRows {
    pub fn new(data: &Dataset, network: Network, seed: u64, hold_out: bool) -> Result<Self> {
        let executor = &data.executor;
        let width = network.row_width();
        let most_values = MAX_VALUES.min(data.memory.resident_rows / size_of::<f32>());
        let standardising =
            Standardising::new(data, (data.rows() * width).div_ceil(most_values.max(1)));
        let Standardised { positions, values } =
            executor.fold("reading", &standardising, &executor.all_rows())?;

        let clusters = clusters(executor.log);
        let mut training: Vec<&[f32]> = Vec::new();
        let mut unseen: Vec<Vec<&[f32]>> = vec![Vec::new(); clusters.len()];
        for (&position, row) in positions.iter().zip(values.chunks_exact(width)) {
            match clusters.of(position) {
                cluster if hold_out && cluster % HELD_OUT_EVERY == 1 => unseen[cluster].push(row),
                _ => training.push(row),
            }
        }
        unseen.retain(|cluster| !cluster.is_empty());
        if training.is_empty() || (hold_out && unseen.len() < LEAST_HELD_OUT) {
            refuse!(
                Input,
                "too few rows: the complete ones do not spread over enough of the log to hold \
                 some out"
            );
        }
        training.shuffle(&mut stream(seed, &[0]));
        let training_rows = training.len();
        let mut ordered = training;
        let mut held_out = Vec::new();
        for cluster in unseen {
            held_out.push(ordered.len()..ordered.len() + cluster.len());
            ordered.extend(cluster);
        }
        Ok(Self {
            resident: Resident::new(&executor.backend, network, ordered.concat())?,
            network,
            rows: ordered.len(),
            training_rows,
            held_out,
        })
    }
}

fn clusters(log: &Log) -> Clusters {
    if log
        .episodes()
        .is_some_and(|episodes| episodes >= LEAST_CLUSTERS)
    {
        return Clusters::of_episodes(log, MOST_CLUSTERS);
    }
    Clusters::of_blocks(
        log,
        (log.rows() / BLOCK_ROWS).clamp(LEAST_CLUSTERS, MOST_CLUSTERS),
    )
}

/// Keeps one row in `every`, as a network reads it.
#[derive(Serialize, Deserialize)]
struct Standardising {
    encoding: Arc<Encoding>,
    every: usize,
    terms: Vec<Scaled>,
    choices: Choices,
    amounts: Vec<Scaled>,
}

#[derive(Serialize, Deserialize)]
struct Scaled {
    column: usize,
    centre: f64,
    /// 0 for a constant column.
    scale: f64,
}

impl Scaled {
    fn of(&self, row: &[f64]) -> f32 {
        if self.scale > 0.0 {
            ((row[self.column] - self.centre) / self.scale) as f32
        } else {
            0.0
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Standardised {
    positions: Vec<usize>,
    values: Vec<f32>,
}

impl Standardising {
    fn new(data: &Dataset, every: usize) -> Self {
        let design = &data.hypotheses.design;
        let moments = &data.survey.moments;
        let term = |column: usize| Scaled {
            column,
            centre: design.centre[column],
            scale: design.scale[column],
        };
        let amount = |&column: &usize| Scaled {
            column,
            centre: moments.mean[data.terms() + column],
            scale: moments.deviation(data.terms() + column),
        };
        Self {
            encoding: data.encoding.clone(),
            every,
            terms: (0..data.terms()).map(term).collect(),
            choices: data.survey.choices.clone(),
            amounts: data.survey.varying.iter().map(amount).collect(),
        }
    }
}

impl Statistic for Standardising {
    type Value = Standardised;

    fn zero(&self) -> Standardised {
        Standardised::default()
    }

    fn of(&self, block: Block, _: &Backend) -> Result<Standardised> {
        let kept = block.filtered(|row| block.positions[row].is_multiple_of(self.every));
        let block = self.encoding.encode(kept)?;
        let mut values = Vec::new();
        for (terms, action) in block.features.rows().zip(block.actions.rows()) {
            values.extend(self.terms.iter().map(|term| term.of(terms)));
            values.push(1.0);
            match self.encoding.action_kind {
                ActionKind::Choices => values.push(self.choices.label(action) as f32),
                ActionKind::Amounts => {
                    values.extend(self.amounts.iter().map(|amount| amount.of(action)))
                }
            }
        }
        Ok(Standardised {
            positions: block.positions,
            values,
        })
    }

    fn merge(&self, total: &mut Standardised, later: Standardised) -> Result<()> {
        total.positions.extend(later.positions);
        total.values.extend(later.values);
        Ok(())
    }

    fn size(&self) -> Option<usize> {
        None
    }
}

//! Collapses repeated steps, which grid worlds and categories give, into rows with frequency
//! weights.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::compute::{Backend, Statistic, statistic};
use crate::data::{Block, Columns};
use crate::design::Dataset;

/// Where more of the sample's states than this are distinct, too few steps repeat.
const MAX_DISTINCT_SHARE: f64 = 0.8;
/// Beyond this, looking rows up is slower than streaming them.
const MAX_BYTES: usize = 1 << 30;
/// More distinct rows are better left with the workers that hold them.
const MAX_SENT_BYTES: usize = 1 << 24;
/// A distinct row is held as itself, as a key, as terms and whitened.
const COPIES: usize = 4;
/// A row also holds its action, position and weight, and the hash table's own words.
const EXTRA_VALUES: usize = 8;

/// The log's distinct steps, encoded, if they are few enough to be worth it and to fit in memory.
pub fn collapse(data: &Dataset) -> Result<Option<Block>> {
    if data.executor.log.choice_set.is_some() || !repeats(&data.sample) {
        return Ok(None);
    }
    let executor = &data.executor;
    let row_bytes = COPIES * size_of::<f64>() * (data.terms() + EXTRA_VALUES);
    let most_bytes = if executor.is_distributed() {
        MAX_SENT_BYTES
    } else {
        MAX_BYTES
    };
    let affordable = data.memory.stored_rows.min(most_bytes) / row_bytes;
    let counting = Counting {
        most: affordable.min(executor.log.rows() / 2),
    };
    let distinct = executor.fold("counting repeated steps", &counting, &executor.all_rows())?;
    if counting.is_settled(&distinct) {
        return Ok(None);
    }
    let weights = Columns::new(1, distinct.counts);
    data.encoding
        .encode(Block {
            weights,
            ..distinct.block
        })
        .map(Some)
}

/// Comparing one cheap fingerprint per row spares most logs the hashing.
fn repeats(sample: &Block) -> bool {
    let fingerprint = |terms: &[f64]| {
        let weighted = terms
            .iter()
            .zip(1..)
            .map(|(term, i)| term * f64::from(i).sqrt());
        weighted.sum::<f64>().to_bits()
    };
    let mut prints: Vec<u64> = sample.features.rows().map(fingerprint).collect();
    prints.sort_unstable();
    prints.dedup();
    prints.len() as f64 <= MAX_DISTINCT_SHARE * sample.rows() as f64
}

/// Gives up once it has seen more than `most` distinct rows.
#[derive(Serialize, Deserialize)]
struct Counting {
    most: usize,
}

/// Distinct rows in order of first appearance, and how often each occurs.
#[derive(Default, Serialize, Deserialize)]
struct Distinct {
    block: Block,
    counts: Vec<f64>,
    index: HashMap<Vec<u64>, usize>,
}

impl Distinct {
    fn add(&mut self, block: &Block, count_of: impl Fn(usize) -> f64) {
        let mut key = Vec::new();
        for row in 0..block.rows() {
            let values = block.features.row(row).iter().chain(block.actions.row(row));
            key.clear();
            key.extend(values.map(|value| value.to_bits()));
            if let Some(&known) = self.index.get(&key) {
                self.counts[known] += count_of(row);
            } else {
                self.index.insert(key.clone(), self.counts.len());
                self.counts.push(count_of(row));
                self.block.push(block, row);
            }
        }
    }
}

statistic!(Counting);

impl Statistic for Counting {
    type Value = Distinct;

    fn zero(&self) -> Distinct {
        Distinct::default()
    }

    fn of(&self, block: Block, _: &Backend) -> Result<Distinct> {
        let mut distinct = Distinct::default();
        distinct.add(&block, |row| block.weight(row));
        Ok(distinct)
    }

    fn merge(&self, total: &mut Distinct, later: Distinct) -> Result<()> {
        total.add(&later.block, |row| later.counts[row]);
        Ok(())
    }

    fn size(&self) -> Option<usize> {
        None
    }

    fn is_settled(&self, total: &Distinct) -> bool {
        total.counts.len() > self.most
    }
}

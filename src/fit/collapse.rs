//! Repeated steps, as grid worlds and categories give, become single rows with counts.

use std::collections::HashMap;

use super::Steps;
use crate::data::Block;
use crate::{Error, Result};

/// Distinct rows in order of first appearance, and how often each occurs.
#[derive(Default)]
pub struct Distinct {
    pub block: Block,
    pub counts: Vec<f64>,
    index: HashMap<Vec<u64>, usize>,
}

impl Distinct {
    pub fn add(&mut self, block: &Block, counts: impl Iterator<Item = f64>) {
        let mut key = Vec::new();
        for ((position, features, actions), count) in block.iter().zip(counts) {
            key.clear();
            key.extend(features.iter().chain(actions).map(|value| value.to_bits()));
            if let Some(&known) = self.index.get(&key) {
                self.counts[known] += count;
            } else {
                self.index.insert(key.clone(), self.counts.len());
                self.counts.push(count);
                self.block.push(position, features, actions);
            }
        }
    }

    fn of(block: &Block) -> Self {
        let mut distinct = Self::default();
        distinct.add(block, std::iter::repeat(1.0));
        distinct
    }
}

/// The log's distinct steps, as terms, if they are few enough to be worth it and to fit in memory.
pub fn collapse(steps: &Steps) -> Result<Option<Distinct>> {
    // Comparing one cheap fingerprint per row spares most logs the hashing.
    let fingerprint = |(_, terms, _): (usize, &[f64], &[f64])| {
        terms
            .iter()
            .zip(1..)
            .map(|(term, i)| term * f64::from(i).sqrt())
            .sum::<f64>()
            .to_bits()
    };
    let mut prints: Vec<u64> = steps.sample.iter().map(fingerprint).collect();
    prints.sort_unstable();
    prints.dedup();
    if 5 * prints.len() > 4 * steps.sample.rows() {
        return Ok(None);
    }
    let row_bytes = 4 * size_of::<f64>() * (steps.terms.len() + 8);
    let most = (steps.log.rows() / 2).min(steps.budget().min(1 << 30) / row_bytes);
    let mut distinct = Distinct::default();
    let outcome = steps.pass(
        "counting repeated steps",
        2 * rayon::current_num_threads(),
        |block| Ok(Distinct::of(&block)),
        |part| {
            distinct.add(&part.block, part.counts.into_iter());
            if distinct.counts.len() > most {
                Err(Error::Limit(String::new()))
            } else {
                Ok(())
            }
        },
    );
    if distinct.counts.len() > most {
        return Ok(None);
    }
    outcome?;
    Ok(Some(Distinct {
        block: steps.prepare(distinct.block)?,
        counts: distinct.counts,
        index: HashMap::new(),
    }))
}

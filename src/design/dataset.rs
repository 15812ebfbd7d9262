//! A log that has been sampled and surveyed: all that a family needs in order to fit it.

use std::sync::Arc;

use super::encoding::Encoding;
use super::hypotheses::Hypotheses;
use super::survey::Survey;
use crate::compute::Executor;
use crate::data::{Block, Timing};

pub struct Dataset<'a> {
    pub executor: Executor<'a>,
    pub encoding: Arc<Encoding>,
    /// Its rows are already encoded. See [`sample`](super::sample()).
    pub sample: Block,
    /// A few of the sample's rows, as the log holds them.
    pub examples: Block,
    pub survey: Survey,
    pub hypotheses: Hypotheses,
    pub memory: Memory,
}

/// The shares of one run's memory, in bytes.
#[derive(Debug, Clone, Copy)]
pub struct Memory {
    /// Rows that stay between passes, on the host or the device.
    pub stored_rows: usize,
    /// Rows that are revisited at random, and so must all be held.
    pub resident_rows: usize,
    /// Each cluster's scores, for as many units as are tested at once.
    pub scores: usize,
}

impl Dataset<'_> {
    /// The number of steps without missing values, rounded if rows have weights.
    pub fn rows(&self) -> usize {
        self.survey.rows()
    }

    /// The sum of the complete rows' weights, which may be a fraction.
    pub fn steps(&self) -> f64 {
        self.survey.moments.steps
    }

    /// The number of complete rows, whatever their weights.
    pub fn records(&self) -> usize {
        self.survey.moments.rows
    }

    /// Whether rows say which actions were on offer.
    pub fn is_masked(&self) -> bool {
        self.executor
            .log
            .choice_set
            .as_ref()
            .is_some_and(|choice_set| choice_set.mask.is_some())
    }

    pub fn terms(&self) -> usize {
        self.encoding.terms.len()
    }

    /// A product of features takes the timing of its last factor.
    pub fn timing(&self, term: usize) -> Timing {
        let feature = self.encoding.terms.reads(term).next().unwrap_or(0);
        self.executor.log.features[feature].timing
    }

    /// The names of the outputs that have weights.
    pub fn output_names(&self) -> Vec<String> {
        let outputs = self.survey.outputs(&self.encoding).into_iter();
        outputs
            .filter(|output| output.row.is_some())
            .map(|output| output.name)
            .collect()
    }
}

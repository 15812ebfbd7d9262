//! The interface between an audit and its subject, which is a policy with its log. The Python
//! package implements it.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::base::wire::{Word, word};
use crate::data::LeftOut;
use crate::options::Returns;

/// Steps are numbered episode after episode. A feature is one column of an input, or a whole image.
pub trait Subject {
    /// Describes what does not change during the audit.
    fn setup(&self) -> &Setup;

    /// Makes these steps the batch. For each of them and each feature, says whether its donor differs there.
    fn load(&mut self, steps: &[usize], donors: &[usize]) -> Result<Vec<u8>>;

    /// Clears any memory, and seeds any noise that can be seeded.
    fn restart(&mut self, seed: u64) -> Result<()>;

    /// Calls the policy once, on the batch with these parts taken from the donors.
    fn ask(&mut self, swaps: &Swaps) -> Result<Actions>;

    /// Returns the features of some steps as numbers, row after row. An image is 0.
    fn features(&mut self, steps: &[usize]) -> Result<Vec<f64>>;

    /// Returns one frame of an image, for its heat map.
    fn thumbnail(&mut self, feature: usize) -> Result<Thumbnail>;
}

/// A description of a log and a policy.
#[derive(Clone, Deserialize)]
pub struct Setup {
    /// The arrays of observations, in the log's order.
    pub inputs: Vec<Input>,
    /// The number of steps in each episode. A log that marks no episodes counts as one.
    pub lengths: Vec<usize>,
    /// Whether the log marks its episodes.
    pub has_episodes: bool,
    /// How many numbers one state holds, pixels included.
    pub state_size: usize,
    /// For each feature, a step with its least value and one with its greatest. They are the same
    /// step if it is constant. None if that would take reading images.
    pub extremes: Vec<Option<[usize; 2]>>,
    /// Whether the policy must be taken through whole episodes.
    pub has_memory: bool,
    /// A phrase for the report, such as "a PyTorch module".
    pub policy: String,
    /// The policy's file, if it came from one.
    pub policy_path: Option<String>,
    /// Where it runs, such as `cpu` or `cuda:0`.
    pub device: String,
    /// The log's files. A log in memory has none.
    pub paths: Vec<String>,
    /// What kind of log it is.
    #[serde(deserialize_with = "word")]
    pub layout: Word,
    /// What the log holds and the policy is not given.
    pub left_out: Vec<LeftOut>,
}

/// One array of observations.
#[derive(Clone, Deserialize)]
pub struct Input {
    /// The array's name in the log.
    pub name: String,
    /// The name of each of its features.
    pub labels: Vec<String>,
    /// An image counts as one feature, and can be swapped by region.
    pub is_image: bool,
}

/// What one call takes from the donors.
#[derive(Default)]
pub struct Swaps {
    /// For each row and feature, 1 if it is swapped whole.
    pub features: Vec<u8>,
    /// A row, a feature that is an image, and the part of it that is swapped.
    pub regions: Vec<(usize, usize, Region)>,
}

/// A rectangle, in shares of an image's height and width.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Region {
    /// The distance from the top edge.
    pub top: f64,
    /// The distance from the left edge.
    pub left: f64,
    /// The height, which is also the width.
    pub size: f64,
}

/// A policy's answer to one call. Its kind and width never change.
pub struct Actions {
    /// The kind of answer. Logits arrive as probabilities.
    pub returns: Returns,
    /// Finite numbers, row after row. A discrete action is one number.
    pub values: Vec<f64>,
    /// The relative rounding error of the policy's own numbers.
    pub epsilon: f64,
}

/// A small picture.
#[derive(Debug, Clone)]
pub struct Thumbnail {
    /// The width in pixels.
    pub width: usize,
    /// Red, green and blue, row after row.
    pub pixels: Vec<u8>,
}

impl Setup {
    pub(crate) fn steps(&self) -> usize {
        self.lengths.iter().sum()
    }

    /// Yields each feature's input and label.
    pub(crate) fn features(&self) -> impl Iterator<Item = (&Input, &String)> {
        let inputs = self.inputs.iter();
        inputs.flat_map(|input| input.labels.iter().map(move |label| (input, label)))
    }
}

impl Region {
    pub(super) const WHOLE: Self = Self {
        top: 0.0,
        left: 0.0,
        size: 1.0,
    };

    pub(super) fn quarters(self) -> [Self; 4] {
        let size = self.size / 2.0;
        [(0.0, 0.0), (0.0, size), (size, 0.0), (size, size)].map(|(down, across)| Self {
            top: self.top + down,
            left: self.left + across,
            size,
        })
    }
}

//! A policy beside its log, as an audit uses them. The Python package provides both.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::base::wire::{Word, word};
use crate::data::LeftOut;
use crate::options::Returns;

/// Steps are numbered episode after episode. A feature is one column of an input, or a whole image.
pub trait Subject {
    /// What does not change during the audit.
    fn setup(&self) -> &Setup;

    /// Makes these steps the batch. For each of them and each feature, says whether its donor differs there.
    fn load(&mut self, steps: &[usize], donors: &[usize]) -> Result<Vec<u8>>;

    /// Clears any memory, and seeds any noise that can be seeded.
    fn restart(&mut self, seed: u64) -> Result<()>;

    /// One call of the policy, on the batch with these parts taken from the donors.
    fn ask(&mut self, swaps: &Swaps) -> Result<Actions>;

    /// The features of some steps as numbers, row after row. An image is 0.
    fn features(&mut self, steps: &[usize]) -> Result<Vec<f64>>;

    /// One frame of an image, for its heat map.
    fn thumbnail(&mut self, feature: usize) -> Result<Thumbnail>;
}

/// A log and a policy, described.
#[derive(Clone, Deserialize)]
pub struct Setup {
    /// In the log's order.
    pub inputs: Vec<Input>,
    /// The steps in each episode. A log that marks none is one.
    pub lengths: Vec<usize>,
    /// Whether the log marks them.
    pub has_episodes: bool,
    /// The numbers in one state, with its pixels.
    pub state_size: usize,
    /// For each feature, a step with its least value and one with its greatest. They are the same
    /// step if it is constant. None if that would take reading images.
    pub extremes: Vec<Option<[usize; 2]>>,
    /// Whether the policy must be taken through whole episodes.
    pub has_memory: bool,
    /// Such as "a PyTorch module".
    pub policy: String,
    /// If it came from a file.
    pub policy_path: Option<String>,
    /// Where it runs, such as `cpu` or `cuda:0`.
    pub device: String,
    /// Empty for a log in memory.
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
    /// As the log has it.
    pub name: String,
    /// The name of each of its features.
    pub labels: Vec<String>,
    /// An image is one feature, and has regions.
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
    /// From the top edge.
    pub top: f64,
    /// From the left edge.
    pub left: f64,
    /// Of its height and of its width.
    pub size: f64,
}

/// A policy's answer to one call. Its kind and width never change.
pub struct Actions {
    /// Logits come as probabilities.
    pub returns: Returns,
    /// Finite, and row after row. A choice is one number.
    pub values: Vec<f64>,
    /// The relative rounding error of the policy's own numbers.
    pub epsilon: f64,
}

/// A small picture.
#[derive(Debug, Clone)]
pub struct Thumbnail {
    /// In pixels.
    pub width: usize,
    /// Red, green and blue, row after row.
    pub pixels: Vec<u8>,
}

impl Setup {
    pub(crate) fn steps(&self) -> usize {
        self.lengths.iter().sum()
    }

    /// The input of each feature.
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

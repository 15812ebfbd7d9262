//! Describes a training job. It is serialisable, so that it can be sent to workers.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::arena::Arena;
use super::perceptron::Perceptron;
use super::program::Program;
use crate::base::random::GOLDEN_SECTION;

/// A job that trains networks with the same settings, and then scores rows with them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Training {
    pub config: TrainingConfig,
    pub trainees: Vec<Trainee>,
}

/// The architecture and the optimiser's settings for some consecutive steps.
#[derive(Clone, Serialize, Deserialize)]
pub struct TrainingConfig {
    pub perceptron: Perceptron,
    /// The rows in one step, which are a multiple of [`MIN_BATCH`](super::MIN_BATCH).
    pub batch: usize,
    /// The steps that the networks have already taken.
    pub steps_before: usize,
    pub paces: Vec<Pace>,
    /// The precision of the prior on each weight, over the number of training rows.
    pub ridge: f32,
}

/// The learning rate and the lasso's strength at one step.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Pace {
    pub rate: f32,
    /// This is multiplied by each input's penalty, and by the standard deviation of one row's
    /// gradient.
    pub lasso: f32,
}

impl Pace {
    /// The kernels are tested and timed at these values.
    pub const USUAL: Self = Self {
        rate: 3e-3,
        lasso: 0.02,
    };
}

/// One network to train, and its rows.
#[derive(Clone, Serialize, Deserialize)]
pub struct Trainee {
    /// The weights and the optimiser's state, as [`Arena::start`] first makes them.
    pub state: Vec<f32>,
    /// The held-out rows, which it must not train on.
    pub unseen: Range<usize>,
    pub scored: Range<usize>,
    /// Trainees with the same number, and the same unseen rows, get the same batches.
    pub shuffle: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Trained {
    pub state: Vec<f32>,
    /// The log-likelihood of each scored row.
    pub scores: Vec<f32>,
}

/// Sums over some rows, for one part of the action.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Assessment {
    pub log_likelihood: f64,
    /// The scale of a continuous action's logistic distribution.
    pub scale: f64,
}

/// Draw k is training row (start + k·stride) mod `rows`. With a stride near the golden section,
/// each batch spreads evenly over the log, and every row comes once before any comes twice.
#[derive(Clone, Copy)]
pub struct Draws {
    pub rows: usize,
    pub start: usize,
    pub stride: usize,
}

impl TrainingConfig {
    /// The share of Adam's first and second moments that each step replaces.
    pub const MOMENT_GAINS: [f32; 2] = [0.1, 0.01];

    pub fn arena(&self) -> Arena {
        Arena::new(self.perceptron, self.batch)
    }

    pub fn part(&self, steps: Range<usize>) -> Self {
        Self {
            steps_before: self.steps_before + steps.start,
            paces: self.paces[steps].to_vec(),
            ..*self
        }
    }

    /// Yields each step's program, and its pace with Adam's bias correction.
    pub fn steps(&self) -> impl Iterator<Item = (Program, Pace)> {
        let numbered = self.paces.iter().zip(self.steps_before + 1..);
        numbered.map(|(&pace, step)| {
            let [first, second] =
                Self::MOMENT_GAINS.map(|gain| 1.0 - (1.0 - gain).powi(step as i32));
            let rate = pace.rate * second.sqrt() / first;
            (Program::of_step(step), Pace { rate, ..pace })
        })
    }

    /// Returns the order in which a trainee draws from `resident` rows.
    pub fn draws(&self, trainee: &Trainee, resident: usize) -> Draws {
        let rows = resident - trainee.unseen.len();
        let mut stride = (GOLDEN_SECTION * rows as f64) as usize;
        while greatest_common_divisor(stride, rows) != 1 {
            stride += 1;
        }
        let drawn = (trainee.shuffle % rows as u64) as usize + self.steps_before * self.batch;
        Draws {
            rows,
            start: drawn % rows * stride % rows,
            stride,
        }
    }
}

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 {
        a
    } else {
        greatest_common_divisor(b, a % b)
    }
}

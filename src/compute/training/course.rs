//! What to train, and for how long. It is plain data, so that it can travel.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::arena::Arena;
use super::perceptron::Perceptron;
use super::program::Program;
use crate::base::random::GOLDEN_SECTION;

/// A job that takes networks through one course, and then scores rows with them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Training {
    pub course: Course,
    pub trainees: Vec<Trainee>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Course {
    pub perceptron: Perceptron,
    /// Rows in one step: a multiple of [`LEAST_BATCH`](super::LEAST_BATCH).
    pub batch: usize,
    /// The steps that the networks have already taken.
    pub steps_before: usize,
    pub paces: Vec<Pace>,
    /// The precision of the prior on each weight, over the number of training rows.
    pub ridge: f32,
}

/// Of one step.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Pace {
    pub rate: f32,
    /// Multiplies each input's own strength, and the deviation of one row's gradient.
    pub lasso: f32,
}

impl Pace {
    /// For checking and timing the kernels.
    pub const USUAL: Self = Self {
        rate: 3e-3,
        lasso: 0.02,
    };
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Trainee {
    /// See [`Arena::start`](super::Arena::start).
    pub state: Vec<f32>,
    /// The rows that it must not train on.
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
    /// Of a continuous action's logistic distribution.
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

impl Course {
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

    /// Each step's program, and its pace with Adam's correction for moments that start at zero.
    pub fn steps(&self) -> impl Iterator<Item = (Program, Pace)> {
        let numbered = self.paces.iter().zip(self.steps_before + 1..);
        numbered.map(|(&pace, step)| {
            let [first, second] =
                Self::MOMENT_GAINS.map(|gain| 1.0 - (1.0 - gain).powi(step as i32));
            let rate = pace.rate * second.sqrt() / first;
            (Program::of_step(step), Pace { rate, ..pace })
        })
    }

    /// For a trainee among this many resident rows.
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

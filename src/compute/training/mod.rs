//! Describes the training of multilayer perceptrons once, for every device.
//!
//! A network's whole state lies in one [`Arena`] of numbers, and a step of training is a list of
//! [`Operation`]s on it. Each device interprets that list: compute/cpu/training.rs and
//! shaders/training.wgsl.

mod arena;
mod job;
mod perceptron;
mod program;

pub use arena::{Arena, MatrixView};
pub use job::{Assessment, Pace, Trained, Trainee, Training, TrainingConfig};
pub use perceptron::{Activation, Likelihood, MAX_BATCH, MIN_BATCH, MIN_SCALE, Perceptron};
pub use program::{Operation, Program, Programs};

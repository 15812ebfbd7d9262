//! The paper's environments, with the settings of its experiments.

mod car;
mod continuous_gridworld;
mod domain;
mod gridworld;
mod minigolf;

pub use car::Car;
pub use continuous_gridworld::ContinuousGridworld;
pub use domain::Domain;
pub use gridworld::Gridworld;
pub use minigolf::Minigolf;

//! Reproduces the paper's experiments.

mod car;
mod configuration;
mod imitation;
mod minigolf;
mod results;
mod runs;

pub use car::car;
pub use configuration::configuration;
pub use imitation::imitation;
pub use minigolf::minigolf;
pub use results::Plot;
pub use runs::Runs;

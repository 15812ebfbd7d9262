//! The published experiments.

mod car;
mod configuration;
mod estimate;
mod imitation;
mod minigolf;
mod plot;
mod runs;
mod study;

pub use car::car;
pub use configuration::configuration;
pub use imitation::imitation;
pub use minigolf::minigolf;
pub use plot::Plot;
pub use runs::Runs;
pub use study::Study;

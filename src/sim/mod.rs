//! Reconfigures an environment until its agent shows what it can see.
//!
//! A weight at zero may mean that the agent lacks a feature, or has no use for it here. [`probe`]
//! tells these apart: it changes the environment's parameters ω, has the [`Agent`] learn again, and
//! tests again. It sees only logged [`Episode`]s.
//!
//! To bring your own, implement [`Configurable`] and [`Agent`]. With an [`Environment`] as well,
//! [`Learner`] can be the agent.
//!
//! ```
//! use policyspace::Monitor;
//! use policyspace::sim::{Gridworld, Learner, Learning, ProbeSettings, probe};
//!
//! let mut agent = Learner::new(&Gridworld, vec![0, 8], Learning::new(60, 100, 0.1))?;
//! let settings = ProbeSettings::default();
//! let found = probe(&Gridworld, &mut agent, &[1.0; 20], &settings, &Monitor::default())?;
//! assert_eq!(found.identified, ["agent_row=0", "goal_row=0"]);
//! # Ok::<(), policyspace::Error>(())
//! ```

mod controller;
pub(crate) mod domains;
mod environment;
mod learner;
mod logs;
mod probe;

pub use domains::{Car, ContinuousGridworld, Gridworld, Minigolf};
pub use environment::{Actions, Agent, Configurable, Environment, Episode, Knob, Random};
pub(crate) use learner::CachedLearner;
pub use learner::{Learner, Learning};
pub(crate) use logs::{log_of, write_log};
pub use probe::{Probe, ProbeSettings, Round, Strategy, probe};

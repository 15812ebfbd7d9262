//! What a caller may ask for. The same values serve the library, the command line and Python.

mod audit;
mod choices;
mod cloning;
mod condition;
mod parsing;
mod reading;
mod settings;
mod spelling;

pub use audit::{AuditSettings, Returns};
pub use choices::{
    Basis, Correction, Covariance, Device, Policy, Rule, Search, Squash, Test, Unit,
};
pub(crate) use cloning::Method;
pub use condition::{Condition, iso_time, number_in};
pub use reading::ReadOptions;
pub use settings::Settings;
pub(crate) use spelling::spelling;

//! What a caller may ask for. The same values serve the library, the command line and Python.

mod reading;
mod settings;

pub use reading::ReadOptions;
pub use settings::{
    Basis, Correction, Covariance, Device, Policy, Rule, Search, Settings, Squash, Test, Unit,
};
pub(crate) use settings::{defaults, spelling};

//! The policy families. Each owns its parameters, its cost, its description and what it can do.
//!
//! Outside its own folder, only the registry names a family.

mod boltzmann;
mod censored;
mod cloning;
mod concave;
mod family;
mod fitted;
mod gaussian;
mod neural;
mod proximal;
mod registry;
mod request;
mod residuals;
mod scores;
mod sizes;

pub use cloning::{Cloned, FreeTerms, Imitation, Regulariser};
pub use family::{Capabilities, Description, Family, MAX_KEPT_UNITS, Workload};
pub use fitted::{Comparison, Fit, Fitted, HeldOut, Scored, StoppingDecision, Summary, tolerance};
pub use registry::{
    Fallback, NETWORK, check_options, choose, default_name, is_plain, linear_policy, network,
    takes_network,
};
pub use request::Request;
pub use residuals::{ModelResiduals, Residualiser, Residuals};
pub use scores::{At, Scores};
pub use sizes::{Size, sizes};

//! The optimisers for a log-likelihood that is concave in the weights, and needs passes over rows.
//!
//! The full policy is fitted by Newton's method. Subsets start from its quadratic model and take
//! quasi-Newton steps in batches; those that are slow, or separated, finish by Newton's method.

mod cost;
mod lbfgs;
mod likelihood;
mod newton;
mod problem;
mod quasi_newton;
mod scores;
mod surrogate;
mod warm_start;

pub use cost::{flops_per_subset, rough_flops};
pub use likelihood::{LastWeightTerm, Likelihood, Taylor, residuals};
pub use newton::Status;
pub use problem::{Problem, WarmStart};

//! A log as any policy sees it: terms, units, whitening, and the constraints that subsets make.

mod bounds;
mod choices;
mod clusters;
mod dataset;
mod encoding;
mod hypotheses;
mod recurrences;
mod sample;
mod size;
mod survey;
mod terms;
#[cfg(test)]
mod tests;
mod units;
mod whitening;

pub use bounds::Bounds;
pub use choices::Choices;
pub use clusters::Clusters;
pub use dataset::{Dataset, Memory};
pub use encoding::{ActionKind, Encoding};
pub use hypotheses::Hypotheses;
pub use recurrences::fingerprint;
pub use sample::{any_complete, check_rows, sample, sample_at, sample_of};
pub use size::{MODEST_PARAMETERS, check_parameters, check_room};
pub use survey::{Survey, SurveyRequest, outputs_in};
pub use terms::{Terms, mean_and_deviation};
pub use units::{Subset, UnitRequest, Units};
pub use whitening::{Design, standardised};

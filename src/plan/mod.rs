//! Makes a plan from the settings and a log: it resolves every default, checks every limit, and
//! shares out the memory.
//!
//! Nothing below this layer sees [`Settings`](crate::Settings).

mod memory;
mod requests;
mod resolved;
mod search;
mod surveying;
#[cfg(test)]
mod tests;
mod validate;

pub use memory::agents_at_once;
pub use requests::{request_for, with_factored_actions};
pub use resolved::Plan;
pub use search::{MAX_SAVED_SUBSETS, first_request};
pub use surveying::{Sampled, Surveyed};

//! Settings and a log → a plan: every default resolved, every limit checked, memory shared out.
//!
//! Nothing below this layer sees [`Settings`](crate::Settings).

mod memory;
mod requests;
mod resolved;
mod search;
mod surveying;
mod validate;

pub use memory::agents_at_once;
pub use requests::{request_for, with_separate_choices};
pub use resolved::Plan;
pub use search::{MAX_SAVED_SUBSETS, first_request};
pub use surveying::{Sampled, Surveyed};

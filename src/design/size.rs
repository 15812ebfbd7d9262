//! The limit on the size of a policy.

use crate::Result;
use crate::base::error::refuse;

/// A Newton step factorises a matrix of this size, which takes seconds here and minutes soon after.
pub const MAX_PARAMETERS: usize = 4096;

/// Counts are real numbers, since a basis can ask for more than any integer holds.
/// Above this, their digits mean nothing.
pub const LARGEST_EXACT_COUNT: f64 = 1e15;

pub fn check_parameters(count: f64, made_of: &str) -> Result<()> {
    if count <= MAX_PARAMETERS as f64 {
        return Ok(());
    }
    let count = if count < LARGEST_EXACT_COUNT {
        format!("{count:.0}")
    } else {
        format!("{count:.1e}")
    };
    refuse!(
        Limit,
        "the policy would have {count} parameters ({made_of}), and the limit is {MAX_PARAMETERS}. \
         Fit fewer with --features or --exclude"
    );
}

//! The limits on the size of a policy.

use bytesize::ByteSize;

use crate::Result;
use crate::base::error::refuse;

/// A Newton step factorises a matrix of this size, which takes 2 GiB and 3e12 operations.
pub const MAX_PARAMETERS: usize = 16_384;
/// Up to here that is 64 times cheaper, so a fit may take as many such steps as it needs.
pub const MODEST_PARAMETERS: usize = 4096;

/// Counts are real numbers, since a basis can ask for more than any integer holds. Above this,
/// their digits mean nothing.
pub const LARGEST_EXACT_COUNT: f64 = 1e15;

/// So many square matrices of doubles exist at once: among the terms, and among the joint weights.
const TERM_MATRICES: usize = 12;
const WEIGHT_MATRICES: usize = 5;
/// Matrices of up to so many bytes are allowed under any limit on memory, as the program's own code
/// is.
const MATRIX_ALLOWANCE: u64 = 64 << 20;

pub fn check_parameters(count: f64, made_of: &str) -> Result<()> {
    check_count(count, MAX_PARAMETERS, made_of)
}

pub fn check_count(count: f64, limit: usize, made_of: &str) -> Result<()> {
    if count <= limit as f64 {
        return Ok(());
    }
    let count = if count < LARGEST_EXACT_COUNT {
        format!("{count:.0}")
    } else {
        format!("{count:.1e}")
    };
    refuse!(
        Limit,
        "the policy would have {count} parameters ({made_of}), and the limit is {limit}. Fit \
         fewer with [--features] or [--exclude]"
    );
}

/// Refuses a policy beyond the modest size that has too few rows, or any that `memory` cannot hold.
/// `joint_weights` are those that are fitted together, if that takes a matrix of its own.
pub fn check_room(
    terms: usize,
    joint_weights: usize,
    rows: usize,
    memory: Option<u64>,
) -> Result<()> {
    let count = terms.max(joint_weights);
    if count > MODEST_PARAMETERS && rows < count {
        refuse!(
            Limit,
            "the policy would have {count} parameters, which is more than its {rows} rows, and the \
             limit is then {MODEST_PARAMETERS}. Fit fewer with [--features] or [--exclude]"
        );
    }
    let values = TERM_MATRICES * terms.pow(2) + WEIGHT_MATRICES * joint_weights.pow(2);
    let needed = (values * size_of::<f64>()) as u64;
    if memory.is_some_and(|memory| memory.max(MATRIX_ALLOWANCE) < needed) {
        refuse!(
            Limit,
            "a policy of {count} parameters needs {} for its matrices. Raise [--memory], or fit \
             fewer with [--features] or [--exclude]",
            ByteSize(needed)
        );
    }
    Ok(())
}

//! Defines what can be computed from a log's rows. Requests and results are serialisable, so that
//! workers can exchange them.

use super::backend::Backend;
use super::rows::{Layout, Rows};
use super::uploaded::AffineRows;
use crate::Result;
use crate::base::wire::Portable;
use crate::data::Block;

/// Marks a type that workers can look up by name. The macros `statistic!` and `job!` implement it.
pub trait Registered: Portable {}

/// A summary of rows that adds across blocks. Blocks are merged in the log's order, and so are the
/// totals of workers.
pub trait Statistic: Registered {
    type Value: Portable;

    /// Returns the value for no rows, which is the identity of `merge`.
    fn zero(&self) -> Self::Value;

    /// Computes the value of one block, which is as the log holds it.
    fn of(&self, block: Block, backend: &Backend) -> Result<Self::Value>;

    fn merge(&self, total: &mut Self::Value, later: Self::Value) -> Result<()>;

    /// Estimates the numbers in one block's value, which limits how many values wait to be merged.
    /// `None` means that it is as large as the block.
    fn size(&self) -> Option<usize>;

    /// Whether the remaining rows can no longer matter.
    fn is_settled(&self, _total: &Self::Value) -> bool {
        false
    }
}

/// Turns a log's blocks into the rows that the likelihood kernels read.
#[typetag::serde]
pub trait Preparation: Send + Sync {
    fn layout(&self) -> Layout;

    /// `block` is as the log holds it.
    fn rows(&self, block: Block) -> Result<Rows<f64>>;

    /// If the preparation is an affine map, a GPU can apply it to the rows that it already holds.
    fn as_affine(&self) -> Option<&dyn AffineRows> {
        None
    }
}

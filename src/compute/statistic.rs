//! What can be asked of a log's rows. Requests and results are plain data, so that they can travel.

use super::backend::Backend;
use super::rows::{Layout, Rows};
use super::uploaded::AffineRows;
use crate::Result;
use crate::base::wire::Portable;
use crate::data::Block;

/// Workers know it by name. The macros `statistic` and `job` see to that.
pub trait Listed: Portable {}

/// A summary of rows that adds across blocks. Blocks are merged in the log's order, and so are the
/// totals of workers.
pub trait Statistic: Listed {
    type Value: Portable;

    /// The value of no rows.
    fn zero(&self) -> Self::Value;

    /// `block` is as the log holds it.
    fn of(&self, block: Block, backend: &Backend) -> Result<Self::Value>;

    fn merge(&self, total: &mut Self::Value, later: Self::Value) -> Result<()>;

    /// Roughly the numbers in one block's value, which limits how many wait to be merged.
    /// None if it is as large as the block.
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

    /// With this, a GPU can prepare the rows that it holds.
    fn as_affine(&self) -> Option<&dyn AffineRows> {
        None
    }
}

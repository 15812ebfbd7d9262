//! Opens a log's files on a cluster's workers. The client gets a summary of each, and joins those
//! as it would the files.

mod array;
mod dispatch;
mod shard;

pub use array::RemoteArray;
pub use dispatch::Dispatcher;
pub use shard::{Reopened, Shard};

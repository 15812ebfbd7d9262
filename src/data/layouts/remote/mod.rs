//! Files that workers open. The client gets an outline of each, and joins those as it would the files.

mod array;
mod dispatch;
mod shard;

pub use array::RemoteArray;
pub use dispatch::Dispatcher;
pub use shard::{Reopened, Shard};

//! Tasks for the workers of a cluster. Whoever implements [`Workers`] carries the bytes.
//!
//! A worker holds nothing that it cannot make again. So one that is lost, and comes back empty,
//! costs only time.

mod envelope;
mod link;
mod worker_state;

pub use envelope::Handle;
pub use link::{Broadcast, Link, Workers, at_once};
pub(crate) use worker_state::task;
pub use worker_state::{Handler, Task, WorkerState};

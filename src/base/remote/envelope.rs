//! What goes to a worker, and what comes back.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::Result;

pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("SOURCE_HASH"));

/// Names a value that workers keep between tasks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Handle(pub(super) u64);

#[derive(Serialize, Deserialize)]
pub struct Envelope {
    /// The client's [`VERSION`].
    pub version: String,
    /// The task's type.
    pub kind: String,
    pub task: ByteBuf,
    /// What it reads, with the bytes of any that the worker is not known to have.
    pub needed: Vec<(Handle, Option<ByteBuf>)>,
    pub obsolete: Vec<Handle>,
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Done(Result<ByteBuf>),
    /// The worker lacks something that it was sent before, so it is a new one.
    Forgotten,
}

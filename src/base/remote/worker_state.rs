//! A worker's side: what it keeps, and how it runs a task.

use std::any::{Any, TypeId, type_name};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_bytes::ByteBuf;

use super::envelope::{Answer, Envelope, Handle, VERSION};
use crate::Result;
use crate::base::monitor::lock;
use crate::base::wire::{Portable, decode, encode, mismatch};

/// A request that a worker can answer. Each must be listed with [`task`].
pub trait Task: Portable {
    type Reply: Portable;

    fn run(self, worker_state: &WorkerState) -> Result<Self::Reply>;
}

pub struct Handler {
    kind: fn() -> &'static str,
    run: fn(&[u8], &WorkerState) -> Result<Vec<u8>>,
}

inventory::collect!(Handler);

impl Handler {
    pub const fn of<E: Task>() -> Self {
        Self {
            kind: type_name::<E>,
            run: |bytes, worker_state| encode(&decode::<E>(bytes)?.run(worker_state)?),
        }
    }
}

/// Lets workers find a [`Task`] by the name of its type.
macro_rules! task {
    ($task:ty) => {
        inventory::submit!($crate::base::remote::Handler::of::<$task>());
    };
}
pub(crate) use task;

type Anything = Arc<dyn Any + Send + Sync>;

#[derive(Clone)]
enum Kept {
    Sent(Arc<ByteBuf>),
    Built(Anything),
}

/// What one worker holds for one log.
#[derive(Default)]
pub struct WorkerState {
    kept: Mutex<HashMap<Handle, Kept>>,
    fixtures: Mutex<HashMap<TypeId, Anything>>,
}

impl WorkerState {
    /// From the bytes of a request to those of its answer, on the current thread pool.
    pub fn serve(&self, request: &[u8]) -> Vec<u8> {
        let answer = decode(request).map(|envelope| self.answer(envelope));
        encode(&answer.unwrap_or_else(|error| Answer::Done(Err(error)))).unwrap_or_default()
    }

    fn answer(&self, envelope: Envelope) -> Answer {
        if envelope.version != VERSION {
            return Answer::Done(Err(mismatch(&format!(
                "{} and {VERSION}",
                envelope.version
            ))));
        }
        let mut kept = lock(&self.kept);
        kept.retain(|handle, _| !envelope.obsolete.contains(handle));
        for (handle, bytes) in envelope.needed {
            match bytes {
                _ if kept.contains_key(&handle) => {}
                Some(bytes) => drop(kept.insert(handle, Kept::Sent(bytes.into()))),
                None => return Answer::Forgotten,
            }
        }
        drop(kept);
        let mut handlers = inventory::iter::<Handler>();
        Answer::Done(
            match handlers.find(|handler| (handler.kind)() == envelope.kind) {
                Some(handler) => (handler.run)(&envelope.task, self).map(ByteBuf::from),
                None => Err(mismatch(&envelope.kind)),
            },
        )
    }

    /// What `build` makes of a broadcast value. It is made once.
    pub(crate) fn unpack<P: Portable, T: Send + Sync + 'static>(
        &self,
        handle: Handle,
        build: impl FnOnce(P) -> Result<T>,
    ) -> Result<Arc<T>> {
        let kept = lock(&self.kept).get(&handle).cloned();
        let built = match kept {
            Some(Kept::Built(built)) => built,
            Some(Kept::Sent(bytes)) => Arc::new(build(decode(&bytes)?)?),
            None => return Err(mismatch(type_name::<P>())),
        };
        lock(&self.kept).insert(handle, Kept::Built(built.clone()));
        built.downcast().map_err(|_| mismatch(type_name::<T>()))
    }

    /// The one value of its type that this worker has, such as its open devices.
    pub(crate) fn fixture<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let mut fixtures = lock(&self.fixtures);
        let fixture = fixtures
            .entry(TypeId::of::<T>())
            .or_insert_with(|| Arc::new(T::default()));
        fixture.clone().downcast().unwrap_or_default()
    }
}

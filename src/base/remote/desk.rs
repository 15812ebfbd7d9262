//! A worker's side: what it keeps, and how it runs an errand.

use std::any::{Any, TypeId, type_name};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_bytes::ByteBuf;

use super::envelope::{Answer, Envelope, Ticket, VERSION};
use crate::Result;
use crate::base::monitor::lock;
use crate::base::wire::{Portable, decode, encode, mismatch};

/// A request that a worker can answer. Each must be listed with [`errand`].
pub trait Errand: Portable {
    type Reply: Portable;

    fn run(self, desk: &Desk) -> Result<Self::Reply>;
}

pub struct Handler {
    kind: fn() -> &'static str,
    run: fn(&[u8], &Desk) -> Result<Vec<u8>>,
}

inventory::collect!(Handler);

impl Handler {
    pub const fn of<E: Errand>() -> Self {
        Self {
            kind: type_name::<E>,
            run: |bytes, desk| encode(&decode::<E>(bytes)?.run(desk)?),
        }
    }
}

/// Lets workers find an [`Errand`] by the name of its type.
macro_rules! errand {
    ($errand:ty) => {
        inventory::submit!($crate::base::remote::Handler::of::<$errand>());
    };
}
pub(crate) use errand;

type Anything = Arc<dyn Any + Send + Sync>;

#[derive(Clone)]
enum Kept {
    Sent(Arc<ByteBuf>),
    Built(Anything),
}

/// What one worker holds for one log.
#[derive(Default)]
pub struct Desk {
    kept: Mutex<HashMap<Ticket, Kept>>,
    fixtures: Mutex<HashMap<TypeId, Anything>>,
}

impl Desk {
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
        kept.retain(|ticket, _| !envelope.obsolete.contains(ticket));
        for (ticket, bytes) in envelope.needed {
            match bytes {
                _ if kept.contains_key(&ticket) => {}
                Some(bytes) => drop(kept.insert(ticket, Kept::Sent(bytes.into()))),
                None => return Answer::Forgotten,
            }
        }
        drop(kept);
        let mut handlers = inventory::iter::<Handler>();
        Answer::Done(match handlers.find(|own| (own.kind)() == envelope.kind) {
            Some(handler) => (handler.run)(&envelope.errand, self).map(ByteBuf::from),
            None => Err(mismatch(&envelope.kind)),
        })
    }

    /// What `build` makes of a parcel. It is made once.
    pub(crate) fn unpack<P: Portable, T: Send + Sync + 'static>(
        &self,
        ticket: Ticket,
        build: impl FnOnce(P) -> Result<T>,
    ) -> Result<Arc<T>> {
        let kept = lock(&self.kept).get(&ticket).cloned();
        let built = match kept {
            Some(Kept::Built(built)) => built,
            Some(Kept::Sent(bytes)) => Arc::new(build(decode(&bytes)?)?),
            None => return Err(mismatch(type_name::<P>())),
        };
        lock(&self.kept).insert(ticket, Kept::Built(built.clone()));
        built.downcast().map_err(|_| mismatch(type_name::<T>()))
    }

    /// The one value of its type that this worker has, such as its open devices.
    pub(crate) fn fixture<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let mut fixtures = lock(&self.fixtures);
        let own = fixtures
            .entry(TypeId::of::<T>())
            .or_insert_with(|| Arc::new(T::default()));
        own.clone().downcast().unwrap_or_default()
    }
}

//! The client's side: it sends errands, and whatever they need that a worker lacks.

use std::any::type_name;
use std::collections::HashMap;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use serde::Serialize;
use serde_bytes::ByteBuf;

use super::desk::Errand;
use super::envelope::{Answer, Envelope, Ticket, VERSION};
use crate::base::monitor::lock;
use crate::base::wire::{decode, encode, mismatch};
use crate::{Monitor, Result};

/// A fixed number of seats, each with a [`Desk`](super::Desk) on some worker. A seat may move to
/// another worker, and start empty there.
pub trait Workers: Send + Sync {
    /// At least 1.
    fn seats(&self) -> usize;

    /// The bytes that the smallest worker may use, if any has a limit.
    fn memory(&self) -> Option<u64>;

    /// What the seat's desk makes of a request. `label` says what it is, in a word or two.
    fn call(
        &self,
        seat: usize,
        label: &str,
        request: &[u8],
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Vec<u8>>;
}

/// A value that goes to each worker once, and stays there for as long as this does.
#[derive(Clone)]
pub struct Parcel {
    pub ticket: Ticket,
    bytes: Arc<Vec<u8>>,
}

impl Parcel {
    pub fn new(value: &impl Serialize) -> Result<Self> {
        static ISSUED: AtomicU64 = AtomicU64::new(0);
        Ok(Self {
            ticket: Ticket(ISSUED.fetch_add(1, Relaxed)),
            bytes: Arc::new(encode(value)?),
        })
    }
}

/// The parcels that a seat has been sent.
type Sent = HashMap<Ticket, Weak<Vec<u8>>>;

pub struct Link {
    workers: Arc<dyn Workers>,
    /// A seat runs one errand at a time, on all its threads.
    seats: Vec<Mutex<Sent>>,
    monitor: Monitor,
}

impl Link {
    pub fn new(workers: Arc<dyn Workers>, monitor: &Monitor) -> Arc<Self> {
        Arc::new(Self {
            seats: (0..workers.seats()).map(|_| Mutex::default()).collect(),
            workers,
            monitor: monitor.clone(),
        })
    }

    pub fn seats(&self) -> usize {
        self.seats.len()
    }

    pub fn send<E: Errand>(
        &self,
        seat: usize,
        label: &str,
        errand: &E,
        needed: &[&Parcel],
    ) -> Result<E::Reply> {
        let mut sent = lock(&self.seats[seat]);
        let obsolete = sent.extract_if(|_, bytes| bytes.strong_count() == 0);
        let mut envelope = Envelope {
            version: VERSION.into(),
            kind: type_name::<E>().into(),
            errand: encode(errand)?.into(),
            needed: Vec::new(),
            obsolete: obsolete.map(|(ticket, _)| ticket).collect(),
        };
        // The second time nothing is taken for granted, so no worker can have forgotten it.
        for _ in 0..2 {
            self.monitor.check()?;
            let enclose = |parcel: &&Parcel| {
                let is_new = sent
                    .insert(parcel.ticket, Arc::downgrade(&parcel.bytes))
                    .is_none();
                (
                    parcel.ticket,
                    is_new.then(|| ByteBuf::from(&parcel.bytes[..])),
                )
            };
            envelope.needed = needed.iter().map(enclose).collect();
            let is_cancelled = || self.monitor.check().is_err();
            match decode(
                &self
                    .workers
                    .call(seat, label, &encode(&envelope)?, &is_cancelled)?,
            )? {
                Answer::Done(reply) => return decode(&reply?),
                Answer::Forgotten => sent.clear(),
            }
        }
        Err(mismatch(label))
    }

    /// Sends each errand to its seat, all at once. The replies come in the same order.
    pub fn send_all<E: Errand>(
        &self,
        label: &str,
        errands: &[(usize, E)],
        needed: &[&Parcel],
    ) -> Result<Vec<E::Reply>> {
        at_once(errands, |(seat, errand)| {
            self.send(*seat, label, errand, needed)
        })
    }
}

/// Maps each item on a thread of its own, for work that only waits. The earliest item's error wins.
pub fn at_once<I: Sync, T: Send>(
    items: &[I],
    map: impl Fn(&I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.iter().map(|item| scope.spawn(|| map(item))).collect();
        let outcomes = threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)));
        outcomes.collect()
    })
}

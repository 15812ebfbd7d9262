//! The client's side: it sends tasks, and whatever they need that a worker lacks.

use std::any::type_name;
use std::collections::HashMap;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use serde::Serialize;
use serde_bytes::ByteBuf;

use super::envelope::{Answer, Envelope, Handle, VERSION};
use super::worker_state::Task;
use crate::base::monitor::lock;
use crate::base::wire::{decode, encode, mismatch};
use crate::{Monitor, Result};

/// A cluster, as a fixed number of slots that each hold a [`WorkerState`](super::WorkerState). If a
/// worker is lost, its slot moves to another and starts empty there.
pub trait Workers: Send + Sync {
    /// There is at least one slot.
    fn slots(&self) -> usize;

    /// The bytes that the smallest worker may use, if any has a limit.
    fn memory(&self) -> Option<u64>;

    /// Has one slot serve a request, and waits for the reply. `label` names the task on a dashboard.
    fn call(
        &self,
        slot: usize,
        label: &str,
        request: &[u8],
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Vec<u8>>;
}

/// A value that goes to each worker once, and stays there for as long as this does.
#[derive(Clone)]
pub struct Broadcast {
    pub handle: Handle,
    bytes: Arc<Vec<u8>>,
}

impl Broadcast {
    pub fn new(value: &impl Serialize) -> Result<Self> {
        static ISSUED: AtomicU64 = AtomicU64::new(0);
        Ok(Self {
            handle: Handle(ISSUED.fetch_add(1, Relaxed)),
            bytes: Arc::new(encode(value)?),
        })
    }
}

/// The broadcast values that a worker slot has been sent.
type Sent = HashMap<Handle, Weak<Vec<u8>>>;

pub struct Link {
    workers: Arc<dyn Workers>,
    /// A worker slot runs one task at a time, on all its threads.
    slots: Vec<Mutex<Sent>>,
    monitor: Monitor,
}

impl Link {
    pub fn new(workers: Arc<dyn Workers>, monitor: &Monitor) -> Arc<Self> {
        Arc::new(Self {
            slots: (0..workers.slots()).map(|_| Mutex::default()).collect(),
            workers,
            monitor: monitor.clone(),
        })
    }

    pub fn slots(&self) -> usize {
        self.slots.len()
    }

    pub fn send<E: Task>(
        &self,
        slot: usize,
        label: &str,
        task: &E,
        needed: &[&Broadcast],
    ) -> Result<E::Reply> {
        let mut sent = lock(&self.slots[slot]);
        let obsolete = sent.extract_if(|_, bytes| bytes.strong_count() == 0);
        let mut envelope = Envelope {
            version: VERSION.into(),
            kind: type_name::<E>().into(),
            task: encode(task)?.into(),
            needed: Vec::new(),
            obsolete: obsolete.map(|(handle, _)| handle).collect(),
        };
        // A worker that was restarted lacks what it was sent. The second try sends everything again.
        for _ in 0..2 {
            self.monitor.check()?;
            let enclose = |broadcast: &&Broadcast| {
                let is_new = sent
                    .insert(broadcast.handle, Arc::downgrade(&broadcast.bytes))
                    .is_none();
                (
                    broadcast.handle,
                    is_new.then(|| ByteBuf::from(&broadcast.bytes[..])),
                )
            };
            envelope.needed = needed.iter().map(enclose).collect();
            let is_cancelled = || self.monitor.check().is_err();
            match decode(
                &self
                    .workers
                    .call(slot, label, &encode(&envelope)?, &is_cancelled)?,
            )? {
                Answer::Done(reply) => return decode(&reply?),
                Answer::Forgotten => sent.clear(),
            }
        }
        Err(mismatch(label))
    }

    /// Sends each task to its worker slot, all at once. The replies come in the same order.
    pub fn send_all<E: Task>(
        &self,
        label: &str,
        tasks: &[(usize, E)],
        needed: &[&Broadcast],
    ) -> Result<Vec<E::Reply>> {
        at_once(tasks, |(slot, task)| self.send(*slot, label, task, needed))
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

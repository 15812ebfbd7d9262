//! A handle through which another thread watches a run and stops it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::{Error, Result};

/// Progress and cancellation for one run. Clones share their state.
#[derive(Debug, Clone, Default)]
pub struct Monitor {
    cancelled: Arc<AtomicBool>,
    progress: Arc<Mutex<Progress>>,
    /// It cancels the run at the first step of a stage that begins so.
    #[cfg(test)]
    stops_in: Option<&'static str>,
}

/// How far the current stage has come.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done, in a few words.
    pub stage: String,
    /// Steps finished.
    pub done: u64,
    /// Steps in all, where that is known.
    pub total: Option<u64>,
}

impl Monitor {
    /// Asks the run to stop. A search then reports what it has proven; other work fails with
    /// [`Error::Interrupted`].
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// The state of the run at this moment.
    pub fn progress(&self) -> Progress {
        lock(&self.progress).clone()
    }

    /// For one of many inner runs: it stops with this one, and keeps its progress to itself.
    pub(crate) fn silent(&self) -> Self {
        Self {
            cancelled: self.cancelled.clone(),
            ..Self::default()
        }
    }

    pub(crate) fn begin(&self, stage: &str, total: Option<u64>) {
        *lock(&self.progress) = Progress {
            stage: stage.into(),
            done: 0,
            total,
        };
    }

    pub(crate) fn advance(&self, steps: usize) {
        lock(&self.progress).done += steps as u64;
        #[cfg(test)]
        if self
            .stops_in
            .is_some_and(|stage| self.progress().stage.starts_with(stage))
        {
            self.cancel();
        }
    }

    #[cfg(test)]
    pub(crate) fn stopping_in(stage: &'static str) -> Self {
        Self {
            stops_in: Some(stage),
            ..Self::default()
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.cancelled.load(Ordering::Relaxed) {
            Err(Error::Interrupted)
        } else {
            Ok(())
        }
    }
}

/// No lock in this crate guards an invariant that a panic could break halfway.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

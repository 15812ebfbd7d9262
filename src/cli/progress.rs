//! Shows progress on standard error.

use std::io::IsTerminal;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use indicatif::{HumanCount, HumanDuration, ProgressBar};

use crate::{Monitor, Progress};

/// A run that is quicker than this shows no progress.
const DELAY: Duration = Duration::from_secs(1);
const REFRESH: Duration = Duration::from_millis(100);

/// Runs the work with its progress shown, and lets Ctrl-C cancel it.
pub fn watch<T>(work: impl FnOnce(&Monitor) -> T) -> T {
    let monitor = Monitor::default();
    super::signals::handle(monitor.clone());
    show(&monitor, || work(&monitor))
}

/// Shows how far the work has come, for as long as it runs on this thread.
pub fn show<T>(watched: &Monitor, work: impl FnOnce() -> T) -> T {
    let (running, finished) = channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let start = Instant::now();
            let spinner = ProgressBar::new_spinner();
            // A file or pipe gets a line now and then, ever less often.
            let mut next_line = 3 * DELAY;
            let mut stage = Stage::default();
            while finished.recv_timeout(REFRESH) == Err(RecvTimeoutError::Timeout) {
                let elapsed = start.elapsed();
                let progress = watched.progress();
                let left = stage.time_left(&progress, elapsed);
                if std::io::stderr().is_terminal() && elapsed > DELAY {
                    spinner.set_message(describe(&progress, elapsed, left));
                    spinner.tick();
                } else if elapsed > next_line {
                    super::output::note(&describe(&progress, elapsed, left));
                    next_line += (elapsed / 2).clamp(5 * DELAY, 60 * DELAY);
                }
            }
            spinner.finish_and_clear();
        });
        let outcome = work();
        drop(running);
        outcome
    })
}

/// Where and when the current stage was first seen.
#[derive(Default)]
struct Stage {
    name: String,
    done: u64,
    began: Duration,
}

impl Stage {
    /// Extrapolates from the stage's pace so far, once it has been watched for long enough.
    fn time_left(&mut self, progress: &Progress, elapsed: Duration) -> Option<Duration> {
        if progress.stage != self.name || progress.done < self.done {
            *self = Self {
                name: progress.stage.clone(),
                done: progress.done,
                began: elapsed,
            };
        }
        let watched = elapsed - self.began;
        let seen = progress.done - self.done;
        let left = progress.total?.saturating_sub(progress.done);
        (watched >= DELAY && seen > 0).then(|| watched.mul_f64(left as f64 / seen as f64))
    }
}

fn describe(
    Progress { stage, done, total }: &Progress,
    elapsed: Duration,
    left: Option<Duration>,
) -> String {
    let left = left.map_or(String::new(), |left| {
        format!(", about {} left in this stage", HumanDuration(left))
    });
    let amount = match total {
        Some(total) => format!(
            " {} of {}",
            HumanCount(*done.min(total)),
            HumanCount(*total)
        ),
        None if *done > 0 => format!(" {}", HumanCount(*done)),
        None => String::new(),
    };
    format!(
        "{}{amount} ({} s{left})",
        if stage.is_empty() { "opening" } else { stage },
        elapsed.as_secs()
    )
}

//! Work too small to fill the device, such as the passes of many agents, goes to it as one batch.

use std::sync::Mutex;
use std::sync::mpsc::{Sender, channel};

use wgpu::{CommandBuffer, Queue, SubmissionIndex};

use crate::base::monitor::lock;

/// Commands on their way to the device.
#[derive(Default)]
pub struct Batch {
    waiting: Mutex<Vec<(CommandBuffer, Sender<Option<SubmissionIndex>>)>>,
    turn: Mutex<()>,
}

impl Batch {
    /// Whichever thread has the turn submits all the commands that are waiting.
    pub fn submit(&self, queue: &Queue, commands: CommandBuffer) -> Option<SubmissionIndex> {
        let (sender, submitted) = channel();
        lock(&self.waiting).push((commands, sender));
        let _turn = lock(&self.turn);
        if let Ok(submission) = submitted.try_recv() {
            return submission;
        }
        let (commands, senders): (Vec<_>, Vec<_>) = lock(&self.waiting).drain(..).unzip();
        let submission = queue.submit(commands);
        for sender in senders {
            drop(sender.send(submission.clone()));
        }
        submission
    }
}

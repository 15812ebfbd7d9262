//! A warning, and the merging of like warnings from many runs.

use serde::{Deserialize, Serialize};

use crate::base::message::Message;

/// Something to know before trusting the answer.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Warning {
    /// A stable name, such as `separation`.
    pub code: String,
    /// The columns concerned, and what to do.
    pub message: String,
    /// Tells apart the warnings that share a code.
    #[serde(skip)]
    pub(super) topic: String,
    /// `message`, with the options that it names.
    #[serde(skip)]
    marked: Message,
}

impl Warning {
    /// The message, with its options spelled as in [`Error::spelled`](crate::Error::spelled).
    /// A message that was changed, or read from JSON, stays as it is.
    pub fn spelled(&self, spell: impl FnMut(&str, Option<&str>) -> String) -> String {
        self.marked().spelled(spell)
    }

    pub(crate) fn marked(&self) -> Message {
        match *self.marked == self.message {
            true => self.marked.clone(),
            false => self.message.as_str().into(),
        }
    }

    pub(crate) fn new(code: &str, message: impl Into<Message>) -> Self {
        let marked = message.into().printable();
        Self {
            code: code.into(),
            message: marked.to_string(),
            topic: String::new(),
            marked,
        }
    }

    pub(crate) fn about(self, topic: &str) -> Self {
        Self {
            topic: topic.into(),
            ..self
        }
    }

    /// Groups the warnings of many runs by code and topic. Gives the first of each kind, with all
    /// the runs that gave one.
    pub(crate) fn gather<'a, R: PartialEq>(
        all: impl IntoIterator<Item = (R, &'a Self)>,
    ) -> Vec<(&'a Self, Vec<R>)> {
        let mut kinds: Vec<(&Self, Vec<R>)> = Vec::new();
        for (run, warning) in all {
            let is_alike =
                |first: &Self| first.code == warning.code && first.topic == warning.topic;
            match kinds.iter_mut().find(|(first, _)| is_alike(first)) {
                Some((_, runs)) if runs.last() == Some(&run) => {}
                Some((_, runs)) => runs.push(run),
                None => kinds.push((warning, vec![run])),
            }
        }
        kinds
    }
}

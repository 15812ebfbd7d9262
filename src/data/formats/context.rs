//! What a decoder is told beside its file.

use super::levels::Dictionary;
use super::spool::Spool;
use crate::Monitor;

/// What a column will be used for. It decides whether `007` is a number or a label.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    AgentIds,
    EpisodeIds,
    Category,
    /// Whatever its cells suggest.
    Unknown,
}

impl Role {
    pub fn dictionary(self) -> Dictionary {
        match self {
            Self::AgentIds | Self::EpisodeIds => Dictionary::unlimited(),
            Self::Category | Self::Unknown => Dictionary::limited(),
        }
    }
}

pub struct Context<'a> {
    pub spool: &'a Spool,
    pub monitor: &'a Monitor,
    /// The role of the column with a given name.
    pub role_of: &'a dyn Fn(&str) -> Role,
}

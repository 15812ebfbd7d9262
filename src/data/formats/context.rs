//! What a decoder is told beside its file.

use super::entry::{Content, IMAGES, table_width};
use super::images::Images;
use super::levels::Dictionary;
use super::spool::Spool;
use crate::Monitor;

/// What a column will be used for. It decides whether `007` is a number or a label.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    AgentIds,
    EpisodeIds,
    Category,
    /// Compared as it is spelled, by a condition of `--where`.
    Condition,
    /// Labels too, but two that differ by case alone may be a slip.
    Alternatives,
    /// Choices or amounts, as its cells suggest.
    Action,
    /// Numbers for each action, however much they look like a picture.
    PerAction,
    /// Images, however much they look like long vectors.
    Images,
    /// Whatever its cells suggest.
    Unknown,
}

impl Role {
    pub fn dictionary(self) -> Dictionary {
        match self {
            Self::AgentIds | Self::EpisodeIds | Self::Condition => Dictionary::unlimited(),
            _ => Dictionary::limited(),
        }
    }

    /// Whether its whole numbers may be labels, which must keep all their digits.
    pub fn may_hold_labels(self) -> bool {
        self.holds_labels() || self == Self::Action
    }

    /// As [`table_width`].
    pub fn width(self, dimensions: &[u64]) -> Result<usize, Content> {
        match dimensions {
            &[rows, actions, features] if self == Self::PerAction => {
                table_width(&[rows, actions.saturating_mul(features)])
            }
            [_, ..] if self == Self::Images => Err(Content::Skipped(IMAGES.into())),
            _ => table_width(dimensions),
        }
    }

    /// Whether its values only need telling apart, whatever their type.
    pub fn holds_labels(self) -> bool {
        matches!(
            self,
            Self::AgentIds
                | Self::EpisodeIds
                | Self::Category
                | Self::Condition
                | Self::Alternatives
        )
    }
}

pub trait Roles: Sync {
    /// The role of the column with this name.
    fn role(&self, name: &str) -> Role;
}

impl<F: Fn(&str) -> Role + Sync> Roles for F {
    fn role(&self, name: &str) -> Role {
        self(name)
    }
}

/// A column's name, and how many lists deep its values lie.
pub type Nesting<'a> = (&'a str, usize);

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub spool: &'a Spool,
    pub monitor: &'a Monitor,
    pub roles: &'a dyn Roles,
    /// Whether each row of a table with these columns is a whole episode.
    pub rows_are_episodes: fn(&[Nesting]) -> bool,
    /// Whether the first two axes of each array count steps, as in a vectorised buffer.
    pub is_batched: bool,
    /// Whether the log has too many files to keep them all open.
    pub closes_files: bool,
    /// Without this, images are left out.
    pub images: Option<&'a Images>,
}

impl<'a> Context<'a> {
    /// For arrays that have no special meaning.
    pub fn new(spool: &'a Spool, monitor: &'a Monitor) -> Self {
        Self {
            spool,
            monitor,
            roles: &|_: &str| Role::Unknown,
            rows_are_episodes: |_| false,
            is_batched: false,
            closes_files: false,
            images: None,
        }
    }

    /// Where an array of these dimensions goes, if it holds images that are wanted.
    pub fn images_for(&self, name: &str, dimensions: &[u64]) -> Option<&'a Images> {
        let unusable = self.width(name, dimensions).err();
        self.images
            .filter(|_| unusable.is_some_and(|own| own.is_skipped_images()))
    }

    /// The values in one row of an array of these dimensions, if it can be a table.
    pub fn width(&self, name: &str, dimensions: &[u64]) -> Result<usize, Content> {
        let role = self.roles.role(name);
        match dimensions {
            [_, batch @ (1..), ..] if self.is_batched => Ok(role
                .width(&dimensions[1..])?
                .saturating_mul(*batch as usize)),
            _ => role.width(dimensions),
        }
    }
}

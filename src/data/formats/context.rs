//! Tells a decoder what each column is for, and where to keep what it decodes.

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
    /// A condition of `--where` compares it as text.
    Condition,
    /// It labels the alternatives of a choice set. Two labels that differ only by case may be a
    /// typo.
    Alternatives,
    /// Its cells decide whether the actions are discrete or continuous.
    Action,
    /// It holds features of each action, even if its shape suggests an image.
    PerAction,
    /// It holds images, even if its shape suggests long vectors.
    Images,
    /// Its cells decide what it holds.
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

    /// Returns [`table_width`], except where the role overrides what the shape suggests.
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
    /// Makes a context in which no array has a special meaning.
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

    /// Returns where to register an array of these dimensions, if it holds images that are wanted.
    pub fn images_for(&self, name: &str, dimensions: &[u64]) -> Option<&'a Images> {
        let unusable = self.width(name, dimensions).err();
        self.images
            .filter(|_| unusable.is_some_and(|content| content.is_skipped_images()))
    }

    /// Returns the number of values in one row of an array of these dimensions, if it can be a
    /// table.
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

//! Errands for the workers of a cluster. Whoever implements [`Workers`] carries the bytes.
//!
//! A worker holds nothing that it cannot make again. So one that is lost, and comes back empty,
//! costs only time.

mod desk;
mod envelope;
mod link;

pub(crate) use desk::errand;
pub use desk::{Desk, Errand, Handler};
pub use envelope::Ticket;
pub use link::{Link, Parcel, Workers, at_once};

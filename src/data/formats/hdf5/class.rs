//! The element types that both HDF5 libraries are reduced to.

/// What a dataset's elements are.
#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Real,
    Integer,
    /// Long doubles.
    Long,
    Text,
    Other,
}

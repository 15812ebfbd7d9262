//! Allocates buffers that are aligned for SIMD loads.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};
use pulp::Simd;

use super::lanes::Real;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

/// Zeroed numbers that start on a cache line, so that no vector straddles two.
#[derive(Clone)]
pub struct Aligned<T> {
    lines: Vec<CacheLine>,
    length: usize,
    element: std::marker::PhantomData<T>,
}

impl<T: Real> Aligned<T> {
    pub fn zeros(length: usize) -> Self {
        let lines = (length * size_of::<T>()).div_ceil(size_of::<CacheLine>());
        Self {
            lines: vec![CacheLine::zeroed(); lines],
            length,
            element: std::marker::PhantomData,
        }
    }

    #[inline(always)]
    pub fn vectors<S: Simd>(&self) -> &[T::Vector<S>] {
        bytemuck::cast_slice(self)
    }

    #[inline(always)]
    pub fn vectors_mut<S: Simd>(&mut self) -> &mut [T::Vector<S>] {
        bytemuck::cast_slice_mut(self)
    }
}

impl<T: Real> Deref for Aligned<T> {
    type Target = [T];
    #[inline(always)]
    fn deref(&self) -> &[T] {
        &bytemuck::cast_slice(&self.lines)[..self.length]
    }
}

impl<T: Real> DerefMut for Aligned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..self.length]
    }
}

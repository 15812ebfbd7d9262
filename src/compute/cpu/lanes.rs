//! Provides one SIMD vector type for both precisions and every instruction set.

use std::ops::{Add, Div, Mul, Neg, Sub};

use aligned_vec::{AVec, ConstAlign};
use bytemuck::Pod;
use pulp::Simd;

use crate::base::words;

/// f32 or f64.
pub trait Real:
    Pod
    + Send
    + Sync
    + PartialOrd
    + Into<f64>
    + Add<Output = Self>
    + Mul<Output = Self>
    + Neg<Output = Self>
{
    type Vector<S: Simd>: Pod;
    const DOUBLE: bool;

    fn of(value: f64) -> Self;
    fn splat<S: Simd>(simd: S, value: Self) -> Self::Vector<S>;
    fn apply<S: Simd>(
        simd: S,
        operation: Operation,
        a: Self::Vector<S>,
        b: Self::Vector<S>,
    ) -> Self::Vector<S>;
    fn mul_add<S: Simd>(simd: S, operands: [Self::Vector<S>; 3]) -> Self::Vector<S>;
    fn if_less<S: Simd>(simd: S, operands: [Self::Vector<S>; 4]) -> Self::Vector<S>;
}

#[derive(Clone, Copy)]
pub enum Operation {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
}

#[derive(Clone, Copy)]
pub enum Bits {
    Add,
    And,
    Xor,
    Left,
    Right,
}

macro_rules! real {
    (
        $real:ident, $vector:ident:
        $splat:ident $add:ident $sub:ident $mul:ident $div:ident
        $min:ident $max:ident $fma:ident $less:ident $select:ident
    ) => {
        impl Real for $real {
            type Vector<S: Simd> = S::$vector;
            const DOUBLE: bool = size_of::<$real>() == 8;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn splat<S: Simd>(simd: S, value: Self) -> S::$vector {
                simd.$splat(value)
            }

            #[inline(always)]
            fn apply<S: Simd>(
                simd: S,
                operation: Operation,
                a: S::$vector,
                b: S::$vector,
            ) -> S::$vector {
                match operation {
                    Operation::Add => simd.$add(a, b),
                    Operation::Sub => simd.$sub(a, b),
                    Operation::Mul => simd.$mul(a, b),
                    Operation::Div => simd.$div(a, b),
                    Operation::Min => simd.$min(a, b),
                    Operation::Max => simd.$max(a, b),
                }
            }

            #[inline(always)]
            fn mul_add<S: Simd>(simd: S, [a, b, c]: [S::$vector; 3]) -> S::$vector {
                simd.$fma(a, b, c)
            }

            #[inline(always)]
            fn if_less<S: Simd>(simd: S, [a, b, then, otherwise]: [S::$vector; 4]) -> S::$vector {
                simd.$select(simd.$less(a, b), then, otherwise)
            }
        }
    };
}
real! {
    f32, f32s:
    splat_f32s add_f32s sub_f32s mul_f32s div_f32s
    min_f32s max_f32s mul_add_e_f32s less_than_f32s select_f32s
}
real! {
    f64, f64s:
    splat_f64s add_f64s sub_f64s mul_f64s div_f64s
    min_f64s max_f64s mul_add_e_f64s less_than_f64s select_f64s
}

/// As many numbers as `N` registers hold. Operations on several registers interleave, which hides
/// the latency of a long chain such as a polynomial.
#[derive(Clone, Copy)]
pub struct Registers<T: Real, S: Simd, const N: usize> {
    simd: S,
    pub vectors: [T::Vector<S>; N],
}

pub type Lanes<T, S> = Registers<T, S, 1>;

/// Builds the registers from an expression for each index. It is a macro because a closure would
/// not be inlined reliably.
macro_rules! each {
    ($like:expr, $index:ident => $value:expr) => {{
        let mut vectors = $like.vectors;
        for ($index, vector) in vectors.iter_mut().enumerate() {
            *vector = $value;
        }
        Self {
            vectors,
            simd: $like.simd,
        }
    }};
}

impl<T: Real, S: Simd> Lanes<T, S> {
    #[inline(always)]
    pub fn vector(self) -> T::Vector<S> {
        self.vectors[0]
    }
}

impl<T: Real, S: Simd, const N: usize> Registers<T, S, N> {
    pub const COUNT: usize = size_of::<[T::Vector<S>; N]>() / size_of::<T>();

    #[inline(always)]
    pub fn new(simd: S, vector: T::Vector<S>) -> Self {
        Self {
            simd,
            vectors: [vector; N],
        }
    }

    #[inline(always)]
    pub fn splat(simd: S, value: T) -> Self {
        Self::new(simd, T::splat(simd, value))
    }

    /// Register i is filled with `values[i]`.
    #[inline(always)]
    pub fn splat_each(simd: S, values: &[T]) -> Self {
        let like = Self::zero(simd);
        let values = &values[..N];
        each!(like, i => T::splat(simd, values[i]))
    }

    /// Register i is `vectors[i]`.
    #[inline(always)]
    pub fn of(simd: S, vectors: [T::Vector<S>; N]) -> Self {
        Self { simd, vectors }
    }

    /// Splits it into single registers.
    #[inline(always)]
    pub fn each(self) -> [Lanes<T, S>; N] {
        let mut each = [Lanes::zero(self.simd); N];
        for (register, vector) in each.iter_mut().zip(self.vectors) {
            register.vectors = [vector];
        }
        each
    }

    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self::splat(simd, T::of(0.0))
    }

    #[inline(always)]
    pub fn constant(self, value: f64) -> Self {
        Self::splat(self.simd, T::of(value))
    }

    /// Loads from the front of `values`.
    #[inline(always)]
    pub fn load(simd: S, values: &[T]) -> Self {
        let like = Self::zero(simd);
        let bytes: &[u8] = bytemuck::cast_slice(&values[..Self::COUNT]);
        let size = size_of::<T::Vector<S>>();
        each!(like, i => bytemuck::pod_read_unaligned(&bytes[i * size..][..size]))
    }

    #[inline(always)]
    pub fn store(self, out: &mut [T]) {
        out[..Self::COUNT].copy_from_slice(self.values());
    }

    #[inline(always)]
    pub fn values(&self) -> &[T] {
        bytemuck::cast_slice(&self.vectors)
    }

    /// Works on 32-bit words, which serves f64 too as long as only its upper word matters.
    #[inline(always)]
    pub fn bits(self, operation: Bits, upper_word: u32, lower_word: u32) -> Self {
        let words = if cfg!(target_endian = "little") {
            [lower_word, upper_word]
        } else {
            [upper_word, lower_word]
        };
        let words: &[u32] = if T::DOUBLE {
            &words
        } else {
            std::slice::from_ref(&upper_word)
        };
        let number: T = bytemuck::pod_read_unaligned(bytemuck::cast_slice(words));
        let operand = [T::splat(self.simd, number)];
        each!(self, i => {
            let mut vector = [self.vectors[i]];
            let bits = bytemuck::cast_slice_mut::<_, S::u32s>(&mut vector);
            for (a, &b) in bits.iter_mut().zip(bytemuck::cast_slice(&operand)) {
                *a = match operation {
                    Bits::Add => self.simd.add_u32s(*a, b),
                    Bits::And => self.simd.and_u32s(*a, b),
                    Bits::Xor => self.simd.xor_u32s(*a, b),
                    Bits::Left => self.simd.wrapping_dyn_shl_u32s(*a, b),
                    Bits::Right => self.simd.wrapping_dyn_shr_u32s(*a, b),
                };
            }
            vector[0]
        })
    }

    #[inline(always)]
    fn apply(self, operation: Operation, other: Self) -> Self {
        each!(self, i => T::apply(self.simd, operation, self.vectors[i], other.vectors[i]))
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        self.apply(Operation::Min, other)
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        self.apply(Operation::Max, other)
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        self.bits(Bits::And, u32::MAX >> 1, u32::MAX)
    }

    /// self·factor + term.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        each!(self, i => {
            T::mul_add(self.simd, [self.vectors[i], factor.vectors[i], term.vectors[i]])
        })
    }

    #[inline(always)]
    pub fn if_below(self, limit: f64, then: Self, otherwise: Self) -> Self {
        let limit = T::splat(self.simd, T::of(limit));
        each!(self, i => {
            T::if_less(self.simd, [self.vectors[i], limit, then.vectors[i], otherwise.vectors[i]])
        })
    }
}

macro_rules! operators {
    ($($name:ident $method:ident),+) => {$(
        impl<T: Real, S: Simd, const N: usize> $name for Registers<T, S, N> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.apply(Operation::$name, other)
            }
        }

        impl<T: Real, S: Simd, const N: usize> $name<f64> for Registers<T, S, N> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                self.apply(Operation::$name, self.constant(other))
            }
        }
    )+};
}
operators!(Add add, Sub sub, Mul mul, Div div);

impl<T: Real, S: Simd, const N: usize> Neg for Registers<T, S, N> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        self.bits(Bits::Xor, 1 << 31, 0)
    }
}

/// Defines a function whose body is compiled for each instruction set, and run with the best one.
/// Within it, the two names in brackets are the instruction set and its type.
macro_rules! vectorised {
    (
        $(#[$doc:meta])*
        $visible:vis fn $name:ident<$real:ident>[$simd:ident: $set:ident](
            $($argument:ident: $kind:ty),* $(,)?
        ) $(-> $output:ty)? $body:block
    ) => {
        $(#[$doc])*
        #[inline(never)]
        $visible fn $name<$real: $crate::compute::cpu::Real>($($argument: $kind),*) $(-> $output)? {
            #[inline(always)]
            fn body<$real: $crate::compute::cpu::Real, $set: pulp::Simd>(
                $simd: $set,
                $($argument: $kind),*
            ) $(-> $output)? $body

            macro_rules! on {
                ($found:expr) => {
                    $crate::base::simd::run_on(
                        $found,
                        #[inline(always)]
                        || body::<$real, _>($found, $($argument),*),
                    )
                };
            }
            match $crate::base::simd::instruction_set() {
                #[cfg(target_arch = "x86_64")]
                pulp::Arch::V4(found) => on!(found),
                #[cfg(target_arch = "x86_64")]
                pulp::Arch::V3(found) => on!(found),
                #[cfg(target_arch = "aarch64")]
                pulp::Arch::Neon(found) => on!(found),
                _ => on!(pulp::Scalar),
            }
        }
    };
}
pub(super) use vectorised;

vectorised! {
    /// Returns the number of lanes in a register.
    pub fn count<T>[_simd: S]() -> usize {
        Lanes::<T, S>::COUNT
    }
}

/// Describes the processor, for reports.
pub fn description() -> String {
    let threads = words::count(rayon::current_num_threads(), "thread");
    let vectors = match count::<f32>() {
        16 => "AVX-512",
        8 => "AVX2",
        1 => "no SIMD",
        _ => "128-bit SIMD",
    };
    format!("{threads}, {vectors}")
}

/// Numbers that start on a cache line, so that no vector straddles two.
pub type Aligned<T> = AVec<T, ConstAlign<64>>;

pub trait Buffer<T: Real> {
    fn zeros(length: usize) -> Self;
    fn vectors<S: Simd>(&self) -> &[T::Vector<S>];
    fn vectors_mut<S: Simd>(&mut self) -> &mut [T::Vector<S>];
}

impl<T: Real> Buffer<T> for Aligned<T> {
    fn zeros(length: usize) -> Self {
        aligned_vec::avec![[64] | T::zeroed(); length]
    }

    #[inline(always)]
    fn vectors<S: Simd>(&self) -> &[T::Vector<S>] {
        bytemuck::cast_slice(self)
    }

    #[inline(always)]
    fn vectors_mut<S: Simd>(&mut self) -> &mut [T::Vector<S>] {
        bytemuck::cast_slice_mut(self)
    }
}

//! One vector type over both precisions and every instruction set.

use std::ops::{Add, Deref, DerefMut, Div, Mul, Neg, Sub};

use bytemuck::{Pod, Zeroable};
use pulp::Simd;

/// f32 or f64.
pub trait Real:
    Pod + Send + Sync + PartialOrd + Into<f64> + Add<Output = Self> + Mul<Output = Self> + Neg<Output = Self>
{
    type Vector<S: Simd>: Pod;
    const DOUBLE: bool;
    /// Adding this rounds to an integer, which lands in the low bits.
    const ROUNDER: f64;

    fn of(value: f64) -> Self;
    /// 2ⁿ from n + `ROUNDER`.
    fn power_of_two(self) -> Self;
    /// m and e of m·2ᵉ, with √½ ≤ m < √2.
    fn mantissa(self) -> Self;
    fn exponent(self) -> Self;

    fn splat<S: Simd>(simd: S, value: Self) -> Self::Vector<S>;
    fn apply<S: Simd>(simd: S, operation: Operation, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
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

macro_rules! real {
    ($real:ident, $bits:ty, $vector:ident: $splat:ident $add:ident $sub:ident $mul:ident $div:ident $min:ident $max:ident $fma:ident $less:ident $select:ident) => {
        impl Real for $real {
            type Vector<S: Simd> = S::$vector;
            const DOUBLE: bool = size_of::<$real>() == 8;
            const ROUNDER: f64 = (3u64 << ($real::MANTISSA_DIGITS - 2)) as f64;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn power_of_two(self) -> Self {
                Self::from_bits((self.to_bits() << (Self::MANTISSA_DIGITS - 1)).wrapping_add(Self::to_bits(1.0)))
            }

            #[inline(always)]
            fn mantissa(self) -> Self {
                const FRACTION: $bits = (1 << ($real::MANTISSA_DIGITS - 1)) - 1;
                let root_half = std::$real::consts::FRAC_1_SQRT_2.to_bits();
                Self::from_bits((self.to_bits().wrapping_sub(root_half) & FRACTION).wrapping_add(root_half))
            }

            #[inline(always)]
            fn exponent(self) -> Self {
                let shifted =
                    self.to_bits().wrapping_add(Self::to_bits(1.0) - std::$real::consts::FRAC_1_SQRT_2.to_bits());
                let rounder = Self::of(Self::ROUNDER);
                Self::from_bits(shifted >> (Self::MANTISSA_DIGITS - 1) | rounder.to_bits())
                    - (rounder + (Self::MAX_EXP - 1) as Self)
            }

            #[inline(always)]
            fn splat<S: Simd>(simd: S, value: Self) -> S::$vector {
                simd.$splat(value)
            }

            #[inline(always)]
            fn apply<S: Simd>(simd: S, operation: Operation, a: S::$vector, b: S::$vector) -> S::$vector {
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
real!(f32, u32, f32s: splat_f32s add_f32s sub_f32s mul_f32s div_f32s min_f32s max_f32s mul_add_e_f32s less_than_f32s select_f32s);
real!(f64, u64, f64s: splat_f64s add_f64s sub_f64s mul_f64s div_f64s min_f64s max_f64s mul_add_e_f64s less_than_f64s select_f64s);

/// As many numbers as one register holds.
#[derive(Clone, Copy)]
pub struct Lanes<T: Real, S: Simd> {
    simd: S,
    pub vector: T::Vector<S>,
}

impl<T: Real, S: Simd> Lanes<T, S> {
    pub const COUNT: usize = size_of::<T::Vector<S>>() / size_of::<T>();

    #[inline(always)]
    pub fn new(simd: S, vector: T::Vector<S>) -> Self {
        Self { simd, vector }
    }

    #[inline(always)]
    pub fn splat(simd: S, value: T) -> Self {
        Self { simd, vector: T::splat(simd, value) }
    }

    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self::splat(simd, T::of(0.0))
    }

    #[inline(always)]
    pub fn constant(self, value: f64) -> Self {
        Self::splat(self.simd, T::of(value))
    }

    /// From the front of `values`.
    #[inline(always)]
    pub fn load(simd: S, values: &[T]) -> Self {
        Self { simd, vector: bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[..Self::COUNT])) }
    }

    #[inline(always)]
    pub fn store(self, out: &mut [T]) {
        out[..Self::COUNT].copy_from_slice(self.values());
    }

    #[inline(always)]
    pub fn values(&self) -> &[T] {
        bytemuck::cast_slice(std::slice::from_ref(&self.vector))
    }

    /// For operations on bits, which the compiler turns into vector instructions.
    #[inline(always)]
    pub fn map(mut self, each: impl Fn(T) -> T) -> Self {
        for value in bytemuck::cast_slice_mut::<_, T>(std::slice::from_mut(&mut self.vector)) {
            *value = each(*value);
        }
        self
    }

    #[inline(always)]
    fn apply(self, operation: Operation, other: Self) -> Self {
        Self { vector: T::apply(self.simd, operation, self.vector, other.vector), ..self }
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
        self.max(-self)
    }

    /// self·factor + term.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        Self { vector: T::mul_add(self.simd, [self.vector, factor.vector, term.vector]), ..self }
    }

    #[inline(always)]
    pub fn if_below(self, limit: f64, then: Self, otherwise: Self) -> Self {
        Self {
            vector: T::if_less(self.simd, [self.vector, self.constant(limit).vector, then.vector, otherwise.vector]),
            ..self
        }
    }
}

macro_rules! operators {
    ($($name:ident $method:ident),+) => {$(
        impl<T: Real, S: Simd> $name for Lanes<T, S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.apply(Operation::$name, other)
            }
        }

        impl<T: Real, S: Simd> $name<f64> for Lanes<T, S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                self.apply(Operation::$name, self.constant(other))
            }
        }
    )+};
}
operators!(Add add, Sub sub, Mul mul, Div div);

impl<T: Real, S: Simd> Neg for Lanes<T, S> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        self.map(T::neg)
    }
}

/// Defines a function whose body is compiled for each instruction set, and run with the best one.
/// Within it, the two names in brackets are the instruction set and its type.
macro_rules! vectorised {
    ($(#[$doc:meta])* $visible:vis fn $name:ident<$real:ident>[$simd:ident: $set:ident]($($argument:ident: $kind:ty),* $(,)?) $(-> $output:ty)? $body:block) => {
        $(#[$doc])*
        #[inline(never)]
        $visible fn $name<$real: $crate::backend::cpu::Real>($($argument: $kind),*) $(-> $output)? {
            #[inline(always)]
            fn body<$real: $crate::backend::cpu::Real, $set: pulp::Simd>($simd: $set, $($argument: $kind),*) $(-> $output)? $body

            macro_rules! on {
                ($found:expr) => {
                    pulp::Simd::vectorize($found, #[inline(always)] || body::<$real, _>($found, $($argument),*))
                };
            }
            match $crate::backend::cpu::lanes::instruction_set() {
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

/// The best that the processor has. `PSI_SIMD=avx2` or `none` holds it back, to test and compare.
pub fn instruction_set() -> pulp::Arch {
    static CHOSEN: std::sync::LazyLock<pulp::Arch> =
        std::sync::LazyLock::new(|| match std::env::var("PSI_SIMD").as_deref() {
            Ok("none") => pulp::Arch::Scalar,
            #[cfg(target_arch = "x86_64")]
            Ok("avx2") => pulp::x86::V3::try_new().map_or(pulp::Arch::Scalar, pulp::Arch::V3),
            _ => pulp::Arch::new(),
        });
    *CHOSEN
}

vectorised! {
    /// Numbers per register.
    pub fn count<T>[_simd: S]() -> usize {
        Lanes::<T, S>::COUNT
    }
}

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
        Self {
            lines: vec![CacheLine::zeroed(); (length * size_of::<T>()).div_ceil(64)],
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

//! Computes exp, ln and the normal tail in SIMD, with small relative error even for small results.
//!
//! The polynomials are Chebyshev fits, lowest power first, in single and then double precision.

use std::f64::consts::{LN_2, LOG2_E};

use pulp::Simd;

use super::lanes::{Bits, Real, Registers};

/// (eʳ − 1 − r)/r² for |r| ≤ ln(2)/2.
const EXP: [&[f64]; 2] = [
    &[
        0.5,
        0.16666576998242924,
        0.041666554627878084,
        0.008363177629994445,
        0.0013926181810489343,
    ],
    &[
        0.5000000000000001,
        0.16666666666666669,
        0.041666666666624136,
        0.008333333333330063,
        0.001388888891720967,
        0.00019841269863050506,
        2.4801521302241082e-05,
        2.7557268464831627e-06,
        2.7620085455018414e-07,
        2.510038319586702e-08,
    ],
];

/// (atanh(s)/s − 1)/s², in s², for |s| ≤ 3 − 2√2.
const ATANH: [&[f64]; 2] = [
    &[0.3333334252239294, 0.1999438921682572, 0.14790023084156098],
    &[
        0.3333333333333335,
        0.19999999999949725,
        0.14285714313000714,
        0.11111105565280363,
        0.09091444716878758,
        0.07665855673336498,
        0.07308288210822193,
    ],
];

/// (x + 3)·Φ(−x)/φ(x), in (x − 3)/(x + 3), for x ≥ 0.
const MILLS: [&[f64]; 2] = [
    &[
        1.8275417922606196,
        -1.2767063667659884,
        0.5765686021934503,
        -0.11846243348835032,
        -0.026220073415257922,
        0.01743064000302582,
        0.002538571666550866,
        -0.0025137529902313424,
        -0.0005527377520945865,
        0.00028074325393887277,
        9.507389548278027e-05,
    ],
    &[
        1.8275417922606199,
        -1.2767059470482698,
        0.5765689205545144,
        -0.11847083516396585,
        -0.02622651831597128,
        0.017477769444293016,
        0.0025757918541524905,
        -0.0026215023052160546,
        -0.0006431395159673024,
        0.00038700065515083037,
        0.00019755723538842073,
        -3.316516332974294e-05,
        -5.187200572633946e-05,
        -8.921982569159867e-06,
        9.15296709351075e-06,
        5.848482010921348e-06,
        -2.3746788471428207e-08,
        -1.7214429209379856e-06,
        -6.433737668310247e-07,
        2.905837030148392e-07,
        2.1614553383010895e-07,
        -2.2032135571806904e-08,
        -2.8085832979941857e-08,
    ],
];

/// Exponents stop here, well short of the subnormal numbers that slow a processor down.
pub const MIN_EXPONENT: f64 = -60.0;
const LN_ROOT_TWO_PI: f64 = 0.9189385332046728;
/// Closer to 1 than this, x lies between √½ and √2, and so equals its mantissa.
const NEAR_ONE: f64 = 0.28;
/// tanh(x) is ±1 to rounding once |2x| passes this.
const TANH_LIMIT: f64 = 40.0;
/// h + t cancels below this, where the curvature is 1 − 1/t² to four places.
const FAR_TAIL: f64 = -20.0;

/// ln Φ(t), its slope h = φ/Φ, and its curvature h·(h + t).
pub struct Tail<V> {
    pub log: V,
    pub slope: V,
    pub curvature: V,
}

impl<T: Real, S: Simd, const N: usize> Registers<T, S, N> {
    /// Where the exponent sits in the upper word, its bias, and the upper word of √½.
    const SHIFT: u32 = if T::DOUBLE { 20 } else { 23 };
    const BIAS: u32 = if T::DOUBLE { 1023 } else { 127 };
    const ROOT_HALF: u32 = if T::DOUBLE { 0x3fe6a09e } else { 0x3f3504f3 };
    /// Adding this rounds to an integer.
    const ROUNDER: f64 = (3u64 << if T::DOUBLE { 51 } else { 22 }) as f64;

    /// 2ⁿ for a whole n. Adding 2^SHIFT leaves it in the low bits of the upper word.
    #[inline(always)]
    fn power_of_two(self) -> Self {
        (self + f64::from((1 << Self::SHIFT) + Self::BIAS)).bits(Bits::Left, Self::SHIFT, 0)
    }

    /// Returns m and e such that self = m·2ᵉ, with √½ ≤ m < √2.
    #[inline(always)]
    fn split(self) -> (Self, Self) {
        let shifted = self.bits(Bits::Add, (Self::BIAS << Self::SHIFT) - Self::ROOT_HALF, 0);
        let mantissa = shifted
            .bits(Bits::And, (1 << Self::SHIFT) - 1, u32::MAX)
            .bits(Bits::Add, Self::ROOT_HALF, 0);
        let biased = shifted
            .bits(Bits::And, u32::MAX, 0)
            .bits(Bits::Right, Self::SHIFT, 0);
        // This inverts the trick in `power_of_two`.
        let raised = biased.bits(Bits::Xor, (Self::BIAS + Self::SHIFT) << Self::SHIFT, 0);
        let exponent = raised - f64::from((1 << Self::SHIFT) + Self::BIAS);
        (mantissa, exponent)
    }

    #[inline(always)]
    fn polynomial(self, coefficients: [&[f64]; 2]) -> Self {
        let coefficients = coefficients[usize::from(T::DOUBLE)];
        let mut sum = self.constant(coefficients[coefficients.len() - 1]);
        for &coefficient in coefficients.iter().rev().skip(1) {
            sum = sum.mul_add(self, self.constant(coefficient));
        }
        sum
    }

    /// eˣ and eˣ − 1, for |x| ≤ 80.
    #[inline(always)]
    pub fn exp(self) -> (Self, Self) {
        // ln 2 in two parts, the first short enough that n times it is exact.
        const HIGH: f64 = 0.693359375;
        let rounded = self.mul_add(self.constant(LOG2_E), self.constant(Self::ROUNDER));
        let n = rounded - Self::ROUNDER;
        let rough = n.mul_add(self.constant(-HIGH), self);
        let r = n.mul_add(self.constant(HIGH - LN_2), rough);
        let small = (r * r).mul_add(r.polynomial(EXP), r);
        let power = n.power_of_two();
        let value = small.mul_add(power, power);
        let less_one = small.mul_add(power, power - 1.0);
        (value, less_one)
    }

    /// eˣ for any x ≤ 0.
    #[inline(always)]
    pub fn exp_negative(self) -> Self {
        self.max(self.constant(MIN_EXPONENT)).exp().0
    }

    /// ln x, given also x − 1, which is trusted when it is small.
    #[inline(always)]
    pub fn ln(self, less_one: Self) -> Self {
        let (mantissa, exponent) = self.split();
        let f = less_one.abs().if_below(NEAR_ONE, less_one, mantissa - 1.0);
        let s = f / (f + 2.0);
        let square = s * s;
        let twice = s + s;
        // ln(1 + f) = 2·atanh(s).
        let log_mantissa = (twice * square).mul_add(square.polynomial(ATANH), twice);
        exponent.mul_add(self.constant(LN_2), log_mantissa)
    }

    #[inline(always)]
    pub fn tanh(self) -> Self {
        let (_, less_one) = (self + self)
            .min(self.constant(TANH_LIMIT))
            .max(self.constant(-TANH_LIMIT))
            .exp();
        less_one / (less_one + 2.0)
    }

    #[inline(always)]
    pub fn normal_tail(self) -> Tail<Self> {
        let x = self.abs();
        let one = self.constant(1.0);
        let inverse = one / (x + 3.0);
        let mills = ((x - 3.0) * inverse).polynomial(MILLS) * inverse;
        let log_density = x * x * -0.5 - LN_ROOT_TWO_PI;
        let density = log_density.exp_negative();
        let beyond = density * mills;
        let inner = self.if_below(0.0, mills, one - beyond);
        let less_one = self.if_below(0.0, mills - 1.0, -beyond);
        let log = inner.ln(less_one) + self.if_below(0.0, log_density, self.constant(0.0));
        let slope = self.if_below(0.0, one, density) / inner;
        let far_curvature = one - one / (x * x).max(one);
        let curvature = self.if_below(FAR_TAIL, far_curvature, slope * (slope + self));
        Tail {
            log,
            slope,
            curvature,
        }
    }
}

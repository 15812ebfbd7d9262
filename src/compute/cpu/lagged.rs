//! Sums the products of each step's score with exponentially weighted sums of earlier scores, which
//! measure serial correlation. SIMD lanes run across columns.

use pulp::Simd;

use super::lanes::{Lanes, Registers};
use super::table::Table;

/// This many decay rates are summed at once.
pub const DECAY_RATES: usize = 3;
type Decayed<S> = Registers<f32, S, DECAY_RATES>;

/// A sum that only decays would become subnormal, and slow. Every `CLEARING_PERIOD` steps, sums
/// below this are therefore cleared.
const NEGLIGIBLE: f64 = 1e-8;
const CLEARING_PERIOD: usize = 64;

/// Positions among the running sums of each column: Σe, Σe², Σ E[e²] and Σs².
const PRODUCT: usize = 0;
const SQUARED_PRODUCT: usize = 1;
const EXPECTED_SQUARE: usize = 2;
const SQUARED_SCORE: usize = 3;

/// Sums over the steps of scores s = residual ⊗ column, and of their lagged products e = sₜ·Σₖ
/// rateᵏ⁻¹·sₜ₋ₖ.
pub struct LaggedProducts {
    /// Σs² for each column.
    pub squared_scores: Vec<f64>,
    /// Σe, Σe² and Σ E[e²], for each decay rate and column.
    pub sums: [[Vec<f64>; 3]; DECAY_RATES],
    /// Σ of the squared total of e over all columns but the last, for each decay rate.
    pub squared_totals: [f64; DECAY_RATES],
}

pub struct Series<'a> {
    pub columns: &'a Table,
    pub residual: &'a Table,
    pub variance: &'a Table,
    /// Each step's episode and row, one episode after another.
    pub order: &'a [(usize, usize)],
    pub decay_rates: [f32; DECAY_RATES],
}

impl Series<'_> {
    pub fn lagged_products(self) -> LaggedProducts {
        crate::base::simd::instruction_set().dispatch(self)
    }
}

#[inline(always)]
fn load_for_each_rate<S: Simd>(simd: S, values: &[f32]) -> Decayed<S> {
    Decayed::new(simd, Lanes::load(simd, values).vector())
}

impl pulp::WithSimd for Series<'_> {
    type Output = LaggedProducts;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> LaggedProducts {
        let width = self.columns.width;
        let outputs = self.residual.width;
        let lanes = Lanes::<f32, S>::COUNT;
        let vectors = width.div_ceil(lanes);
        let zero = Decayed::zero(simd);
        let decay_rates = Decayed::splat_each(simd, &self.decay_rates);
        let is_totalled: Vec<f32> = (0..vectors * lanes)
            .map(|column| f32::from(column < width - 1))
            .collect();
        let mut sums = vec![[zero; 4]; vectors];
        let mut past = vec![zero; vectors * outputs];
        let mut episode = usize::MAX;
        let mut squared_totals = [0.0; DECAY_RATES];
        for (index, &(current, row)) in self.order.iter().enumerate() {
            if std::mem::replace(&mut episode, current) != current {
                past.fill(zero);
            } else if index % CLEARING_PERIOD == 0 {
                for past in &mut past {
                    *past = past.abs().if_below(NEGLIGIBLE, zero, *past);
                }
            }
            let values = self.columns.row(row);
            let residuals = self.residual.row(row);
            let variances = self.variance.row(row);
            let mut total = zero;
            for (vector, (sums, past)) in sums
                .iter_mut()
                .zip(past.chunks_exact_mut(outputs))
                .enumerate()
            {
                let values = load_for_each_rate(simd, &values[vector * lanes..]);
                let mut product = zero;
                let mut expected = zero;
                let mut square = 0.0;
                for ((past, &residual), &variance) in past.iter_mut().zip(residuals).zip(variances)
                {
                    let score = values * Decayed::splat(simd, residual);
                    product = past.mul_add(score, product);
                    expected = (*past * *past).mul_add(Decayed::splat(simd, variance), expected);
                    *past = past.mul_add(decay_rates, score);
                    square += residual * residual;
                }
                let squares = values * values;
                sums[PRODUCT] = sums[PRODUCT] + product;
                sums[SQUARED_PRODUCT] = product.mul_add(product, sums[SQUARED_PRODUCT]);
                sums[EXPECTED_SQUARE] = expected.mul_add(squares, sums[EXPECTED_SQUARE]);
                let square = Decayed::splat(simd, square);
                sums[SQUARED_SCORE] = squares.mul_add(square, sums[SQUARED_SCORE]);
                let totalled = load_for_each_rate(simd, &is_totalled[vector * lanes..]);
                total = product.mul_add(totalled, total);
            }
            for (sum, vector) in squared_totals.iter_mut().zip(total.vectors) {
                *sum += f64::from(simd.reduce_sum_f32s(vector)).powi(2);
            }
        }
        let by_column = |rate: usize, kind: usize| {
            let values = sums
                .iter()
                .flat_map(|sums| &sums[kind].values()[rate * lanes..][..lanes]);
            values.take(width).map(|&sum| f64::from(sum)).collect()
        };
        let of_rate = |rate: usize| {
            [PRODUCT, SQUARED_PRODUCT, EXPECTED_SQUARE].map(|kind| by_column(rate, kind))
        };
        LaggedProducts {
            squared_scores: by_column(0, SQUARED_SCORE),
            sums: std::array::from_fn(of_rate),
            squared_totals,
        }
    }
}

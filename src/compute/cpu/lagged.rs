//! Products of each step's score with fading sums of the earlier ones. Lanes run across columns.

use pulp::Simd;

use super::Table;
use super::lanes::{Lanes, Registers};

/// Rates of fading that are summed at once.
pub const FADES: usize = 3;
type Faded<S> = Registers<f32, S, FADES>;

/// Sums over the steps of scores s = residual ⊗ column, and of their echoes e = sₜ·Σₖ fadeᵏ⁻¹·sₜ₋ₖ.
pub struct LaggedProducts {
    /// Σs² for each column.
    pub squared_scores: Vec<f64>,
    /// For each fade: Σe, Σe² and Σ E[e²], for each column.
    pub sums: [[Vec<f64>; 3]; FADES],
    /// For each fade, Σ of the squared total of e over all columns but the last.
    pub squared_totals: [f64; FADES],
}

pub struct Series<'a> {
    pub columns: &'a Table,
    pub residual: &'a Table,
    pub variance: &'a Table,
    /// Each step's episode and row, one episode after another.
    pub order: &'a [(usize, usize)],
    pub fades: [f32; FADES],
}

impl Series<'_> {
    pub fn lagged_products(self) -> LaggedProducts {
        crate::base::simd::instruction_set().dispatch(self)
    }
}

impl pulp::WithSimd for Series<'_> {
    type Output = LaggedProducts;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> LaggedProducts {
        let (width, outputs, lanes) = (
            self.columns.width,
            self.residual.width,
            Lanes::<f32, S>::COUNT,
        );
        let (vectors, zero, fades) = (
            width.div_ceil(lanes),
            Faded::zero(simd),
            Faded::splat_each(simd, &self.fades),
        );
        let is_totalled: Vec<f32> = (0..vectors * lanes)
            .map(|column| f32::from(column < width - 1))
            .collect();
        let (mut sums, mut past) = (vec![[zero; 4]; vectors], vec![zero; vectors * outputs]);
        let (mut episode, mut squared_totals) = (usize::MAX, [0.0; FADES]);
        for (index, &(current, row)) in self.order.iter().enumerate() {
            if std::mem::replace(&mut episode, current) != current {
                past.fill(zero);
            } else if index % 64 == 0 {
                // A sum that only fades would end among the subnormal numbers.
                for past in &mut past {
                    *past = past.abs().if_below(1e-8, zero, *past);
                }
            }
            let (values, residuals, variances) = (
                self.columns.row(row),
                self.residual.row(row),
                self.variance.row(row),
            );
            let mut total = zero;
            for (vector, (sums, past)) in sums
                .iter_mut()
                .zip(past.chunks_exact_mut(outputs))
                .enumerate()
            {
                let values =
                    Faded::new(simd, Lanes::load(simd, &values[vector * lanes..]).vector());
                let (mut echo, mut expected, mut square) = (zero, zero, 0.0);
                for ((past, &residual), &variance) in past.iter_mut().zip(residuals).zip(variances)
                {
                    let score = values * Faded::splat(simd, residual);
                    echo = past.mul_add(score, echo);
                    expected = (*past * *past).mul_add(Faded::splat(simd, variance), expected);
                    *past = past.mul_add(fades, score);
                    square += residual * residual;
                }
                let squares = values * values;
                (sums[0], sums[1]) = (sums[0] + echo, echo.mul_add(echo, sums[1]));
                (sums[2], sums[3]) = (
                    expected.mul_add(squares, sums[2]),
                    squares.mul_add(Faded::splat(simd, square), sums[3]),
                );
                total = echo.mul_add(
                    Faded::new(
                        simd,
                        Lanes::load(simd, &is_totalled[vector * lanes..]).vector(),
                    ),
                    total,
                );
            }
            for (sum, vector) in squared_totals.iter_mut().zip(total.vectors) {
                *sum += f64::from(simd.reduce_sum_f32s(vector)).powi(2);
            }
        }
        let by_column = |fade: usize, kind: usize| {
            let values = sums
                .iter()
                .flat_map(|sums| &sums[kind].values()[fade * lanes..][..lanes]);
            values.take(width).map(|&sum| f64::from(sum)).collect()
        };
        let of_fade = |fade: usize| std::array::from_fn(|kind| by_column(fade, kind));
        LaggedProducts {
            squared_scores: by_column(0, 3),
            sums: std::array::from_fn(of_fade),
            squared_totals,
        }
    }
}

//! Whether scores are correlated from step to step, which is what breaks χ².
//!
//! Each step's score is multiplied by a fading sum of the earlier ones in its episode. Under a Markov
//! policy of the fitted family these products have mean zero given the past, however the states
//! are correlated, so their self-normalised sum is close to standard normal.

use super::Sample;
use crate::fit::Space;
use crate::linalg::Matrix;

/// Steps over which the sums fade: neighbours, drifts, and offsets that last an episode.
const HORIZONS: [f64; 3] = [1.0, 12.0, 150.0];
const FALSE_ALARMS: f64 = 2e-5;
/// A variance this much too large moves a p-value too little to give up the likelihood ratio for.
const HARMLESS: f64 = 1.1;

#[derive(Debug, Clone)]
pub struct Dependence {
    /// The terms whose scores are dependent, if any are.
    pub terms: Option<Vec<usize>>,
    /// The longest integrated autocorrelation time among the terms' scores, in steps.
    pub time: f64,
    /// The same for the residuals themselves.
    pub residual_time: f64,
}

/// For each column and then for the sum of the terms' columns: Σc, Σc² and Σ E[c²].
struct Sums([Vec<f64>; 3]);

impl Sums {
    /// Rare large scores make either variance too small on its own.
    fn z(&self, column: usize) -> f64 {
        self.0[0][column] / self.0[1][column].max(self.0[2][column]).max(1e-300).sqrt()
    }
}

pub fn measure(sample: &Sample, space: &Space) -> Dependence {
    let (steps, terms) = (sample.steps, sample.steps.terms.len());
    // Each term with the others projected out, which is what its test reads; then a column of ones.
    let mut directions = space.design.whitening.clone();
    directions.row_iter_mut().for_each(|mut row| row /= row.norm().max(f64::MIN_POSITIVE));
    let columns = (directions * &sample.whitened).resize_vertically(terms + 1, 1.0);
    let positions = &steps.sample.positions;
    let mut order: Vec<(usize, usize)> =
        positions.iter().enumerate().map(|(row, &position)| (steps.log.episode_of(position), row)).collect();
    order.sort_unstable();
    order.truncate(((1 << 23) / (terms * space.outputs)).max(2048));

    let mut squares = vec![0.0; terms + 1];
    for &(_, row) in &order {
        let residual = sample.residuals.residual.column(row).norm_squared();
        squares
            .iter_mut()
            .zip(&columns.as_slice()[row * (terms + 1)..])
            .for_each(|(sum, value)| *sum += residual * value * value);
    }
    squares.push(squares[..terms].iter().sum());
    let sums = HORIZONS.map(|horizon| {
        crate::simd::run(
            #[inline(always)]
            || products(sample, &columns, &order, 1.0 - 1.0 / horizon),
        )
    });
    let time_at = |sums: &Sums, column: usize| 1.0 + 2.0 * sums.0[0][column] / squares[column].max(1e-300);
    let time = |column: usize| {
        sums.iter().filter(|sums| sums.z(column) > 3.0).map(|sums| time_at(sums, column)).fold(1.0, f64::max)
    };
    // Φ(−z) < exp(−z²/2)/(z√(2π)), and z is about 5.
    let threshold =
        |tests: usize| (2.0 * (tests as f64 * HORIZONS.len() as f64 / (0.5 * FALSE_ALARMS * 12.0)).ln()).sqrt();
    let alarmed = |column: usize, tests: usize| {
        sums.iter().any(|sums| sums.z(column) > threshold(tests) && time_at(sums, column) > HARMLESS)
    };
    let singled_out: Vec<usize> = (0..terms).filter(|&term| alarmed(term, terms)).collect();
    let widespread = || alarmed(terms + 1, 1).then(|| (0..terms).filter(|&term| time(term) > HARMLESS).collect());
    Dependence {
        terms: if singled_out.is_empty() { widespread() } else { Some(singled_out) },
        time: (0..terms).map(time).fold(1.0, f64::max),
        residual_time: time(terms),
    }
}

#[inline(always)]
fn products(sample: &Sample, columns: &Matrix, order: &[(usize, usize)], fade: f64) -> Sums {
    let (width, outputs) = (columns.nrows(), sample.residuals.residual.nrows());
    let [mut total, mut squares, mut expected] = [(); 3].map(|()| vec![0.0; width + 1]);
    let (mut past, mut product) = (vec![0.0; outputs * width], vec![0.0; width]);
    let mut episode = usize::MAX;
    for &(current, row) in order {
        if std::mem::replace(&mut episode, current) != current {
            past.fill(0.0);
        }
        let values = &columns.as_slice()[row * width..][..width];
        product.fill(0.0);
        for (output, past) in past.chunks_exact_mut(width).enumerate() {
            let (residual, variance) =
                (sample.residuals.residual[(output, row)], sample.residuals.variance[(output, row)]);
            for (((past, value), product), expected) in past.iter_mut().zip(values).zip(&mut product).zip(&mut expected)
            {
                let echo = *past * value;
                *product += residual * echo;
                *expected += variance * echo * echo;
                *past = fade * *past + residual * value;
            }
        }
        for ((total, square), product) in total.iter_mut().zip(&mut squares).zip(&product) {
            *total += product;
            *square += product * product;
        }
        let all: f64 = product[..width - 1].iter().sum();
        total[width] += all;
        squares[width] += all * all;
    }
    expected[width] = expected[..width - 1].iter().sum();
    Sums([total, squares, expected])
}

//! Whether the residuals follow a curve that the policy family cannot make.
//!
//! The candidates are products of two terms, and powers of single terms and of the fitted scores.
//! The most promising have the linear terms projected out, and get a score test.

use super::Sample;
use crate::base::linalg::Matrix;
use crate::compute::cpu::{STRIP, Strip, Table};
use crate::fit::Space;

/// Terms among which all products are tried.
const PAIRED_TERMS: usize = 48;
const OUTPUTS: usize = 4;
const FINALISTS: usize = 8;
/// In standard deviations, so that a few outliers do not make a shape.
const CLIP: f32 = 4.0;

pub struct Shape {
    pub name: String,
    z_squared: f64,
    rows: usize,
    candidates: usize,
}

impl Shape {
    /// Beyond chance at 1e-5 over all candidates, even with residuals that persist for `time` steps,
    /// and explaining enough of them to matter.
    pub fn is_evident(&self, time: f64) -> bool {
        self.z_squared / time > 2.0 * (self.candidates as f64 / 6e-5).ln()
            && self.z_squared > 0.002 * self.rows as f64
    }
}

/// A product of two or three base columns, and how closely one output's residual follows it.
struct Candidate {
    promise: f64,
    output: usize,
    factors: Vec<usize>,
}

/// The columns that shapes are made of: the terms, and then the scores.
struct Base {
    terms: Table,
    scores: Table,
}

pub fn strongest(sample: &Sample, space: &Space, weights: &Matrix) -> Option<Shape> {
    let (terms, outputs) = (sample.standardised.width, space.outputs.min(STRIP));
    let mut directions = weights.columns(0, outputs).into_owned();
    directions
        .column_iter_mut()
        .for_each(|mut direction| direction /= direction.norm().max(f64::MIN_POSITIVE));
    let mut base = Base {
        terms: sample.standardised.clone(),
        scores: sample.whitened.times(&directions),
    };
    [&mut base.terms, &mut base.scores]
        .into_iter()
        .for_each(|table| table.clamp(CLIP));

    // Products are tried among the terms that the policy leans on most, or all if they are few.
    let leaning: Vec<f64> = (&space.design.whitening * weights)
        .row_iter()
        .map(|row| row.norm())
        .collect();
    let mut paired: Vec<usize> = (0..terms).collect();
    paired.sort_by(|&a, &b| leaning[b].total_cmp(&leaning[a]));
    paired.truncate(PAIRED_TERMS);
    paired.sort_unstable();

    let mut ranked = crate::base::simd::run(
        #[inline(always)]
        || candidates(&base, &sample.residual, &paired),
    );
    let candidates = ranked.len();
    ranked.select_nth_unstable_by(FINALISTS.min(candidates - 1), |a, b| {
        b.promise.total_cmp(&a.promise)
    });
    ranked.truncate(FINALISTS);
    let shape = |(candidate, z_squared): (&Candidate, f64)| Shape {
        name: describe(sample, &candidate.factors),
        z_squared,
        rows: base.terms.rows,
        candidates,
    };
    let tested = crate::base::simd::run(
        #[inline(always)]
        || {
            score_tests(
                sample,
                &shapes(&base, &ranked, space.design.intercept),
                &ranked,
            )
        },
    );
    ranked
        .iter()
        .zip(tested)
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map(shape)
}

#[inline(always)]
fn multiplied(mut run: Strip, by: Strip) -> Strip {
    for lane in 0..STRIP {
        run[lane] *= by[lane];
    }
    run
}

/// Σ r·x² and Σ r·x³, as outputs × columns; the cubes start half way along.
#[inline(always)]
fn power_sums(table: &Table, residual: &Table) -> Matrix {
    residual.against(
        2 * table.width.next_multiple_of(STRIP),
        #[inline(always)]
        |row, out| {
            let (squares, cubes) = out.split_at_mut(out.len() / 2);
            for ((square, cube), &values) in squares.iter_mut().zip(cubes).zip(table.strips(row)) {
                (*square, *cube) = (
                    multiplied(values, values),
                    multiplied(multiplied(values, values), values),
                );
            }
        },
    )
}

#[inline(always)]
fn candidates(base: &Base, residual: &Table, paired: &[usize]) -> Vec<Candidate> {
    let (terms, outputs, mut squares) = (base.terms.width, base.scores.width, [0.0; STRIP]);
    for row in 0..residual.rows {
        let values = residual.strips(row)[0];
        for lane in 0..STRIP {
            squares[lane] += values[lane] * values[lane];
        }
    }
    let mut found = Vec::new();
    let mut add = |sum: f64, variance: f64, output: usize, factors: Vec<usize>| {
        let promise = sum.abs()
            / (variance * f64::from(squares[output]))
                .sqrt()
                .max(f64::MIN_POSITIVE);
        found.push(Candidate {
            promise,
            output,
            factors,
        });
    };
    let (of_terms, of_scores) = (
        power_sums(&base.terms, residual),
        power_sums(&base.scores, residual),
    );
    for output in 0..outputs {
        for (sums, at, index) in
            (0..terms)
                .map(|at| (&of_terms, at, at))
                .chain([(&of_scores, output, terms + output)])
        {
            // The Hermite polynomials of degree 2 and 3 have variances 2 and 6.
            add(sums[(output, at)], 2.0, output, vec![index; 2]);
            add(
                sums[(output, sums.ncols() / 2 + at)],
                6.0,
                output,
                vec![index; 3],
            );
        }
    }

    let choice = || {
        Matrix::from_fn(terms, paired.len(), |term, at| {
            f64::from(paired[at] == term)
        })
    };
    let chosen = (paired.len() < terms).then(|| base.terms.times(&choice()));
    let (among, runs) = (
        chosen.as_ref().unwrap_or(&base.terms),
        paired.len().div_ceil(STRIP),
    );
    let products = among.against(
        outputs.min(OUTPUTS) * runs * STRIP,
        #[inline(always)]
        |row, out| {
            for (out, &residual) in out.chunks_exact_mut(runs).zip(residual.row(row)) {
                for (out, &values) in out.iter_mut().zip(among.strips(row)) {
                    *out = multiplied(values, [residual; STRIP]);
                }
            }
        },
    );
    for output in 0..outputs.min(OUTPUTS) {
        for (i, j) in (0..paired.len()).flat_map(|j| (0..j).map(move |i| (i, j))) {
            add(
                products[(i, output * runs * STRIP + j)],
                1.0,
                output,
                vec![paired[i], paired[j]],
            );
        }
    }
    found
}

/// Each finalist's values on the sample, less their mean if there is an intercept.
#[inline(always)]
fn shapes(base: &Base, finalists: &[Candidate], intercept: bool) -> Table {
    let (rows, terms) = (base.terms.rows, base.terms.width);
    let (mut shapes, mut sums) = (Table::zeros(rows, finalists.len()), [0.0; STRIP]);
    for (index, Candidate { factors, .. }) in finalists.iter().enumerate() {
        let (table, first) = if factors[0] < terms {
            (&base.terms, 0)
        } else {
            (&base.scores, terms)
        };
        let (a, b, cubed) = (factors[0] - first, factors[1] - first, factors.len() == 3);
        for (out, row) in shapes.rows_mut().zip(table.rows()) {
            out[index] = row[a] * row[b] * if cubed { row[a] } else { 1.0 };
        }
    }
    shapes.rows().for_each(|row| {
        sums.iter_mut()
            .zip(row.as_chunks::<STRIP>().0[0])
            .for_each(|(sum, own)| *sum += own)
    });
    let means = sums.map(|sum| if intercept { sum / rows as f32 } else { 0.0 });
    shapes.rows_mut().for_each(|row| {
        row[..STRIP]
            .iter_mut()
            .zip(means)
            .for_each(|(value, mean)| *value -= mean)
    });
    shapes
}

/// Each finalist's z², once the linear terms are projected out of it.
#[inline(always)]
fn score_tests(sample: &Sample, shapes: &Table, finalists: &[Candidate]) -> Vec<f64> {
    let slopes = sample
        .whitened
        .against(finalists.len(), |row, out| out[0] = shapes.strips(row)[0]);
    let linear = sample.whitened.times(&(slopes / shapes.rows as f64));
    let own = Matrix::from_fn(sample.residual.width, finalists.len(), |output, at| {
        f64::from(finalists[at].output == output)
    });
    let (residual, variance) = (sample.residual.times(&own), sample.variance.times(&own));
    let mut sums = [[0.0; STRIP]; 5];
    for row in 0..shapes.rows {
        let (shape, linear) = (shapes.strips(row)[0], linear.strips(row)[0]);
        let (residual, variance) = (residual.strips(row)[0], variance.strips(row)[0]);
        for lane in 0..STRIP {
            let value = shape[lane] - linear[lane];
            sums[0][lane] += value * residual[lane];
            sums[1][lane] += (value * residual[lane]).powi(2);
            sums[2][lane] += value * value * variance[lane];
            sums[3][lane] += value * value;
            sums[4][lane] += shape[lane] * shape[lane];
        }
    }
    let z_squared = |index: usize| {
        let [sum, observed, expected, left, whole] = sums.map(|sums| f64::from(sums[index]));
        // A shape that the terms already span, such as the square of an indicator, leaves only rounding.
        if left > 1e-6 * whole {
            sum * sum / observed.max(expected).max(1.0)
        } else {
            0.0
        }
    };
    (0..finalists.len()).map(z_squared).collect()
}

fn describe(sample: &Sample, factors: &[usize]) -> String {
    let terms = &sample.steps.terms;
    match *factors {
        [first, ..] if first >= terms.len() => "a curve in the fitted score".into(),
        [first, second] if first != second => {
            format!(
                "the product of {} and {}",
                terms.name(first),
                terms.name(second)
            )
        }
        _ => format!("a curve in {}", terms.name(factors[0])),
    }
}

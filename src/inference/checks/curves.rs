//! Whether the residuals follow a curve that the policy family cannot make.
//!
//! The candidates are products of two terms, and powers of single terms and of the fitted scores.
//! The most promising have the linear terms projected out, and get a score test.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::dependence::{Dependence, trusted_blocks};
use super::sample::Sample;
use crate::base::linalg::{Matrix, Vector};
use crate::base::simd;
use crate::compute::{STRIP, Strip, Table};
use crate::design::Terms;

/// Terms among which all products are tried, and the outputs that they are tried for.
const PAIRED_TERMS: usize = 48;
const PAIRED_OUTPUTS: usize = 4;
const FINALISTS: usize = 8;
/// In standard deviations, so that a few outliers do not make a curve.
pub const CLIP: f32 = 4.0;
/// A chance of 1e-5, times the z√(π/2) by which exp(−z²/2) overstates a two-sided tail at z ≈ 5.
const FALSE_ALARM_BOUND: f64 = 6e-5;
/// A curve that explains less of the residuals' variance does not matter.
const LEAST_EXPLAINED: f64 = 0.002;
/// A curve that the terms already span, such as the square of an indicator, leaves only rounding.
const LEAST_UNSPANNED: f64 = 1e-6;
/// The Hermite polynomials of degree 2 and 3 have these variances.
const SQUARE_VARIANCE: f64 = 2.0;
const CUBE_VARIANCE: f64 = 6.0;

/// The sample is cut into this many stretches, and into no fewer than the least.
const STRETCHES: usize = 32;
const LEAST_STRETCHES: usize = 8;
/// The chance that stretches agree on some curve by accident.
const FALSE_AGREEMENT: f64 = 1e-3;

pub struct Curve {
    pub name: String,
    z_squared: f64,
    /// Its score in each stretch.
    stretches: [f64; STRETCHES],
    rows: usize,
    candidates: usize,
}

impl Curve {
    /// Beyond chance over all candidates, even with residuals that persist.
    pub fn is_evident(&self, dependence: &Dependence) -> bool {
        let by_chance = by_chance(self.candidates);
        let matters = self.z_squared > by_chance.max(LEAST_EXPLAINED * self.rows as f64);
        let survives = self.z_squared / dependence.residual_time > by_chance;
        matters && (survives || self.is_steady(dependence))
    }

    /// A missing curve makes the residuals persist, and so would hide behind its own effect. But
    /// unlike smooth noise it pulls the same way in every stretch, which Student's t shows.
    fn is_steady(&self, dependence: &Dependence) -> bool {
        let trusted = trusted_blocks(self.rows, dependence.time).min(STRETCHES);
        if trusted < LEAST_STRETCHES {
            return false;
        }
        let merged = self.stretches.chunks(STRETCHES >> trusted.ilog2());
        let sums = Vector::from_vec(merged.map(|some| some.iter().sum()).collect());
        let df = sums.len() as f64 - 1.0;
        let t = sums.mean().abs() / (sums.variance() / df).sqrt().max(f64::MIN_POSITIVE);
        let level = FALSE_AGREEMENT / self.candidates as f64;
        StudentsT::new(0.0, 1.0, df).is_ok_and(|student| 2.0 * student.sf(t) < level)
    }
}

/// The z² that the best of so many candidates reaches by chance.
fn by_chance(candidates: usize) -> f64 {
    2.0 * (candidates as f64 / FALSE_ALARM_BOUND).ln()
}

/// The z² from which one of them is evident and matters, if its score persists for `time` steps.
pub fn least_evident(candidates: usize, rows: usize, time: f64) -> f64 {
    (time * by_chance(candidates)).max(LEAST_EXPLAINED * rows as f64)
}

/// A product of two or three base columns, and how closely one output's residual follows it.
struct Candidate {
    rough_z: f64,
    output: usize,
    factors: Vec<usize>,
}

/// The columns that curves are made of: the terms, and then the scores.
struct Base {
    terms: Table,
    scores: Table,
}

/// The strongest first. `weights` are the fit's, on the whitened terms.
pub fn finalists(sample: &Sample, weights: &Matrix) -> Vec<Curve> {
    let design = &sample.data.hypotheses.design;
    let base = Base::new(sample, weights);
    let paired = most_leaned_on(&(&design.whitening * weights));
    let mut ranked = simd::run(
        #[inline(always)]
        || candidates(&base, &sample.residual, &paired),
    );
    let candidates = ranked.len();
    ranked.select_nth_unstable_by(FINALISTS.min(candidates - 1), |a, b| {
        b.rough_z.total_cmp(&a.rough_z)
    });
    ranked.truncate(FINALISTS);
    let tested = simd::run(
        #[inline(always)]
        || score_tests(sample, &values(&base, &ranked, design.intercept), &ranked),
    );
    let curve = |(finalist, (z_squared, stretches)): (&Candidate, _)| Curve {
        name: describe(&sample.data.encoding.terms, &finalist.factors),
        z_squared,
        stretches,
        rows: base.terms.rows,
        candidates,
    };
    let mut curves: Vec<Curve> = ranked.iter().zip(tested).map(curve).collect();
    curves.sort_by(|a, b| b.z_squared.total_cmp(&a.z_squared));
    curves
}

impl Base {
    fn new(sample: &Sample, weights: &Matrix) -> Self {
        let mut directions = weights.columns(0, weights.ncols().min(STRIP)).into_owned();
        for mut direction in directions.column_iter_mut() {
            direction /= direction.norm().max(f64::MIN_POSITIVE);
        }
        let mut base = Self {
            terms: sample.standardised.clone(),
            scores: sample.whitened.times(&directions),
        };
        base.terms.clamp(CLIP);
        base.scores.clamp(CLIP);
        base
    }
}

/// The terms with the largest slopes (terms × outputs), or all if they are few.
fn most_leaned_on(slopes: &Matrix) -> Vec<usize> {
    let sizes: Vec<f64> = slopes.row_iter().map(|row| row.norm()).collect();
    let mut terms: Vec<usize> = (0..sizes.len()).collect();
    terms.sort_by(|&a, &b| sizes[b].total_cmp(&sizes[a]));
    terms.truncate(PAIRED_TERMS);
    terms.sort_unstable();
    terms
}

#[inline(always)]
fn multiplied(mut strip: Strip, by: Strip) -> Strip {
    for lane in 0..STRIP {
        strip[lane] *= by[lane];
    }
    strip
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
                *square = multiplied(values, values);
                *cube = multiplied(*square, values);
            }
        },
    )
}

/// Σ r·xᵢ·xⱼ over the `paired` terms, with i down the rows. Each output has whole strips of j.
#[inline(always)]
fn product_sums(terms: &Table, residual: &Table, paired: &[usize], outputs: usize) -> Matrix {
    let choice = || {
        Matrix::from_fn(terms.width, paired.len(), |term, at| {
            f64::from(paired[at] == term)
        })
    };
    let chosen = (paired.len() < terms.width).then(|| terms.times(&choice()));
    let among = chosen.as_ref().unwrap_or(terms);
    let strips = paired.len().div_ceil(STRIP);
    among.against(
        outputs * strips * STRIP,
        #[inline(always)]
        |row, out| {
            for (out, &residual) in out.chunks_exact_mut(strips).zip(residual.row(row)) {
                for (out, &values) in out.iter_mut().zip(among.strips(row)) {
                    *out = multiplied(values, [residual; STRIP]);
                }
            }
        },
    )
}

#[inline(always)]
fn candidates(base: &Base, residual: &Table, paired: &[usize]) -> Vec<Candidate> {
    let terms = base.terms.width;
    let outputs = base.scores.width;
    let mut squares = [0.0; STRIP];
    for row in 0..residual.rows {
        let values = residual.strips(row)[0];
        for lane in 0..STRIP {
            squares[lane] += values[lane] * values[lane];
        }
    }
    let mut found = Vec::new();
    let mut add = |sum: f64, variance: f64, output: usize, factors: Vec<usize>| {
        let deviation = (variance * f64::from(squares[output]))
            .sqrt()
            .max(f64::MIN_POSITIVE);
        found.push(Candidate {
            rough_z: sum.abs() / deviation,
            output,
            factors,
        });
    };
    let of_terms = power_sums(&base.terms, residual);
    let of_scores = power_sums(&base.scores, residual);
    for output in 0..outputs {
        let each_term = (0..terms).map(|term| (&of_terms, term, term));
        for (sums, at, column) in each_term.chain([(&of_scores, output, terms + output)]) {
            add(sums[(output, at)], SQUARE_VARIANCE, output, vec![column; 2]);
            add(
                sums[(output, sums.ncols() / 2 + at)],
                CUBE_VARIANCE,
                output,
                vec![column; 3],
            );
        }
    }
    let outputs = outputs.min(PAIRED_OUTPUTS);
    let products = product_sums(&base.terms, residual, paired, outputs);
    for output in 0..outputs {
        let first = output * paired.len().next_multiple_of(STRIP);
        for j in 0..paired.len() {
            for i in 0..j {
                add(
                    products[(i, first + j)],
                    1.0,
                    output,
                    vec![paired[i], paired[j]],
                );
            }
        }
    }
    found
}

/// Each finalist's values on the sample, less their mean if there is an intercept.
#[inline(always)]
fn values(base: &Base, finalists: &[Candidate], intercept: bool) -> Table {
    let terms = base.terms.width;
    let mut curves = Table::zeros(base.terms.rows, finalists.len());
    for (index, Candidate { factors, .. }) in finalists.iter().enumerate() {
        let (table, first) = if factors[0] < terms {
            (&base.terms, 0)
        } else {
            (&base.scores, terms)
        };
        let [a, b] = [factors[0] - first, factors[1] - first];
        let is_cube = factors.len() == 3;
        for (out, row) in curves.rows_mut().zip(table.rows()) {
            out[index] = row[a] * row[b] * if is_cube { row[a] } else { 1.0 };
        }
    }
    if intercept {
        curves.centre();
    }
    curves
}

/// Each finalist's z² and its score in each stretch, once the linear terms are projected out of it.
#[inline(always)]
fn score_tests(
    sample: &Sample,
    curves: &Table,
    finalists: &[Candidate],
) -> Vec<(f64, [f64; STRETCHES])> {
    let slopes = sample.whitened.products_with(curves);
    let linear = sample.whitened.times(&(slopes / curves.rows as f64));
    let is_own = |output: usize, finalist: usize| f64::from(finalists[finalist].output == output);
    let own_output = Matrix::from_fn(sample.residual.width, finalists.len(), is_own);
    let residual = sample.residual.times(&own_output);
    let variance = sample.variance.times(&own_output);
    let mut scores = [[0.0; STRIP]; STRETCHES];
    let mut sums = [[0.0; STRIP]; 4];
    let [observed, expected, unspanned, whole] = &mut sums;
    for (step, &(_, row)) in sample.order.iter().enumerate() {
        let score = &mut scores[step * STRETCHES / curves.rows];
        let curve = curves.strips(row)[0];
        let linear = linear.strips(row)[0];
        let residual = residual.strips(row)[0];
        let variance = variance.strips(row)[0];
        for lane in 0..STRIP {
            let value = curve[lane] - linear[lane];
            score[lane] += value * residual[lane];
            observed[lane] += (value * residual[lane]).powi(2);
            expected[lane] += value * value * variance[lane];
            unspanned[lane] += value * value;
            whole[lane] += curve[lane] * curve[lane];
        }
    }
    let test = |finalist: usize| {
        let [observed, expected, unspanned, whole] = sums.map(|lanes| f64::from(lanes[finalist]));
        let stretches = scores.map(|lanes| f64::from(lanes[finalist]));
        let score: f64 = stretches.iter().sum();
        let variance = observed.max(expected).max(1.0);
        let is_new = unspanned > LEAST_UNSPANNED * whole;
        (f64::from(is_new) * score * score / variance, stretches)
    };
    (0..finalists.len()).map(test).collect()
}

fn describe(terms: &Terms, factors: &[usize]) -> String {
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

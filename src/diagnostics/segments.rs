//! Change-point and trend tests, on segments of the sample that are taken as independent.
//!
//! Something that is summed within them is compared with a step at every place and with a steady
//! trend. The t-test is on the segments, so that steps may depend on each other within them.

use std::ops::Range;

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::function::factorial::binomial;

use super::dependence::trusted_blocks;
use crate::base::linalg::dot;
use crate::design::Dataset;

const MIN_SEGMENTS: usize = 16;
const MAX_SEGMENTS: usize = 64;
/// Student's t is fooled when a few wild segments happen to lie together at one end. So a step's
/// shorter side must be one choice in this many, or else a quarter of the segments.
const MIN_ARRANGEMENTS: f64 = 1e6;

pub struct Segments {
    /// Each segment's rows of the sample, in the file's order.
    pub rows: Vec<Range<usize>>,
    /// Each sum is divided by the root of its segment's size. `level` holds those roots, scaled to
    /// unit length.
    roots: Vec<f64>,
    level: Vec<f64>,
    /// These are contrasts of unit length: one for each step, with its row, and one for the trend.
    shapes: Vec<(Option<usize>, Vec<f64>)>,
    student: StudentsT,
}

/// How a series moves along the log.
#[derive(Clone, Copy)]
pub struct Shift {
    pub t: f64,
    /// The row at which it steps, or None for a steady trend.
    pub row: Option<usize>,
}

impl Segments {
    /// `time` is the scores' autocorrelation time. Returns None if the log has too few episodes.
    pub fn new(data: &Dataset, time: f64) -> Option<Self> {
        let rows = cut(data, time);
        let count = rows.len();
        let student = StudentsT::new(0.0, 1.0, count as f64 - 2.0).ok()?;
        let start = |segment: &Range<usize>| data.sample.positions[segment.start];
        let starts: Vec<usize> = rows.iter().map(start).collect();
        let roots: Vec<f64> = rows
            .iter()
            .map(|segment| (segment.len() as f64).sqrt())
            .collect();
        let level = centred_unit(roots.clone(), &[]);
        let contrast = |shape: &dyn Fn(usize) -> f64| {
            let weighted = (0..count).map(|segment| shape(segment) * roots[segment]);
            centred_unit(weighted.collect(), &level)
        };
        let quarter = (count / 4).max(2);
        let is_rare = |&side: &usize| binomial(count as u64, side as u64) >= MIN_ARRANGEMENTS;
        let side = (2..quarter).find(is_rare).unwrap_or(quarter);
        let step = |at: usize| {
            (
                Some(starts[at]),
                contrast(&|segment| f64::from(segment < at)),
            )
        };
        let mut shapes: Vec<_> = (side..=count - side).map(step).collect();
        shapes.push((None, contrast(&|segment| starts[segment] as f64)));
        Some(Self {
            rows,
            roots,
            level,
            shapes,
            student,
        })
    }

    /// Returns the most evident shift in some `sums`, if its p-value is below `chance`. One row
    /// would add `variance` to a sum, if steps were independent.
    pub fn shift(
        &self,
        sums: impl Iterator<Item = f64>,
        variance: f64,
        chance: f64,
    ) -> Option<Shift> {
        let scaled = sums.zip(&self.roots).map(|(sum, root)| sum / root);
        let values = without(scaled.collect(), &self.level);
        let chance = chance / self.shapes.len() as f64;
        let least_square = -2.0 * chance.ln() * variance;
        let large = self
            .shapes
            .iter()
            .filter(|(_, contrast)| dot(&values, contrast).powi(2) > least_square);
        let shifts = large.map(|(row, contrast)| Shift {
            t: t_along(&values, contrast),
            row: *row,
        });
        let strongest = shifts.max_by(|a, b| a.t.total_cmp(&b.t));
        strongest.filter(|shift| 2.0 * self.student.sf(shift.t) < chance)
    }
}

/// Cuts the sample into segments, but never within an episode whose rows lie together.
fn cut(data: &Dataset, time: f64) -> Vec<Range<usize>> {
    let episodes = &data.sample.episodes;
    let rows = episodes.len();
    let length = rows.div_ceil(trusted_blocks(rows, time).clamp(MIN_SEGMENTS, MAX_SEGMENTS));
    let is_marked = data.executor.log.episodes() > Some(1);
    let mut cuts = vec![0];
    let mut start = 0;
    for row in 1..rows {
        let is_between = !is_marked || episodes[row] != episodes[row - 1];
        if is_between && row - start >= length {
            cuts.push(row);
            start = row;
        }
    }
    cuts.push(rows);
    cuts.windows(2).map(|ends| ends[0]..ends[1]).collect()
}

/// Projects a unit vector out of `values`.
fn without(mut values: Vec<f64>, unit: &[f64]) -> Vec<f64> {
    let along = dot(&values, unit);
    for (value, entry) in values.iter_mut().zip(unit) {
        *value -= along * entry;
    }
    values
}

fn centred_unit(values: Vec<f64>, level: &[f64]) -> Vec<f64> {
    let centred = without(values, level);
    let length = dot(&centred, &centred).sqrt();
    centred.iter().map(|value| value / length).collect()
}

/// Returns t by the pooled variance or by the segments' own, whichever is larger, since a term may
/// be large in only a part of the log.
fn t_along(values: &[f64], contrast: &[f64]) -> f64 {
    let errors = without(values.to_vec(), contrast);
    let count = values.len() as f64;
    let pooled = dot(&errors, &errors) / (count - 2.0);
    let of_segment =
        |(error, weight): (&f64, &f64)| (error * weight / (1.0 - weight * weight)).powi(2);
    let unpooled: f64 = errors.iter().zip(contrast).map(of_segment).sum();
    dot(values, contrast).abs() / pooled.max(unpooled).sqrt().max(f64::MIN_POSITIVE)
}

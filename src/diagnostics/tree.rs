//! A small regression tree. It finds the thresholds of an if-else rule, which fall between a
//! spline's knots.

use crate::base::linalg::Matrix;

const SPLITS: usize = 6;
const MIN_LEAF: usize = 8;

/// A variable with its cases in ascending order.
pub struct Sorted<'a> {
    values: &'a [f64],
    order: Vec<usize>,
}

impl<'a> Sorted<'a> {
    pub fn new(values: &'a [f64]) -> Self {
        let mut order: Vec<usize> = (0..values.len()).collect();
        order.sort_unstable_by(|&a, &b| values[a].total_cmp(&values[b]));
        Self { values, order }
    }
}

/// The cases of a leaf, or of a part of one, and the sum of each target over them.
#[derive(Clone)]
struct Sums {
    count: usize,
    each: Vec<f64>,
}

impl Sums {
    fn add(&mut self, targets: &Matrix, case: usize) {
        self.count += 1;
        for (sum, value) in self.each.iter_mut().zip(&targets.row(case)) {
            *sum += value;
        }
    }

    /// Returns the fall in the sum of squares if this part of a `leaf` gets means of its own.
    fn gain(&self, leaf: &Self) -> f64 {
        let share = self.count as f64 / leaf.count as f64;
        let excess = |(part, all): (&f64, &f64)| (part - share * all).powi(2);
        self.each.iter().zip(&leaf.each).map(excess).sum::<f64>()
            / (self.count as f64 * (1.0 - share))
    }
}

/// Grows a tree on `targets`, best split first. Each column marks the cases that a split took from
/// their leaf, so with a constant they span all the leaves.
pub fn splits(variables: &[&Sorted], targets: &Matrix) -> Vec<Vec<f64>> {
    let mut leaf_of = vec![0; targets.nrows()];
    let mut columns = Vec::new();
    for new in 1..=SPLITS {
        let Some((leaf, values, threshold)) = best_split(variables, targets, &leaf_of) else {
            break;
        };
        for (assigned, value) in leaf_of.iter_mut().zip(values) {
            if *assigned == leaf && *value < threshold {
                *assigned = new;
            }
        }
        columns.push(
            leaf_of
                .iter()
                .map(|&assigned| f64::from(assigned == new))
                .collect(),
        );
    }
    columns
}

/// Returns the leaf, the variable's values and the threshold.
fn best_split<'a>(
    variables: &[&Sorted<'a>],
    targets: &Matrix,
    leaf_of: &[usize],
) -> Option<(usize, &'a [f64], f64)> {
    let empty = Sums {
        count: 0,
        each: vec![0.0; targets.ncols()],
    };
    let mut leaves = vec![empty.clone(); SPLITS];
    for (case, &leaf) in leaf_of.iter().enumerate() {
        leaves[leaf].add(targets, case);
    }
    let (mut best, mut most) = (None, 0.0);
    for Sorted { values, order } in variables {
        let mut below = vec![(empty.clone(), f64::NEG_INFINITY); SPLITS];
        for &case in order {
            let leaf = leaf_of[case];
            let (part, last) = &mut below[leaf];
            let smaller = part.count.min(leaves[leaf].count - part.count);
            if values[case] > *last && smaller >= MIN_LEAF {
                let gain = part.gain(&leaves[leaf]);
                if gain > most {
                    (best, most) = (Some((leaf, *values, values[case])), gain);
                }
            }
            part.add(targets, case);
            *last = values[case];
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::random::{normal, stream};

    #[test]
    fn the_first_splits_are_those_of_a_nested_rule() {
        for seed in 0..10 {
            let mut random = stream(seed, &[]);
            let [x, y, z] = [0; 3].map(|_| Vec::from_iter((0..500).map(|_| normal(&mut random))));
            let outer = |case: usize| f64::from(x[case] < 0.4);
            let inner = |case: usize| outer(case) * f64::from(y[case] < -0.2);
            let rule = Matrix::from_fn(500, 1, |case, _| 3.0 * outer(case) + inner(case));
            let sorted = [&z, &y, &x].map(|values| Sorted::new(values));
            let columns = splits(&sorted.each_ref(), &rule);
            assert_eq!(columns[0], Vec::from_iter((0..500).map(outer)));
            assert_eq!(columns[1], Vec::from_iter((0..500).map(inner)));
        }
    }
}

//! Average-linkage clustering of the units by their correlation, for hierarchical testing
//! (Meinshausen, 2008). It never reads the action, so the groups are fixed before they are tested.

use kodama::{Method, linkage};

use crate::base::linalg::Matrix;
use crate::design::Units;

/// A group is tested only if it holds at most this share of the one above it, since a tree that sheds
/// one unit at a time would take a fit for each.
const LARGEST_SHARE: f64 = 0.67;
/// A larger group is tested too if its units lie this many times closer together, as near copies
/// do.
const TIGHTER_BY: f64 = 3.0;
/// The log's own arrays are what users can name, so the tree parts them first. Only units that
/// correlate this well stay together across them.
const NEAR_COPY: f64 = 0.95;

struct Node {
    /// They are in ascending order.
    units: Vec<usize>,
    children: Vec<usize>,
    /// The mean of 1 − |correlation| between its two halves.
    height: f64,
}

/// The root comes last.
pub struct Dendrogram(Vec<Node>);

impl Dendrogram {
    /// `correlation` is between terms. Two units are as close as their closest pair of terms.
    pub fn new(all: &Units, correlation: &Matrix, units: &[usize]) -> Self {
        let terms = |unit: usize| all.terms_of(unit);
        let array = |unit: usize| all.names[unit].rsplit_once('[').map(|(array, _)| array);
        Self::by_distance(units, |one, other| {
            let pairs = terms(one)
                .iter()
                .flat_map(|&i| terms(other).iter().map(move |&j| (i, j)));
            let closest = pairs
                .filter_map(|at| correlation.get(at))
                .fold(0.0, |most, entry| entry.abs().max(most));
            let are_apart = closest < NEAR_COPY && array(one) != array(other);
            1.0 - closest + f64::from(are_apart)
        })
    }

    fn by_distance(units: &[usize], distance: impl Fn(usize, usize) -> f64) -> Self {
        let leaf = |&unit: &usize| Node {
            units: vec![unit],
            children: Vec::new(),
            height: 0.0,
        };
        let mut nodes = Vec::from_iter(units.iter().map(leaf));
        let mut distances = Vec::new();
        for (at, &one) in units.iter().enumerate() {
            distances.extend(
                units[at + 1..]
                    .iter()
                    .map(|&other| distance(one, other).max(0.0)),
            );
        }
        for step in linkage(&mut distances, units.len(), Method::Average).steps() {
            let children = vec![step.cluster1, step.cluster2];
            let mut units = Vec::from_iter(
                children
                    .iter()
                    .flat_map(|&child| nodes[child].units.clone()),
            );
            units.sort_unstable();
            nodes.push(Node {
                units,
                children,
                height: step.dissimilarity,
            });
        }
        Self(nodes)
    }

    pub fn root(&self) -> usize {
        self.0.len() - 1
    }

    pub fn units(&self, node: usize) -> &[usize] {
        &self.0[node].units
    }

    /// Returns the groups to test next, if this one holds a used unit. Single units have had their
    /// own tests.
    pub fn below(&self, node: usize) -> Vec<usize> {
        let top = &self.0[node];
        let (mut found, mut open) = (Vec::new(), vec![node]);
        while let Some(parent) = open.pop().map(|parent| &self.0[parent]) {
            for &child in parent
                .children
                .iter()
                .filter(|&&child| self.units(child).len() > 1)
            {
                let group = &self.0[child];
                let is_small = group.units.len() as f64 <= LARGEST_SHARE * top.units.len() as f64;
                match is_small || TIGHTER_BY * group.height < parent.height {
                    true => found.push(child),
                    false => open.push(child),
                }
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::compute::tests::config;

    proptest! {
        #![proptest_config(config(32))]

        #[test]
        fn the_groups_below_one_are_smaller_and_do_not_overlap(
            places in prop::collection::vec(0.0..1.0f64, 2..40),
        ) {
            let units = Vec::from_iter(0..places.len());
            let tree = Dendrogram::by_distance(&units, |a, b| (places[a] - places[b]).abs());
            assert_eq!(tree.units(tree.root()), units);
            for node in 0..=tree.root() {
                let mut left = tree.units(node).to_vec();
                for group in tree.below(node).into_iter().map(|child| tree.units(child)) {
                    assert!(group.len() < tree.units(node).len());
                    assert!(group.iter().all(|unit| left.contains(unit)));
                    left.retain(|unit| !group.contains(unit));
                }
            }
        }
    }

    #[test]
    fn near_copies_are_tested_together_however_little_is_beside_them() {
        let units = Vec::from_iter(0..9);
        let tree = Dendrogram::by_distance(&units, |_, b| if b == 8 { 0.9 } else { 0.01 });
        assert_eq!(tree.units(tree.below(tree.root())[0]), &units[..8]);
    }
}

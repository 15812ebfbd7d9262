//! A node of the pruned search: an interval of the lattice of subsets that is not yet ruled out.

use super::answer::toggled;
use crate::design::Subset;

/// It holds the subsets I with `lower` ⊆ I ⊆ `upper` that lack at least one unit of each block.
#[derive(Clone)]
pub struct Interval {
    pub lower: Subset,
    pub upper: Subset,
    /// The blocks are disjoint, and are made of units that always lose rank when they are dropped.
    pub blocks: Vec<Subset>,
    /// No subset within has a smaller λ, as a fit of `upper` or of a superset shows.
    pub floor: f64,
    /// Some strict subset of `lower` has at most this λ.
    pub witness: f64,
}

impl Interval {
    pub fn everything(all: Subset) -> Self {
        let lower = Subset::with_capacity(all.len());
        Self {
            lower,
            upper: all,
            blocks: Vec::new(),
            floor: 0.0,
            witness: f64::INFINITY,
        }
    }

    pub fn free(&self) -> Vec<usize> {
        self.upper.difference(&self.lower).collect()
    }

    pub fn is_in_block(&self, unit: usize) -> bool {
        self.blocks.iter().any(|block| block.contains(unit))
    }

    /// Propagates the constraints between the blocks and the ends. Returns false if no subset is
    /// left.
    pub fn propagate(&mut self) -> bool {
        self.blocks.retain(|block| block.is_subset(&self.upper));
        self.blocks
            .iter_mut()
            .for_each(|block| block.difference_with(&self.lower));
        let possible = self.blocks.iter().all(|block| !block.is_clear());
        for single in self
            .blocks
            .extract_if(.., |block| block.count_ones(..) == 1)
        {
            self.upper.difference_with(&single);
        }
        possible
    }

    /// Splits into the subsets that lack some of these free `units`, and those that hold them all.
    /// `ceiling` is an upper bound on λ at `lower`.
    pub fn split(self, units: &[usize], ceiling: f64) -> [Self; 2] {
        let mut holding = Self {
            witness: ceiling.min(self.witness),
            ..self.clone()
        };
        holding.lower.extend(units.iter().copied());
        let mut lacking = self;
        match *units {
            [unit] => lacking.upper = toggled(&lacking.upper, unit),
            _ => lacking.blocks.push(&holding.lower ^ &lacking.lower),
        }
        [lacking, holding]
    }
}

//! A family of subsets that the pruned search has yet to rule out.

use super::answer::toggled;
use crate::design::Subset;

/// The subsets I with `lower` ⊆ I ⊆ `upper` that lack at least one unit of each broken block.
#[derive(Clone)]
pub struct Interval {
    pub lower: Subset,
    pub upper: Subset,
    /// Disjoint, and made of units that always lose rank when they are dropped.
    pub broken: Vec<Subset>,
    /// The least λ of any subset within, from a fit of `upper` or a superset.
    pub floor: f64,
    /// The most λ of a strict subset of `lower`.
    pub witness: f64,
}

impl Interval {
    pub fn everything(all: Subset) -> Self {
        let lower = Subset::with_capacity(all.len());
        Self {
            lower,
            upper: all,
            broken: Vec::new(),
            floor: 0.0,
            witness: f64::INFINITY,
        }
    }

    pub fn free(&self) -> Vec<usize> {
        self.upper.difference(&self.lower).collect()
    }

    pub fn is_in_block(&self, unit: usize) -> bool {
        self.broken.iter().any(|block| block.contains(unit))
    }

    /// Brings the blocks up to date with the ends. False if no subset is left.
    pub fn tidy(&mut self) -> bool {
        self.broken.retain(|block| block.is_subset(&self.upper));
        self.broken
            .iter_mut()
            .for_each(|block| block.difference_with(&self.lower));
        let possible = self.broken.iter().all(|block| !block.is_clear());
        for single in self
            .broken
            .extract_if(.., |block| block.count_ones(..) == 1)
        {
            self.upper.difference_with(&single);
        }
        possible
    }

    /// The subsets that lack some of these free `units`, and those that hold them all.
    /// `ceiling` bounds λ at `lower`.
    pub fn split(self, units: &[usize], ceiling: f64) -> [Self; 2] {
        let mut holding = Self {
            witness: ceiling.min(self.witness),
            ..self.clone()
        };
        holding.lower.extend(units.iter().copied());
        let mut lacking = self;
        match *units {
            [unit] => lacking.upper = toggled(&lacking.upper, unit),
            _ => lacking.broken.push(&holding.lower ^ &lacking.lower),
        }
        [lacking, holding]
    }
}

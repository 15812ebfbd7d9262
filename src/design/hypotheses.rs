//! Each subset of units as a linear hypothesis: the directions in weight space that it sets to
//! zero.

use super::units::{Subset, Units};
use super::whitening::Design;
use crate::base::linalg::{Matrix, damped_inverse_factor};

/// This ridge allows a regression on collinear terms. It only affects the order of a search.
const ORDERING_RIDGE: f64 = 1e-9;
/// A term that the others explain has no gain, and must not divide by zero.
const MIN_UNEXPLAINED: f64 = 1e-6;

pub struct Hypotheses {
    /// The design of the state's terms. The shared terms count as constants in it.
    pub design: Design,
    /// The design of the shared terms, by how they differ among the actions on offer.
    pub shared: Design,
    pub units: Units,
    /// The actions or dimensions that have weights of their own.
    pub outputs: usize,
}

/// The normals of a subset (see [`Design::normals`]): one list for all outputs, or one for each.
pub struct Normals {
    pub lists: Vec<Matrix>,
}

impl Normals {
    pub fn of(&self, output: usize) -> &Matrix {
        &self.lists[if self.lists.len() == 1 { 0 } else { output }]
    }
}

impl Hypotheses {
    /// The degrees of freedom of the hypothesis: the rank that a linear policy loses, over all its
    /// outputs.
    pub fn df(&self, subset: &Subset) -> usize {
        let lists = self.units.zeroed(subset);
        let lost: usize = lists
            .iter()
            .map(|zeroed| self.design.rank_lost(zeroed))
            .sum();
        lost * (self.outputs / lists.len()) + self.shared.rank_lost(&self.among_shared(&lists[0]))
    }

    /// Keeps the shared ones among `terms`, and numbers them from the first shared term.
    pub fn among_shared(&self, terms: &[usize]) -> Vec<usize> {
        let first = self.design.scale.len() - self.shared.scale.len();
        terms
            .iter()
            .filter_map(|term| term.checked_sub(first))
            .collect()
    }

    /// How much a term varies: over the rows, or among the actions on offer if it is shared.
    pub fn scale(&self, term: usize) -> f64 {
        match self.among_shared(&[term])[..] {
            [shared] => self.shared.scale[shared],
            _ => self.design.scale[term],
        }
    }

    /// The number of identifiable weights in a linear policy.
    pub fn weights(&self) -> usize {
        self.design.width() * self.outputs + self.shared.rank()
    }

    pub fn normals(&self, subset: &Subset) -> Normals {
        let lists = self.units.zeroed(subset);
        Normals {
            lists: lists
                .iter()
                .map(|zeroed| self.design.normals(zeroed))
                .collect(),
        }
    }

    /// The terms that vary, and that a subset's policy reads. Units must treat all outputs alike.
    pub fn live_terms(&self, subset: &Subset) -> Vec<usize> {
        let zeroed = self.units.zeroed(subset).swap_remove(0);
        let is_read =
            |term: &usize| self.design.is_live(*term) && zeroed.binary_search(term).is_err();
        (0..self.design.scale.len()).filter(is_read).collect()
    }

    /// Whether the unit has no weight on anything that varies.
    pub fn is_constant(&self, unit: usize) -> bool {
        !self
            .units
            .terms_of(unit)
            .iter()
            .any(|&term| self.scale(term) > 0.0)
    }

    /// How much of the full policy each unit would win back if it joined `kept`, by least squares
    /// on the full fit's scores (`weights`, as rank × outputs). It costs no fit, and orders a
    /// search.
    pub fn expected_gains(&self, kept: &Subset, weights: &Matrix) -> Vec<f64> {
        let mut gains = vec![0.0; self.units.len()];
        let lists = self.units.zeroed(kept);
        let sharing = self.outputs / lists.len();
        for (list, absent) in lists.iter().enumerate() {
            let of_outputs = weights.columns(list * sharing, sharing).into_owned();
            let of_term = self.term_gains(absent, &of_outputs);
            for unit in kept
                .zeroes()
                .filter(|&unit| self.units.list_of(unit) == list)
            {
                gains[unit] = self
                    .units
                    .terms_of(unit)
                    .iter()
                    .map(|&term| of_term[term])
                    .sum();
            }
        }
        gains
    }

    /// Each term's gain in forward selection: its squared covariance with the scores' residuals,
    /// over its own residual variance, both after regression on the terms that are present.
    fn term_gains(&self, absent: &[usize], weights: &Matrix) -> Vec<f64> {
        let Design {
            correlation,
            whitening,
            ..
        } = &self.design;
        let terms = 0..correlation.nrows();
        let is_present = |term: &usize| absent.binary_search(term).is_err();
        let present: Vec<usize> = terms.clone().filter(is_present).collect();
        let across = correlation.select_rows(&present);
        let inverse = damped_inverse_factor(&across.select_columns(&present), ORDERING_RIDGE)
            .unwrap_or_else(|| Matrix::zeros(present.len(), present.len()));
        let explained = &inverse * across;
        let covariance = correlation * (whitening * weights);
        let fitted = inverse * covariance.select_rows(&present);
        let left = &covariance - explained.transpose() * fitted;
        let gain = |term: usize| {
            let unexplained = 1.0 - explained.column(term).norm_squared();
            left.row(term).norm_squared() / unexplained.max(MIN_UNEXPLAINED)
        };
        terms.map(gain).collect()
    }
}

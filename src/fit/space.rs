//! The policy space: which directions each subset of units gives up.

use super::design::Design;
use super::{Steps, Survey};
use crate::Result;
use crate::base::linalg::Matrix;
use crate::model::{Subset, Units, Zeroed};

pub struct Space {
    pub design: Design,
    pub units: Units,
    pub outputs: usize,
}

/// The normals of a subset (see [`Design::normals`]), shared among outputs where they can be.
pub struct Normals {
    zeroed: Zeroed,
    pub lists: Vec<Matrix>,
}

impl Normals {
    pub fn list_of(&self, output: usize) -> usize {
        self.zeroed.list_of(output)
    }

    pub fn of(&self, output: usize) -> &Matrix {
        &self.lists[self.list_of(output)]
    }
}

impl Space {
    pub fn new(steps: &Steps, survey: &Survey) -> Result<Self> {
        let outputs = survey.outputs(steps);
        let units = Units::new(&steps.log.features, &steps.terms, &outputs, steps.settings)?;
        let design = Design::new(
            &survey.moments,
            steps.terms.len(),
            !steps.settings.no_intercept,
        );
        Ok(Self {
            design,
            units,
            outputs: outputs.iter().filter(|(_, row)| row.is_some()).count(),
        })
    }

    pub fn df(&self, subset: &Subset) -> usize {
        let lists = self.units.zeroed(subset).0;
        lists
            .iter()
            .map(|zeroed| self.design.rank_lost(zeroed))
            .sum::<usize>()
            * (self.outputs / lists.len())
    }

    pub fn normals(&self, subset: &Subset) -> Normals {
        let zeroed = self.units.zeroed(subset);
        Normals {
            lists: zeroed
                .0
                .iter()
                .map(|zeroed| self.design.normals(zeroed))
                .collect(),
            zeroed,
        }
    }

    /// Whether the unit has no weight on anything that varies.
    pub fn is_constant(&self, unit: usize) -> bool {
        !self
            .units
            .terms_of(unit)
            .iter()
            .any(|&term| self.design.is_live(term))
    }

    /// How much of the full policy each unit would win back if it joined `kept`, by least squares on
    /// the full fit's scores (`weights`, as rank × outputs). It costs no fit, and only orders a search.
    pub fn promise(&self, kept: &Subset, weights: &Matrix) -> Vec<f64> {
        let Design {
            correlation,
            whitening,
            ..
        } = &self.design;
        let zeroed = self.units.zeroed(kept).0;
        let mut promise = vec![0.0; self.units.len()];
        for (list, absent) in zeroed.iter().enumerate() {
            let weights = if zeroed.len() == 1 {
                weights.clone()
            } else {
                weights.columns(list, 1).into_owned()
            };
            let covariance = correlation * (whitening * weights);
            let present: Vec<usize> = (0..correlation.nrows())
                .filter(|term| absent.binary_search(term).is_err())
                .collect();
            let across = correlation.select_rows(&present);
            let inverse =
                crate::base::linalg::damped_inverse_factor(&across.select_columns(&present), 1e-9);
            let inverse = inverse.unwrap_or_else(|| Matrix::zeros(present.len(), present.len()));
            let explained = &inverse * across;
            let left =
                &covariance - explained.transpose() * (inverse * covariance.select_rows(&present));
            let gain = |&term: &usize| {
                left.row(term).norm_squared()
                    / (1.0 - explained.column(term).norm_squared()).max(1e-6)
            };
            for unit in kept
                .zeroes()
                .filter(|&unit| self.units.list_of(unit) == list)
            {
                promise[unit] = self.units.terms_of(unit).iter().map(gain).sum();
            }
        }
        promise
    }
}

//! The term of a censored likelihood that no row holds.

use crate::Result;
use crate::compute::{Side, Store};
use crate::families::concave::{LastWeightTerm, Taylor};

/// Per row, so that the floor holds against any number of rows.
const STEEPNESS: f64 = 100.0;

/// n·ln v over the uncensored rows, where v = −(the last weight) is proportional to 1/σ.
/// A steep penalty beyond `limit` floors σ.
#[derive(Debug, Clone, Copy)]
pub struct Sharpness {
    pub rows: f64,
    pub limit: f64,
}

impl LastWeightTerm for Sharpness {
    fn at(&self, last_weight: f64) -> Taylor {
        let v = -last_weight;
        if v <= 0.0 || v.is_nan() {
            return Taylor {
                value: f64::NEG_INFINITY,
                slope: 0.0,
                curvature: 0.0,
            };
        }
        let excess = (v / self.limit - 1.0).max(0.0);
        let wall = if excess > 0.0 {
            STEEPNESS / self.limit.powi(2)
        } else {
            0.0
        };
        Taylor {
            value: self.rows * (v.ln() - 0.5 * STEEPNESS * excess * excess),
            slope: self.rows * (STEEPNESS * excess / self.limit - 1.0 / v),
            curvature: self.rows * (1.0 / (v * v) + wall),
        }
    }

    fn for_rows(&self, store: &Store) -> Result<Box<dyn LastWeightTerm>> {
        let rows = store.count(Some(Side::Inside as u32))?;
        Ok(Box::new(Self { rows, ..*self }))
    }
}

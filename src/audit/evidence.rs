//! A test by betting, which stays valid however often it is looked at and whatever is tried next
//! (Ramdas and others, 2023).
//!
//! Without an effect each score s is as likely as −s, so for any c the product of 1 + s/(c + |s|)
//! has mean 1. So has its average over c. That ever reaches 1/α with a chance of at most α.

use crate::base::linalg::log_sum_exp;

/// Small scales bet all on the sign, as suits a deterministic policy. Large ones suit weak effects in noise.
const SCALES: usize = 16;
const LARGEST_SCALE: f64 = 256.0;
const SCALES_APART: f64 = 4.0;

#[derive(Clone, Default)]
pub struct Evidence {
    ln_products: [f64; SCALES],
    /// The greatest so far.
    ln_e_value: f64,
}

impl Evidence {
    pub fn add(&mut self, score: f64) {
        if score == 0.0 {
            return;
        }
        let mut scale = LARGEST_SCALE;
        for (place, ln_product) in self.ln_products.iter_mut().enumerate() {
            let last = place + 1 == SCALES;
            *ln_product += (score / (if last { 0.0 } else { scale } + score.abs())).ln_1p();
            scale /= SCALES_APART;
        }
    }

    /// Takes the scores so far into the p-value.
    pub fn look(&mut self) {
        let ln_mean = log_sum_exp(self.ln_products.into_iter()) - (SCALES as f64).ln();
        self.ln_e_value = self.ln_e_value.max(ln_mean);
    }

    pub fn ln_p(&self) -> f64 {
        -self.ln_e_value
    }

    /// So many changes that repeat exactly reach the level, since each doubles the last product.
    pub fn repeats_needed(ln_level: f64) -> usize {
        (((SCALES as f64).ln() - ln_level) / std::f64::consts::LN_2) as usize + 1
    }
}

//! A test by betting: an e-process, which stays valid however often it is looked at and whatever is
//! tried next (Ramdas and others, 2023).
//!
//! Without an effect each score s is as likely as −s, so for any c the product of 1 + s/(c + |s|)
//! is a martingale with mean 1, and so is its average over c. By Ville's inequality, that average
//! ever reaches 1/α with a probability of at most α.

use crate::base::linalg::log_sum_exp;

/// The scales c form a geometric grid whose last is 0. Small ones bet everything on the sign, which
/// suits a deterministic policy. Large ones suit weak effects in noise.
const SCALES: usize = 16;
const LARGEST_SCALE: f64 = 256.0;
const SCALE_RATIO: f64 = 4.0;

#[derive(Clone, Default)]
pub struct EProcess {
    ln_products: [f64; SCALES],
    /// This is the maximum over all looks so far.
    ln_e_value: f64,
}

impl EProcess {
    pub fn add(&mut self, score: f64) {
        if score == 0.0 {
            return;
        }
        let mut scale = LARGEST_SCALE;
        for (index, ln_product) in self.ln_products.iter_mut().enumerate() {
            let is_last = index + 1 == SCALES;
            *ln_product += (score / (if is_last { 0.0 } else { scale } + score.abs())).ln_1p();
            scale /= SCALE_RATIO;
        }
    }

    /// Takes the scores so far into the p-value.
    pub fn look(&mut self) {
        self.ln_e_value = self.ln_e_value.max(self.ln_mean());
    }

    /// Shares the wealth equally among the scales again, for scores of another size. That leaves
    /// the average as it is, so it stays a martingale.
    pub fn rebalance(&mut self) {
        self.ln_products = [self.ln_mean(); SCALES];
    }

    fn ln_mean(&self) -> f64 {
        log_sum_exp(self.ln_products.into_iter()) - (SCALES as f64).ln()
    }

    pub fn ln_p(&self) -> f64 {
        -self.ln_e_value
    }

    /// Returns how many exact repeats of a change reach the level. Each doubles the product at c =
    /// 0.
    pub fn repeats_needed(ln_level: f64) -> usize {
        (((SCALES as f64).ln() - ln_level) / std::f64::consts::LN_2) as usize + 1
    }
}

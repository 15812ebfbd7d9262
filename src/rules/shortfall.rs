//! How much the units that pass alone leave unexplained.

use super::ledger::Ledger;
use crate::Result;
use crate::design::Subset;
use crate::families::Fit;

/// What the claimed units lose against the full policy, as a share of what no units lose. None
/// unless the loss is beyond chance at this level.
pub fn shortfall(ledger: &mut Ledger, claimed: &Subset, ln_level: f64) -> Result<Option<f64>> {
    ledger.fit([claimed.clone()])?;
    let is_rejected = |fit: &Fit| fit.statistic > ledger.evidence.set_critical(fit.df, ln_level);
    let Some(lost) = ledger.converged(claimed).filter(is_rejected) else {
        return Ok(None);
    };
    let none = ledger.units.none();
    ledger.fit([none.clone()])?;
    let share = |all: Fit| lost.effect / all.effect.max(lost.effect);
    Ok(ledger.converged(&none).map(share))
}

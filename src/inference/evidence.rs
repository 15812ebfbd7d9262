//! What the plan asks of a test, and what the rules ask of its evidence.

use serde::{Deserialize, Serialize};

use crate::base::chi_square::ChiSquare;
use crate::base::wire::{Word, word};
use crate::base::words::{count, names};
use crate::compute::Precision;
use crate::design::{Dataset, Subset, Units};
use crate::diagnostics::{Check, Finding};
use crate::families::{Fit, Fitted};
use crate::{Result, Test};

/// The chance that an interval turns out wider than planned. A plan may fail one time in five, and
/// the diagnostics take the rest of that.
pub(super) const WIDER_INTERVAL_CHANCE: f64 = 0.1;

#[derive(Debug, Clone, Copy)]
pub struct Request {
    pub test: Test,
    /// The strictest level that one unit will face.
    pub unit_level: f64,
    /// A unit's effect must be shown to exceed this many nats per step.
    pub min_effect: f64,
    /// Whether a rule will judge whole sets, and not only single units.
    pub judges_sets: bool,
    pub seed: u64,
}

/// A test, as it is chosen before anything is fitted.
pub trait Procedure: Sync {
    /// Whether the family must leave some rows unseen. If not, the test judges λ against critical
    /// values that grow with df, as pruning needs.
    fn holds_out(&self) -> bool {
        false
    }

    /// Applies the test to a fitted policy. The `findings` may select how each unit is tested.
    fn examine<'a>(
        &self,
        data: &'a Dataset,
        fitted: &'a dyn Fitted,
        findings: &[Finding],
    ) -> Result<Box<dyn Evidence + 'a>>;
}

/// A test, applied to one fitted policy. Levels and p-values are natural logarithms.
pub trait Evidence: Sync {
    /// Computes each subset's statistic.
    fn measure(&self, subsets: &[Subset], precision: Precision) -> Result<Vec<Fit>>;

    /// `fit` is the fit of the policy without that unit.
    fn unit_ln_p(&self, unit: usize, fit: &Fit) -> f64;

    /// Returns the confidence interval for the unit's effect, in nats per step. The upper end is
    /// infinite if the log sets no limit.
    fn interval(&self, unit: usize, fit: &Fit, ln_level: f64) -> [f64; 2];

    /// Predicts the bound below which an unused unit's interval would end nine times in ten, on a
    /// log that is `growth` times as long.
    fn likely_high(&self, unit: usize, fit: &Fit, ln_level: f64, growth: f64) -> f64 {
        let statistic = self.variance_inflation(unit, fit.df)
            * ChiSquare::PLAIN.critical(fit.df, WIDER_INTERVAL_CHANCE.ln());
        self.interval(unit, &Fit { statistic, ..*fit }, ln_level)[1] / growth
    }

    /// Returns the mean of λ/df when the unit is not used.
    fn variance_inflation(&self, _unit: usize, _df: usize) -> f64 {
        1.0
    }

    /// Tests one subset by itself. The result need be exact only near `ln_level` or below it.
    fn subset_ln_p(&self, subset: &Subset, fit: &Fit, ln_level: f64) -> Result<f64>;

    /// Returns the value of a unit's statistic at which its verdict would change.
    fn unit_critical(&self, df: usize, ln_level: f64) -> f64;

    /// A subset is rejected when its statistic exceeds this.
    fn set_critical(&self, df: usize, ln_level: f64) -> f64 {
        self.unit_critical(df, ln_level)
    }

    /// What dependence between steps multiplies λ by, if that was measured.
    fn design_effect(&self) -> Option<f64> {
        None
    }

    fn describe(&self) -> TestDescription;
}

/// All that a report says of a test.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TestDescription {
    /// This is the name in the JSON report.
    #[serde(deserialize_with = "word")]
    pub name: Word,
    #[serde(deserialize_with = "word")]
    pub phrase: Word,
    /// The symbol of the statistic, such as λ.
    #[serde(deserialize_with = "word")]
    pub symbol: Word,
    pub has_df: bool,
    /// This is set if the test lets steps depend on each other within clusters.
    pub clusters: Option<ClusterUse>,
    /// The units that were tested by sign flips.
    pub flipped: Vec<usize>,
    pub caveats: Vec<Caveat>,
}

impl TestDescription {
    pub(super) const LIKELIHOOD_RATIO: Self = Self {
        name: "lr",
        phrase: "likelihood ratio",
        symbol: "λ",
        has_df: true,
        clusters: None,
        flipped: Vec::new(),
        caveats: Vec::new(),
    };

    /// Returns a finding for each group of units for which no test holds.
    pub fn too_few_clusters(&self, all: &Units) -> Vec<Finding> {
        let finding = |caveat: &Caveat| {
            let Caveat::Untestable { units, clusters } = caveat else {
                return None;
            };
            let which = match units.len() == all.len() {
                true => "each unit".into(),
                false => names(units.iter().map(|&unit| &all.names[unit])),
            };
            let needed = clusters.needed.max(clusters.count + 1);
            let (evidence, advice) = match clusters.block_steps {
                None => (
                    count(clusters.count, "episode"),
                    format!("Log at least {needed} episodes"),
                ),
                Some(steps) => (
                    format!("{} independent stretches", clusters.count),
                    format!("Log at least {}", count(needed * steps, "step")),
                ),
            };
            let cause =
                format!("the evidence on {which} comes from only {evidence}, too few to test it");
            Some(Finding::failed(
                Check::Clustering,
                cause,
                advice,
                units.clone(),
            ))
        };
        self.caveats.iter().filter_map(finding).collect()
    }

    /// The units for which no test holds.
    pub fn untestable(&self) -> impl Iterator<Item = usize> {
        let units = self.caveats.iter().flat_map(|caveat| match caveat {
            Caveat::Untestable { units, .. } => &units[..],
            Caveat::InPlaceOf(_) => &[],
        });
        units.copied()
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct ClusterUse {
    pub count: usize,
    /// The fewest clusters that the test can work with.
    pub needed: usize,
    /// The length of each cluster, if they are blocks of steps and not whole episodes.
    pub block_steps: Option<usize>,
}

/// How a test falls short of what was asked.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Caveat {
    /// The clusters are too few for these units to reach the level.
    Untestable {
        units: Vec<usize>,
        clusters: ClusterUse,
    },
    /// The family cannot take this test, which was asked for.
    InPlaceOf(Test),
}

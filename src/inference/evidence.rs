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

/// The chance of a wider interval than is planned for. The checks take the rest of one in five.
pub(super) const UNLUCKY: f64 = 0.1;

#[derive(Debug, Clone, Copy)]
pub struct Request {
    pub test: Test,
    /// The strictest level that one unit will face.
    pub unit_level: f64,
    /// Nats per step that a unit must be shown to exceed.
    pub min_effect: f64,
    /// Whether a rule will judge whole sets, and not only single units.
    pub judges_sets: bool,
    pub seed: u64,
}

/// A test, before anything is fitted.
pub trait Procedure: Sync {
    /// Whether the family must leave some rows unseen. If not, the test judges λ against critical
    /// values that grow with df, as pruning needs.
    fn holds_out(&self) -> bool {
        false
    }

    fn examine<'a>(
        &self,
        data: &'a Dataset,
        fitted: &'a dyn Fitted,
        findings: &[Finding],
    ) -> Result<Box<dyn Evidence + 'a>>;
}

/// A test, applied to one fitted policy. Levels and p-values are natural logarithms.
pub trait Evidence: Sync {
    /// Each subset's statistic.
    fn measure(&self, subsets: &[Subset], precision: Precision) -> Result<Vec<Fit>>;

    /// `fit` is of the policy without that unit.
    fn unit_ln_p(&self, unit: usize, fit: &Fit) -> f64;

    /// For its effect, in nats per step. The upper end is infinite if the log sets no limit.
    fn interval(&self, unit: usize, fit: &Fit, ln_level: f64) -> [f64; 2];

    /// Where the interval of an unused unit would end nine times in ten, on a log so many times as long.
    fn likely_high(&self, unit: usize, fit: &Fit, ln_level: f64, growth: f64) -> f64 {
        let statistic =
            self.variance_inflation(unit, fit.df) * ChiSquare::PLAIN.critical(fit.df, UNLUCKY.ln());
        self.interval(unit, &Fit { statistic, ..*fit }, ln_level)[1] / growth
    }

    /// The mean of λ over its `df`, if the unit is not used.
    fn variance_inflation(&self, _unit: usize, _df: usize) -> f64 {
        1.0
    }

    /// For a subset that is tested by itself. It need be exact only near `ln_level`, or below.
    fn subset_ln_p(&self, subset: &Subset, fit: &Fit, ln_level: f64) -> Result<f64>;

    /// Where a unit's own statistic would change its verdict.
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
    /// As the JSON spells it.
    #[serde(deserialize_with = "word")]
    pub name: Word,
    #[serde(deserialize_with = "word")]
    pub phrase: Word,
    /// Of the statistic.
    #[serde(deserialize_with = "word")]
    pub symbol: Word,
    pub has_df: bool,
    /// For a test that lets steps depend on each other within clusters.
    pub clusters: Option<ClusterUse>,
    /// The units that took it.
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

    /// A finding for the units for which no test holds.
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
                &advice,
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
    /// The fewest that the test can work with.
    pub needed: usize,
    /// The length of each, if they are blocks of steps and not whole episodes.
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

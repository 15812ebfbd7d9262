//! What a check returns.

use super::row_filter::RowFilter;
use crate::data::Lags;

/// A way in which a unit can predict the action without being used, or a test can err.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Check {
    UnreadInputs,
    Leakage,
    Alignment,
    Duplicates,
    Outliers,
    ActionRepeat,
    Memory,
    Drift,
    Nonlinearity,
    Heteroskedasticity,
    SerialCorrelation,
    Overdispersion,
    Sparsity,
    SharedNoise,
    Clustering,
    PanelBias,
    Influence,
    SelectionBias,
}

impl Check {
    /// As the JSON spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::UnreadInputs => "unread_inputs",
            Self::Leakage => "leakage",
            Self::Alignment => "alignment",
            Self::Duplicates => "duplicates",
            Self::Outliers => "outliers",
            Self::ActionRepeat => "action_repeat",
            Self::Memory => "memory",
            Self::Drift => "drift",
            Self::Nonlinearity => "nonlinearity",
            Self::Heteroskedasticity => "heteroskedasticity",
            Self::SerialCorrelation => "serial_correlation",
            Self::Overdispersion => "overdispersion",
            Self::Sparsity => "sparsity",
            Self::SharedNoise => "shared_noise",
            Self::Clustering => "clustering",
            Self::PanelBias => "panel_bias",
            Self::Influence => "influence",
            Self::SelectionBias => "selection_bias",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Finding {
    pub check: Check,
    /// The check fails when this exceeds the threshold.
    pub statistic: f64,
    pub threshold: f64,
    /// Whether there is a sign of the fault, if only a slight one.
    pub is_suspected: bool,
    /// What is wrong if it fails, as a clause.
    pub cause: String,
    /// What the user can do about that, as a sentence.
    pub advice: String,
    /// The units that a failure concerns.
    pub units: Vec<usize>,
    /// Whether the noise is so evidently not what the policy expects that no unit's χ² is trusted.
    pub is_widespread: bool,
    pub remedy: Remedy,
    /// Whether the run has gone on to the model that the remedy asks for.
    pub is_remedied: bool,
}

/// What makes up for a failed check.
#[derive(Debug, Clone, PartialEq)]
pub enum Remedy {
    /// Nothing does, so the claims are withheld.
    Withhold,
    /// Each claim must survive the rival.
    Retest,
    FilterRows(RowFilter),
    AddLags(Lags),
    Network,
    /// How λ is read for each unit, and then for each span of lags.
    Calibrate(Vec<Inflation>),
    /// λ is read as a sum of χ² variables with these weights.
    Reweight(Vec<f64>),
}

/// How far one unit's λ may exceed χ² when the unit is not used.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Inflation {
    /// If χ² cannot be trusted, the largest factor by which λ may be too high.
    pub bound: Option<f64>,
    /// Otherwise, what λ is divided by for a slight excess of variance.
    pub discount: f64,
    /// The autocorrelation time of its scores. It is infinite if they persist for whole episodes.
    pub time: f64,
    /// Whether all its evidence comes from differences between episodes.
    pub is_fixed: bool,
}

impl Inflation {
    pub const NONE: Self = Self {
        bound: None,
        discount: 1.0,
        time: 1.0,
        is_fixed: false,
    };

    /// The worse of the two in each respect.
    pub fn or(self, other: Self) -> Self {
        Self {
            bound: self.bound.into_iter().chain(other.bound).reduce(f64::max),
            discount: self.discount.max(other.discount),
            time: self.time.max(other.time),
            is_fixed: self.is_fixed || other.is_fixed,
        }
    }

    pub fn is_flawed(&self) -> bool {
        self.bound.is_some()
    }

    /// Whether there is any sign against χ², however slight.
    pub fn is_suspect(&self) -> bool {
        self.is_flawed() || self.discount > 1.0
    }

    /// Whether its evidence is the number of episodes, and not of rows.
    pub fn is_tied_to_episodes(&self) -> bool {
        self.time.is_infinite()
    }
}

impl Finding {
    pub fn passed(check: Check) -> Self {
        Self {
            check,
            statistic: 0.0,
            threshold: 0.0,
            is_suspected: false,
            cause: String::new(),
            advice: String::new(),
            units: Vec::new(),
            is_widespread: false,
            remedy: Remedy::Retest,
            is_remedied: false,
        }
    }

    /// For a check that counts faults, and allows none.
    pub fn failed(check: Check, cause: String, advice: &str, units: Vec<usize>) -> Self {
        Self {
            statistic: 1.0,
            is_suspected: true,
            cause,
            advice: advice.into(),
            units,
            remedy: Remedy::Withhold,
            ..Self::passed(check)
        }
    }

    /// It fails for those of the first so many `units` whose χ² cannot be trusted.
    pub(super) fn calibrating(
        check: Check,
        cause: &str,
        each: Vec<Inflation>,
        units: usize,
    ) -> Self {
        let units: Vec<usize> = (0..units).filter(|&own| each[own].is_flawed()).collect();
        Self {
            statistic: units.len() as f64,
            is_suspected: !units.is_empty(),
            cause: cause.into(),
            units,
            remedy: Remedy::Calibrate(each),
            ..Self::passed(check)
        }
    }

    pub fn remedied(&self) -> Self {
        Self {
            is_remedied: true,
            ..self.clone()
        }
    }

    pub fn has_failed(&self) -> bool {
        self.statistic > self.threshold
    }

    /// Whether it failed in the model that is being tested, and not in one that the run has left.
    pub fn stands(&self) -> bool {
        self.has_failed() && !self.is_remedied
    }
}

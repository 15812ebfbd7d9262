//! What a diagnostic returns: the assumption, the units concerned, a statistic and the remedy.

use super::row_filter::RowFilter;
use crate::base::message::Message;
use crate::data::Lags;
use crate::design::Dataset;

/// A way in which a unit can predict the action without being used, or a test can err.
///
/// Only a check that other code must recognise needs a variant.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Check {
    Duplicates,
    Outliers,
    Memory,
    Drift,
    Nonlinearity,
    Heteroskedasticity,
    SerialCorrelation,
    Clustering,
    PanelBias,
    Influence,
    /// Any other check, under its name in the report.
    Other(&'static str),
}

impl Check {
    /// Returns the name in the JSON report.
    pub fn name(self) -> &'static str {
        match self {
            Self::Duplicates => "duplicates",
            Self::Outliers => "outliers",
            Self::Memory => "memory",
            Self::Drift => "drift",
            Self::Nonlinearity => "nonlinearity",
            Self::Heteroskedasticity => "heteroskedasticity",
            Self::SerialCorrelation => "serial_correlation",
            Self::Clustering => "clustering",
            Self::PanelBias => "panel_bias",
            Self::Influence => "influence",
            Self::Other(name) => name,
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
    pub advice: Message,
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
    /// Nothing makes up for it, so the claims are withheld.
    Withhold,
    /// Each claim must survive the rival.
    Retest,
    /// The run starts again without some rows.
    FilterRows(RowFilter),
    /// The run starts again with earlier actions or states as inputs.
    AddLags(Lags),
    /// The run starts again with a network, if it can.
    Network,
    /// λ is read with these inflations: one for each unit, and then one for each span of lags.
    Calibrate(Vec<Inflation>),
    /// λ is read as a sum of χ² variables with these weights.
    Reweight(Vec<f64>),
}

/// How far one unit's λ may exceed χ² when the unit is not used.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Inflation {
    /// If χ² cannot be trusted, the largest factor by which λ may be too high.
    pub bound: Option<f64>,
    /// λ is divided by this for a slight excess of variance, where χ² is still trusted.
    pub discount: f64,
    /// The autocorrelation time of the unit's scores. It is infinite if they persist for whole
    /// episodes.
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

    /// Returns the worse of the two in each respect.
    pub fn or(self, other: Self) -> Self {
        Self {
            bound: self.bound.into_iter().chain(other.bound).reduce(f64::max),
            discount: self.discount.max(other.discount),
            time: self.time.max(other.time),
            is_fixed: self.is_fixed || other.is_fixed,
        }
    }

    /// Whether χ² cannot be trusted.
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

pub fn all_units(data: &Dataset) -> Vec<usize> {
    (0..data.hypotheses.units.len()).collect()
}

impl Finding {
    pub fn passed(check: Check) -> Self {
        Self {
            check,
            statistic: 0.0,
            threshold: 0.0,
            is_suspected: false,
            cause: String::new(),
            advice: Message::default(),
            units: Vec::new(),
            is_widespread: false,
            remedy: Remedy::Retest,
            is_remedied: false,
        }
    }

    /// Makes a failure that withholds the claims on `units`. A check with a statistic or a remedy
    /// overrides those fields.
    pub fn failed(
        check: Check,
        cause: String,
        advice: impl Into<Message>,
        units: Vec<usize>,
    ) -> Self {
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

    /// Records the inflation of each unit and span, and fails for the units whose χ² cannot be
    /// trusted.
    pub(super) fn calibrating(
        check: Check,
        cause: &str,
        data: &Dataset,
        of_unit: impl Fn(usize) -> Inflation,
    ) -> Self {
        let each = Vec::from_iter((0..data.hypotheses.units.len_with_spans()).map(of_unit));
        let mut units = all_units(data);
        units.retain(|&unit| each[unit].is_flawed());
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

//! The null distribution of λ for independent steps, with corrections for a small sample and for
//! noise that outputs share.

use crate::base::chi_square::ChiSquare;
use crate::design::Dataset;
use crate::families::Scored;

pub struct Reference<'a> {
    scored: &'a dyn Scored,
    /// This carries only the margin for `--min-effect`.
    plain: ChiSquare<'static>,
    spectrum: Vec<f64>,
    /// Whether each unit feeds all the outputs, and so meets the noise that they share.
    units_span_outputs: bool,
}

impl<'a> Reference<'a> {
    pub fn new(
        data: &Dataset,
        scored: &'a dyn Scored,
        spectrum: Vec<f64>,
        min_effect: f64,
    ) -> Self {
        Self {
            scored,
            plain: ChiSquare::above_effect(min_effect, data.rows()),
            spectrum,
            units_span_outputs: data.hypotheses.units.treat_outputs_alike(),
        }
    }

    pub fn for_unit(&self, df: usize) -> ChiSquare<'_> {
        let spectrum = self.units_span_outputs.then_some(&self.spectrum[..]);
        ChiSquare {
            spectrum: spectrum.unwrap_or_default(),
            ..self.for_set(df)
        }
    }

    pub fn for_set(&self, df: usize) -> ChiSquare<'_> {
        ChiSquare {
            design_effect: self.scored.inflation(df),
            spectrum: &self.spectrum,
            ..self.plain
        }
    }

    /// Returns one distribution for sets of every size, since their critical values must grow with
    /// df. A single degree of freedom has the largest small-sample factor.
    pub fn for_all_sets(&self, design_effect: f64) -> ChiSquare<'_> {
        let smallest = self.for_set(1);
        ChiSquare {
            design_effect: smallest.design_effect.max(design_effect),
            ..smallest
        }
    }
}

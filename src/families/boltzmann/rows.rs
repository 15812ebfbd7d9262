//! Prepares rows for the logit's kernels: whitened terms, labelled by their action.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::base::linalg::Vector;
use crate::compute::{Affine, AffineRows, Head, Layout, Preparation, Rows};
use crate::data::Block;
use crate::design::{Choices, Dataset, Encoding};
use crate::families::concave;
use crate::families::residuals::{Residualiser, Residuals};

#[derive(Serialize, Deserialize)]
pub struct LogitRows {
    encoding: Arc<Encoding>,
    whitening: Affine,
    /// This whitens the shared terms.
    shared: Affine,
    masked: bool,
    choices: Choices,
}

impl LogitRows {
    pub fn new(data: &Dataset) -> Self {
        Self {
            encoding: data.encoding.clone(),
            whitening: data.hypotheses.design.affine(),
            choices: data.survey.choices.clone(),
            shared: data.hypotheses.shared.affine(),
            masked: data.is_masked(),
        }
    }

    pub fn of_encoded(&self, block: &Block) -> Rows<f64> {
        let values = self
            .whitening
            .apply(block.rows(), &[block.features.table()]);
        let mut rows = Rows::of(block, values, self.choices.labels(&block.actions));
        let columns = &self.choices.columns;
        for row in (0..block.rows()).filter(|_| self.masked) {
            rows.barred.extend(
                columns
                    .iter()
                    .map(|&action| f64::from(!block.offers(row, action))),
            );
        }
        if self.shared.width > 0 {
            let width = self.encoding.terms.shared().len();
            let differences = self.differences(block, &rows.labels, width);
            rows.shared = self
                .shared
                .apply(differences.len() / width, &[(&differences, width)]);
        }
        rows
    }

    /// Each output's shared terms, less the reference's. Where that is not on offer, any action
    /// that is will do, since only differences matter.
    fn differences(&self, block: &Block, labels: &[u32], width: usize) -> Vec<f64> {
        let columns = &self.choices.columns;
        let mut differences = Vec::with_capacity(block.per_action.values.len());
        for (row, values) in block.per_action.rows().enumerate() {
            let base = if block.offers(row, columns[0]) {
                columns[0]
            } else {
                columns[labels[row] as usize]
            };
            let of = |column: usize| &values[column * width..][..width];
            for &column in &columns[1..] {
                let action = if block.offers(row, column) {
                    column
                } else {
                    base
                };
                differences.extend(
                    of(action)
                        .iter()
                        .zip(of(base))
                        .map(|(value, base)| value - base),
                );
            }
        }
        differences
    }
}

#[typetag::serde]
impl Preparation for LogitRows {
    fn layout(&self) -> Layout {
        Layout {
            head: Head::Softmax,
            width: self.whitening.width,
            outputs: self.choices.names.len() - 1,
            shared: self.shared.width,
            masked: self.masked,
        }
    }

    fn rows(&self, block: Block) -> Result<Rows<f64>> {
        Ok(self.of_encoded(&self.encoding.encode(block)?))
    }

    fn as_affine(&self) -> Option<&dyn AffineRows> {
        Some(self)
    }
}

impl AffineRows for LogitRows {
    fn affine(&self) -> &Affine {
        &self.whitening
    }

    fn label(&self, action: &[f64]) -> u32 {
        self.choices.label(action)
    }
}

#[derive(Serialize, Deserialize)]
pub struct LogitResiduals {
    pub rows: Arc<LogitRows>,
    /// It is None for a fit that leaves only rounding.
    pub point: Option<Vector>,
}

#[typetag::serde]
impl Residualiser for LogitResiduals {
    fn of(&self, block: &Block) -> Residuals {
        let layout = self.rows.layout();
        match &self.point {
            Some(point) => concave::residuals(layout, &self.rows.of_encoded(block), point),
            None => Residuals::zeros(layout.outputs, block.rows()),
        }
    }
}

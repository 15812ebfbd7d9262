//! Least squares of the standardised actions on the whitened terms.

use std::ops::Range;

use super::FLOOR;
use crate::Result;
use crate::base::linalg::{Matrix, damped_inverse_factor, orthonormal};
use crate::base::ordered::wave_size;
use crate::compute::Moments;
use crate::compute::cpu::Affine;
use crate::fit::design::Design;
use crate::fit::{Steps, Survey};

#[derive(Clone)]
pub struct Regression {
    /// The action dimension, centre and standard deviation of each output.
    dimensions: Vec<usize>,
    pub centre: Vec<f64>,
    pub deviation: Vec<f64>,
    /// After refining, T such that T·z is whiter than the design's z. `weights` are on T·z.
    correction: Option<Matrix>,
    /// rank × outputs.
    pub weights: Matrix,
    /// The residuals' second moments.
    pub residual: Matrix,
}

impl Regression {
    pub fn new(steps: &Steps, survey: &Survey, design: &Design) -> Self {
        let terms = steps.terms.len();
        let columns: Vec<usize> = survey
            .varying
            .iter()
            .map(|dimension| terms + dimension)
            .collect();
        let deviation: Vec<f64> = columns
            .iter()
            .map(|&column| survey.moments.deviation(column))
            .collect();
        let (second, extents) = survey.moments.second(design.intercept);
        let factor = |output: usize| extents[columns[output]] / deviation[output];
        let across = Matrix::from_fn(terms, columns.len(), |term, output| {
            match design.is_live(term) {
                true => {
                    second[(term, columns[output])]
                        * (extents[term] / design.scale[term])
                        * factor(output)
                }
                false => 0.0,
            }
        });
        let among = Matrix::from_fn(columns.len(), columns.len(), |a, b| {
            second[(columns[a], columns[b])] * factor(a) * factor(b)
        });
        let weights = design.whitening.transpose() * across;
        Self {
            dimensions: survey.varying.clone(),
            centre: columns
                .iter()
                .map(|&column| {
                    if design.intercept {
                        survey.moments.mean[column]
                    } else {
                        0.0
                    }
                })
                .collect(),
            deviation,
            correction: None,
            residual: unexplained(among, &weights),
            weights,
        }
    }

    /// Whether rounding in the moments could show in λ: near-dependent terms, or residuals that are
    /// a small difference of large numbers.
    pub fn is_rough(&self, steps: &Steps, survey: &Survey, design: &Design) -> bool {
        // The GPU rounds each value to 2⁻³¹ of its column's range.
        let spans = design
            .scale
            .iter()
            .enumerate()
            .filter(|(_, scale)| **scale > 0.0)
            .map(|(term, scale)| survey.moments.range(term) / scale);
        let quantum = if steps.backend.is_gpu() {
            spans.fold(1.0, f64::max) / 2f64.powi(31)
        } else {
            0.0
        };
        let slopes = &design.whitening * &self.weights;
        let cancellation = |output: usize| {
            (1.0 + slopes.column(output).norm_squared())
                / self.residual[(output, output)].max(FLOOR)
        };
        let magnified = (0..slopes.ncols())
            .map(cancellation)
            .fold(design.whitening.norm_squared(), f64::max);
        magnified * (quantum * quantum).max(1e-15) > 1e-7
    }

    /// A second pass on the CPU over the whitened terms and the residuals, whose moments cancel nothing.
    pub fn refine(&self, steps: &Steps, design: &Design) -> Result<Self> {
        let (rank, outputs, host) = (design.rank(), self.centre.len(), steps.backend.host());
        let affine = self.affine(steps, design, 0..outputs);
        let mut total = Moments::empty(affine.width);
        let reduce = |block| {
            let block = steps.prepare(block)?;
            host.moments(
                block.rows(),
                &[(
                    &affine.apply(block.rows(), &steps.tables(&block)),
                    affine.width,
                )],
            )
        };
        steps.pass(
            "refining in double precision",
            wave_size(2 * affine.width.pow(2)),
            reduce,
            |part| {
                total.merge(&part);
                Ok(())
            },
        )?;
        let (second, extents) = total.second(design.intercept);
        let unit = |column: usize| {
            extents[column]
                * column
                    .checked_sub(design.width())
                    .map_or(1.0, |output| self.spread(output))
        };
        let second = second.map_with_location(|i, j, value| value * unit(i) * unit(j));
        let white = second.view((0, 0), (rank, rank)).into_owned();
        let Some(correction) = damped_inverse_factor(&white, 1e-300) else {
            return Ok(self.clone());
        };
        let update = &correction * second.view((0, design.width()), (rank, outputs));
        Ok(Self {
            weights: &correction * (white * self.design_weights()) + &update,
            residual: unexplained(
                second
                    .view((design.width(), design.width()), (outputs, outputs))
                    .into_owned(),
                &update,
            ),
            correction: Some(correction),
            ..self.clone()
        })
    }

    /// The residuals' floored standard deviation.
    pub fn spread(&self, output: usize) -> f64 {
        self.residual[(output, output)].max(FLOOR).sqrt()
    }

    /// `--sigma` for an output, in units of the action's own deviation.
    pub fn known_sigma(&self, steps: &Steps, output: usize) -> f64 {
        let given = &steps.settings.sigma;
        (given[self.dimensions[output] % given.len()] / self.deviation[output]).clamp(1e-100, 1e100)
    }

    /// The weights on the design's own z.
    pub fn design_weights(&self) -> Matrix {
        self.correction.as_ref().map_or_else(
            || self.weights.clone(),
            |correction| correction.transpose() * &self.weights,
        )
    }

    /// A design's normals → an orthonormal basis of what they forbid, in the coordinates of `weights`.
    pub fn basis(&self, normals: Matrix) -> Matrix {
        orthonormal(self.corrected(normals))
    }

    pub fn corrected(&self, normals: Matrix) -> Matrix {
        match &self.correction {
            Some(correction) => correction * normals,
            None => normals,
        }
    }

    /// Terms and actions → whitened rows, and then the residuals of some outputs over their spread.
    pub fn affine(&self, steps: &Steps, design: &Design, outputs: Range<usize>) -> Affine {
        let (centres, residuals) = self.residual_map(steps, design, outputs);
        design.affine_with(&centres, &residuals)
    }

    /// The actions' centres, and centred terms and actions → the residuals of some outputs over their spread.
    pub fn residual_map(
        &self,
        steps: &Steps,
        design: &Design,
        outputs: Range<usize>,
    ) -> (Vec<f64>, Matrix) {
        let (terms, dimensions) = (steps.terms.len(), steps.log.actions.len());
        let slopes = design.raw_whitening() * self.design_weights();
        let (mut centres, mut extra) = (
            vec![0.0; dimensions],
            Matrix::zeros(terms + dimensions, outputs.len()),
        );
        for (column, output) in outputs.enumerate() {
            centres[self.dimensions[output]] = self.centre[output];
            extra
                .view_mut((0, column), (terms, 1))
                .copy_from(&(slopes.column(output) / -self.spread(output)));
            extra[(terms + self.dimensions[output], column)] =
                1.0 / (self.deviation[output] * self.spread(output));
        }
        (centres, extra)
    }

    pub fn raw_weights(&self, design: &Design) -> Matrix {
        self.in_log_units(
            design,
            self.design_weights().resize_vertically(design.width(), 0.0),
        )
    }

    /// Weights from whitened rows to standardised actions (width × outputs), in the log's own units.
    pub fn in_log_units(&self, design: &Design, weights: Matrix) -> Matrix {
        let intercept = design.centre.len();
        let raw = design.raw_weights(&weights);
        raw.map_with_location(|output, term, weight| {
            weight * self.deviation[output]
                + if term == intercept {
                    self.centre[output]
                } else {
                    0.0
                }
        })
    }
}

fn unexplained(second: Matrix, weights: &Matrix) -> Matrix {
    (second - weights.transpose() * weights)
        .map_with_location(|a, b, value| if a == b { value.max(0.0) } else { value })
}

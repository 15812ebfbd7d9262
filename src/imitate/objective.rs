//! The likelihood that imitation maximises, on the free terms in comparable units.
//!
//! An exact fit diverges under separation, so every Boltzmann fit has the weak prior N(0, 10²) on each
//! weight. Priors and penalties act on weights per standard deviation, or per unit of an indicator.

use std::ops::Range;

use super::solve::{Penalty, Quadratic, maximise};
use super::{Cloned, Imitator, Method};
use crate::Result;
use crate::base::linalg::{Matrix, Vector, dot, softmax};
use crate::base::ordered::{add_into, in_order, wave_size};
use crate::compute::Head;
use crate::compute::{Layout, Moments, Precision, Rows, Store};
use crate::data::Block;
use crate::fit::concave;
use crate::model::{Choices, NOISE_FLOOR};

const PRIOR_DEVIATION: f64 = 10.0;

pub struct Objective<'a> {
    log: &'a Imitator<'a>,
    /// Each free term, with its centre and scale.
    free: Vec<(usize, f64, f64)>,
    hold_out: bool,
}

impl<'a> Objective<'a> {
    pub fn new(log: &'a Imitator, free: Vec<usize>, hold_out: bool) -> Self {
        let (design, moments) = (&log.space.design, &log.survey.moments);
        let units = |term: usize| match (moments.least[term], moments.most[term]) {
            (0.0, 1.0) => (term, 0.0, 1.0),
            _ => (term, design.centre[term], design.scale[term]),
        };
        Self {
            log,
            free: free.into_iter().map(units).collect(),
            hold_out,
        }
    }

    /// The free terms, and then the intercept's column, which is zero if there is none.
    fn width(&self) -> usize {
        self.free.len() + 1
    }

    fn read(&self, part: Range<usize>) -> Result<(Block, Vec<f64>)> {
        let block = self
            .log
            .steps
            .read(part)?
            .filtered(|row| !(self.hold_out && self.log.is_held_out(row)));
        let constant = f64::from(self.log.space.design.intercept);
        let row = |terms: &[f64]| {
            self.free
                .iter()
                .map(|&(term, centre, scale)| (terms[term] - centre) / scale)
                .chain([constant])
                .collect::<Vec<_>>()
        };
        let values = block.iter().flat_map(|(_, terms, _)| row(terms)).collect();
        Ok((block, values))
    }

    fn penalty(&self, method: Method, strength: f64, prior: f64, outputs: usize) -> Penalty {
        let of = |kind: Method| {
            Vector::from_fn(outputs * self.width(), |index, _| {
                strength * f64::from(method == kind && index % self.width() < self.free.len())
            })
        };
        Penalty {
            squares: of(Method::Ridge).add_scalar(prior),
            absolute: of(Method::Lasso),
        }
    }

    pub fn fit(&self, method: Method, strength: f64) -> Result<Cloned> {
        let steps = &self.log.steps;
        let (outputs, (weights, sigma, converged)) = match &self.log.survey.choices {
            Some(choices) => (
                choices.names.clone(),
                self.boltzmann(choices, method, strength)?,
            ),
            None => (
                steps
                    .log
                    .actions
                    .iter()
                    .map(|action| action.name.clone())
                    .collect(),
                self.gaussian(method, strength)?,
            ),
        };
        let terms = steps.terms.len();
        let mut raw = Matrix::zeros(weights.ncols(), terms + 1);
        raw.set_column(terms, &weights.row(self.free.len()).transpose());
        for (row, &(term, centre, scale)) in self.free.iter().enumerate() {
            let slopes = weights.row(row).transpose() / scale;
            raw.column_mut(terms).axpy(-centre, &slopes, 1.0);
            raw.set_column(term, &slopes);
        }
        Ok(Cloned {
            family: steps.family,
            terms: (0..terms)
                .map(|term| steps.terms.name(term).to_owned())
                .collect(),
            outputs,
            weights: raw,
            sigma,
            converged,
        })
    }

    /// Every action has weights, so that no penalty depends on which is the reference.
    fn boltzmann(
        &self,
        choices: &Choices,
        method: Method,
        strength: f64,
    ) -> Result<(Matrix, Vec<f64>, bool)> {
        let (steps, width, actions) = (&self.log.steps, self.width(), choices.names.len());
        let load = |part| {
            let (block, values) = self.read(part)?;
            Ok(Rows {
                values,
                labels: block
                    .iter()
                    .map(|(.., action)| choices.label(action))
                    .collect(),
                counts: vec![1.0; block.rows()],
            })
        };
        let rows = steps
            .parts()
            .into_iter()
            .map(|part| Ok(self.read(part)?.0.rows()))
            .sum::<Result<usize>>()?
            .max(1) as f64;
        let layout = Layout {
            head: Head::Softmax,
            width,
            outputs: actions - 1,
        };
        let likelihood = concave::Objective {
            store: Store::new(&steps.backend, layout, steps.parts(), steps.budget(), load),
            rows,
            sharpness: None,
        };
        let relative = Matrix::from_fn(layout.parameters(), actions * width, |row, column| {
            f64::from(column == row + width) - f64::from(column == row % width)
        });
        let evaluate = |weights: &Vector| {
            let local = likelihood
                .locals(&[&relative * weights], Precision::Double)?
                .swap_remove(0);
            let mut quadratic = Quadratic {
                value: local.log_likelihood / rows,
                gradient: relative.tr_mul(&local.gradient) / rows,
                curvature: relative.transpose() * local.information * &relative / rows,
            };
            if matches!(method, Method::Shannon | Method::Tsallis) {
                let sums = self.entropy(method, weights)?;
                quadratic.value += strength * sums[0] / rows;
                quadratic.gradient += Vector::from_column_slice(&sums[1..]) * (strength / rows);
                // Near the uniform policy, where it matters, the entropy curves as the likelihood does.
                quadratic.curvature *= 1.0 + strength;
            }
            Ok(quadratic)
        };
        let (weights, converged) = maximise(
            evaluate,
            &self.penalty(
                method,
                strength,
                0.5 / (PRIOR_DEVIATION.powi(2) * rows),
                actions,
            ),
        )?;
        let mut weights = Matrix::from_column_slice(width, actions, weights.as_slice());
        let mean = weights.column_mean();
        weights
            .column_iter_mut()
            .for_each(|mut action| action -= &mean);
        Ok((weights, Vec::new(), converged))
    }

    /// Σ entropy over the rows, and then its gradient.
    fn entropy(&self, method: Method, weights: &Vector) -> Result<Vec<f64>> {
        let mut total = vec![0.0; 1 + weights.len()];
        let of_part = |part: &Range<usize>| {
            Ok(entropy_sums(
                method,
                weights.as_slice(),
                &self.read(part.clone())?.1,
                self.width(),
            ))
        };
        in_order(
            &self.log.steps.parts(),
            wave_size(total.len()),
            of_part,
            |sums| {
                add_into(&mut total, &sums);
                Ok(())
            },
        )?;
        Ok(total)
    }

    /// Each dimension is a least-squares problem on the action over its standard deviation.
    fn gaussian(&self, method: Method, strength: f64) -> Result<(Matrix, Vec<f64>, bool)> {
        let (
            Imitator {
                steps,
                survey,
                space,
                ..
            },
            width,
        ) = (self.log, self.width());
        let (terms, dimensions) = (steps.terms.len(), steps.log.actions.len());
        let deviations: Vec<f64> = (terms..terms + dimensions)
            .map(|column| survey.moments.deviation(column))
            .collect();
        let centres: Vec<f64> = (0..dimensions)
            .map(|i| {
                if space.design.intercept || deviations[i] == 0.0 {
                    survey.moments.mean[terms + i]
                } else {
                    0.0
                }
            })
            .collect();
        let of_part = |part: &Range<usize>| {
            let (mut block, values) = self.read(part.clone())?;
            let units = centres.iter().zip(&deviations).cycle();
            block
                .actions
                .iter_mut()
                .zip(units)
                .for_each(|(action, (centre, &deviation))| {
                    *action = if deviation > 0.0 {
                        (*action - centre) / deviation
                    } else {
                        0.0
                    }
                });
            steps.backend.moments(
                block.rows(),
                &[(&values, width), (&block.actions, dimensions)],
            )
        };
        let mut total = Moments::empty(width + dimensions);
        in_order(
            &steps.parts(),
            wave_size(total.width().pow(2)),
            of_part,
            |part| {
                total.merge(&part);
                Ok(())
            },
        )?;
        let sums = total.sums_of_products() / total.rows.max(1) as f64;
        let curvature = sums.view((0, 0), (width, width)).into_owned();
        let (mut weights, mut sigma, mut all_converged) =
            (Matrix::zeros(width, dimensions), Vec::new(), true);
        for (dimension, at) in (width..width + dimensions).enumerate() {
            let across: Vector = sums.column(at).rows(0, width).into_owned();
            let evaluate = |weights: &Vector| {
                let gradient = &across - &curvature * weights;
                Ok(Quadratic {
                    value: 0.5 * ((&across + &gradient).dot(weights) - sums[(at, at)]),
                    gradient,
                    curvature: curvature.clone(),
                })
            };
            let (own, converged) = maximise(evaluate, &self.penalty(method, strength, 1e-13, 1))?;
            let estimated = (-2.0 * evaluate(&own)?.value)
                .max(NOISE_FLOOR.powi(2))
                .sqrt()
                * deviations[dimension];
            sigma.push(
                steps
                    .settings
                    .sigma
                    .iter()
                    .cycle()
                    .nth(dimension)
                    .copied()
                    .unwrap_or(estimated),
            );
            weights.set_column(dimension, &(own * deviations[dimension]));
            weights[(width - 1, dimension)] += centres[dimension];
            all_converged &= converged;
        }
        Ok((weights, sigma, all_converged))
    }
}

/// An entropy is E[h(p)] for a surprise h, and its slope in action k's score is pₖ(gₖ − E[g]), with g = ∂(p·h)/∂p.
fn entropy_sums(method: Method, weights: &[f64], rows: &[f64], width: usize) -> Vec<f64> {
    let (mut sums, mut p) = (
        vec![0.0; 1 + weights.len()],
        vec![0.0; weights.len() / width],
    );
    let surprise = |p: f64| {
        if method == Method::Shannon {
            -p.max(1e-300).ln()
        } else {
            1.0 - p
        }
    };
    let steepness = if method == Method::Shannon { 1.0 } else { 2.0 };
    for row in rows.chunks_exact(width) {
        p.iter_mut()
            .zip(weights.chunks_exact(width))
            .for_each(|(score, weights)| *score = dot(weights, row));
        softmax(&mut p);
        let entropy: f64 = p.iter().map(|&p| p * surprise(p)).sum();
        sums[0] += entropy;
        for (sums, &p) in sums[1..].chunks_exact_mut(width).zip(&p) {
            let slope = steepness * p * (surprise(p) - entropy);
            sums.iter_mut()
                .zip(row)
                .for_each(|(sum, value)| *sum += slope * value);
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entropy_gradients_match_finite_differences() {
        let (weights, rows) = (
            [0.3, -1.0, 0.8, 0.1, -0.4, 2.0],
            [1.0, 0.5, -2.0, 1.0, 0.2, -0.7],
        );
        for method in [Method::Shannon, Method::Tsallis] {
            crate::base::testing::assert_gradient(
                &weights,
                &entropy_sums(method, &weights, &rows, 2)[1..],
                |weights| entropy_sums(method, weights, &rows, 2)[0],
            );
        }
    }
}

//! Fits the logit by maximum likelihood. Its weights are on the whitened terms, one action after
//! another.

use std::sync::Arc;

use rayon::prelude::*;

use super::collapse::collapse;
use super::null_space;
use super::rows::{LogitResiduals, LogitRows};
use crate::base::linalg::{Matrix, Vector};
use crate::base::words::count;
use crate::compute::{Executor, Layout, Precision, Preparation};
use crate::data::Block;
use crate::design::{Clusters, Dataset, Hypotheses, Subset, sample_of};
use crate::families::concave::{Likelihood, Problem, Status, WarmStart};
use crate::families::fitted::{Fit, Fitted, Scored, Summary};
use crate::families::residuals::Residualiser;
use crate::families::scores::{At, Scores};
use crate::policy::{ContinuousAction, Linear};
use crate::{Error, Result};

/// The pilot sample is at most one part in this many of the log.
const PILOT_PARTS: usize = 8;
/// Drawing a new sample for the pilot pays only if it is at most one part in this many.
const LARGER_PILOT_PARTS: usize = 16;
/// With fewer rows, the pilot's optimum is a poor start.
const PILOT_ROWS_PER_WEIGHT: usize = 6;
/// With this many, most subsets need only one pass over the log. A long log gets a sample of that size.
const IDEAL_ROWS_PER_WEIGHT: usize = 160;
/// A row is held as read, whitened and narrowed, with room to spare.
const PILOT_BYTES_PER_VALUE: usize = 64;
/// With this many weights, an information matrix costs more than a whole ascent on gradients.
const WIDE: usize = 256;
/// A policy whose ℓ is above this explains every action, and its residuals are rounding.
const PERFECT_FIT: f64 = -0.1;

/// The shared weights take part in a separation if they carry this share of its direction.
const SHARED_DIVERGES: f64 = 0.1;

pub struct BoltzmannFit<'a> {
    data: &'a Dataset<'a>,
    rows: Arc<LogitRows>,
    /// See [`Likelihood::null_space`].
    null_space: Option<Matrix>,
    problem: Problem<'a>,
    summary: Summary,
}

impl<'a> BoltzmannFit<'a> {
    pub fn new(data: &'a Dataset) -> Result<Self> {
        let executor = &data.executor;
        let rows = Arc::new(LogitRows::new(data));
        let layout = rows.layout();
        let (store, pilot) = match collapse(data)? {
            Some(distinct) => (
                executor.store_given(rows.clone(), rows.of_encoded(&distinct)),
                None,
            ),
            None => {
                let budget = data.memory.stored_rows;
                (
                    executor.store(rows.clone(), &executor.all_rows(), budget),
                    pilot(data, &rows)?,
                )
            }
        };
        let mut likelihood = Likelihood::new(store, data.steps());
        if layout.width > 0 && (layout.masked || layout.shared > 0) {
            likelihood.null_space = null_space::basis(
                &likelihood,
                &of_block(&executor.on_host(), &rows, &data.sample),
            )?;
        }
        let null_space = likelihood.null_space.clone();
        let pilot = pilot.filter(|_| null_space.is_none());
        let is_wide = layout.parameters() >= WIDE && !layout.masked && layout.shared == 0;
        let warm_start = match pilot {
            Some(pilot) => WarmStart::Pilot(Box::new(pilot)),
            None if is_wide => WarmStart::Curvature(constant_curvature(data)),
            None => WarmStart::None,
        };
        let mut origin = best_constant_policy(data, layout);
        if let Some(null_space) = &null_space {
            origin -= null_space * null_space.tr_mul(&origin);
        }
        let nothing_pinned = Matrix::zeros(layout.parameters(), 0);
        let problem = Problem::new(
            likelihood,
            warm_start,
            origin.clone(),
            origin,
            nothing_pinned,
        )
        .map_err(|error| naming_rare_action(data, error))?;
        Ok(Self {
            summary: summarise(data, layout, &problem),
            data,
            rows,
            null_space,
            problem,
        })
    }

    /// Places each output's constraint normals at that output's weights, and then those of the
    /// shared weights.
    fn stated_normals(&self, subset: &Subset) -> Matrix {
        let hypotheses = &self.data.hypotheses;
        let normals = hypotheses.normals(subset);
        let shared = hypotheses.shared.normals(&self.zeroed_shared(subset));
        let layout = self.rows.layout();
        let each = (0..layout.outputs)
            .map(|output| normals.of(output))
            .chain([&shared]);
        let mut placed = Matrix::zeros(layout.parameters(), each.clone().map(Matrix::ncols).sum());
        let mut column = 0;
        for (output, block) in each.enumerate().filter(|(_, block)| !block.is_empty()) {
            placed
                .view_mut((output * layout.width, column), block.shape())
                .copy_from(block);
            column += block.ncols();
        }
        placed
    }

    fn zeroed_shared(&self, subset: &Subset) -> Vec<usize> {
        let hypotheses = &self.data.hypotheses;
        hypotheses.among_shared(&hypotheses.units.zeroed(subset)[0])
    }

    fn normals(&self, subset: &Subset) -> Matrix {
        let stated = self.stated_normals(subset);
        match &self.null_space {
            Some(null_space) => null_space::binding(stated, null_space),
            None => stated,
        }
    }
}

/// An action with fewer steps than weights is the usual reason that a fit meets its limit.
fn naming_rare_action(data: &Dataset, error: Error) -> Error {
    let choices = &data.survey.choices;
    let rarest = choices
        .counts
        .iter()
        .map(|&steps| steps as usize)
        .zip(&choices.names)
        .min();
    match (error, rarest) {
        (Error::Limit(cause), Some((steps, action))) if steps < data.terms() => {
            let steps = count(steps, "step");
            Error::Limit(message!("action {action} has only {steps}; {cause}"))
        }
        (error, _) => error,
    }
}

fn pilot<'a>(data: &'a Dataset, rows: &Arc<LogitRows>) -> Result<Option<Likelihood<'a>>> {
    let (executor, layout) = (&data.executor, rows.layout());
    let all = data.sample.rows();
    let affordable = data.memory.resident_rows / (PILOT_BYTES_PER_VALUE * layout.row_values());
    let ideal = IDEAL_ROWS_PER_WEIGHT * layout.parameters();
    let larger = ideal
        .min(data.records() / LARGER_PILOT_PARTS)
        .min(affordable);
    let few = if larger > 2 * all && 2 * larger > ideal && !executor.is_distributed() {
        data.encoding
            .encode(sample_of(&executor.on_host(), larger)?)?
    } else {
        let wanted = affordable.min(data.records() / PILOT_PARTS);
        let wanted = wanted.clamp(all / PILOT_PARTS, all);
        data.sample
            .filtered(|row| (row + 1) * wanted % all < wanted)
    };
    let is_enough = few.rows() > PILOT_ROWS_PER_WEIGHT * layout.parameters();
    // A large part of the log is not worth sending to a device twice.
    let executor = match LARGER_PILOT_PARTS * few.rows() > data.records() + few.rows() {
        true => &executor.on_host(),
        false => executor,
    };
    Ok(is_enough.then(|| of_block(executor, rows, &few)))
}

/// Returns the likelihood of some rows of the sample.
fn of_block<'a>(executor: &Executor<'a>, rows: &Arc<LogitRows>, block: &Block) -> Likelihood<'a> {
    let store = executor.store_given(rows.clone(), rows.of_encoded(block));
    Likelihood::new(store, block.rows() as f64)
}

/// Each intercept is its action's log-odds against the reference.
fn best_constant_policy(data: &Dataset, layout: Layout) -> Vector {
    let design = &data.hypotheses.design;
    let counts = &data.survey.choices.counts;
    let mut weights = Vector::zeros(layout.parameters());
    if design.intercept {
        for (output, &count) in counts[1..].iter().enumerate() {
            weights[output * layout.width + design.rank()] = (count / counts[0]).ln();
        }
    }
    weights
}

/// A constant policy's information is n·(diag p − ppᵀ), for the actions' shares p.
fn constant_curvature(data: &Dataset) -> Matrix {
    let counts = Vector::from_column_slice(&data.survey.choices.counts[1..]);
    Matrix::from_diagonal(&counts) - &counts * counts.transpose() / data.steps()
}

fn by_output(layout: Layout, weights: &Vector) -> Matrix {
    Matrix::from_column_slice(
        layout.width,
        layout.outputs,
        &weights.as_slice()[..layout.per_output_weights()],
    )
}

fn of_shared(layout: Layout, weights: &Vector) -> Matrix {
    Matrix::from_column_slice(
        layout.shared,
        1,
        &weights.as_slice()[layout.per_output_weights()..],
    )
}

/// Each output's row repeats the shared weights.
fn raw_weights(data: &Dataset, layout: Layout, point: &Vector) -> Matrix {
    let Hypotheses { design, shared, .. } = &data.hypotheses;
    let mut weights = design.raw_weights(&by_output(layout, point));
    let of_shared = shared.raw_whitening() * of_shared(layout, point);
    for (term, &weight) in data.encoding.terms.shared().zip(&of_shared) {
        weights.column_mut(term).fill(weight);
    }
    weights.resize_vertically(if layout.width > 0 { layout.outputs } else { 1 }, 0.0)
}

fn summarise(data: &Dataset, layout: Layout, problem: &Problem) -> Summary {
    let design = &data.hypotheses.design;
    let full = &problem.full;
    let polished = &full.point + &full.step * f64::from(full.status == Status::Converged);
    let diverging = || {
        let mut terms = design.leading_terms(
            &by_output(layout, &full.step)
                .rows(0, design.rank())
                .into_owned(),
        );
        let shared = of_shared(layout, &full.step);
        if shared.norm() > SHARED_DIVERGES * full.step.norm() {
            let leading = data.hypotheses.shared.leading_terms(&shared);
            terms.extend(
                leading
                    .iter()
                    .map(|term| data.encoding.terms.shared().start + term),
            );
        }
        terms
    };
    let log_likelihood = full.supremum().min(0.0);
    Summary {
        log_likelihood,
        weights: raw_weights(data, layout, &polished),
        sigma: Vec::new(),
        separation: (full.status == Status::Separated).then(diverging),
        deterministic: Vec::new(),
        converged: full.status != Status::Stalled,
        rows_used: data.rows(),
        inflation: inflation(data, log_likelihood),
    }
}

/// Where few actions are in doubt, the mean of λ exceeds its df by a share that grows with the
/// weights per nat of that doubt. The form is that of Bartlett's correction, and the gridworld
/// study checks its size.
fn inflation(data: &Dataset, log_likelihood: f64) -> f64 {
    let Hypotheses {
        design,
        shared,
        outputs,
        ..
    } = &data.hypotheses;
    let live_terms = (0..data.terms())
        .filter(|&term| design.is_live(term))
        .count();
    let each_output = design.width().min(1) + live_terms;
    let weights = (outputs * each_output + shared.rank()) as f64;
    1.0 + weights / (0.5 * weights - log_likelihood)
}

impl Fitted for BoltzmannFit<'_> {
    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn hypotheses(&self) -> &Hypotheses {
        &self.data.hypotheses
    }

    fn fit(&self, subsets: &[Subset], precision: Precision) -> Result<Vec<Fit>> {
        let normals = |index: usize| self.normals(&subsets[index]);
        let statistics = self.problem.statistics(subsets.len(), normals, precision)?;
        let fit = |(subset, (statistic, converged))| {
            Fit::ratio(statistic, self.df(subset), self.data.steps(), converged)
        };
        Ok(subsets.par_iter().zip(statistics).map(fit).collect())
    }

    fn df(&self, subset: &Subset) -> usize {
        match self.null_space {
            Some(_) => self.normals(subset).ncols(),
            None => self.data.hypotheses.df(subset),
        }
    }

    fn expected_gains(&self, kept: &Subset) -> Vec<f64> {
        let hypotheses = &self.data.hypotheses;
        let mut gains = hypotheses.expected_gains(kept, &self.whitened_weights());
        let slopes = self.shared_weights();
        for unit in kept.zeroes() {
            let terms = hypotheses.among_shared(hypotheses.units.terms_of(unit));
            gains[unit] += terms
                .into_iter()
                .map(|term| slopes[term].powi(2))
                .sum::<f64>();
        }
        gains
    }

    fn scored(&self) -> Option<&dyn Scored> {
        Some(self)
    }
}

impl Scored for BoltzmannFit<'_> {
    fn whitened_weights(&self) -> Matrix {
        let weights = by_output(self.rows.layout(), &self.problem.full.point);
        weights.resize_vertically(self.data.hypotheses.design.rank(), 0.0)
    }

    fn shared_weights(&self) -> Vector {
        let whitened = of_shared(self.rows.layout(), &self.problem.full.point);
        &self.data.hypotheses.shared.whitening * whitened.column(0)
    }

    fn restricted(&self, kept: &Subset) -> Result<(Linear, Vec<ContinuousAction>)> {
        let Hypotheses {
            design,
            shared,
            units,
            ..
        } = &self.data.hypotheses;
        let layout = self.rows.layout();
        let mut point = self.problem.best_within(&self.normals(kept))?;
        if let Some(null_space) = &self.null_space {
            point = null_space::onto(self.stated_normals(kept), null_space, point);
        }
        let by_action = by_output(layout, &point);
        let each = by_action
            .column_iter()
            .zip(units.zeroed(kept).into_iter().cycle());
        let weights =
            each.map(|(column, zeroed)| design.raw_weights_without(&zeroed, column.as_slice()));
        let reference = vec![0.0; self.data.terms() + 1];
        let mut shared = shared.raw_weights_without(
            &self.zeroed_shared(kept),
            of_shared(layout, &point).as_slice(),
        );
        // The shared weights have no intercept.
        shared.pop();
        let weights = [reference].into_iter().chain(weights).collect();
        let linear = Linear {
            weights,
            shared,
            sigma: Vec::new(),
        };
        Ok((linear, Vec::new()))
    }

    fn residuals(&self) -> Arc<dyn Residualiser> {
        let is_perfect = self.summary.log_likelihood >= PERFECT_FIT;
        Arc::new(LogitResiduals {
            rows: self.rows.clone(),
            point: (!is_perfect).then(|| self.problem.full.point.clone()),
        })
    }

    fn scores(&self, subsets: &[Subset], clusters: &Clusters, at: At) -> Result<Vec<Vec<Scores>>> {
        let normals: Vec<Matrix> = subsets.iter().map(|subset| self.normals(subset)).collect();
        let scores = self.problem.scores(&normals, &clusters.selections(), at)?;
        Ok(scores.into_iter().map(|only| vec![only]).collect())
    }

    fn score_size(&self) -> usize {
        Scores::size(self.rows.layout().parameters(), 1)
    }

    fn inflation(&self, _df: usize) -> f64 {
        self.summary.inflation
    }

    fn ignores_shared_noise(&self) -> bool {
        false
    }
}

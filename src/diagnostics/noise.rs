//! Checks what χ² assumes of each step's noise: that outputs do not share it, that it is no larger
//! where a term is large (overdispersion), and that no term's score rests on a few events
//! (sparsity).

use statrs::distribution::{ChiSquared, ContinuousCDF};

use super::context::Context;
use super::excess::{Excess, inflation, live_terms};
use super::finding::{Check, Finding, Inflation, Remedy, all_units};
use super::sample::Sample;
use crate::base::linalg::Matrix;
use crate::compute::Table;
use crate::design::{ActionKind, Dataset, Hypotheses};

const SHARED_NOISE: Check = Check::Other("shared_noise");

/// The chance that independent outputs are taken to share noise, which costs almost nothing.
const FALSE_SHARING: f64 = 0.01;
/// The excess kurtosis of normal noise has a variance of 24/n. This many deviations are chance.
const KURTOSIS_BY_CHANCE: f64 = 3.0;
/// This keeps a column of zeros from dividing by zero.
const TINY: f64 = 1e-30;

/// A rare cell lifts the mean of λ by about a sixth of its rarity. A unit is sparse when its cells
/// together could move λ by a twentieth of its deviation, which is this many times √df of rarity.
const SPARSE: f64 = 0.4;
/// No discrete action, however rare, inflates λ by more. An outlier in a continuous action has no
/// such limit.
const MAX_FROM_RARE_ACTIONS: f64 = 3.0;

pub fn shared_noise(context: &Context) -> Finding {
    let weights = match context.ignores_shared_noise {
        true => spectrum(&context.sample),
        false => Vec::new(),
    };
    if weights.is_empty() {
        return Finding::passed(SHARED_NOISE);
    }
    let cause = "the dimensions of the action share their noise";
    Finding {
        remedy: Remedy::Reweight(weights),
        ..Finding::failed(SHARED_NOISE, cause.into(), "", all_units(context.data))
    }
}

pub fn overdispersion(context: &Context) -> Finding {
    let data = context.data;
    let mut excess = excess_variance(&context.sample);
    if let Some(shared) = &context.shared {
        excess.splice(
            data.encoding.terms.shared(),
            shared.excess_variance.iter().copied(),
        );
    }
    let of_unit = |unit| {
        inflation(&Vec::from_iter(
            live_terms(data, unit).iter().map(|&term| excess[term]),
        ))
    };
    let cause = "a score varies more than the policy expects";
    Finding::calibrating(Check::Other("overdispersion"), cause, data, of_unit)
}

pub fn sparsity(context: &Context) -> Finding {
    let data = context.data;
    let Hypotheses {
        design, outputs, ..
    } = &data.hypotheses;
    let mut rarities = rarity(&context.sample);
    if let Some(shared) = &context.shared {
        rarities.splice(data.encoding.terms.shared(), shared.rarity.iter().copied());
    }
    let most = match data.encoding.action_kind {
        ActionKind::Discrete => MAX_FROM_RARE_ACTIONS,
        ActionKind::Continuous => f64::INFINITY,
    };
    let of_unit = |unit: usize| {
        let terms = live_terms(data, unit);
        let rarity: f64 = terms.iter().map(|&term| rarities[term]).sum();
        let df: usize = terms
            .iter()
            .map(|&term| if design.is_live(term) { *outputs } else { 1 })
            .sum();
        let is_sparse = rarity > SPARSE * (df as f64).sqrt();
        Inflation {
            bound: is_sparse.then_some(most),
            ..Inflation::NONE
        }
    };
    let cause = "a score rests on a few events";
    Finding::calibrating(Check::Other("sparsity"), cause, data, of_unit)
}

/// Returns the eigenvalues of the residuals' correlation, or none if that is the identity but for
/// chance. If a fit takes the outputs as independent, these weight the χ² variables that λ is a sum
/// of.
fn spectrum(sample: &Sample) -> Vec<f64> {
    let residual = &sample.residual;
    let sums = residual.products_with(residual);
    let size = |output: usize| sums[(output, output)].sqrt().max(TINY);
    let correlation = sums.map_with_location(
        |a, b, sum| {
            if a == b { 1.0 } else { sum / size(a) / size(b) }
        },
    );
    let outputs = residual.width as f64;
    let statistic = 0.5 * residual.rows as f64 * (correlation.norm_squared() - outputs);
    let by_chance = ChiSquared::new(0.5 * outputs * (outputs - 1.0));
    if !by_chance.is_ok_and(|law| statistic > 0.0 && law.sf(statistic) < FALSE_SHARING) {
        return Vec::new();
    }
    let values = correlation.symmetric_eigenvalues();
    values.iter().map(|value| value.max(0.0)).collect()
}

/// Measures, for each isolated term u, how far Σu²r² exceeds the Σu²v that the policy expects.
fn excess_variance(sample: &Sample) -> Vec<Excess> {
    const COLUMNS: [usize; 4] = [0, 1, 2, 3];
    let [surplus, expected, squared_surplus, one] = COLUMNS;
    let isolated = &sample.isolated;
    let mut steps = Table::zeros(isolated.rows, COLUMNS.len());
    let noise = sample.residual.rows().zip(sample.variance.rows());
    for (step, (residuals, variances)) in steps.rows_mut().zip(noise) {
        let outputs = sample.residual.width;
        let observed: f32 = residuals[..outputs]
            .iter()
            .map(|residual| residual * residual)
            .sum();
        step[expected] = variances[..outputs].iter().sum();
        step[surplus] = observed - step[expected];
        step[squared_surplus] = step[surplus].powi(2);
        step[one] = 1.0;
    }
    let squares = isolated.squared();
    let [second, fourth] =
        [&squares, &squares.squared()].map(|powers| powers.products_with(&steps));
    let mean_squared_surplus = f64::from(steps.means()[squared_surplus]);
    let excess = |term: usize| {
        // Rare large products make either variance too small on its own.
        let if_even = fourth[(term, one)] * mean_squared_surplus;
        let variance = fourth[(term, squared_surplus)].max(if_even).max(TINY);
        let sum = second[(term, surplus)];
        Excess::new(
            sum / variance.sqrt(),
            1.0 + sum / second[(term, expected)].max(1.0),
        )
    };
    (0..isolated.width).map(excess).collect()
}

/// Returns, for each term, the sum over the outputs of its score's excess kurtosis, each capped at
/// 1. For a discrete action that is one over the expected count.
fn rarity(sample: &Sample) -> Vec<f64> {
    let data = sample.data;
    let outputs = sample.residual.width;
    let per_step = match data.encoding.action_kind {
        ActionKind::Discrete => None,
        ActionKind::Continuous => Some(kurtoses(sample)),
    };
    if per_step
        .as_ref()
        .is_some_and(|kurtoses| kurtoses.iter().all(|&kurtosis| kurtosis == 0.0))
    {
        return vec![0.0; data.terms()];
    }
    let squares = sample.standardised.squared();
    let [second, fourth] = [&squares, &squares.squared()].map(Table::means);
    let variances: Matrix = squares.products_with(&sample.variance) / squares.rows as f64;
    let of_term = |term: usize| {
        let second = f64::from(second[term]).max(TINY);
        let kurtosis = of_indicator(data, term).unwrap_or(f64::from(fourth[term]) / second.powi(2));
        let of_output = |output: usize| {
            let of_noise = match &per_step {
                Some(kurtoses) => kurtoses[output],
                None => second / variances[(term, output)].max(TINY),
            };
            (kurtosis * of_noise / data.steps()).min(1.0)
        };
        (0..outputs).map(of_output).sum()
    };
    (0..data.terms()).map(of_term).collect()
}

/// Returns each output's excess kurtosis, beyond what chance would give.
fn kurtoses(sample: &Sample) -> Vec<f64> {
    let squares = sample.residual.squared();
    let [second, fourth] = [&squares, &squares.squared()].map(Table::means);
    let by_chance = KURTOSIS_BY_CHANCE * (24.0 / squares.rows as f64).sqrt();
    let of_output = |output: usize| {
        let kurtosis = f64::from(fourth[output]) / f64::from(second[output]).powi(2).max(TINY);
        (kurtosis - 3.0 - by_chance).max(0.0)
    };
    (0..squares.width).map(of_output).collect()
}

/// Returns the kurtosis of a term with two values. It reads the whole log, since the sample may
/// miss a rare level.
fn of_indicator(data: &Dataset, term: usize) -> Option<f64> {
    const ROUNDING: f64 = 1e-3;
    let moments = &data.survey.moments;
    let range = moments.range(term);
    let share = (moments.mean[term] - moments.least[term]) / range;
    let if_two_valued = share * (1.0 - share);
    let variance = (moments.deviation(term) / range).powi(2);
    (variance > (1.0 - ROUNDING) * if_two_valued).then(|| if_two_valued.recip() - 3.0)
}

//! Checks for nonlinearity and heteroskedasticity: shapes in the actions or their noise that a
//! linear policy cannot make.

use std::borrow::Cow;

use super::basis::{matrix, product, simple_curves, winsorised};
use super::cases::Cases;
use super::context::{Context, View};
use super::contribution::Contribution;
use super::finding::{Check, Finding, Remedy, all_units};
use super::interactions::Interactions;
use super::rivals::Rivals;
use super::score_test::{Candidate, MAX_OUTPUTS, Strongest, strongest, z_score};
use super::smoother::Smoother;
use super::thresholds::{FAILED, MIN_EXPLAINED};
use crate::base::chi_square::{ChiSquare, normal_critical};
use crate::base::linalg::Matrix;
use crate::base::triangular::cross;
use crate::base::words::{list, names};
use crate::design::{ActionKind, Dataset};

/// Products of two leading variables are screened for this many outputs, and `PAIRS_KEPT` are kept.
const PAIRED_OUTPUTS: usize = 4;
const PAIRS_KEPT: usize = 8;
/// Residuals are clipped at this many standard deviations, so that a few outliers do not make a
/// trend in the noise.
const CLIP: f64 = 4.0;
/// A curve in one variable is named if it explains this share of what the best shape does.
const SIMPLER_SHARE: f64 = 0.7;
pub const ADVICE: &str =
    "A longer log may tell, and so will the curve, logged as a feature of its own";

pub fn nonlinearity(context: &Context) -> Finding {
    let of_view = |view: &View| strongest_curve(view, context.policy.scores(&view.cases));
    let found = context.views.iter().filter_map(of_view);
    let found = found.max_by(|a, b| a.z_squared.total_cmp(&b.z_squared));
    finding(context, Check::Nonlinearity, found, |curve| {
        format!("the actions follow {curve}, which this policy cannot express")
    })
}

pub fn heteroskedasticity(context: &Context) -> Finding {
    let has_spread = context.data.encoding.action_kind == ActionKind::Continuous;
    let found = has_spread.then(|| strongest_spread(&context.views[0]));
    finding(
        context,
        Check::Heteroskedasticity,
        found.flatten(),
        |term| format!("the noise in the actions depends on {term}"),
    )
}

/// Returns the units in which the actions follow a curve, beyond all curves in the others.
pub fn curved_units(context: &Context) -> Vec<usize> {
    let View {
        cases, residual, ..
    } = &context.views[0];
    let rivals = Rivals::new(cases, &|_| false, false);
    let units = &context.data.hypotheses.units;
    let is_curved = |&unit: &usize| {
        let is_in_unit = |&variable: &usize| units.terms_of(unit).contains(&cases.terms[variable]);
        let variables: Vec<usize> = (0..cases.leading()).filter(is_in_unit).collect();
        let Some((statistic, df)) =
            (!variables.is_empty()).then(|| rivals.wald(residual, &variables))
        else {
            return false;
        };
        statistic > ChiSquare::PLAIN.critical(df, FAILED.ln())
    };
    (0..units.len()).filter(is_curved).collect()
}

/// Returns the units that the residuals follow linearly, at this level. A per-action unit has one
/// weight for all the actions.
pub fn followed_units(context: &Context, level: f64) -> Vec<usize> {
    let units = &context.data.hypotheses.units;
    let follows = |&unit: &usize| {
        let mut kept = units.all();
        kept.remove(unit);
        let in_view = |View {
                           cases, residual, ..
                       }: &View| {
            let isolated = cases.centred(Contribution::new(context, cases, &kept)?.isolated);
            let residual = cases.centred(residual.clone());
            let z = |direction: &[f64]| z_score(cases, direction, residual.as_slice(), 0.0).abs();
            isolated
                .as_slice()
                .chunks(cases.len())
                .map(z)
                .reduce(f64::max)
        };
        let z = context.views.last().and_then(in_view);
        z.is_some_and(|z| z > normal_critical(level.ln()))
    };
    (0..units.len()).filter(follows).collect()
}

/// Makes the finding for units in which the policy has missed a curve.
pub fn missed_curve(data: &Dataset, units: Vec<usize>, is_linear: bool) -> Finding {
    let name = names(units.iter().map(|&unit| data.hypotheses.units.name(unit)));
    let fault = if is_linear {
        "this policy cannot express"
    } else {
        "the network could not confirm"
    };
    let cause = format!("the actions follow a curve in {name}, which {fault}");
    Finding::failed(Check::Nonlinearity, cause, ADVICE, units)
}

fn finding(
    context: &Context,
    check: Check,
    found: Option<Strongest<String>>,
    cause: fn(&str) -> String,
) -> Finding {
    found.map_or(Finding::passed(check), |found| Finding {
        statistic: found.z_squared,
        threshold: found.threshold(MIN_EXPLAINED),
        is_suspected: found.is_suspected(),
        is_widespread: check == Check::Heteroskedasticity,
        remedy: Remedy::Network,
        ..Finding::failed(check, cause(&found.label), ADVICE, all_units(context.data))
    })
}

/// Whether a linear Gaussian policy would suit these discrete actions, if they were read as
/// continuous.
pub fn is_linear_gaussian(data: &Dataset) -> bool {
    let terms: Vec<usize> = (0..data.terms()).collect();
    let cases = Cases::of_steps(data, Cow::Borrowed(&data.sample), &terms);
    let actions = cases.centred(matrix(
        cases.len(),
        &[data.sample.actions.column(0).collect()],
    ));
    let left = cases.linear().residuals(&actions, &[]);
    let view = View {
        residual: &left / left.variance().sqrt().max(f64::MIN_POSITIVE),
        variance: left.map(|_| 1.0),
        cases,
    };
    let shapes = [
        strongest_curve(&view, Some(actions - left)),
        strongest_spread(&view),
    ];
    !shapes.iter().flatten().any(Strongest::has_failed)
}

/// Tries curves in each variable and each of the `scores`, interactions of a few variables, and the
/// mask.
fn strongest_curve(view: &View, scores: Option<Matrix>) -> Option<Strongest<String>> {
    let View {
        cases,
        residual,
        variance,
    } = view;
    let of_variable = |variable: usize| curves_in(cases.name(variable), cases.variable(variable));
    let scores = scores
        .iter()
        .flat_map(|scores| scores.as_slice().chunks(cases.len()));
    let of_scores = scores
        .take(MAX_OUTPUTS)
        .flat_map(|column| curves_in("the fitted score", column));
    // A softmax shares out a barred action's chance in proportion. An agent that has a fallback
    // does not, and whatever sets its mask would look used.
    let offered = &cases.block.offered;
    let has_flags = cases.offers.is_none() && cases.data.hypotheses.design.width() > 0;
    let flags = (0..offered.width)
        .filter(|_| has_flags)
        .map(|action| Candidate {
            label: "which other actions are on offer".into(),
            values: offered.column(action).collect(),
            like: None,
        });
    let (products, pairs) = promising_products(view);
    let singles = || (0..cases.terms.len()).flat_map(of_variable);
    let all = singles()
        .chain(of_scores)
        .chain(flags)
        .chain(products)
        .chain(interactions(view));
    let mut found = strongest(cases, Some(cases.linear()), [residual, variance], all)?;
    found.tries += pairs;
    // A surface also fits a curve in one of its variables, and would then name the others falsely.
    if found.is_suspected()
        && let Some(single) =
            strongest(cases, Some(cases.linear()), [residual, variance], singles())
        && single.explained > SIMPLER_SHARE * found.explained
    {
        found.label = single.label;
    }
    Some(found)
}

fn curves_in<'c>(name: &str, line: &'c [f64]) -> [Candidate<'c, String>; 3] {
    simple_curves(line).map(|values| Candidate {
        label: format!("a curve in {name}"),
        values,
        like: Some(line),
    })
}

/// Returns the products that the residuals follow best, and the number that were screened. Σ
/// r·xᵢ·xⱼ for all pairs is one matrix product.
fn promising_products<'c>(
    View {
        cases, residual, ..
    }: &View,
) -> (Vec<Candidate<'c, String>>, usize) {
    let scaled: Vec<Vec<f64>> = (0..cases.leading())
        .map(|variable| winsorised(cases.variable(variable)))
        .collect();
    let plain = matrix(cases.len(), &scaled);
    let sizes: Vec<f64> = plain.column_iter().map(|column| column.norm()).collect();
    let mut pairs: Vec<(f64, usize, usize)> = Vec::new();
    let mut weighted = plain.clone();
    for output in residual.column_iter().take(PAIRED_OUTPUTS) {
        let output = output.add_scalar(-output.mean()) / output.norm().max(f64::MIN_POSITIVE);
        weighted.copy_from(&plain);
        weighted
            .column_iter_mut()
            .for_each(|mut column| column.component_mul_assign(&output));
        let sums = cross(&plain, &weighted);
        for j in 0..scaled.len() {
            let size = |i: usize| (sizes[i] * sizes[j]).max(f64::MIN_POSITIVE);
            pairs.extend((0..j).map(|i| (sums[(i, j)].abs() / size(i), i, j)));
        }
    }
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    let candidate = |&(_, i, j): &(f64, usize, usize)| Candidate {
        label: format!("the product of {} and {}", cases.name(i), cases.name(j)),
        values: product(&scaled[i], &scaled[j]),
        like: None,
    };
    (
        pairs.iter().take(PAIRS_KEPT).map(candidate).collect(),
        pairs.len(),
    )
}

/// Returns, for each of the first outputs, a surface in the variables that its residuals follow
/// jointly.
fn interactions<'c>(
    View {
        cases, residual, ..
    }: &'c View,
) -> impl Iterator<Item = Candidate<'c, String>> {
    let outputs = residual.as_slice().chunks(cases.len()).take(PAIRED_OUTPUTS);
    let interactions = Interactions::new(cases);
    outputs.filter_map(move |output| {
        let factors = interactions.strongest(output, &[])?;
        Some(Candidate {
            label: format!(
                "an interaction of {}",
                list(factors.iter().map(|factor| factor.name(cases)))
            ),
            values: Smoother::new(cases, &factors)?.means(output),
            like: None,
        })
    })
}

/// If the policy is right, a squared residual less its variance has mean zero in every state.
fn strongest_spread(view: &View) -> Option<Strongest<String>> {
    let View {
        cases,
        residual,
        variance,
    } = view;
    let excess = residual.zip_map(variance, |residual, variance| {
        residual.clamp(-CLIP, CLIP).powi(2) - variance
    });
    let excess = cases.centred(excess);
    let sizes: Vec<f64> = excess
        .column_iter()
        .map(|column| column.variance())
        .collect();
    let expected = excess.map_with_location(|_, output, _| sizes[output]);
    let of_variable = |variable: usize| {
        let line = winsorised(cases.variable(variable));
        [product(&line, &line), line].map(|values| Candidate {
            label: cases.name(variable).to_owned(),
            values,
            like: None,
        })
    };
    let candidates = (0..cases.terms.len()).flat_map(of_variable);
    strongest(cases, None, [&excess, &expected], candidates)
}

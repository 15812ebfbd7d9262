//! Effect sizes, in the action's own units and as shares of what the policy explains.
//!
//! Swapping a unit between example rows, as in permutation importance, shows how it moves the
//! actions. That movement is then scaled until it costs as many nats as the unit's effect.

use super::fitted::Summary;
use crate::data::Block;
use crate::design::Dataset;
use crate::policy::{Body, Model};

/// This many of the strongest units are swapped, on `ROWS` rows. The others are taken to move all
/// actions alike.
const MAX_SWAPPED: usize = 64;
const ROWS: usize = 128;
/// A unit's own part is at most half of a swap's squared change, and the rows measure that only roughly.
const MAX_OF_A_SWAP: f64 = 0.6;
const BISECTIONS: usize = 24;

#[derive(Clone)]
pub struct Size {
    /// The root mean square over continuous dimensions, or the probability that moves.
    pub change: f64,
    /// There is one for each dimension or discrete action, or none for a unit that was not swapped.
    pub by_action: Vec<f64>,
    pub share: f64,
}

/// `effects` holds each unit's effect, in nats per step.
pub fn sizes(data: &Dataset, model: &Model, summary: &Summary, effects: &[f64]) -> Vec<Size> {
    let examples = &data.examples;
    let rows = examples.picked((0..examples.rows()).step_by(examples.rows().div_ceil(ROWS).max(1)));
    let unswapped = model.predict(&rows);
    let mut strongest = Vec::from_iter((0..effects.len()).filter(|&unit| effects[unit] > 0.0));
    strongest.sort_by(|&a, &b| effects[b].total_cmp(&effects[a]));
    let mut swaps = vec![None; effects.len()];
    for &unit in strongest.iter().take(MAX_SWAPPED) {
        swaps[unit] = Some(model.predict(&swapped(data, model, &rows, unit)))
            .filter(|predicted| *predicted != unswapped);
    }
    let measure = Measure {
        data,
        model,
        summary,
        rows,
        unswapped,
    };
    match model.is_discrete() {
        true => measure.of_discrete(&swaps, effects),
        false => measure.of_continuous(&swaps, effects),
    }
}

fn swapped(data: &Dataset, model: &Model, rows: &Block, unit: usize) -> Block {
    let (mut block, count) = (rows.clone(), rows.rows());
    // A stride that is prime to any likely number of rows takes donors from all over the log.
    let donor = |row: usize| (row * 61 + count / 2) % count;
    for feature in data
        .hypotheses
        .units
        .terms_of(unit)
        .iter()
        .flat_map(|&term| model.terms.reads(term))
    {
        let (from, to, first, step) = match feature.checked_sub(model.terms.states()) {
            Some(shared) => (
                &rows.per_action,
                &mut block.per_action,
                shared,
                model.per_action_features(),
            ),
            None => (
                &rows.features,
                &mut block.features,
                feature,
                rows.features.width,
            ),
        };
        for column in (first..from.width).step_by(step) {
            (0..count).for_each(|row| {
                to.values[row * from.width + column] = from.row(donor(row))[column]
            });
        }
    }
    block
}

/// Finds the x from 0 to `most` at which a rising function reaches `wanted`, by bisection on a log
/// scale.
fn bisect(function: impl Fn(f64) -> f64, wanted: f64, most: f64) -> f64 {
    let [mut low, mut high] = [most.ln() - 80.0, most.ln()];
    for _ in 0..BISECTIONS {
        let middle = low.midpoint(high);
        if function(middle.exp()) < wanted {
            low = middle;
        } else {
            high = middle;
        }
    }
    if wanted > 0.0 { high.exp() } else { 0.0 }
}

fn kl_divergence(one: &[f64], other: impl Iterator<Item = f64>) -> f64 {
    let terms = one.iter().zip(other).filter(|&(&p, _)| p > 0.0);
    terms
        .map(|(p, q)| p * (p / q.max(f64::MIN_POSITIVE)).ln())
        .sum()
}

struct Measure<'a> {
    data: &'a Dataset<'a>,
    model: &'a Model,
    summary: &'a Summary,
    rows: Block,
    unswapped: Vec<f64>,
}

impl Measure<'_> {
    /// The mean over the rows, for one action.
    fn mean(&self, action: usize, of: impl Fn(usize) -> f64) -> f64 {
        (action..self.unswapped.len())
            .step_by(self.model.actions.len())
            .map(of)
            .sum::<f64>()
            / self.rows.rows() as f64
    }

    /// A change Δ in a dimension with noise σ costs ln(1 + Δ²/σ²)/2.
    fn of_continuous(&self, swaps: &[Option<Vec<f64>>], effects: &[f64]) -> Vec<Size> {
        let Self {
            data,
            model,
            unswapped,
            ..
        } = self;
        let (places, units) = (&model.places, &data.hypotheses.units);
        // Each dimension has a noise variance and a total variance. The fit knows them only on the
        // latent scale.
        let variances = Vec::from_iter(
            places
                .iter()
                .zip(&self.summary.sigma)
                .map(|(&place, sigma)| {
                    if data.encoding.bounds.is_empty() {
                        return [
                            sigma.powi(2),
                            data.survey.moments.deviation(data.terms() + place).powi(2),
                        ];
                    }
                    let (actions, centre) = (
                        &self.rows.actions.values,
                        self.mean(place, |at| unswapped[at]),
                    );
                    let noise = self.mean(place, |at| (actions[at] - unswapped[at]).powi(2));
                    [
                        noise,
                        noise + self.mean(place, |at| (unswapped[at] - centre).powi(2)),
                    ]
                })
                .map(|[noise, whole]| {
                    [noise.max(1e-20 * whole), whole]
                        .map(|variance| variance.max(f64::MIN_POSITIVE))
                }),
        );
        let explained: f64 = variances
            .iter()
            .map(|[noise, whole]| (1.0 - noise / whole).max(0.0))
            .sum();
        let size = |(unit, swap): (usize, &Option<Vec<f64>>)| {
            let is_moved =
                |output: usize| units.treat_outputs_alike() || units.list_of(unit) == output;
            let movement = Vec::from_iter(places.iter().enumerate().map(|(output, &place)| {
                let by_swap = |swapped: &Vec<f64>| {
                    self.mean(place, |at| (swapped[at] - unswapped[at]).powi(2))
                };
                f64::from(is_moved(output)) * swap.as_ref().map_or(variances[output][1], by_swap)
            }));
            let each = || movement.iter().zip(&variances);
            let cost = |scale: f64| {
                each()
                    .map(|(moved, [noise, _])| 0.5 * (scale * moved / noise).ln_1p())
                    .sum()
            };
            // The effect of a linear policy is exact, even for a flag that the rows rarely hold.
            let is_exact = swap.is_some()
                && data.encoding.bounds.is_empty()
                && matches!(model.body, Body::Linear(_));
            let most = if is_exact { ROWS as f64 } else { MAX_OF_A_SWAP };
            let scale = bisect(cost, effects[unit], most);
            let mut by_action = Vec::new();
            if swap.is_some() {
                by_action.resize(model.actions.len(), 0.0);
                for (&place, moved) in places.iter().zip(&movement) {
                    by_action[place] = (scale * moved).sqrt();
                }
            }
            Size {
                change: (scale * movement.iter().sum::<f64>() / places.len() as f64).sqrt(),
                share: (scale * each().map(|(moved, [_, whole])| moved / whole).sum::<f64>()
                    / explained)
                    .min(1.0),
                by_action,
            }
        };
        swaps.iter().enumerate().map(size).collect()
    }

    /// The probabilities go part of the way to those under the swap.
    fn of_discrete(&self, swaps: &[Option<Vec<f64>>], effects: &[f64]) -> Vec<Size> {
        let (unswapped, explained) = (&self.unswapped, self.mutual_information());
        let by_swap = |swap: &Vec<f64>, effect: f64| {
            let mixed = |part: f64| {
                unswapped
                    .iter()
                    .zip(swap)
                    .map(move |(p, q)| p + part * (q - p))
            };
            let part = bisect(
                |part| kl_divergence(unswapped, mixed(part)) / self.rows.rows() as f64,
                effect,
                1.0,
            );
            Vec::from_iter(
                (0..self.model.actions.len())
                    .map(|action| part * self.mean(action, |at| (swap[at] - unswapped[at]).abs())),
            )
        };
        let size = |(swap, &effect): (&Option<Vec<f64>>, &f64)| {
            let by_action = swap
                .as_ref()
                .map_or(Vec::new(), |swapped| by_swap(swapped, effect));
            Size {
                // Pinsker's inequality bounds it where no swap shows more.
                change: swap.as_ref().map_or((0.5 * effect).sqrt().min(1.0), |_| {
                    0.5 * by_action.iter().sum::<f64>()
                }),
                share: effect / explained.max(effect).max(f64::MIN_POSITIVE),
                by_action,
            }
        };
        swaps.iter().zip(effects).map(size).collect()
    }

    /// It is between the features and the discrete action, in nats per step.
    fn mutual_information(&self) -> f64 {
        let Self {
            data,
            unswapped,
            rows,
            ..
        } = self;
        if !data.is_masked() {
            let counts = data
                .survey
                .choices
                .counts
                .iter()
                .filter(|&&count| count > 0.0);
            let by_frequency: f64 = counts
                .map(|count| count * (count / data.steps()).ln())
                .sum();
            return (self.summary.log_likelihood - by_frequency) / data.steps();
        }
        let actions = self.model.actions.len();
        let marginal =
            Vec::from_iter((0..actions).map(|action| self.mean(action, |at| unswapped[at])));
        let of_row = |(row, probabilities): (usize, &[f64])| {
            let offered = || {
                (0..actions).map(|action| marginal[action] * f64::from(rows.offers(row, action)))
            };
            let total: f64 = offered().sum();
            kl_divergence(probabilities, offered().map(|share| share / total))
        };
        unswapped
            .chunks(actions)
            .enumerate()
            .map(of_row)
            .sum::<f64>()
            / rows.rows() as f64
    }
}

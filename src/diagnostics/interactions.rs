//! Screens for interactions: which two, three or four variables a target depends on jointly.
//!
//! Each set of variables cuts the cases into cells at their quantiles, and an analysis of variance
//! compares the cells' means. That finds an interaction of any shape, even one with no main
//! effects.

use rayon::prelude::*;

use super::basis::{sorted_sample, winsorised};
use super::cases::Cases;
use crate::base::chi_square::ChiSquare;
use crate::base::linalg::dot;

/// The sets of one size: how many factors they are drawn from, and the bins of each factor.
struct Order {
    size: usize,
    among: usize,
    bins: u8,
}

const ORDERS: [Order; 3] = [
    Order {
        size: 2,
        among: 32,
        bins: 8,
    },
    Order {
        size: 3,
        among: 16,
        bins: 4,
    },
    Order {
        size: 4,
        among: 10,
        bins: 3,
    },
];
/// Every number of bins divides this.
const RANKS: u8 = 24;
const MAX_CELLS: usize = 128;
/// A set is given up after one part in this many of the cases, if that part shows nothing.
const FIRST_PART: usize = 4;
/// A target with a higher kurtosis, such as a rare flag, is read whole, since that part may hardly
/// show it.
const SPARSE_KURTOSIS: f32 = 6.0;
const MAX_VARIABLES: usize = 512;
/// Fewer factors have fewer sets, and so can afford more cases.
const CASES_TIMES_FACTORS: usize = 1 << 14;
const MIN_CASES: usize = 1024;
/// Centring within a decision blurs a target, so up to this many times the cases are read.
const MAX_OFFERS: usize = 4;
/// The chance of naming a set for a target that is independent of all.
const LEVEL: f64 = 1e-4;
/// A factor is tried first if the target's size follows it with this z, as it does in a product.
const SPREAD_Z: f64 = 4.0;
/// A further factor must explain this many times as much, since it moves the neighbours apart.
const GAIN_PER_FACTOR: f64 = 1.15;
/// This many per-action variables are also read from the other actions on offer.
const COMPARED: usize = 8;

/// The action of a choice set from which a per-action variable is read.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Own,
    BestOther,
    Next,
    Previous,
}

/// A variable, as one case reads it.
pub struct Factor {
    variable: usize,
    source: Source,
    /// Each screened case's rank among them all, in 24ths.
    ranks: Vec<u8>,
}

impl Factor {
    pub fn name(&self, cases: &Cases) -> String {
        let name = cases.name(self.variable);
        match self.source {
            Source::Own => name.to_owned(),
            Source::BestOther => format!("the lead in {name}"),
            Source::Next => format!("the next action's {name}"),
            Source::Previous => format!("the previous action's {name}"),
        }
    }

    pub fn values(&self, cases: &Cases) -> Vec<f64> {
        let values = cases.variable(self.variable);
        let Some(offers) = cases.offers.as_ref().filter(|_| self.source != Source::Own) else {
            return winsorised(values);
        };
        let of_decision = |choice_set: &std::ops::Range<usize>| {
            let choice_set = &values[choice_set.clone()];
            let best = |action: usize| {
                let others = choice_set[..action].iter().chain(&choice_set[action + 1..]);
                others
                    .copied()
                    .reduce(f64::max)
                    .unwrap_or(choice_set[action])
            };
            (0..choice_set.len()).map(move |action| match self.source {
                Source::Next => choice_set[(action + 1) % choice_set.len()],
                Source::Previous => choice_set[(action + choice_set.len() - 1) % choice_set.len()],
                _ => choice_set[action] - best(action),
            })
        };
        winsorised(&Vec::from_iter(
            offers.decisions.iter().flat_map(of_decision),
        ))
    }

    /// Returns the z with which some centred `sizes` grow toward the factor's tails.
    fn spread_z(&self, sizes: &[f64]) -> f64 {
        let far = |&rank: &u8| (f64::from(rank) - f64::from(RANKS - 1) / 2.0).abs();
        let far = centred(self.ranks.iter().map(far).collect());
        let variance = dot(&far, &far) * dot(sizes, sizes) / sizes.len() as f64;
        dot(&far, sizes).abs() / variance.max(f64::MIN_POSITIVE).sqrt()
    }
}

pub struct Interactions {
    factors: Vec<Factor>,
    /// The screened cases lie this far apart.
    stride: usize,
}

impl Interactions {
    pub fn new(cases: &Cases) -> Self {
        let variables = cases.terms.len().min(MAX_VARIABLES);
        let mut sources = Vec::from_iter((0..variables).map(|variable| (variable, Source::Own)));
        if cases.offers.is_some() {
            let shared = cases.data.encoding.terms.shared();
            let per_action =
                (0..variables).filter(|&variable| shared.contains(&cases.terms[variable]));
            let across = [Source::BestOther, Source::Next, Source::Previous];
            let each = per_action
                .take(COMPARED)
                .flat_map(|variable| across.map(|source| (variable, source)));
            sources.extend(each);
        }
        let wanted = (CASES_TIMES_FACTORS / sources.len().max(1)).max(MIN_CASES);
        let choice_set = (cases.len() / cases.steps().max(1)).max(1);
        let mut stride = (cases.len() / (wanted * choice_set.min(MAX_OFFERS))) | 1;
        // The stride must not fall in step with the actions of a choice set.
        while (2..=choice_set)
            .any(|divisor| choice_set.is_multiple_of(divisor) && stride.is_multiple_of(divisor))
        {
            stride += 2;
        }
        let factor = |(variable, source)| {
            let mut factor = Factor {
                variable,
                source,
                ranks: Vec::new(),
            };
            let some = |all: &[f64]| Vec::from_iter(all.iter().step_by(stride).copied());
            factor.ranks = ranks(&match source {
                Source::Own => some(cases.variable(variable)),
                _ => some(&factor.values(cases)),
            });
            factor
        };
        Self {
            factors: sources.into_iter().map(factor).collect(),
            stride,
        }
    }

    /// Returns the set that explains most of a target, if chance would not give it. It reads no
    /// `barred` variable.
    pub fn strongest(&self, target: &[f64], barred: &[usize]) -> Option<Vec<&Factor>> {
        let target = centred(target.iter().step_by(self.stride).copied().collect());
        let variance = dot(&target, &target) / target.len() as f64;
        let sizes = centred(target.iter().map(|value| value.abs()).collect());
        let mut factors = Vec::from_iter(
            self.factors
                .iter()
                .filter(|factor| !barred.contains(&factor.variable)),
        );
        factors.sort_by_cached_key(|factor| factor.spread_z(&sizes) < SPREAD_Z);
        let moments = |value: &f64| {
            [1.0, value / variance.sqrt(), value * value / variance, 0.0].map(|power| power as f32)
        };
        let moments = Vec::from_iter(target.iter().map(moments));
        let fourth: f32 = moments.iter().map(|powers| powers[2] * powers[2]).sum();
        let is_sparse = fourth > SPARSE_KURTOSIS * target.len() as f32;
        let first = target.len() / if is_sparse { 1 } else { FIRST_PART };
        let of_order = |order: &Order| {
            let factors = &factors[..factors.len().min(order.among)];
            let bins = |factor: &&Factor| {
                Vec::from_iter(factor.ranks.iter().map(|rank| rank * order.bins / RANKS))
            };
            let mut search = Search {
                order,
                bins: &Vec::from_iter(factors.iter().map(bins)),
                moments: &moments,
                first,
                best: Anova::default(),
                tries: 0,
            };
            search.extend(&mut Vec::new(), &vec![0; moments.len()]);
            let Search { best, tries, .. } = search;
            let ln_level = (LEVEL / tries.max(1) as f64).ln();
            (best.df > 0 && ChiSquare::PLAIN.ln_p(best.statistic, best.df) < ln_level).then(|| {
                (
                    best.excess() / GAIN_PER_FACTOR.powi(order.size as i32),
                    Vec::from_iter(best.set.iter().map(|&index| factors[index])),
                )
            })
        };
        let orders = ORDERS.par_iter().filter(|_| variance.is_normal());
        let found: Vec<_> = orders.filter_map(of_order).collect();
        found
            .into_iter()
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, set)| set)
    }
}

fn centred(mut values: Vec<f64>) -> Vec<f64> {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter_mut().for_each(|value| *value -= mean);
    values
}

/// Ties take their middle rank, so that the two values of a flag fall in different bins.
fn ranks(values: &[f64]) -> Vec<u8> {
    let sorted = sorted_sample(values);
    let share = |rank: u8| usize::from(rank) * sorted.len() / usize::from(RANKS);
    let cuts = Vec::from_iter((1..RANKS).map(|rank| sorted[share(rank)]));
    let rank = |value: &f64| {
        let each = cuts
            .iter()
            .map(|cut| u8::from(cut < value) + u8::from(cut <= value));
        each.sum::<u8>() / 2
    };
    values.iter().map(rank).collect()
}

#[derive(Default)]
struct Anova {
    set: Vec<usize>,
    statistic: f64,
    df: usize,
}

impl Anova {
    /// A cell's own variance allows for noise that is larger there.
    fn of(cells: &[[f32; 4]]) -> Self {
        let share = |&[count, sum, squares, _]: &[f32; 4]| {
            let count = count.max(1.0);
            sum * sum * count / (count * count).max(squares * count - sum * sum)
        };
        Self {
            set: Vec::new(),
            statistic: cells.iter().map(share).sum::<f32>().into(),
            df: cells.iter().filter(|cell| cell[0] > 0.0).count(),
        }
    }

    fn excess(&self) -> f64 {
        self.statistic - self.df as f64
    }
}

/// A walk through all the sets of one order.
struct Search<'a> {
    order: &'a Order,
    bins: &'a [Vec<u8>],
    /// For each case: one, the target and its square, padded to fill a vector register.
    moments: &'a [[f32; 4]],
    /// A set may be given up after this many cases.
    first: usize,
    best: Anova,
    tries: usize,
}

impl Search<'_> {
    /// Tries each set that starts with these factors, which put the cases in these `cells`.
    fn extend(&mut self, set: &mut Vec<usize>, cells: &[u8]) {
        for factor in set.last().map_or(0, |last| last + 1)..self.bins.len() {
            let finer = cells.iter().zip(&self.bins[factor]);
            let bins = self.order.bins;
            let finer =
                Vec::from_iter(finer.map(|(cell, bin)| cell.wrapping_mul(bins).wrapping_add(*bin)));
            set.push(factor);
            match set.len() < self.order.size {
                true => self.extend(set, &finer),
                false => self.test(set, &finer),
            }
            set.pop();
        }
    }

    fn test(&mut self, set: &[usize], cells: &[u8]) {
        self.tries += 1;
        let mut sums = [[0.0f32; 4]; MAX_CELLS];
        let used = usize::from(self.order.bins).pow(set.len() as u32);
        let mut found = Anova::default();
        for part in [0..self.first, self.first..cells.len()] {
            for (&cell, powers) in cells[part.clone()].iter().zip(&self.moments[part]) {
                let sum = &mut sums[usize::from(cell) % MAX_CELLS];
                *sum = std::array::from_fn(|lane| sum[lane] + powers[lane]);
            }
            found = Anova::of(&sums[..used]);
            if found.excess() <= 0.0 {
                return;
            }
        }
        if found.excess() > self.best.excess() {
            self.best = Anova {
                set: set.to_vec(),
                ..found
            };
        }
    }
}

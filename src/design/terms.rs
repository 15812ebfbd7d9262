//! The columns that a linear policy reads: features, indicators of levels, and basis functions.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use statrs::function::factorial::ln_binomial;

use super::size::{LARGEST_EXACT_COUNT, MODEST_PARAMETERS, check_count, check_parameters};
use crate::base::error::refuse;
use crate::data::{Block, Columns, Feature, Timing};
use crate::{Basis, Result};

/// Each shared term has a whole row of the information matrix, which must fit one buffer of a GPU.
const MAX_SHARED: usize = 1024;

/// A function of one feature.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Transform {
    /// (x − centre)/scale.
    Line { centre: f64, scale: f64 },
    /// 1 at this level, and 0 elsewhere.
    Level(f64),
    /// The radial basis function exp(−((x − centre)/width)²/2).
    Bump { centre: f64, width: f64 },
}

const AS_IS: Transform = Transform::Line {
    centre: 0.0,
    scale: 1.0,
};

impl Transform {
    #[inline]
    fn apply(self, x: f64) -> f64 {
        match self {
            Self::Line { centre, scale } => (x - centre) / scale,
            Self::Level(level) => f64::from(x == level),
            Self::Bump { centre, width } => (-0.5 * ((x - centre) / width).powi(2)).exp(),
        }
    }

    fn is_line(self) -> bool {
        matches!(self, Self::Line { .. })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Term {
    name: String,
    feature: usize,
    transform: Transform,
    /// An earlier term that multiplies this one.
    times: Option<usize>,
}

/// Policy files hold these, so the names of their fields are part of a format.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Terms {
    all: Vec<Term>,
    /// So many of the first terms read the state. The rest read per-action features, and are
    /// shared.
    #[serde(rename = "own")]
    state_terms: usize,
    /// So many of the first features belong to the state.
    states: usize,
}

impl Terms {
    /// Takes each numeric feature as it is, and gives a category an indicator for each level.
    pub fn plain(features: &[Feature], intercept: bool) -> Result<Self> {
        let as_is = |_, name: &str| vec![(name.to_owned(), AS_IS)];
        let (states, per_action) = split(features);
        Self::joined(
            main_effects(states, intercept, as_is),
            main_effects(per_action, true, as_is),
            states.len(),
        )
    }

    /// A term for each of some columns of numbers.
    pub fn of_columns(names: &[String]) -> Self {
        let term = |(feature, name): (usize, &String)| Term {
            name: name.clone(),
            feature,
            transform: AS_IS,
            times: None,
        };
        Self {
            all: names.iter().enumerate().map(term).collect(),
            state_terms: names.len(),
            states: names.len(),
        }
    }

    /// `sample` sets the centres and scales of the basis. No term multiplies the state by a
    /// per-action feature.
    pub fn with_basis(
        features: &[Feature],
        intercept: bool,
        basis: Basis,
        sample: &Block,
    ) -> Result<Self> {
        let (states, per_action) = split(features);
        let offered = sample
            .per_action
            .values
            .chunks_exact(per_action.len().max(1))
            .enumerate();
        let offered = offered.filter(|(cell, _)| sample.offered.values.get(*cell) != Some(&0.0));
        let offered = Columns::new(
            per_action.len(),
            offered.flat_map(|(_, values)| values).copied().collect(),
        );
        let of_state = expanded(states, intercept, basis, &sample.features)?;
        Self::joined(
            of_state,
            expanded(per_action, true, basis, &offered)?,
            states.len(),
        )
    }

    fn joined(mut all: Vec<Term>, shared: Vec<Term>, states: usize) -> Result<Self> {
        let state_terms = all.len();
        check_count(
            shared.len() as f64,
            MAX_SHARED,
            "one for each per-action feature or level",
        )?;
        all.extend(shared.into_iter().map(|term| Term {
            feature: states + term.feature,
            times: term.times.map(|earlier| state_terms + earlier),
            ..term
        }));
        check_parameters(all.len() as f64, "one for each feature or level")?;
        Ok(Self {
            all,
            state_terms,
            states,
        })
    }

    pub fn states(&self) -> usize {
        self.states
    }

    /// The shared terms have a value for each action and one weight for all, as in a conditional
    /// logit.
    pub fn shared(&self) -> Range<usize> {
        self.state_terms..self.all.len()
    }

    /// Whether terms that came from a file can be computed from this many features.
    pub fn are_sound(&self, features: usize) -> bool {
        let states = self.states;
        let is_sound = |(index, term): (usize, &Term)| {
            let (readable, first) = if index < self.state_terms {
                (0..states, 0)
            } else {
                (states..features, self.state_terms)
            };
            readable.contains(&term.feature)
                && term
                    .times
                    .is_none_or(|earlier| (first..index).contains(&earlier))
        };
        let are_counted = states <= features && self.state_terms <= self.len() && self.len() > 0;
        let are_paired = (states == features) == self.shared().is_empty();
        are_counted && are_paired && self.all.iter().enumerate().all(is_sound)
    }

    /// Whether the terms are the features themselves.
    pub fn are_features(&self, features: usize) -> bool {
        let is_as_is =
            |(index, term): (usize, &Term)| term.transform == AS_IS && term.feature == index;
        self.len() == features && self.all.iter().enumerate().all(is_as_is)
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn name(&self, term: usize) -> &str {
        &self.all[term].name
    }

    pub fn names(&self) -> Vec<String> {
        self.all.iter().map(|term| term.name.clone()).collect()
    }

    /// Whether a term is one feature, at most shifted and scaled.
    pub fn is_line(&self, term: usize) -> bool {
        self.all[term].transform.is_line() && self.all[term].times.is_none()
    }

    /// What a line's feature was divided by.
    pub fn scale(&self, term: usize) -> f64 {
        match self.all[term].transform {
            Transform::Line { scale, .. } => scale,
            _ => 1.0,
        }
    }

    /// The features that a term reads.
    pub fn reads(&self, term: usize) -> impl Iterator<Item = usize> {
        let factors = std::iter::successors(Some(term), |&term| self.all[term].times);
        factors.map(|term| self.all[term].feature)
    }

    /// Turns rows of features into rows of terms, in which the shared terms are zero.
    pub fn expand(&self, features: Columns) -> Columns {
        if self.are_features(features.width) {
            return features;
        }
        let mut expanded = vec![0.0; features.rows().len() * self.len()];
        for (row, out) in features.rows().zip(expanded.chunks_exact_mut(self.len())) {
            fill(&self.all[..self.state_terms], [0, 0], row, out);
        }
        Columns::new(self.len(), expanded)
    }

    /// Turns `[action][feature]` into `[action][shared term]`. `features` counts the state's too.
    pub fn expand_shared(&self, per_action: Columns, features: usize) -> Columns {
        let terms = &self.all[self.state_terms..];
        let each = features - self.states;
        if terms.len() == each && terms.iter().all(|term| term.transform == AS_IS) {
            return per_action;
        }
        let mut expanded = vec![0.0; per_action.values.len() / each * terms.len()];
        for (row, out) in per_action
            .values
            .chunks_exact(each)
            .zip(expanded.chunks_exact_mut(terms.len()))
        {
            fill(terms, [self.states, self.state_terms], row, out);
        }
        Columns::new(per_action.width / each * terms.len(), expanded)
    }
}

/// `row` begins at `first_feature`, and `out` at `first_term`.
#[inline]
fn fill(terms: &[Term], [first_feature, first_term]: [usize; 2], row: &[f64], out: &mut [f64]) {
    for (index, term) in terms.iter().enumerate() {
        let value = term.transform.apply(row[term.feature - first_feature]);
        out[index] = term
            .times
            .map_or(value, |earlier| value * out[earlier - first_term]);
    }
}

/// Separates the state's features from the per-action ones.
fn split(features: &[Feature]) -> (&[Feature], &[Feature]) {
    features.split_at(features.partition_point(|feature| feature.timing != Timing::PerAction))
}

fn expanded(
    features: &[Feature],
    intercept: bool,
    basis: Basis,
    sample: &Columns,
) -> Result<Vec<Term>> {
    let column = |feature: usize| sample.column(feature).collect::<Vec<f64>>();
    match basis {
        Basis::Poly(degree) => {
            let line = |feature, name: &str| {
                vec![(name.to_owned(), standardising(&column(feature), intercept))]
            };
            let mut terms = main_effects(features, intercept, line);
            multiply_out(&mut terms, degree)?;
            Ok(terms)
        }
        Basis::Rbf(centres) => {
            let numbers = features.iter().filter(|feature| feature.levels.is_none());
            check_expansion((centres as f64 + 1.0) * numbers.count() as f64)?;
            let line_and_basis = |feature, name: &str| {
                let radial_basis = radial_basis(column(feature), centres).enumerate();
                let named = radial_basis.map(|(index, bump)| (format!("{name}:rbf{index}"), bump));
                [(name.to_owned(), AS_IS)]
                    .into_iter()
                    .chain(named)
                    .collect()
            };
            Ok(main_effects(features, intercept, line_and_basis))
        }
    }
}

/// The terms that read one feature each. `of_number` gives those of a feature that has no levels.
fn main_effects(
    features: &[Feature],
    intercept: bool,
    of_number: impl Fn(usize, &str) -> Vec<(String, Transform)>,
) -> Vec<Term> {
    let mut terms = Vec::new();
    for (feature, Feature { name, levels, .. }) in features.iter().enumerate() {
        let of_feature = match levels {
            Some(levels) => indicators(name, levels, intercept),
            None => of_number(feature, name),
        };
        for (name, transform) in of_feature {
            terms.push(Term {
                name,
                feature,
                transform,
                times: None,
            });
        }
    }
    terms
}

fn indicators(name: &str, levels: &[String], intercept: bool) -> Vec<(String, Transform)> {
    // The intercept stands for the first level.
    let first = usize::from(intercept && levels.len() > 1);
    let indicator = |code: usize| {
        (
            format!("{name}={}", levels[code]),
            Transform::Level(code as f64),
        )
    };
    (first..levels.len()).map(indicator).collect()
}

/// Powers of a standardised feature span the same functions, and are far better conditioned.
fn standardising(values: &[f64], intercept: bool) -> Transform {
    let (mean, deviation) = mean_and_deviation(values);
    Transform::Line {
        centre: if intercept { mean } else { 0.0 },
        scale: if deviation > 0.0 { deviation } else { 1.0 },
    }
}

fn check_expansion(terms: f64) -> Result<()> {
    if terms <= MODEST_PARAMETERS as f64 {
        return Ok(());
    }
    let terms = if terms < LARGEST_EXACT_COUNT {
        format!("{terms:.0}")
    } else {
        format!("over {LARGEST_EXACT_COUNT:e}")
    };
    refuse!(
        Limit,
        "[--basis] would expand the features to {terms} terms, and the limit is {MODEST_PARAMETERS}. \
         Use a smaller basis, or none: a network then takes over if the agent needs one"
    );
}

/// Adds every product of up to `degree` of the terms. Two levels of one feature never multiply.
fn multiply_out(terms: &mut Vec<Term>, degree: usize) -> Result<()> {
    /// This is far past the limit on terms, and too small to overflow a sum.
    const HIGHEST_DEGREE: usize = 1 << 20;
    let degree = degree.min(HIGHEST_DEGREE);
    let main_effects = terms.len();
    let lines = terms.iter().filter(|term| term.transform.is_line()).count() as u64;
    let monomials = ln_binomial(lines + degree as u64, lines).exp().round();
    check_expansion(monomials - 1.0)?;
    // Each product is kept with its last factor, so that factors come in order and no product comes
    // twice.
    let mut newest: Vec<(usize, usize)> = (0..main_effects).map(|term| (term, term)).collect();
    for _ in 1..degree {
        let may_follow = |last: usize, next: usize| {
            terms[last].feature != terms[next].feature || terms[next].transform.is_line()
        };
        let extended = |&(product, last): &(usize, usize)| {
            let followers = (last..main_effects).filter(move |&next| may_follow(last, next));
            followers.map(move |next| (product, next))
        };
        let added = newest.iter().flat_map(extended).count();
        check_expansion((terms.len() + added) as f64)?;
        newest = newest.iter().flat_map(extended).collect();
        for (product, next) in &mut newest {
            let name = format!("{}*{}", terms[*product].name, terms[*next].name);
            terms.push(Term {
                name,
                times: Some(*product),
                ..terms[*next]
            });
            *product = terms.len() - 1;
        }
    }
    Ok(())
}

/// Radial basis functions at evenly spaced quantiles, each as wide as the distance to its
/// neighbours.
fn radial_basis(mut values: Vec<f64>, count: usize) -> impl Iterator<Item = Transform> {
    /// The outermost functions take their widths from these quantiles, and not from an extreme
    /// value.
    const OUTERMOST: [f64; 2] = [0.02, 0.98];
    values.sort_by(f64::total_cmp);
    values.dedup();
    // With the line and the intercept, k − 2 of them already span every function of k values.
    let count = count.min(values.len().saturating_sub(2));
    let quantile = move |position: f64| {
        let share = (position / count as f64).clamp(OUTERMOST[0], OUTERMOST[1]);
        values[(share * values.len() as f64) as usize]
    };
    (0..count).map(move |index| {
        let position = index as f64 + 0.5;
        let between_neighbours = quantile(position + 1.0) - quantile(position - 1.0);
        Transform::Bump {
            centre: quantile(position),
            width: between_neighbours.max(f64::MIN_POSITIVE) / 2.0,
        }
    })
}

/// The deviation is the population's. Distances are scaled before they are squared, so nothing
/// overflows.
pub fn mean_and_deviation(values: &[f64]) -> (f64, f64) {
    let count = values.len().max(1) as f64;
    let mean: f64 = values.iter().map(|value| value / count).sum();
    let distances = || values.iter().map(|value| (value - mean).abs());
    let scale = distances().fold(f64::MIN_POSITIVE, f64::max);
    let squares: f64 = distances().map(|distance| (distance / scale).powi(2)).sum();
    (mean, scale * (squares / count).sqrt())
}

//! The columns that a linear policy reads: features, indicators of levels, and basis functions.

use statrs::function::factorial::ln_binomial;

use super::{MAX_PARAMETERS, check_parameters};
use crate::Result;
use crate::base::error::refuse;
use crate::data::Feature;
use crate::options::Basis;

/// A function of one feature.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Shape {
    /// (x − centre)/scale.
    Line { centre: f64, scale: f64 },
    /// 1 at this level, and 0 elsewhere.
    Level(f64),
    /// exp(−((x − centre)/width)²/2).
    Bump { centre: f64, width: f64 },
}

#[derive(Debug, Clone)]
struct Term {
    name: String,
    feature: usize,
    shape: Shape,
    /// An earlier term that multiplies this one.
    times: Option<usize>,
}

#[derive(Debug, Clone)]
pub struct Terms {
    terms: Vec<Term>,
    features: usize,
}

const AS_IS: Shape = Shape::Line {
    centre: 0.0,
    scale: 1.0,
};

impl Terms {
    /// `sample` holds rows of the features, and places the basis.
    pub fn new(
        features: &[Feature],
        intercept: bool,
        basis: Option<Basis>,
        sample: &[f64],
    ) -> Result<Self> {
        let column = |feature: usize| {
            sample
                .iter()
                .skip(feature)
                .step_by(features.len())
                .copied()
                .collect::<Vec<f64>>()
        };
        let mut terms = Vec::new();
        for (feature, Feature { name, levels, .. }) in features.iter().enumerate() {
            let mut add = |name: String, shape: Shape| {
                terms.push(Term {
                    name,
                    feature,
                    shape,
                    times: None,
                })
            };
            match (levels, basis) {
                // The intercept stands for the first level.
                (Some(levels), _) => (levels
                    .iter()
                    .enumerate()
                    .skip(usize::from(intercept && levels.len() > 1)))
                .for_each(|(code, level)| {
                    add(format!("{name}={level}"), Shape::Level(code as f64))
                }),
                // Powers of a standardised feature span the same functions, and are far better conditioned.
                (None, Some(Basis::Poly(_))) => {
                    let (mean, deviation) = mean_and_deviation(&column(feature));
                    let scale = if deviation > 0.0 { deviation } else { 1.0 };
                    add(
                        name.clone(),
                        Shape::Line {
                            centre: if intercept { mean } else { 0.0 },
                            scale,
                        },
                    );
                }
                (None, Some(Basis::Rbf(centres))) => {
                    check_expansion(
                        (centres as f64 + 1.0)
                            * features
                                .iter()
                                .filter(|feature| feature.levels.is_none())
                                .count() as f64,
                    )?;
                    add(name.clone(), AS_IS);
                    bumps(column(feature), centres)
                        .enumerate()
                        .for_each(|(i, shape)| add(format!("{name}:rbf{i}"), shape));
                }
                (None, None) => add(name.clone(), AS_IS),
            }
        }
        if let Some(Basis::Poly(degree)) = basis {
            multiply_out(&mut terms, degree)?;
        }
        check_parameters(terms.len() as f64, "one for each feature or level")?;
        Ok(Self {
            terms,
            features: features.len(),
        })
    }

    pub fn len(&self) -> usize {
        self.terms.len()
    }

    pub fn name(&self, term: usize) -> &str {
        &self.terms[term].name
    }

    /// Whether a term is one feature, at most shifted and scaled.
    pub fn is_line(&self, term: usize) -> bool {
        matches!(
            self.terms[term],
            Term {
                shape: Shape::Line { .. },
                times: None,
                ..
            }
        )
    }

    /// The features that a term reads.
    pub fn reads(&self, term: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(term), |&term| self.terms[term].times)
            .map(|term| self.terms[term].feature)
    }

    /// Rows of features → rows of terms.
    pub fn expand(&self, features: Vec<f64>) -> Vec<f64> {
        if self.len() == self.features && self.terms.iter().all(|term| term.shape == AS_IS) {
            return features;
        }
        let mut expanded = vec![0.0; features.len() / self.features * self.len()];
        for (row, out) in features
            .chunks_exact(self.features)
            .zip(expanded.chunks_exact_mut(self.len()))
        {
            for (index, term) in self.terms.iter().enumerate() {
                let x = row[term.feature];
                let value = match term.shape {
                    Shape::Line { centre, scale } => (x - centre) / scale,
                    Shape::Level(level) => f64::from(x == level),
                    Shape::Bump { centre, width } => (-0.5 * ((x - centre) / width).powi(2)).exp(),
                };
                out[index] = term.times.map_or(value, |earlier| value * out[earlier]);
            }
        }
        expanded
    }
}

fn check_expansion(terms: f64) -> Result<()> {
    if terms > MAX_PARAMETERS as f64 {
        let terms = if terms < 1e15 {
            format!("{terms:.0}")
        } else {
            "over 1e15".into()
        };
        refuse!(
            Limit,
            "--basis would expand the features to {terms} terms, and the limit is {MAX_PARAMETERS}. Use a smaller basis, fewer --features, or --policy neural"
        );
    }
    Ok(())
}

/// Adds every product of up to `degree` of the terms. Two levels of one feature never multiply.
fn multiply_out(terms: &mut Vec<Term>, degree: usize) -> Result<()> {
    let singles = terms.len();
    let lines = terms
        .iter()
        .filter(|term| matches!(term.shape, Shape::Line { .. }))
        .count() as u64;
    let degree = degree.min(1 << 20);
    check_expansion(ln_binomial(lines + degree as u64, lines).exp().round() - 1.0)?;
    // Each product with its last factor, so that factors come in order and no product twice.
    let mut newest: Vec<(usize, usize)> = (0..singles).map(|term| (term, term)).collect();
    for _ in 1..degree {
        let allowed = |last: usize, next: usize| {
            terms[last].feature != terms[next].feature
                || matches!(terms[next].shape, Shape::Line { .. })
        };
        let products = || {
            newest.iter().flat_map(|&(product, last)| {
                (last..singles)
                    .filter(move |&next| allowed(last, next))
                    .map(move |next| (product, next))
            })
        };
        check_expansion((terms.len() + products().count()) as f64)?;
        newest = products().collect();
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

/// Centres at evenly spaced quantiles, each as wide as the distance to its neighbours.
fn bumps(mut values: Vec<f64>, count: usize) -> impl Iterator<Item = Shape> {
    values.sort_by(f64::total_cmp);
    values.dedup();
    // With the line and the intercept, k − 2 bumps already span every function of k values.
    let count = count.min(values.len().saturating_sub(2));
    let quantile = move |position: f64| {
        values[((position / count as f64).clamp(0.02, 0.98) * values.len() as f64) as usize]
    };
    (0..count).map(move |i| {
        let position = i as f64 + 0.5;
        Shape::Bump {
            centre: quantile(position),
            width: (quantile(position + 1.0) - quantile(position - 1.0)).max(f64::MIN_POSITIVE)
                / 2.0,
        }
    })
}

/// Safe at any scale.
fn mean_and_deviation(values: &[f64]) -> (f64, f64) {
    let count = values.len().max(1) as f64;
    let mean = values.iter().map(|value| value / count).sum::<f64>();
    let scale = values.iter().fold(f64::MIN_POSITIVE, |most, value| {
        most.max((value - mean).abs())
    });
    (
        mean,
        scale
            * (values
                .iter()
                .map(|value| ((value - mean) / scale).powi(2))
                .sum::<f64>()
                / count)
                .sqrt(),
    )
}

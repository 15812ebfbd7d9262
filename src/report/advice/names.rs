//! Columns, as a warning lists them.

use std::collections::BTreeSet;

use crate::base::words::names;
use crate::design::Dataset;

/// The features that some terms read.
pub fn features(data: &Dataset, terms: impl IntoIterator<Item = usize>) -> String {
    names(feature_names(data, terms))
}

pub fn feature_names<'a>(
    data: &'a Dataset,
    terms: impl IntoIterator<Item = usize>,
) -> Vec<&'a str> {
    let read = terms
        .into_iter()
        .flat_map(|term| data.encoding.terms.reads(term));
    let distinct: BTreeSet<usize> = read.collect();
    let name = |feature: usize| data.executor.log.features[feature].name.as_str();
    distinct.into_iter().map(name).collect()
}

/// " along a, b", or nothing for no terms.
pub fn along(data: &Dataset, terms: &[usize]) -> String {
    if terms.is_empty() {
        String::new()
    } else {
        format!(" along {}", features(data, terms.iter().copied()))
    }
}

pub fn actions(data: &Dataset, dimensions: impl IntoIterator<Item = usize>) -> String {
    names(
        dimensions
            .into_iter()
            .map(|dimension| &data.encoding.action_names[dimension]),
    )
}

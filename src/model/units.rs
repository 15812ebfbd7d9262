//! What gets tested: sets of weights that are zeroed together.

use std::collections::BTreeSet;

use fixedbitset::FixedBitSet;

use super::Terms;
use crate::Result;
use crate::base::error::refuse;
use crate::base::words;
use crate::data::{Feature, matching};
use crate::options::{Settings, Unit};

/// The units that are free. The weights of all others are zero.
pub type Subset = FixedBitSet;

#[derive(Debug, Clone)]
pub struct Units {
    pub names: Vec<String>,
    held: Vec<Weights>,
    terms: usize,
    /// 1 if every unit treats all outputs alike.
    distinct_outputs: usize,
}

/// The weights from some terms to one output, or to all.
#[derive(Debug, Clone)]
struct Weights {
    terms: Vec<usize>,
    output: Option<usize>,
}

/// The terms whose weights are zero: one list for all outputs, or a list for each.
#[derive(Debug, Clone)]
pub struct Zeroed(pub Vec<Vec<usize>>);

impl Zeroed {
    /// Which list an output follows.
    pub fn list_of(&self, output: usize) -> usize {
        if self.0.len() == 1 { 0 } else { output }
    }
}

impl Units {
    /// `outputs` names each action or dimension, with its row of weights if it has one.
    pub fn new(
        features: &[Feature],
        terms: &Terms,
        outputs: &[(String, Option<usize>)],
        settings: &Settings,
    ) -> Result<Self> {
        let kept = named(features, "--keep", &settings.keep)?;
        let tested: Vec<usize> = (0..terms.len())
            .filter(|&term| terms.reads(term).any(|feature| !kept.contains(&feature)))
            .collect();
        let feeding = |terms: &[usize], output: Option<usize>| Weights {
            terms: output.map_or(Vec::new(), |_| terms.to_vec()),
            output,
        };
        let units: Vec<(String, Weights)> = match settings.unit {
            Unit::Action => outputs
                .iter()
                .map(|(name, output)| (name.clone(), feeding(&tested, *output)))
                .collect(),
            Unit::Parameter => (tested.iter())
                .flat_map(|&term| {
                    outputs.iter().map(move |(name, output)| {
                        (
                            format!("{} -> {name}", terms.name(term)),
                            feeding(&[term], *output),
                        )
                    })
                })
                .collect(),
            Unit::Feature | Unit::Sensor => (feature_sets(features, &kept, settings)?.into_iter())
                .map(|(name, members)| {
                    let reading = tested.iter().copied().filter(|&term| {
                        terms.reads(term).any(|feature| members.contains(&feature))
                    });
                    (
                        name,
                        Weights {
                            terms: reading.collect(),
                            output: None,
                        },
                    )
                })
                .collect(),
        };
        if tested.is_empty() {
            refuse!(
                Usage,
                "--keep names every feature, which leaves nothing to test"
            );
        }
        let (names, held): (Vec<String>, Vec<Weights>) = units.into_iter().unzip();
        let distinct_outputs = held
            .iter()
            .filter_map(|weights| weights.output)
            .max()
            .map_or(1, |last| last + 1);
        Ok(Self {
            names,
            held,
            terms: terms.len(),
            distinct_outputs,
        })
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn all(&self) -> Subset {
        let mut all = Subset::with_capacity(self.len());
        all.insert_range(..);
        all
    }

    pub fn all_but(&self, unit: usize) -> Subset {
        let mut others = self.all();
        others.remove(unit);
        others
    }

    pub fn names_of(&self, subset: &Subset) -> Vec<String> {
        subset.ones().map(|unit| self.names[unit].clone()).collect()
    }

    pub fn terms_of(&self, unit: usize) -> &[usize] {
        &self.held[unit].terms
    }

    /// The list of a [`Zeroed`] that a unit adds to.
    pub fn list_of(&self, unit: usize) -> usize {
        self.held[unit].output.unwrap_or(0)
    }

    /// A weight is zero when any unit that holds it is left out.
    pub fn zeroed(&self, subset: &Subset) -> Zeroed {
        let mut lists = vec![FixedBitSet::with_capacity(self.terms); self.distinct_outputs];
        for unit in subset.zeroes() {
            lists[self.list_of(unit)].extend(self.terms_of(unit).iter().copied());
        }
        Zeroed(lists.iter().map(|list| list.ones().collect()).collect())
    }

    /// For each unit, whether it shares a weight with another.
    pub fn overlapping(&self) -> Vec<bool> {
        let mut holders = vec![0; self.terms * self.distinct_outputs];
        let weights = |unit: usize| {
            self.terms_of(unit)
                .iter()
                .map(move |term| self.list_of(unit) * self.terms + term)
        };
        (0..self.len())
            .flat_map(weights)
            .for_each(|weight| holders[weight] += 1);
        (0..self.len())
            .map(|unit| weights(unit).any(|weight| holders[weight] > 1))
            .collect()
    }
}

fn named(features: &[Feature], option: &str, typed: &[String]) -> Result<BTreeSet<usize>> {
    let names: Vec<Vec<&str>> = features
        .iter()
        .map(|feature| vec![feature.name.as_str(), &feature.sensor])
        .collect();
    let mut found = BTreeSet::new();
    for name in typed {
        let matches = matching(name, &names);
        if matches.is_empty() {
            let known: Vec<&str> = names.iter().map(|names| names[0]).collect();
            refuse!(
                Usage,
                "{option} {name}: no feature has that name. {}",
                words::suggest(name, &known)
            );
        }
        found.extend(matches);
    }
    Ok(found)
}

/// The groups, and each remaining feature or sensor, in the log's order.
fn feature_sets(
    features: &[Feature],
    kept: &BTreeSet<usize>,
    settings: &Settings,
) -> Result<Vec<(String, BTreeSet<usize>)>> {
    let mut sets = Vec::new();
    for (name, typed) in &settings.group {
        let members = named(features, "--group", typed)?;
        if let Some(&both) = members.intersection(kept).next() {
            refuse!(
                Usage,
                "{} is both in --keep and in the group {name}",
                features[both].name
            );
        }
        sets.push((name.clone(), members));
    }
    let groups = sets.len();
    for (index, feature) in features.iter().enumerate() {
        if kept.contains(&index)
            || sets[..groups]
                .iter()
                .any(|(_, members)| members.contains(&index))
        {
            continue;
        }
        let name = if settings.unit == Unit::Sensor {
            &feature.sensor
        } else {
            &feature.name
        };
        match sets[groups..].last_mut() {
            Some((last, members)) if last == name => drop(members.insert(index)),
            _ => sets.push((name.clone(), BTreeSet::from([index]))),
        }
    }
    if let Some((name, _)) = sets[..groups]
        .iter()
        .find(|(name, _)| sets.iter().filter(|(other, _)| other == name).count() > 1)
    {
        refuse!(
            Usage,
            "two units would be called {name}; give the group another name"
        );
    }
    sets.sort_by_key(|(_, members)| members.first().copied());
    Ok(sets)
}
